"""The same calls at other prices."""

from decimal import Decimal
from typing import TypeVar

from msgspec import Struct, convert
from msgspec.structs import asdict, replace

from assay.costs.calls import Call, price_call
from assay.costs.prices import cost_usd
from assay.record.entries import Usage
from assay.study.accounting import Override
from assay.study.prices import Price, Rates, Tariff

_T = TypeVar("_T", bound=Tariff)


class Quote(Struct, frozen=True, gc=False):
    known_usd: Decimal
    complete: bool
    """Whether that is all of it."""


def overridden(prices: dict[str, Price], table: dict[str, Override]) -> dict[str, Price]:
    """A rate that the table names holds at every hour."""
    changed = dict(prices)
    for model in prices.keys() & table.keys():
        schedule = tuple(_apply(timed, table[model]) for timed in prices[model].schedule)
        changed[model] = replace(_apply(prices[model], table[model]), schedule=schedule)
    return changed


def quote(calls: list[Call], prices: dict[str, Price], table: dict[str, Override]) -> Quote:
    """It has no upper bound: a call's worst case was recorded at the plan's prices."""
    changed = overridden(prices, table)
    costs = [
        price_call(call, changed[call.model], use_stated=call.model not in table)[0]
        for call in calls
    ]
    return Quote(sum(filter(None, costs), Decimal(0)), None not in costs)


def price_total(usage: Usage | None, flat: Override) -> Decimal | None:
    """For an imported run. With no tiers, a total can be priced."""
    return cost_usd(convert(flat.rates, Price), usage) if usage else None


def _apply(price: _T, override: Override) -> _T:
    base = replace(price, **override.rates)
    if override.above is None:
        return base
    tiers = {
        tokens: convert(asdict(price.above.get(tokens, base)) | rates, Rates)
        for tokens, rates in override.above.items()
    }
    return replace(base, above=tiers)
