"""Compares each figure before a change to the data, the plan or the code with its value now."""

import re
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal

from assay.record.entries import blob_of
from assay.record.facts import Reanalysis
from assay.record.history import records_at
from assay.record.store import Record
from assay.tables import tables_for
from assay.tables.columns.history import CorrectionsRow
from assay.tables.data.analysis import Analysis
from assay.tables.data.preregistration import POST_HOC, planned_design
from assay.tables.frames import build_table
from assay.tables.output.agreement import agree
from assay.tables.output.headlines import HEADLINES, Figures, Headline, headlines
from assay.tables.output.text import csv_cell, from_csv_cell

_NUMBER = re.compile(r"-?\d{1,30}(\.\d{1,60})?(e[+-]\d{1,3})?")

Tables = dict[str, list[Headline]]


def corrections(analysis: Analysis) -> Iterator[CorrectionsRow]:
    record = analysis.record
    shown = (_as_shown(record, each) for each in record.state.reanalyses)
    versions = [*_recomputed(record), *filter(None, shown)]
    now = _tables(analysis) if any(tables for _, tables in versions) else {}
    for cause, tables in sorted(versions, key=lambda version: version[0]["entry"]):
        cause["analysis"] = POST_HOC
        if not tables:
            yield cause
        for name in (name for name in HEADLINES if name in tables):
            for row in _compare(name, tables[name], now.get(name, [])):
                yield cause | row


def _recomputed(record: Record) -> Iterator[tuple[CorrectionsRow, Tables]]:
    """Yield the figures as they were just before each amendment, void or regrade after scores.

    They come from the ledger, so an author who never built these tables cannot hide them.
    """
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


def _as_shown(record: Record, change: Reanalysis) -> tuple[CorrectionsRow, Tables] | None:
    """Return the figures that the earlier analysis code showed, as its author recorded them."""
    cause: CorrectionsRow = {"entry": change.seq, "cause": "analysis code"}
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


def _compare(
    table: str, original: list[Headline], current: list[Headline]
) -> Iterator[CorrectionsRow]:
    """Yield every original estimate, and any other figure that changed."""
    estimate, *others = HEADLINES[table].figures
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
    """Key each row's figures by what the row is about.

    A test that is declared twice, as under two adjustments, is numbered.
    """
    found, seen = {}, Counter[str]()
    for row in rows:
        columns = (column for column in HEADLINES[table].about if column in row.about)
        about = ", ".join(f"{column} {row.about[column]}" for column in columns)
        seen[about] += 1
        found[f"{about} ({seen[about]})" if seen[about] > 1 else about] = row.figures
    return found


def _value(text: str | None) -> Decimal | str | None:
    return Decimal(text) if text and _NUMBER.fullmatch(text) else text or None
