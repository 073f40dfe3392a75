"""Turns results into a table's rows."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import pandas as pd

from assay.stats.results import Interval, NotEstimable
from assay.study.analysis import Contrast
from assay.tables.data.preregistration import Item

Cells = dict[str, Any]

SCOPE = "name measure decomposition where convention"
"""The columns that, with `first` and `second`, say which contrast a row is about."""


def frame(columns: str, rows: Iterable[Cells]) -> pd.DataFrame:
    """Values keep their types, so that money stays exact and an unknown stays empty."""
    names = [*columns.split(), "analysis"]
    return pd.DataFrame([list(map(row.get, names)) for row in rows], columns=names, dtype=object)


def ends(name: str, interval: Interval | NotEstimable) -> Cells:
    if isinstance(interval, NotEstimable):
        return {}
    return {f"{name}_low": interval.low, f"{name}_high": interval.high}


def widest(name: str, intervals: Iterable[Interval | NotEstimable]) -> Cells:
    """The ends of the narrowest interval that holds them all."""
    found = [ends(name, interval) for interval in intervals]
    if not all(found):
        return {}
    low, high = f"{name}_low", f"{name}_high"
    return {low: min(each[low] for each in found), high: max(each[high] for each in found)}


def value(result: float | NotEstimable) -> float | None:
    return None if isinstance(result, NotEstimable) else result


def share(part: Decimal | int | None, whole: Decimal | int | None) -> float | None:
    return float(part / whole) if whole and part is not None else None


def identify(item: Item[Any], contrast: Contrast | None = None) -> Cells:
    contrast = contrast or item.spec
    return {
        "first": str(contrast.first),
        "second": str(contrast.second),
        "name": contrast.name,
        "measure": contrast.measure,
        "decomposition": contrast.decomposition,
        "where": "; ".join(
            f"{label} in {', '.join(values)}" for label, values in contrast.where.items()
        ),
        "convention": contrast.convention,
        "analysis": item.analysis,
    }
