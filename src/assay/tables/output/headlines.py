"""The figures that a reader would quote, as ids and numbers in the CSV tables' own spelling.

`Figures` is stored in the record. Add fields with defaults; never rename or reinterpret one.
"""

from collections.abc import Iterable, Mapping

from msgspec import Struct

_SCOPE = "name measure decomposition where convention family"
_TEST = "ci_low ci_high p p_adjusted conclusion analysis"
HEADLINES = {
    "rates": ("cell measure decomposition", "rate ci_low ci_high n_tasks convention analysis"),
    "contrasts": (f"first second {_SCOPE}", f"difference n_tasks {_TEST}"),
    "attenuation": (f"first second {_SCOPE}", f"attenuation n_tasks {_TEST}"),
    "interactions": (f"first second by value {_SCOPE}", f"interaction {_TEST}"),
    "models": ("name term", "log_odds standard_error p p_adjusted conclusion analysis"),
    "costs": ("cell", "cost_usd cost_per_solve cost_per_run coverage"),
}
"""By table: the columns that say what a row is about, and its figures, the estimate first."""


class Headline(Struct, frozen=True):
    about: dict[str, str]
    figures: dict[str, str]


class Figures(Struct, frozen=True):
    """What one analysis code made of the ledger's first `entries` lines."""

    code: str
    entries: int
    head: str
    tables: dict[str, list[Headline]]


def headlines(table: str, rows: Iterable[Mapping[str, str]]) -> list[Headline]:
    about, figures = map(str.split, HEADLINES[table])
    return [
        Headline(
            {column: row[column] for column in about if row.get(column)},
            {column: row[column] for column in figures if column in row},
        )
        for row in rows
    ]
