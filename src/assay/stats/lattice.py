"""Works out exact laws (distributions) of sums of whole numbers, by convolution.

A function returns None where that would take too much memory or time.
"""

from functools import lru_cache
from sys import float_info
from typing import NamedTuple, SupportsFloat

import numpy as np

from assay.stats.sample import Floats, Integers

_MAX_POINTS = 200_000
_MAX_STEPS = 400_000_000  # This takes about half a second.

SLACK = 1e-12
"""A cumulative chance this close below a quantile's level has reached it."""


class Law(NamedTuple):
    """A distribution over whole numbers."""

    points: Integers
    """The possible values, in ascending order."""
    chances: Floats

    def times(self, factor: int) -> "Law":
        return Law(self.points * factor, self.chances)

    def chance_of(self, event: np.ndarray) -> float:
        return 1.0 if event.all() else as_p(self.chances[event].sum())

    def quantile(self, level: float) -> int:
        """Return the least point whose cumulative chance reaches the level."""
        return int(self.points[np.argmax(np.cumsum(self.chances) >= level - SLACK)])


def as_p(chance: SupportsFloat) -> float:
    """Clamp a chance to a p-value. A tail that is too small for a float is still not zero."""
    return min(1.0, max(float(chance), float_info.min))


def difference_cdf(first: Law, second: Law, point: int) -> float:
    """Return the chance that a draw from `first`, less one from `second`, is at most `point`."""
    at_least = np.append(np.cumsum(second.chances[::-1])[::-1], 0)
    needed = np.searchsorted(second.points, first.points - point)
    return float((first.chances * at_least[needed]).sum())


def signed_sum_law(integers: Integers | None) -> Law | None:
    """Return the law of the sum when each number gets a random sign.

    It uses no FFT, whose noise would drown a tiny tail.
    """
    if integers is None:
        return None
    sizes = np.abs(integers[integers != 0])
    if not len(sizes):
        return Law(np.zeros(1, dtype=np.int64), np.ones(1))
    step = np.gcd.reduce(sizes)
    sizes = sizes // step
    distinct, counts = np.unique(sizes, return_counts=True)
    commonest, count, total = distinct[counts.argmax()], int(counts.max()), int(sizes.sum())
    if total > _MAX_POINTS or total * (len(sizes) - count) > _MAX_STEPS:
        return None
    # chances[s]: the sizes given a plus add up to s. Pass/fail has one size, so needs no loop.
    chances = np.zeros(total + 1)
    chances[: commonest * count + 1 : commonest] = _fair_binomial(count)
    for size in sizes[sizes != commonest]:
        chances[size:] += chances[:-size]
        chances /= 2
    return Law((2 * np.arange(total + 1) - total) * step, chances)


def resampled_sum_law(integers: Integers | None) -> Law | None:
    """Return the law of the sum of a bootstrap resample.

    It is good to about 1e-13 in absolute terms, which is enough for quantiles but not for p-values.
    """
    if integers is None:
        return None
    n, (least, step, steps) = len(integers), _from_zero(integers)
    size = n * int(steps.max()) + 1
    if size > _MAX_POINTS:
        return None
    padded = 1 << size.bit_length()
    chances = np.fft.irfft(np.fft.rfft(np.bincount(steps) / n, padded) ** n, padded)[:size]
    return Law(n * least + step * np.arange(size), chances)


def chosen_sum_law(integers: Integers | None, chosen: int) -> Law | None:
    """Return the law of the sum of `chosen` of the numbers, drawn without replacement."""
    if integers is None:
        return None
    n, (least, step, steps) = len(integers), _from_zero(integers)
    size = int(np.sort(steps)[-chosen:].sum()) + 1
    if size > _MAX_POINTS or n * chosen * size > _MAX_STEPS:
        return None
    # table[k, s]: k were taken and add up to s. Counts of subsets would overflow, so each number
    # is taken by a coin's toss, and the last row is conditioned on.
    table, share = np.zeros((chosen + 1, size)), chosen / n
    table[0, 0] = 1
    for each in steps:
        taken = share * table[:-1, : size - each]
        table *= 1 - share
        table[1:, each:] += taken
    return Law(chosen * least + step * np.arange(size), table[-1] / table[-1].sum())


def _from_zero(integers: Integers) -> tuple[int, int, Integers]:
    """Return the coarsest lattice that holds the numbers: each is `least + step * steps`."""
    least = int(integers.min())
    step = int(np.gcd.reduce(integers - least)) or 1
    return least, step, (integers - least) // step


@lru_cache(maxsize=512)
def _fair_binomial(n: int) -> Floats:
    chances, ways, outcomes = np.empty(n + 1), 1, 2**n
    for heads in range(n + 1):
        chances[heads] = ways / outcomes
        ways = ways * (n - heads) // (heads + 1)
    return chances
