"""Checks a table in Markdown or LaTeX against the CSV file that it restates."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from assay.bundles.revisions import Row
from assay.tables.output.agreement import is_rounding_of
from assay.tables.output.text import from_csv_cell, latex, markdown, reading_cell

_IN_THE_CAPTION = ("label", "plan_hash", "ledger_head")


@dataclass(frozen=True)
class _Format:
    """How Markdown or LaTeX writes a table."""

    escape: Callable[[str], str]
    row: re.Pattern[str]
    separator: str
    rule: re.Pattern[str]
    """Matches a line that depends on nothing but the number of columns."""


_FORMATS = {
    ".md": _Format(markdown, re.compile(r"\| (.*) \|"), " | ", re.compile(r"(\|---)+\|")),
    ".tex": _Format(
        latex, re.compile(r"(.*) \\\\"), " & ", re.compile(r"\\begin\{tabular\}\{l+\}")
    ),
}


def restates(
    suffix: str, text: str, rows: list[Row], ours: str, their_source: Row, our_source: Row
) -> bool:
    """Tell whether a printed table says just what the `rows` of its CSV file say.

    `ours` is this Assay's text of the table. Each source is the row of a `provenance.json`.
    """
    form = _FORMATS[suffix]
    printed, frame = _split(text, form)
    was, now = (
        form.escape(f"({it['label']}; {it['analysis']})") for it in (their_source, our_source)
    )
    if frame != _split(ours, form)[1].replace(now, was, 1) or len(printed) != len(rows) + 1:
        return False
    header, *body = printed
    for line, row in zip(body, rows, strict=True):
        shown = dict(zip(header, line, strict=False))
        if not len(shown) == len(line) == len(header):
            return False
        for column, value in row.items():
            cell = shown.pop(form.escape(column), None)
            if cell is None:  # A column that says nothing is left out.
                usual = column == "analysis" and value == their_source["analysis"]
                if value and not usual and column not in _IN_THE_CAPTION:
                    return False
            elif not _shows(cell, value, form):
                return False
        if shown:
            return False
    return True


def _split(text: str, form: _Format) -> tuple[list[list[str]], str]:
    """Return the cells of each row, and the text around the rows."""
    rows, frame = [], []
    for line in text.split("\n"):
        if found := form.row.fullmatch(line):
            rows.append(found[1].split(form.separator))
        elif not form.rule.fullmatch(line):
            frame.append(line)
    return rows, "\n".join(frame)


def _shows(cell: str, value: str, form: _Format) -> bool:
    as_text = form.escape(reading_cell(from_csv_cell(value)))
    return cell == as_text or is_rounding_of(cell, value)
