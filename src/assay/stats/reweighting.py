"""Estimates a whole suite's difference from a pool that screening chose, stratum by stratum."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import sqrt

import numpy as np
from scipy.special import stdtrit

from assay.stats.intervals import tails
from assay.stats.results import NO_TASKS, Interval, NotEstimable
from assay.stats.sample import Floats, Sample


@dataclass(frozen=True)
class Reweighted:
    """A reweighted mean difference, with a standard error and an interval for two targets."""

    estimate: float
    suite_error: float
    suite: Interval | NotEstimable
    """The interval for the mean over this very suite."""
    population_error: float
    population: Interval | NotEstimable
    """The interval for similar tasks yet to come."""


def reweight(
    differences: Sample,
    strata: Sequence[str],
    suite_sizes: Mapping[str, int],
    run_variances: Floats | None = None,
    level: float = 0.95,
) -> Reweighted | NotEstimable:
    """Weight each stratum's mean difference by the stratum's share of the suite.

    The differences must come from fresh runs, since the screening runs chose the pool. `strata` and
    `run_variances` (see `repeats.run_variances`) have one entry per task.
    """
    sizes = {name: size for name, size in suite_sizes.items() if size}
    if len(strata) != len(differences) or not set(strata) <= set(sizes):
        raise ValueError("every task needs a stratum that the suite has")
    if not sizes:
        return NO_TASKS
    noise = np.full(len(strata), np.nan) if run_variances is None else run_variances
    total, rows = sum(sizes.values()), []
    for name, size in sizes.items():
        inside = np.array([stratum == name for stratum in strata], dtype=bool)
        pool, known = differences[inside], noise[inside & np.isfinite(noise)]
        if len(pool) < 2:
            return NotEstimable(f"stratum {name} has fewer than two tasks")
        if len(pool) > size:
            raise ValueError(f"stratum {name} has more tasks in the pool than in the suite")
        # Running the whole stratum removes task variance but not run variance. Without repeats
        # the two cannot be told apart, so none is removed.
        spread = pool.deviation**2
        removed = len(pool) / size * (spread - known.mean()) if len(known) else 0
        rows.append((size / total, pool.mean, (spread - removed) / len(pool), spread / len(pool)))
    weights, means, in_suite, in_population = np.array(rows).T
    estimate = float((weights * means).sum())
    between = (weights * (means - estimate) ** 2).sum() / total
    suite_error = sqrt((weights**2 * in_suite).sum())
    population_error = sqrt((weights**2 * in_population).sum() + between)
    critical = float(stdtrit(len(differences) - len(sizes), tails(level)[1]))

    def around(error: float) -> Interval | NotEstimable:
        if not (error and differences.varies):
            return NotEstimable("no variation was seen within any stratum")
        (low, high), half = differences.limits, critical * error
        return Interval(max(low, estimate - half), min(high, estimate + half), "stratified t")

    return Reweighted(
        estimate, suite_error, around(suite_error), population_error, around(population_error)
    )
