"""Gives tables as pandas DataFrames, computed from a record or read from `results/`."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from assay.record.store import Record
from assay.tables import TABLES
from assay.tables.columns import STAMPS, Column, check_row, columns_of
from assay.tables.data.analysis import Analysis
from assay.tables.output.headlines import HEADLINES
from assay.tables.output.provenance import provenance
from assay.tables.output.reading import read_rows

_DTYPES: dict[type, Any] = {
    str: "string",
    bool: "boolean",
    int: "Int64",
    float: "float64",
    Decimal: "float64",
}


def build_table(analysis: Analysis, name: str) -> pd.DataFrame:
    """Compute a table, without the columns that stamp its provenance.

    Values keep their Python types, so money stays exact and an unknown is None.
    """
    if name in HEADLINES:  # `corrections` reads these again.
        return analysis.cached(("table", name), lambda: _build(analysis, name))
    return _build(analysis, name)


def read_frame(results: Path, name: str) -> pd.DataFrame:
    """Read a written table, with the dtype that each column is declared with.

    An empty value is missing. Dollars are floats here, and exact in the CSV.
    """
    return _typed(name, read_rows(results, TABLES[name].row_type))


def compute_frame(record: Record, name: str) -> pd.DataFrame:
    """Compute a table with the columns and dtypes of `read_frame`, and write no result."""
    stamps, keys = provenance(record).stamps(), [column.key for column in _own_columns(name)]
    rows = build_table(Analysis(record), name).to_numpy()
    return _typed(name, (dict(zip(keys, row, strict=True)) | stamps for row in rows))


def _own_columns(name: str) -> list[Column]:
    return [column for column in columns_of(TABLES[name].row_type) if column.name not in STAMPS]


def _build(analysis: Analysis, name: str) -> pd.DataFrame:
    table, columns = TABLES[name], _own_columns(name)
    module = import_module(f"assay.tables.definitions.{table.module}")
    keys = [column.key for column in columns]
    lines = []
    for row in getattr(module, name)(analysis):
        line = list(map(check_row(table.row_type, row).get, keys))
        line[-1] = line[-1] or analysis.status_of(row.get("cell"))  # This is `analysis`.
        lines.append(line)
    return pd.DataFrame(lines, columns=[column.name for column in columns], dtype=object)


def _typed(name: str, rows: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    rows, arrays = list(rows), {}
    for column in columns_of(TABLES[name].row_type):
        values = [row[column.key] for row in rows]
        if column.type is str:
            values = [None if each in (None, "") else str(each) for each in values]
        arrays[column.name] = pd.Series(values, dtype=_DTYPES[column.type])
    return pd.DataFrame(arrays)
