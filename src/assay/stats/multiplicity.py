"""Adjusts a family of p-values.

A member that was not estimable is given as None and counts as 1. It was declared, so it must not
make the family smaller.
"""

from collections.abc import Sequence

import numpy as np

from assay.stats.sample import Floats


def holm(p_values: Sequence[float | None]) -> list[float]:
    """Adjust by Holm's method, which bounds the chance of any false rejection."""
    ascending, ranks = _sorted(p_values)
    adjusted = np.maximum.accumulate(ascending * np.arange(len(ranks), 0, -1))
    return [min(1.0, float(p)) for p in adjusted[ranks]]


def benjamini_hochberg(p_values: Sequence[float | None]) -> list[float]:
    """Adjust so as to bound the expected share of rejections that are false."""
    ascending, ranks = _sorted(p_values)
    scaled = ascending * len(ranks) / np.arange(1, len(ranks) + 1)
    return [min(1.0, float(p)) for p in np.minimum.accumulate(scaled[::-1])[::-1][ranks]]


def _sorted(p_values: Sequence[float | None]) -> tuple[Floats, np.ndarray]:
    family = np.array([1.0 if p is None else p for p in p_values], dtype=float)
    if not ((family >= 0) & (family <= 1)).all():
        raise ValueError("a p-value lies from 0 to 1, or is None")
    order = np.argsort(family)
    return family[order], np.argsort(order)
