"""Picks out the figures that a reader would quote, spelled as the CSV tables spell them.

`Figures` is stored in the record, so add fields with defaults and never rename or reinterpret one.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from msgspec import Struct

from assay.tables.columns import RowType, check_row
from assay.tables.columns.costs import CostsRow
from assay.tables.columns.scores import (
    AttenuationRow,
    ContrastsRow,
    InteractionsRow,
    ModelsRow,
    RatesRow,
)


@dataclass(frozen=True)
class HeadlineColumns:
    about: list[str]
    """The columns that say what a row is about."""
    figures: list[str]
    """The columns that hold its figures, with the estimate first."""


def _columns(row_type: RowType, about: str, figures: str) -> HeadlineColumns:
    check_row(row_type, dict.fromkeys([*about.split(), *figures.split()]))
    return HeadlineColumns(about.split(), figures.split())


_SCOPE = "name measure decomposition where convention family"
_TEST = "ci_low ci_high p p_adjusted conclusion analysis"
HEADLINES = {
    "rates": _columns(
        RatesRow, "cell measure decomposition", "rate ci_low ci_high n_tasks convention analysis"
    ),
    "contrasts": _columns(ContrastsRow, f"first second {_SCOPE}", f"difference n_tasks {_TEST}"),
    "attenuation": _columns(
        AttenuationRow, f"first second {_SCOPE}", f"attenuation n_tasks {_TEST}"
    ),
    "interactions": _columns(
        InteractionsRow, f"first second by value {_SCOPE}", f"interaction {_TEST}"
    ),
    "models": _columns(
        ModelsRow, "name term", "log_odds standard_error p p_adjusted conclusion analysis"
    ),
    "costs": _columns(CostsRow, "cell", "cost_usd cost_per_solve cost_per_run coverage"),
}


class Headline(Struct, frozen=True):
    """One row of a table: the columns that identify it, and its figures."""

    about: dict[str, str]
    figures: dict[str, str]


class Figures(Struct, frozen=True):
    """The headlines that one analysis code made of the ledger's first `entries` lines."""

    code: str
    entries: int
    head: str
    tables: dict[str, list[Headline]]


def headlines(table: str, rows: Iterable[Mapping[str, str]]) -> list[Headline]:
    """Pick the headline columns out of a table's rows of text."""
    about, figures = HEADLINES[table].about, HEADLINES[table].figures
    return [
        Headline(
            {column: row[column] for column in about if row.get(column)},
            {column: row[column] for column in figures if column in row},
        )
        for row in rows
    ]
