"""Gives intervals for a mean over tasks. None has zero width merely because no task differs."""

from math import sqrt

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

from assay.stats.draws import percentile, resampled_sums
from assay.stats.lattice import resampled_sum_law
from assay.stats.results import NO_TASKS, NO_VARIATION, ONE_TASK, Interval, NotEstimable
from assay.stats.sample import SCORE, Sample

_FEW_TASKS = 30
_FEW_NONZERO = 10


def tails(level: float) -> tuple[float, float]:
    """Return the cumulative chances at a two-sided interval's ends."""
    if not 0 < level < 1:
        raise ValueError(f"a level lies between 0 and 1, not at {level}")
    return (1 - level) / 2, (1 + level) / 2


def default_interval(sample: Sample, level: float = 0.95) -> Interval | NotEstimable:
    """Return the t interval, or the guarded one where bounded values do not vary."""
    if sample.bounded and not sample.varies:
        return guarded_interval(sample, level)
    return t_interval(sample, level)


def t_interval(sample: Sample, level: float = 0.95) -> Interval | NotEstimable:
    return _symmetric(sample, float(stdtrit(len(sample) - 1, tails(level)[1])), "t")


def normal_interval(sample: Sample, level: float = 0.95) -> Interval | NotEstimable:
    """Return the normal interval, to reproduce published figures.

    It is too narrow for few tasks.
    """
    return _symmetric(sample, ndtri(tails(level)[1]), "normal")


def needs_guard(differences: Sample) -> bool:
    """Return whether tasks are too few or too alike for the t interval to be trusted alone."""
    few = len(differences) < _FEW_TASKS or differences.n_nonzero < _FEW_NONZERO
    return few or not differences.varies


def guarded_interval(differences: Sample, level: float = 0.95) -> Interval | NotEstimable:
    """Return the t interval, widened by half a made-up task at each limit.

    Those two halves are the guard. It keeps the interval honest when tasks are few or sparse.
    """
    if not len(differences):
        return NO_TASKS
    if not differences.bounded:
        return NotEstimable("the values have no limits to guard with")
    centre, error = guarded_estimate(differences)
    half = float(stdtrit(len(differences), tails(level)[1])) * error
    plain = t_interval(differences, level)
    ends = (plain.low, plain.high) if isinstance(plain, Interval) else (differences.mean,)
    return _clipped(differences, min(centre - half, *ends), max(centre + half, *ends), "guarded")


def guarded_estimate(differences: Sample) -> tuple[float, float]:
    """Return the mean and its standard error with the made-up tasks, on n degrees of freedom."""
    n, limits = len(differences), np.array(differences.limits)
    centre = (differences.values.sum() + limits.mean()) / (n + 1)
    squares = ((differences.values - centre) ** 2).sum() + ((limits - centre) ** 2).mean()
    return float(centre), sqrt(squares / n / (n + 1))


def bootstrap_interval(sample: Sample, seed: int, level: float = 0.95) -> Interval | NotEstimable:
    """Return percentiles of the mean of resampled tasks. This is too narrow for few tasks."""
    if not sample.varies:
        return _why_not(sample)
    if law := resampled_sum_law(sample.numerators):
        low, high = (law.quantile(tail) / (len(sample) * sample.scale) for tail in tails(level))
        return Interval(low, high, "bootstrap, convolution")
    means = resampled_sums(sample.values, seed) / len(sample)
    low, high = (percentile(means, tail) for tail in tails(level))
    return Interval(low, high, "bootstrap, monte carlo")


def rate_interval(scores: Sample, level: float = 0.95) -> Interval | NotEstimable:
    """Return an interval for a cell's rate.

    On one pass or fail per task it is exactly Clopper-Pearson. It narrows as repeats or partial
    scores vary less, and there its coverage rests on simulation.

    The lower end adds one task at 0, and the upper end one at 1. Each is a quantile of the beta law
    that has the mean and variance of a Dirichlet-weighted mean of those scores.
    """
    if scores.limits != SCORE:
        raise ValueError("a rate is a mean of scores from 0 to 1")
    if not len(scores):
        return NO_TASKS
    low, high = (
        _weighted_mean_quantile(Sample(np.append(scores.values, made_up)), tail)
        for made_up, tail in zip(SCORE, tails(level), strict=True)
    )
    return Interval(low, high, "beta")


def cautious_interval(differences: Sample, level: float = 0.95) -> Interval | NotEstimable:
    """Return the guarded interval, widened to hold the rate interval of the rescaled values.

    The t law is too hopeful far into a tail: it can leave out a zero that the exact test keeps.
    """
    guarded = guarded_interval(differences, level)
    if isinstance(guarded, NotEstimable):
        return guarded
    least, most = differences.limits
    shares = rate_interval(Sample((differences.values - least) / (most - least), SCORE), level)
    assert isinstance(shares, Interval)
    low, high = (least + (most - least) * share for share in (shares.low, shares.high))
    return Interval(min(low, guarded.low), max(high, guarded.high), "cautious")


def _weighted_mean_quantile(scores: Sample, level: float) -> float:
    """Return a quantile of the mean under flat Dirichlet weights, by a moment-matched beta law."""
    if not scores.varies:
        return scores.mean
    size = scores.mean * (1 - scores.mean) * (len(scores) + 1) / scores.values.var() - 1
    return float(betaincinv(size * scores.mean, size * (1 - scores.mean), level))


def _symmetric(sample: Sample, critical: float, method: str) -> Interval | NotEstimable:
    if not sample.varies:
        return _why_not(sample)
    half = critical * sample.deviation / sqrt(len(sample))
    return _clipped(sample, sample.mean - half, sample.mean + half, method)


def _clipped(sample: Sample, low: float, high: float, method: str) -> Interval:
    return Interval(float(max(sample.limits[0], low)), float(min(sample.limits[1], high)), method)


def _why_not(sample: Sample) -> NotEstimable:
    return ONE_TASK if len(sample) < 2 else NO_VARIATION
