"""Remembers, for all workers, the service tiers and regions that a study has been served in.

A call is reserved at the dearest of them. So if an account moves to a dearer tier, the calls that
are then in flight were reserved too low.
"""

from collections.abc import Iterable
from decimal import Decimal
from math import prod
from pathlib import Path

from assay.study.prices import Price


class SeenTiers:
    """The tiers that answers have named, each kept as an empty file.

    An account's own settings choose the tier, and only an answer names it. So a call is reserved at
    the dearest that any answer has named, from the drift gate's on.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def add(self, tiers: Iterable[str]) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        for tier in tiers:
            self._mark(tier).touch()

    def most(self, price: Price) -> Decimal:
        """Returns the largest price multiplier that the next call is expected to meet."""
        seen = (
            factor
            for tier, factor in (price.multipliers or {}).items()
            if factor > 1 and self._mark(tier).exists()
        )
        return prod(seen, start=Decimal(1))

    def _mark(self, tier: str) -> Path:
        return self._folder / f"{tier}.seen"
