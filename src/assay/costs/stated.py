"""Compares the costs that a provider's answers state with those that the plan's prices give."""

from collections.abc import Iterable
from decimal import Decimal

from msgspec import Struct

from assay.costs.calls import Call, price_call
from assay.study.prices import Price

_TOLERANCE = Decimal("0.01")


class Stated(Struct, frozen=True, gc=False):
    """The sums over those calls that have both a stated cost and a priced one."""

    calls: int
    stated_usd: Decimal
    priced_usd: Decimal

    @property
    def differs(self) -> bool:
        """Return whether the two are further apart than a rounded rate can explain."""
        return abs(self.stated_usd - self.priced_usd) > _TOLERANCE * self.priced_usd


def compare_stated(calls: Iterable[Call], prices: dict[str, Price]) -> Stated | None:
    """Sum both costs over the calls that have both. Return None if no call does."""
    pairs = [
        (stated, priced)
        for call in calls
        if (stated := call.stated_usd) is not None
        and (priced := price_call(call, prices[call.model])[0]) is not None
    ]
    if not pairs:
        return None
    stated_usd, priced_usd = (sum(column, Decimal(0)) for column in zip(*pairs, strict=True))
    return Stated(len(pairs), stated_usd, priced_usd)
