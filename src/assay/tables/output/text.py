"""Formats values. Whatever a name holds, it stays text in a spreadsheet, Markdown and LaTeX."""

import re
from decimal import Decimal

_FORMULA = re.compile(r"'*([\t\r]|\s*[=+@-])")
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
} | {each: f"\\{each}" for each in "&%$#_{}"}


def csv_cell(value: object) -> str:
    """Format money in full, and other numbers to twelve digits.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case Decimal():
            return f"{value.normalize():f}"
        case float():
            return f"{value + 0.0:.12g}"
        case str() if _FORMULA.match(value):
            return f"'{value}"
    return str(value)


def from_csv_cell(text: str) -> str:
    """Remove the apostrophe that `csv_cell` put before a formula."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def reading_cell(value: object) -> str:
    """Format a value for people to read: rounded, and on one line."""
    if isinstance(value, float | Decimal):
        return f"{float(value):.2e}" if 0 < abs(float(value)) < 0.001 else f"{value:.3f}"
    return " ".join(value.split()) if isinstance(value, str) else csv_cell(value)


def plural(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def markdown(text: str) -> str:
    """Escape text for Markdown."""
    return re.sub(r"([\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", text)


def latex(text: str) -> str:
    """Escape text for LaTeX."""
    return "".join(_LATEX.get(each, each) for each in text)
