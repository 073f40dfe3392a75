"""Estimates the cost per solve, and its ratio between two cells: the first over the second."""

from dataclasses import dataclass, replace

import numpy as np

from assay.stats.draws import percentile, resampled_sums
from assay.stats.intervals import tails
from assay.stats.results import ONE_TASK, Interval, NotEstimable
from assay.stats.sample import Floats


@dataclass(frozen=True, eq=False)
class Spend:
    """One cell's costs and solves, with one entry per task."""

    cost_usd: Floats
    """The known cost of every attempt, retries included. NaN is unknown."""
    solves: Floats
    """The number of runs that passed."""
    most_usd: Floats | None = None
    """The cost with each unknown call at its worst, if there are any. NaN has no bound."""

    def __post_init__(self) -> None:
        if self.cost_usd.shape != self.solves.shape or (self.cost_usd < 0).any():
            raise ValueError("expected a cost of zero or more, and a count of solves, per task")

    @property
    def least(self) -> "Spend":
        """Return the spend if every unknown call was free."""
        return Spend(self.cost_usd, self.solves)

    @property
    def most(self) -> "Spend":
        """Return the spend if every unknown call cost its worst case."""
        return Spend(self.cost_usd if self.most_usd is None else self.most_usd, self.solves)


@dataclass(frozen=True)
class RatioInterval(Interval):
    """An interval for a ratio. `low` may be 0, and `high` may be infinite."""

    share_not_finite: float
    """The share of resamples whose ratio is infinite or 0/0."""


def cost_per_solve(spend: Spend) -> float | NotEstimable:
    """Divide the known cost of all runs by the solves. Any unknown cost must have a bound."""
    most = spend.most.cost_usd
    if not np.isfinite(spend.cost_usd + most).all() or (most.any() and not spend.cost_usd.any()):
        return NotEstimable("a cost is unknown")
    if not spend.solves.any():
        return NotEstimable("a cell solved nothing")
    return float(spend.cost_usd.sum() / spend.solves.sum())


def cost_ratio(first: Spend, second: Spend) -> float | NotEstimable:
    """Divide the first cell's cost per solve by the second's."""
    return allocated_ratio(first, second, unexplained_usd=0, share_to_first=0)


def cost_ratio_bounds(
    first: Spend, second: Spend
) -> tuple[float | NotEstimable, float | NotEstimable]:
    """Return the least and the most that the ratio can be, whatever the unknown calls cost."""
    return cost_ratio(first.least, second.most), cost_ratio(first.most, second.least)


def allocated_ratio(
    first: Spend, second: Spend, unexplained_usd: float, share_to_first: float
) -> float | NotEstimable:
    """Return the ratio in a scenario where billed spend that no run explains is split this way."""
    if not (0 <= share_to_first <= 1 and unexplained_usd >= 0):
        raise ValueError("expected a share from 0 to 1 of a sum of zero or more")
    costs = []
    for spend, share in ((first, share_to_first), (second, 1 - share_to_first)):
        known = cost_per_solve(spend)
        if isinstance(known, NotEstimable):
            return known
        costs.append(known + share * unexplained_usd / float(spend.solves.sum()))
    return costs[0] / costs[1] if costs[1] else NotEstimable("the second cell cost nothing")


def cost_ratio_interval(
    first: Spend, second: Spend, seed: int, level: float = 0.95
) -> RatioInterval | NotEstimable:
    """Bootstrap the ratio. A resampled task brings both cells' costs and solves with it.

    Each end takes the unknown calls at whichever of their bounds moves it outwards.
    """
    if len(first.solves) != len(second.solves):
        raise ValueError("both cells need the same tasks")
    if all(np.array_equal(each.cost_usd, each.most.cost_usd) for each in (first, second)):
        return _bootstrap(first, second, seed, level)
    lowest = _bootstrap(first.least, second.most, seed, level)
    highest = _bootstrap(first.most, second.least, seed, level)
    if isinstance(lowest, NotEstimable):
        return lowest
    return highest if isinstance(highest, NotEstimable) else replace(highest, low=lowest.low)


def _bootstrap(
    first: Spend, second: Spend, seed: int, level: float
) -> RatioInterval | NotEstimable:
    if isinstance(ratio := cost_ratio(first, second), NotEstimable):
        return ratio
    if len(first.solves) < 2:
        return ONE_TASK
    above = resampled_sums(first.cost_usd, seed) * resampled_sums(second.solves, seed)
    below = resampled_sums(second.cost_usd, seed) * resampled_sums(first.solves, seed)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = above / below
    if np.allclose(ratios, ratio, rtol=1e-12, atol=0):
        return NotEstimable("every resample has the same ratio")
    # 0/0 could be anything, so it counts against whichever end is being found.
    low, high = (
        percentile(np.where(np.isnan(ratios), worst, ratios), tail)
        for worst, tail in zip((0, np.inf), tails(level), strict=True)
    )
    return RatioInterval(low, high, "bootstrap, monte carlo", float(np.mean(~np.isfinite(ratios))))
