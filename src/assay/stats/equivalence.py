"""Tests whether a mean difference lies inside a margin that was declared beforehand."""

from dataclasses import dataclass
from math import sqrt

from scipy.special import stdtr

from assay.stats.intervals import guarded_estimate, guarded_interval, needs_guard, t_interval
from assay.stats.results import Interval, NotEstimable
from assay.stats.sample import Sample


@dataclass(frozen=True)
class Equivalence:
    """The result of a test of equivalence."""

    p: float
    """This includes the guard where one is needed, so it can be adjusted like any other p."""
    interval: Interval
    """The interval at level 1 - 2 alpha. Its method is the test's."""
    equivalent: bool
    """True if p is at most alpha, with no adjustment."""


def equivalence(
    differences: Sample, margin: float, alpha: float = 0.05
) -> Equivalence | NotEstimable:
    """Run two one-sided t tests, guarded as `guarded_interval` is if tasks are few or sparse."""
    if not margin > 0:
        raise ValueError("a margin is above zero")
    n, guarded = len(differences), differences.bounded and needs_guard(differences)
    interval = (guarded_interval if guarded else t_interval)(differences, 1 - 2 * alpha)
    if isinstance(interval, NotEstimable):
        return interval
    if differences.varies:
        p = _larger_tail(differences.mean, differences.deviation / sqrt(n), n - 1, margin)
    else:
        p = float(abs(differences.mean) >= margin)
    if guarded:
        p = max(p, _larger_tail(*guarded_estimate(differences), n, margin))
    return Equivalence(p, interval, p <= alpha)


def _larger_tail(centre: float, error: float, freedom: int, margin: float) -> float:
    return float(stdtr(freedom, (abs(centre) - margin) / error))
