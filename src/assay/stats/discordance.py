"""Compares the pass/fail runs of two cells, paired by task and repeat.

Each cell is an array of tasks by repeats that holds 1, 0, or NaN for a run that does not count.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr, chdtrc

from assay.stats.lattice import as_p
from assay.stats.results import NotEstimable
from assay.stats.sample import Floats

_NO_PAIRS = NotEstimable("no run counts in both cells")


@dataclass(frozen=True)
class Agreement:
    """The pairs of runs, counted by which of the two cells passed."""

    both_pass: int
    both_fail: int
    first_only: int
    second_only: int

    @property
    def n_pairs(self) -> int:
        return self.both_pass + self.both_fail + self.first_only + self.second_only

    @property
    def share(self) -> float:
        """Return the share of pairs that have the same verdict."""
        return (self.both_pass + self.both_fail) / self.n_pairs

    @property
    def kappa(self) -> float | NotEstimable:
        """Return Cohen's kappa: the agreement beyond what the two rates alone would give."""
        first, second = self.both_pass + self.first_only, self.both_pass + self.second_only
        by_chance = first * (self.n_pairs - second) + second * (self.n_pairs - first)
        if not by_chance:
            return NotEstimable("every run has the same verdict")
        return 1 - (self.first_only + self.second_only) * self.n_pairs / by_chance


@dataclass(frozen=True)
class McNemar:
    """The result of McNemar's test, with the counts of the pairs that only one cell passed."""

    first_only: int
    second_only: int
    p: float
    p_asymptotic: float
    """This has no continuity correction, and is only for comparison with tools that print it."""
    method: str = "exact mcnemar"


@dataclass(frozen=True)
class Durkalski:
    """The result of Durkalski's test."""

    n_tasks: int
    chi_squared: float
    p: float
    method: str = "durkalski"


def agreement(first: Floats, second: Floats) -> Agreement | NotEstimable:
    """Count the pairs of each kind. A cell may also be one run per task, as screening has."""
    if not np.isfinite(_paired(first, second)).any():
        return _NO_PAIRS
    verdicts = ((1, 1), (0, 0), (1, 0), (0, 1))
    return Agreement(*(int(np.sum((first == a) & (second == b))) for a, b in verdicts))


def mcnemar(first: Floats, second: Floats) -> McNemar | NotEstimable:
    """Run McNemar's exact test.

    With repeats it ignores clustering, and depends on how the repeats happen to be numbered.
    """
    counts = agreement(first, second)
    if isinstance(counts, NotEstimable):
        return counts
    b, c = counts.first_only, counts.second_only
    if b == c:
        return McNemar(b, c, 1.0, 1.0)
    asymptotic = chdtrc(1, (b - c) ** 2 / (b + c))
    return McNemar(b, c, as_p(2 * bdtr(min(b, c), b + c, 0.5)), as_p(asymptotic))


def durkalski(first: Floats, second: Floats) -> Durkalski | NotEstimable:
    """Run Durkalski's test, which is McNemar's with the task as the unit."""
    differences = _paired(first, second)
    differences = differences[np.isfinite(differences).any(axis=1)]
    if not len(differences):
        return _NO_PAIRS
    means = np.nanmean(differences, axis=1)
    chi_squared = float(means.sum() ** 2 / (means**2).sum()) if means.any() else 0.0
    return Durkalski(len(means), chi_squared, as_p(chdtrc(1, chi_squared)))


def _paired(first: Floats, second: Floats) -> Floats:
    if first.shape != second.shape:
        raise ValueError("both cells need the same tasks and repeats; pad with NaN")
    if not all(((runs == 0) | (runs == 1) | np.isnan(runs)).all() for runs in (first, second)):
        raise ValueError("a run is 1, 0 or NaN")
    differences: Floats = first.astype(float) - second
    return differences[:, None] if differences.ndim == 1 else differences
