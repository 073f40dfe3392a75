"""Reads the CSV tables back, for the summary and the report."""

import csv
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import TypeVar, cast

from assay.tables import TABLES
from assay.tables.columns import Column, R, columns_of
from assay.tables.output.text import from_csv_cell

T = TypeVar("T")

_NAMES = {table.row_type: name for name, table in TABLES.items()}
_PARSERS: dict[type, Callable[[str], object]] = {
    bool: {"true": True, "false": False}.__getitem__,
    int: int,
    float: float,
    Decimal: Decimal,
}


def is_written(results: Path, name: str) -> bool:
    return _path(results, name).exists()


def read_table(results: Path, name: str) -> list[dict[str, str]]:
    """Read a table's values as text, spelled as the CSV spells them."""
    with _path(results, name).open(newline="", encoding="utf-8") as file:
        return [
            {column: from_csv_cell(text) for column, text in row.items()}
            for row in csv.DictReader(file)
        ]


def read_rows(results: Path, row_type: type[R]) -> list[R]:
    """Read the table that has this type of row, with each value as its column's type.

    Every row has every column. An empty value is "" in a column of text, and None in any other.
    """
    columns = columns_of(row_type)
    return [
        cast(R, {column.key: _parse(column, texts[column.name]) for column in columns})
        for texts in read_table(results, _NAMES[row_type])
    ]


def known(value: T | None) -> T:
    """Return a value that the rest of its row implies is there, as a conclusion implies a p."""
    assert value is not None
    return value


def _parse(column: Column, text: str) -> object:
    if column.type is str:
        return text
    return _PARSERS[column.type](text) if text else None


def _path(results: Path, name: str) -> Path:
    return results / f"tables/{name}.csv"
