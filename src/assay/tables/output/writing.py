"""Writes each table as CSV, Markdown and LaTeX."""

from collections.abc import Callable, Iterable

import pandas as pd

from assay.record.store import Record
from assay.tables.data.analysis import Analysis
from assay.tables.frames import build_table
from assay.tables.output.provenance import Provenance, provenance
from assay.tables.output.receipts import write_result
from assay.tables.output.text import csv_cell, latex, markdown, reading_cell

_HASH_DIGITS = 16


def write_tables(record: Record, names: Iterable[str]) -> None:
    analysis, source = Analysis(record), provenance(record)
    for name in names:
        table = build_table(analysis, name)
        caption = (
            f"{name} of study {source.study} ({source.label}; {source.analysis}). "
            f"Plan {source.plan_hash[:_HASH_DIGITS]}, "
            f"ledger head {source.ledger_head[:_HASH_DIGITS]}."
        )
        # People read the Markdown and the LaTeX, so those leave out columns that say nothing.
        shown = [column for column in table if table.empty or _says_anything(table[column], source)]
        texts = {
            "csv": _csv(table, source),
            "md": _markdown(_lines(table[shown], markdown), markdown(caption)),
            "tex": _latex(_lines(table[shown], latex), latex(caption)),
        }
        for suffix, text in texts.items():
            write_result(record.study, f"results/tables/{name}.{suffix}", text.encode())


def _says_anything(column: pd.Series, source: Provenance) -> bool:
    nothing = (None, "", source.analysis if column.name == "analysis" else "")
    return any(value not in nothing for value in column.to_numpy())


def _as_text(column: pd.Series, show: Callable[[object], str]) -> list[str]:
    """Format a column, each distinct value once. A column has one type, so 1 is never 1.0."""
    values = column.to_numpy(dtype=object)
    texts = {value: show(value) for value in set(values)}
    return [texts[value] for value in values]


def _csv(table: pd.DataFrame, source: Provenance) -> str:
    columns = {name: _as_text(table[name], csv_cell) for name in table}
    stamps = {name: csv_cell(text) for name, text in source.stamps().items()}
    stamped = pd.DataFrame(columns, dtype=object).assign(**stamps)
    return stamped.to_csv(index=False, lineterminator="\n")


def _lines(table: pd.DataFrame, escape: Callable[[str], str]) -> list[tuple[str, ...]]:
    """Return the header and the rows as escaped text for people to read."""

    def show(value: object) -> str:
        return escape(reading_cell(value)) if isinstance(value, str) else reading_cell(value)

    return list(zip(*([show(name), *_as_text(table[name], show)] for name in table), strict=True))


def _markdown(rows: list[tuple[str, ...]], caption: str) -> str:
    lines = [f"| {' | '.join(row)} |" for row in rows]
    lines.insert(1, "|---" * len(rows[0]) + "|")
    return "\n".join([caption, "", *lines, ""])


def _latex(rows: list[tuple[str, ...]], caption: str) -> str:
    header, *body = (" & ".join(row) + r" \\" for row in rows)
    tabular = [rf"\begin{{tabular}}{{{'l' * len(rows[0])}}}", header, r"\hline", *body]
    ending = [r"\end{tabular}", r"\end{table}", ""]
    return "\n".join([r"\begin{table}", rf"\caption{{{caption}}}", *tabular, *ending])
