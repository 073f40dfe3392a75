"""Defines the sample, which holds one value per task: a score, a cost, a time or a difference."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import inf, isfinite, lcm

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]
Limits = tuple[float, float]

SCORE: Limits = (0.0, 1.0)
DIFFERENCE: Limits = (-1.0, 1.0)
UNBOUNDED: Limits = (-inf, inf)

_MAX_INTEGER = 2**31  # Sums over tasks then stay far inside 64 bits.
_ROUNDING = 1e-12  # Floats this close, relative to their size, differ only by arithmetic.


@dataclass(frozen=True, eq=False)
class Sample:
    """One value per task.

    Order the tasks the same way each time, as seeded draws go by position.
    """

    values: Floats
    limits: Limits = UNBOUNDED
    """The range in which a value could have been, not the range that was seen."""
    numerators: Integers | None = None
    """These are exactly `values * scale`, where that is known. Floats are never rounded for it."""
    scale: int = 1

    def __post_init__(self) -> None:
        low, high = self.limits
        values = self.values
        if values.ndim != 1 or not (np.isfinite(values) & (low <= values) & (values <= high)).all():
            raise ValueError(f"expected one finite value per task, from {low} to {high}")

    @staticmethod
    def of(values: Sequence[Fraction | float] | Floats, limits: Limits = UNBOUNDED) -> "Sample":
        """Make a sample. It is exact if every value is a `Fraction` or an integer."""
        floats = np.array(values, dtype=float)
        plain = (int(each) if isinstance(each, np.integer) else each for each in values)
        exact = [each for each in plain if isinstance(each, Fraction | int)]
        scale = lcm(*(each.denominator for each in exact))
        if len(exact) < len(floats) or not _fits(floats, scale):
            return Sample(floats, limits)
        numerators = [each.numerator * (scale // each.denominator) for each in exact]
        return Sample(floats, limits, np.array(numerators, dtype=np.int64), scale)

    @staticmethod
    def of_counts(passes: ArrayLike, repeats: ArrayLike = 1) -> "Sample":
        """Make an exact sample of pass rates from whole numbers."""
        top, bottom = (
            np.asarray(each).astype(np.int64, casting="safe") for each in (passes, repeats)
        )
        if (bottom < 1).any():
            raise ValueError("a task without repeats has no rate")
        values, scale = top / bottom, lcm(*np.unique(bottom).tolist())
        if not _fits(values, scale):
            return Sample(values, SCORE)
        return Sample(values, SCORE, top * (scale // bottom), scale)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, tasks: Mask | Integers | slice) -> "Sample":
        numerators = None if self.numerators is None else self.numerators[tasks]
        return Sample(self.values[tasks], self.limits, numerators, self.scale)

    def __sub__(self, other: "Sample") -> "Sample":
        """Subtract task by task. Limits widen to match, so a difference of differences is ±2."""
        if len(self) != len(other):
            raise ValueError("paired samples must hold the same tasks")
        limits = (self.limits[0] - other.limits[1], self.limits[1] - other.limits[0])
        values, scale = self.values - other.values, lcm(self.scale, other.scale)
        if self.numerators is None or other.numerators is None or not _fits(values, scale):
            # Equal costs summed in another order must not count as a win on every task.
            values[np.abs(values) <= _ROUNDING * np.abs(self.values)] = 0
            return Sample(values, limits)
        ours, theirs = scale // self.scale, scale // other.scale
        numerators = self.numerators * ours - other.numerators * theirs
        return Sample(numerators / scale, limits, numerators, scale)

    @property
    def bounded(self) -> bool:
        return all(map(isfinite, self.limits))

    @property
    def n_nonzero(self) -> int:
        return int(np.count_nonzero(self.values))

    @cached_property
    def mean(self) -> float:
        if not len(self):
            raise ValueError("no tasks have no mean")
        if self.numerators is None:
            return float(self.values.mean())
        return int(self.numerators.sum()) / (len(self) * self.scale)

    @cached_property
    def varies(self) -> bool:
        """Return whether the values differ by more than rounding."""
        return len(self) > 1 and bool(np.ptp(self.values) > _ROUNDING * np.abs(self.values).max())

    @cached_property
    def deviation(self) -> float:
        """Return the sample standard deviation."""
        if len(self) < 2:
            raise ValueError("a deviation needs two tasks")
        return float(self.values.std(ddof=1)) if self.varies else 0.0


def _fits(values: Floats, scale: int) -> bool:
    return scale <= _MAX_INTEGER and bool(np.abs(values).max(initial=0) * scale <= _MAX_INTEGER)
