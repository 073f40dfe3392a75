"""Reads a CSV file as people and spreadsheets save it: its header, columns and numbers."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import TypeVar

from assay.errors import AssayError
from assay.interop.source import check_count, read_text

_DELIMITERS = ",;\t|"
_ROWS_SEARCHED = 50
MISSING = frozenset({"", "na", "n/a", "#n/a", "null", "none"})

_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
"""A number that is a fraction in one country, and thousands in another."""
_FORMS = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{group} ']\d{{3}})+)"
        rf"([{mark}]\d*)?(e[+-]?\d{{1,3}})?",
        re.ASCII | re.IGNORECASE,
    )
    for mark, group in (".,", ",.")
}
_GROUPING = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}

T = TypeVar("T")


class CsvFile:
    """A CSV file, as columns of text. Its header is the first row that has the column `key`."""

    def __init__(self, path: Path, key: str) -> None:
        self.path = path
        self._titles: dict[str, str] = {}
        if not (text := read_text(path)).strip():
            raise AssayError(f"{path} is empty.")
        check_count(path, max(text.count("\n"), text.count("\r")) - _ROWS_SEARCHED)
        self.delimiter, above = self._find_header(text, key)
        rows = islice(self._rows(text), above, None)
        self.header_row, titles = next(rows)
        names = list(map(column_name, titles))
        if twice := [name for name in names if name and names.count(name) > 1]:
            raise self._error(self.header_row, f"there are two columns named {twice[0]}.")
        self.row_numbers: list[int] = []
        body = []
        for number, row in rows:
            # Files that were joined repeat their header.
            if not "".join(row).strip() or row == titles:
                continue
            if len(row) != len(names):
                row = self._fit_to_header(number, row, names)
            self.row_numbers.append(number)
            body.append(row)
        if not body:
            raise AssayError(f"{path} has no rows under its header.")
        columns = [list(map(str.strip, column)) for column in zip(*body, strict=True)]
        self.columns = {name: column for name, column in zip(names, columns, strict=True) if name}
        self.unnamed = sum(any(c) for name, c in zip(names, columns, strict=True) if not name)
        """The number of columns that have values but no name."""

    def rename(self, old: str, new: str) -> None:
        """Rename a column. Messages go on using the name that is in the file."""
        self.columns[new], self._titles[new] = self.columns.pop(old), old

    def parse(self, name: str, convert: Callable[[str], T]) -> list[T]:
        """Convert a column, each distinct text once. An absent column is empty in every row."""
        texts = self.columns.get(name) or [""] * len(self.row_numbers)
        values = {}
        for text in dict.fromkeys(texts):
            try:
                values[text] = convert(text)
            except ValueError as cause:
                title, shown = self._titles.get(name, name), f" {text!r:.80}" if text else ""
                raise self.error(texts.index(text), f"{title}{shown} {cause}") from None
        return [values[text] for text in texts]

    def error(self, index: int, cause: str) -> AssayError:
        """Return an error that names the file's row for this index in the columns."""
        return self._error(self.row_numbers[index], cause)

    def _error(self, number: int, cause: str) -> AssayError:
        return AssayError(f"{self.path} row {number}: {cause}")

    def _find_header(self, text: str, key: str) -> tuple[str, int]:
        """Return the delimiter, and the number of rows above the header."""
        found = []
        for delimiter in _DELIMITERS:
            with suppress(csv.Error):
                rows = islice(_reader(text[: 2**20], delimiter, strict=False), _ROWS_SEARCHED)
                found += [
                    (above, -len(row), delimiter)
                    for above, row in enumerate(rows)
                    if len(row) > 1 and key in map(column_name, row)
                ]
        if not found:
            raise AssayError(
                f"{self.path} has no header with a column `{key}` in its first "
                f"{_ROWS_SEARCHED} rows. It starts {text.lstrip()[:80].splitlines()[0]!r}."
            )
        above, _, delimiter = min(found)
        return delimiter, above

    def _rows(self, text: str) -> Iterator[tuple[int, list[str]]]:
        number = 0
        try:
            for number, row in enumerate(_reader(text, self.delimiter, strict=True), 1):
                yield number, row
        except csv.Error as error:
            raise self._error(number + 1, f"check its quotes ({error}).") from None

    def _fit_to_header(self, number: int, row: list[str], names: list[str]) -> list[str]:
        """Pad or trim a row if that loses nothing, and otherwise refuse it."""
        if any(names[len(row) :]):
            cause = "Add the empty ones, or delete the row if it is a note."
        elif "".join(row[len(names) :]).strip():
            cause = f"Put quotes around any value that holds {self.delimiter!r}."
        else:
            return (row + [""] * len(names))[: len(names)]
        raise self._error(number, f"it has {len(row)} field(s), the header {len(names)}. {cause}")


def column_name(title: str) -> str:
    """Normalise a column's title, so that `Cost (USD)` is `cost_usd`."""
    return re.sub(r"\W+", "_", title.casefold()).strip("_")


def _reader(text: str, delimiter: str, *, strict: bool) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


class NumberReader:
    """Reads numbers that have a decimal point or a decimal comma.

    It reads `1,234` and `1.234` as the file's other numbers show, and otherwise refuses them.
    """

    def __init__(self, texts: Iterable[str], delimiter: str) -> None:
        shown = set()
        for text in (_without_units(text) for text in texts):
            marks = [mark for mark, form in _FORMS.items() if form.fullmatch(text)]
            if len(marks) == 1:
                shown.add(marks[0])
        # Semicolons are the habit of countries that write a decimal comma.
        self._mark = shown.pop() if len(shown) == 1 else None
        self._default = None if shown or delimiter == ";" else "."

    def read(self, text: str, *, fraction: bool = False) -> Decimal | None:
        """Return a number, or None if it is missing. A `fraction` cannot be in the thousands."""
        if text.casefold() in MISSING:
            return None
        bare = _without_units(text)
        marks = [mark for mark, form in _FORMS.items() if form.fullmatch(bare)]
        if not marks:
            raise ValueError("is not a number. If it is unknown, leave it empty.")
        mark = marks[0]
        if _AMBIGUOUS.fullmatch(bare):
            written = bare[-4]
            if not (fraction or self._mark or written == self._default):
                raise ValueError(
                    f"could be {bare.replace(',', '.')} or {bare.replace(written, '')}. "
                    "Write it with no thousands separator, and not with three decimals."
                )
            mark = written if fraction else self._mark or written
        return Decimal(bare.translate(_GROUPING[mark])) + 0


def _without_units(text: str) -> str:
    return " ".join(text.split()).strip("$% ")
