"""The paired sign-flip test asks how rare this sum is, were the differences symmetric about 0."""

import numpy as np

from assay.stats.draws import (
    DRAWS,
    MAX_ENUMERATED,
    TIE,
    all_subset_sums,
    monte_carlo_p,
    random_subset_sums,
)
from assay.stats.lattice import signed_sum_law
from assay.stats.results import NO_TASKS, NO_VARIATION, Interval, NotEstimable, PValue
from assay.stats.sample import Sample


def sign_flip(differences: Sample, seed: int, draws: int = DRAWS) -> PValue | NotEstimable:
    """Return the two-sided p-value. A tie counts as extreme.

    A Monte Carlo p is at least 1 / (draws + 1), so a family of thousands needs more draws than the
    default.
    """
    if not len(differences):
        return NO_TASKS
    integers = differences.numerators
    if integers is not None and (law := signed_sum_law(integers)):
        return PValue(law.chance_of(np.abs(law.points) >= abs(integers.sum())), "convolution")
    values = differences.values[differences.values != 0]
    total = values.sum()
    threshold = abs(total) - TIE * np.abs(values).max(initial=0)
    if len(values) <= MAX_ENUMERATED:
        extreme = np.abs(total - 2 * all_subset_sums(values)) >= threshold
        return PValue(float(extreme.mean()), "enumeration")
    return monte_carlo_p(np.abs(total - 2 * random_subset_sums(values, seed, draws)) >= threshold)


def sign_flip_interval(
    differences: Sample, seed: int, level: float = 0.95, draws: int = DRAWS
) -> Interval | NotEstimable:
    """Return the centres that the test does not reject. Its ends are means of subsets of tasks."""
    values, ones = differences.values, np.ones(len(differences))
    if len(values) <= MAX_ENUMERATED:
        sums, sizes, method = all_subset_sums(values), all_subset_sums(ones), "enumeration"
    else:
        sums, sizes = (random_subset_sums(each, seed, draws) for each in (values, ones))
        method = "monte carlo"
    means = np.sort(sums[sizes > 0] / sizes[sizes > 0])
    rank = int((1 - level) / 2 * (len(means) + 1) + TIE)
    if not rank:
        return NotEstimable("too few tasks or draws to reject any centre at this level")
    if not differences.varies:
        return NO_VARIATION
    return Interval(float(means[rank - 1]), float(means[-rank]), f"sign-flip, {method}")
