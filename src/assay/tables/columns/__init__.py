"""Declares the columns of every table, once, as the `TypedDict` of its rows.

A class's docstring says what one row is. Each field is a column, in order, and its docstring is
the column's meaning. A field with no docstring takes that of its type alias. The manual's page of
columns is generated from these. A column whose name is a Python keyword is declared with a
trailing underscore.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from typing import Any, TypedDict, TypeVar, cast, get_args


class TableRow(TypedDict, total=False):
    """Every row of every table ends with these columns."""

    analysis: str
    """`planned` if the analysis was in the plan before any score existed, or else `post hoc`."""
    label: str
    """The study's provenance labels, such as `scripted` or `self-attested`."""
    plan_hash: str
    """The SHA-256 of the plan in force."""
    ledger_head: str
    """The hash of the ledger's last entry when the table was built."""


STAMPS = ("label", "plan_hash", "ledger_head")
"""The columns that are the same throughout a study, and are added as the CSV is written."""

R = TypeVar("R", bound=Mapping[str, object])
RowType = type[Mapping[str, object]]


@dataclass(frozen=True)
class Column:
    name: str
    key: str
    """The name as the row's class spells it."""
    type: type[Any]
    """One of `str`, `bool`, `int`, `float` and `Decimal`. A column of mixed values is text."""
    optional: bool


@cache
def columns_of(row_type: RowType) -> tuple[Column, ...]:
    """Return a table's columns in the order of its CSV."""
    declared = row_type.__annotations__
    last = TableRow.__annotations__ if "analysis" in declared else {}
    columns = []
    for key in [*(key for key in declared if key not in last), *last]:
        types = get_args(declared[key]) or (declared[key],)
        kind = next(each for each in (str, float, Decimal, int, bool) if each in types)
        columns.append(Column(key.removesuffix("_"), key, kind, type(None) in types))
    return tuple(columns)


def check_row(row_type: type[R], row: Mapping[str, object]) -> R:
    """Return `row` as a `row_type`, or raise `KeyError` if it has a column that is not declared.

    Without this a misspelt column would be left empty, and empty means unknown.
    """
    declared = row_type.__annotations__
    if not row.keys() <= declared.keys():
        raise KeyError(f"{row_type.__name__} has no column {min(row.keys() - declared.keys())!r}")
    return cast(R, row)


def project(row: Mapping[str, object], source: RowType, target: type[R]) -> R:
    """Return those columns of a `source` row that `target` has too."""
    wanted = target.__annotations__
    return cast(R, {key: value for key, value in check_row(source, row).items() if key in wanted})
