"""Each figure as it stood before a change to the data, the plan or the code, and as it stands."""

import re
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal

import pandas as pd

from assay.record.entries import blob_of
from assay.record.facts import Reanalysis
from assay.record.history import records_at
from assay.record.store import Record
from assay.tables import tables_for
from assay.tables.data.analysis import Analysis
from assay.tables.data.preregistration import POST_HOC, planned_design
from assay.tables.frames import Cells, frame
from assay.tables.output.agreement import agree
from assay.tables.output.headlines import HEADLINES, Figures, Headline, headlines
from assay.tables.output.text import csv_cell, from_csv_cell
from assay.tables.output.writing import build_table

_NUMBER = re.compile(r"-?\d{1,30}(\.\d{1,60})?(e[+-]\d{1,3})?")

Tables = dict[str, list[Headline]]


def corrections(analysis: Analysis) -> pd.DataFrame:
    record = analysis.record
    shown = (_as_shown(record, each) for each in record.state.reanalyses)
    versions = sorted([*_recomputed(record), *filter(None, shown)], key=lambda it: it[0]["entry"])

    def rows() -> Iterator[Cells]:
        now = _tables(analysis) if any(tables for _, tables in versions) else {}
        for cause, tables in versions:
            if not tables:
                yield cause
            for name in (name for name in HEADLINES if name in tables):
                for row in _compare(name, tables[name], now.get(name, [])):
                    yield cause | row

    columns = "entry cause table about figure original current changed source"
    return frame(columns, (row | {"analysis": POST_HOC} for row in rows()))


def _recomputed(record: Record) -> Iterator[tuple[Cells, Tables]]:
    """From the ledger, so that an author who never built these tables cannot hide them."""
    late = [each for each in record.state.interventions if each.scored or record.imports]
    for each, past in zip(late, records_at(record, (each.seq for each in late)), strict=True):
        design = past.plan.design
        sealed = past.state.sealed >= design.schedule.keys()
        if sealed and not any(map(past.lacks_scores, design.blocks())):
            cause = each.body.tag
            yield (
                {"entry": each.seq, "cause": cause, "source": "recomputed"},
                _tables(Analysis(past)),
            )


def _as_shown(record: Record, change: Reanalysis) -> tuple[Cells, Tables] | None:
    cause = {"entry": change.seq, "cause": "analysis code"}
    if not (blob := blob_of(change.files, "figures")):
        return (cause | {"source": "none kept"}, {}) if change.timing == "after scores" else None
    figures = record.decode(blob, Figures)
    source = f"shown by {figures.code} at {figures.entries} entries"
    return cause | {"source": source}, figures.tables


def _tables(analysis: Analysis) -> Tables:
    def read(name: str) -> list[Headline]:
        rows = build_table(analysis, name).to_dict("records")
        texts = ({str(at): from_csv_cell(csv_cell(row[at])) for at in row} for row in rows)
        return headlines(name, texts)

    built = tables_for(analysis.design, *filter(None, [planned_design(analysis.record)]))
    return {name: read(name) for name in HEADLINES if name in built}


def _compare(table: str, original: list[Headline], current: list[Headline]) -> Iterator[Cells]:
    """Every estimate that there was, and any other figure that changed."""
    estimate, *others = HEADLINES[table][1].split()
    before, after = _by_subject(table, original), _by_subject(table, current)
    for about, was in before.items():
        now = after.get(about, {})
        for figure in (estimate, *(name for name in others if name in was and name in now)):
            changed = figure not in now or not agree(was.get(figure, ""), now[figure])
            if changed or figure == estimate:
                yield {
                    "table": table,
                    "about": about,
                    "figure": figure,
                    "original": _value(was.get(figure)),
                    "current": _value(now.get(figure)),
                    "changed": changed,
                }


def _by_subject(table: str, rows: list[Headline]) -> dict[str, dict[str, str]]:
    """A test that is declared twice, as under two adjustments, is numbered."""
    found, seen = {}, Counter[str]()
    for row in rows:
        columns = (column for column in HEADLINES[table][0].split() if column in row.about)
        about = ", ".join(f"{column} {row.about[column]}" for column in columns)
        seen[about] += 1
        found[about + f" ({seen[about]})" * (seen[about] > 1)] = row.figures
    return found


def _value(text: str | None) -> Decimal | str | None:
    return Decimal(text) if text and _NUMBER.fullmatch(text) else text or None
