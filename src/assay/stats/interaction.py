"""Tests whether a contrast differs between two strata of tasks.

Each function takes the differences and a mask. The interaction is the mean inside the mask minus
the mean outside it.
"""

from bisect import bisect_left
from itertools import combinations
from math import comb

import numpy as np

from assay.stats.draws import DRAWS, TIE, monte_carlo_p, percentile, resampled_sums
from assay.stats.intervals import tails
from assay.stats.lattice import (
    SLACK,
    Law,
    as_p,
    chosen_sum_law,
    difference_cdf,
    resampled_sum_law,
    signed_sum_law,
)
from assay.stats.results import Interval, NotEstimable, PValue
from assay.stats.sample import Mask, Sample
from assay.stats.sign_flip import sign_flip

_EMPTY = NotEstimable("a stratum has no tasks")


def interaction(differences: Sample, inside: Mask) -> float | NotEstimable:
    first, second = _split(differences, inside)
    return first.mean - second.mean if first and second else _EMPTY


def label_shuffle(
    differences: Sample, inside: Mask, seed: int, draws: int = DRAWS
) -> PValue | NotEstimable:
    """Test by shuffling the strata's labels among the tasks.

    The null hypothesis is that the label says nothing, so unequal variances can also reject it.
    """
    smaller = min(_split(differences, inside), key=len)
    if not smaller:
        return _EMPTY
    # The interaction is proportional to how far one stratum's sum is from its share of the total.
    n, size, integers = len(differences), len(smaller), differences.numerators
    law = chosen_sum_law(integers, size)
    if law and integers is not None and smaller.numerators is not None:
        share = size * integers.sum()
        observed = abs(n * smaller.numerators.sum() - share)
        return PValue(law.chance_of(np.abs(n * law.points - share) >= observed), "convolution")
    centred = differences.values - differences.mean
    threshold = abs(centred[inside].sum()) - TIE * np.abs(differences.values).max()
    if comb(n, size) <= draws:
        sums = np.array(list(combinations(centred, size))).sum(axis=1)
        return PValue(float(np.mean(np.abs(sums) >= threshold)), "enumeration")
    random, sums, left = np.random.default_rng(seed), np.zeros(draws), np.full(draws, size)
    for index, value in enumerate(centred):  # All draws go at once, so memory does not grow with n.
        taken = random.random(draws) * (n - index) < left
        sums += value * taken
        left -= taken
    return monte_carlo_p(np.abs(sums) >= threshold)


def stratified_sign_flip(
    differences: Sample, inside: Mask, seed: int, draws: int = DRAWS
) -> PValue | NotEstimable:
    """Test by flipping the signs of the differences within each stratum.

    The null hypothesis is no effect in either stratum, which is more than an equal effect in both.
    """
    first, second = _split(differences, inside)
    if not (first and second):
        return _EMPTY
    ours, theirs = signed_sum_law(first.numerators), signed_sum_law(second.numerators)
    if ours and theirs and first.numerators is not None and second.numerators is not None:
        observed = abs(len(second) * first.numerators.sum() - len(first) * second.numerators.sum())
        tail = difference_cdf(ours.times(len(second)), theirs.times(len(first)), -observed)
        return PValue(as_p(2 * tail), "convolution")
    terms = np.concatenate([first.values / len(first), -second.values / len(second)])
    return sign_flip(Sample(terms), seed, draws)


def interaction_interval(
    differences: Sample, inside: Mask, seed: int, level: float = 0.95
) -> Interval | NotEstimable:
    """Return the percentile bootstrap interval, with tasks resampled within their stratum."""
    first, second = _split(differences, inside)
    if min(len(first), len(second)) < 2:
        return NotEstimable("a stratum has fewer than two tasks")
    if not (first.varies or second.varies):
        return NotEstimable("the differences vary in neither stratum")
    ours, theirs = resampled_sum_law(first.numerators), resampled_sum_law(second.numerators)
    if ours and theirs:
        ours, theirs = ours.times(len(second)), theirs.times(len(first))
        scale = len(first) * len(second) * differences.scale
        low, high = (_difference_quantile(ours, theirs, tail) / scale for tail in tails(level))
        return Interval(low, high, "stratified bootstrap, convolution")
    gaps = resampled_sums(first.values, seed, stratum=0) / len(first)
    gaps -= resampled_sums(second.values, seed, stratum=1) / len(second)
    low, high = (percentile(gaps, tail) for tail in tails(level))
    return Interval(low, high, "stratified bootstrap, monte carlo")


def _split(differences: Sample, inside: Mask) -> tuple[Sample, Sample]:
    if inside.dtype != bool or len(inside) != len(differences):
        raise ValueError("expected one boolean per task")
    return differences[inside], differences[~inside]


def _difference_quantile(first: Law, second: Law, level: float) -> int:
    points = range(first.points[0] - second.points[-1], first.points[-1] - second.points[0] + 1)
    rank = bisect_left(points, level - SLACK, key=lambda at: difference_cdf(first, second, at))
    return points[rank]
