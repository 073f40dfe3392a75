"""Measures what repeats add: pass@k, pass^k, and how much variance is due to runs.

A cell is an array of tasks by repeats, with NaN for a run that does not count. Two cells hold the
same tasks, but may have different numbers of repeats.
"""

from dataclasses import dataclass
from fractions import Fraction
from math import comb

import numpy as np

from assay.stats.results import NotEstimable
from assay.stats.sample import SCORE, Floats, Mask, Sample


@dataclass(frozen=True)
class VarianceSplit:
    """The variance of a task's difference, split into that between tasks and that of runs."""

    n_tasks: int
    total: float
    run: float
    """The part that is due to runs, at the repeats that were made."""
    single_run: float
    """What `run` would be with one repeat in each cell."""

    @property
    def task(self) -> float:
        """Return the part between tasks. Chance can make it negative, and then plans use zero."""
        return self.total - self.run

    @property
    def run_share(self) -> float | NotEstimable:
        return self.run / self.total if self.total else NotEstimable("the differences do not vary")


def having_repeats(k: int, *cells: Floats) -> Mask:
    """Return a mask of the tasks with at least k counted runs in every cell."""
    return np.asarray(np.all([_counted(runs) >= k for runs in cells], axis=0))


def pass_at_k(runs: Floats, k: int) -> Sample:
    """Return each task's chance that any of k runs passes. Choose tasks by `having_repeats`."""
    return Sample.of([1 - chance for chance in _chance_all(runs, 0, k)], SCORE)


def pass_hat_k(runs: Floats, k: int) -> Sample:
    """Return each task's chance that all of k runs pass. Choose tasks by `having_repeats`."""
    return Sample.of(_chance_all(runs, 1, k), SCORE)


def run_variances(first: Floats, second: Floats) -> Floats:
    """Return the variance that runs add to each task's difference, or NaN without repeats."""
    variances, kept = np.full(len(first), np.nan), having_repeats(2, first, second)
    variances[kept] = sum(
        _within(runs) / _counted(runs) for runs in (first[kept], second[kept]) if len(runs)
    )
    return variances


def split_variance(first: Floats, second: Floats) -> VarianceSplit | NotEstimable:
    kept = having_repeats(2, first, second)
    if kept.sum() < 2:
        return NotEstimable("fewer than two tasks have repeats in both cells")
    first, second = first[kept], second[kept]
    differences = Sample(np.nanmean(first, axis=1)) - Sample(np.nanmean(second, axis=1))
    return VarianceSplit(
        n_tasks=len(differences),
        total=differences.deviation**2,
        run=float(run_variances(first, second).mean()),
        single_run=float((_within(first) + _within(second)).mean()),
    )


def _counted(runs: Floats) -> np.ndarray:
    return np.asarray(np.isfinite(runs).sum(axis=1))


def _within(runs: Floats) -> Floats:
    return np.asarray(np.nanvar(runs, axis=1, ddof=1))


def _chance_all(runs: Floats, verdict: int, k: int) -> list[Fraction]:
    pass_or_fail = np.isin(runs[np.isfinite(runs)], (0, 1)).all()
    if k < 1 or not (pass_or_fail and having_repeats(k, runs).all()):
        raise ValueError(f"every task needs at least k = {k} runs, each 1 or 0")
    counts = list(zip((runs == verdict).sum(axis=1).tolist(), _counted(runs).tolist(), strict=True))
    chances = {(alike, n): Fraction(comb(alike, k), comb(n, k)) for alike, n in set(counts)}
    return [chances[each] for each in counts]
