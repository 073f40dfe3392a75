"""Enumerates or draws subsets and resamples of tasks, for where no exact law is available."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from assay.stats.results import PValue
from assay.stats.sample import Floats, Mask

MAX_ENUMERATED = 20
DRAWS = 100_000
RESAMPLES = 10_000

TIE = 1e-9
"""Sums tie if they are this close, relative to the largest term. So units change nothing."""


def all_subset_sums(values: Floats) -> Floats:
    """Return the sum of every subset of the values. The empty subset comes first."""
    sums = np.zeros(1)
    for value in values:
        sums = np.concatenate([sums, sums + value])
    return sums


def random_subset_sums(values: Floats, seed: int, draws: int) -> Floats:
    """Return the sums of random subsets, which depend only on the seed and the length."""
    random, sums = np.random.default_rng(seed), np.zeros(draws)
    # One random byte picks among the 256 subsets of eight tasks.
    for eight in np.pad(values, (0, -len(values) % 8)).reshape(-1, 8):
        sums += all_subset_sums(eight).take(np.frombuffer(random.bytes(draws), dtype=np.uint8))
    return sums


def resampled_sums(values: Floats, seed: int, stratum: int = 0) -> Floats:
    """Return the sums of bootstrap resamples of the values.

    Calls with one seed, stratum and length draw the same tasks, and so resample jointly.
    """
    return _resampled_sums(np.asarray(values, dtype=float).tobytes(), seed, stratum)


@lru_cache(maxsize=512)  # A cell's costs and solves are the same in most of its pairs.
def _resampled_sums(packed: bytes, seed: int, stratum: int) -> Floats:
    values = np.frombuffer(packed)
    # This avoids `@`, since the last bits of a BLAS product depend on its number of threads.
    sums: Floats = np.einsum("rt,t->r", _times_drawn(len(values), seed, stratum), values)
    sums.flags.writeable = False
    return sums


def percentile(draws: Floats, level: float) -> float:
    """Return the least draw whose cumulative share reaches the level. Infinite draws are kept."""
    rank = max(0, int(np.ceil(level * len(draws) - TIE)) - 1)
    return float(np.partition(draws, rank)[rank])


def monte_carlo_p(extreme: Mask) -> PValue:
    """Return the share of extreme draws as a p-value.

    The observed data count as one draw, which keeps the test valid and p above zero.
    """
    return PValue((int(extreme.sum()) + 1) / (len(extreme) + 1), "monte carlo")


@lru_cache(maxsize=4)  # Drawing costs far more than summing, and most pairs share a length.
def _times_drawn(n_tasks: int, seed: int, stratum: int) -> NDArray[np.uint8]:
    """Return how often each task is drawn in each resample."""
    random = np.random.default_rng([seed, stratum])
    counts = np.empty((RESAMPLES, n_tasks), dtype=np.uint8)
    for rows in np.split(counts, 20):
        drawn = random.integers(n_tasks, size=rows.shape) + n_tasks * np.arange(len(rows))[:, None]
        rows[:] = np.bincount(drawn.ravel(), minlength=rows.size).reshape(rows.shape)
    return counts
