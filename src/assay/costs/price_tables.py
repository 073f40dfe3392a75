"""Works out what the same calls would have cost at other prices."""

from decimal import Decimal
from typing import TypeVar

from msgspec import Struct, convert
from msgspec.structs import asdict, replace

from assay.costs.calls import Call, price_call
from assay.costs.prices import cost_usd, worst_case_usd
from assay.record.entries import Usage
from assay.study.accounting import Override
from assay.study.prices import Price, Rates, Tariff

_T = TypeVar("_T", bound=Tariff)


class Quote(Struct, frozen=True, gc=False):
    """The cost of some calls under a price table."""

    known_usd: Decimal
    complete: bool
    """True if every call could be priced, so that `known_usd` is the whole cost."""
    at_most_usd: Decimal | None = None


def overridden(prices: dict[str, Price], table: dict[str, Override]) -> dict[str, Price]:
    """Apply a price table to the plan's prices. A rate that it names holds at every hour."""
    changed = dict(prices)
    for model in prices.keys() & table.keys():
        schedule = tuple(_apply(timed, table[model]) for timed in prices[model].schedule)
        changed[model] = replace(_apply(prices[model], table[model]), schedule=schedule)
    return changed


def quote(calls: list[Call], prices: dict[str, Price], table: dict[str, Override]) -> Quote:
    """Price the calls again, with a table's rates in place of the plan's."""
    changed = overridden(prices, table)
    costs, bounds = [], list[Decimal | None]()
    for call in calls:
        model = call.model
        cost, most = price_call(call, changed[model], use_stated=model not in table)
        costs.append(cost)
        if cost is None and model in table and (call.drifted or call.tokens is None):
            # Its worst case was recorded at the plan's prices.
            rise = _steepest_rise(prices[model], changed[model])
            bounds.append(None if rise is None else rise * most)
        else:
            bounds.append(most)
    at_most = None if None in bounds else sum(filter(None, bounds), Decimal(0))
    return Quote(sum(filter(None, costs), Decimal(0)), None not in costs, at_most)


def _steepest_rise(old: Price, new: Price) -> Decimal | None:
    """Return the most by which a call's worst case can grow, or None if a free token is priced."""
    rises = []
    for size in {1, *(above + 1 for price in (old, new) for above in price.above)}:
        for was, now in zip(_worst_parts(old, size), _worst_parts(new, size), strict=True):
            if now and not was:
                return None
            rises.append(now / was if was else Decimal(0))
    return max(rises)


def _worst_parts(price: Price, size: int) -> tuple[Decimal, ...]:
    """Return the worst cases of an input of this size, of it from cache, and of an output token."""
    plain = worst_case_usd(price, size, 0)
    return plain, worst_case_usd(price, size, 0, size), worst_case_usd(price, size, 1) - plain


def price_total(usage: Usage | None, flat: Override) -> Decimal | None:
    """Price an imported run's total usage, which is valid only because `flat` has no tiers."""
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
