"""Cuts the CSV tables down to what the page can show."""

import re
from dataclasses import dataclass

from assay.report.results import Results
from assay.tables.columns import STAMPS
from assay.tables.output.reading import read_table

MOST_LINES = 200
_NAMES = (
    *("cell", "first", "second", "task", "phase", "decomposition", "name", "by", "value"),
    *("basis", "account", "provider", "config_hash"),
)
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[+-]\d+)?")


@dataclass(frozen=True)
class Listing:
    """One table, as text for the page."""

    name: str
    total: int
    columns: list[str]
    numeric: list[bool]
    lines: list[list[str]]
    rule: str
    """Says which rows are shown, if not all are."""


def listings(results: Results) -> list[Listing]:
    """Return each table that has rows, except `runs`, which the grid shows."""
    tables = (
        (name, read_table(results.folder, name)) for name in results.table_names if name != "runs"
    )
    return [_listing(results, name, rows) for name, rows in tables if rows]


def _listing(results: Results, name: str, rows: list[dict[str, str]]) -> Listing:
    kept, rule = rows, ""
    if len(rows) > MOST_LINES:
        drawn = {(each.row["first"], each.row["second"]) for each in results.selection.shown}
        kept = [row for row in rows if (row.get("first"), row.get("second")) in drawn]
        rule = "for the pairs in the forest plot" if kept else "from the top"
        kept = (kept or rows)[:MOST_LINES]
    blank = ("", "0") if name == "outcomes" else ("",)
    columns = [
        column
        for column in rows[0]
        if column not in STAMPS and any(row[column] not in blank for row in kept)
    ]
    shown = [_column(column, [row[column] for row in kept]) for column in columns]
    lines = [list(line) for line in zip(*(texts for _, texts in shown), strict=True)]
    return Listing(name, len(rows), columns, [numeric for numeric, _ in shown], lines, rule)


def _column(name: str, texts: list[str]) -> tuple[bool, list[str]]:
    """Return whether a column holds numbers, and its values for reading.

    A column of names never does, though a cell may be named `4.10`.
    """
    known = [text for text in texts if text]
    if name in _NAMES or not all(map(_NUMBER.fullmatch, known)):
        return False, texts
    whole = all(text.lstrip("-").isdigit() for text in known)
    return True, [_number(text, whole) for text in texts]


def _number(text: str, whole: bool) -> str:
    if not text:
        return "n/a"
    if whole:
        return f"{int(text):,}"
    return f"{float(text):.1e}" if 0 < abs(float(text)) < 0.001 else f"{float(text):,.3f}"
