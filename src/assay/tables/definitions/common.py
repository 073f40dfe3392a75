"""Turns results into the values of columns that several tables share."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from assay.stats.results import Interval, NotEstimable
from assay.study.analysis import Contrast
from assay.tables.columns import R, project
from assay.tables.columns.shared import Scope
from assay.tables.data.preregistration import Item

Ends = tuple[float, float] | tuple[None, None]


def ends(interval: Interval | NotEstimable) -> Ends:
    """Return an interval's lower and upper end, which are unknown if it is not estimable."""
    return (None, None) if isinstance(interval, NotEstimable) else (interval.low, interval.high)


def widest(intervals: Iterable[Interval | NotEstimable]) -> Ends:
    """Return the ends of the narrowest interval that holds them all, if all are estimable."""
    lows, highs = [], []
    for interval in intervals:
        if isinstance(interval, NotEstimable):
            return None, None
        lows.append(interval.low)
        highs.append(interval.high)
    return min(lows), max(highs)


def value(result: float | NotEstimable) -> float | None:
    """Return an estimate, or None if there is none."""
    return None if isinstance(result, NotEstimable) else result


def share(part: Decimal | int | None, whole: Decimal | int | None) -> float | None:
    """Return `part` over `whole`, or None if either is unknown or `whole` is zero."""
    return float(part / whole) if whole and part is not None else None


def identify(row_type: type[R], item: Item[Any], contrast: Contrast | None = None) -> R:
    """Start a row with the columns that name a contrast. Pass `contrast` if the item is none."""
    contrast = contrast or item.spec
    scope: Scope = {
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
    return project(scope, Scope, row_type)
