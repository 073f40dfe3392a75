"""Prices one call, in exact decimal arithmetic. Never price a total, since tiers apply per call."""

from collections.abc import Iterable
from datetime import UTC, datetime
from decimal import Decimal
from math import prod
from typing import Any, TypeVar

from msgspec.structs import astuple, replace

from assay.costs.usage import input_tokens
from assay.record.entries import Usage
from assay.study.cells import Cell
from assay.study.design import Design
from assay.study.prices import Price, Rates, Tariff

_MILLION = 1_000_000
_SATURDAY = 5
_DEAREST_MULTIPLIER = Decimal(6)
"""The most that a vendor is known to ask for a service tier. It bounds one that has no price."""

_AnyRates = TypeVar("_AnyRates", bound=Rates)


def cost_usd(price: Tariff, usage: Usage) -> Decimal | None:
    """Return the cost of one call's tokens, or None if it used a kind that has no rate."""
    rates = rates_for(price, input_tokens(usage))
    in_order = (
        rates.input,
        rates.cache_read,
        rates.cache_write,
        rates.cache_write_1h,
        rates.output,
    )
    total = Decimal(0)
    for tokens, rate in zip(astuple(usage), in_order, strict=True):
        if tokens and rate is None and not is_free(price):
            return None
        total += tokens * (rate or 0)
    return total / _MILLION


def worst_case_usd(
    price: Tariff, most_input_tokens: int, most_output_tokens: int, cache_read_tokens: int = 0
) -> Decimal:
    """Return the most that a call can cost at any hour.

    `cache_read_tokens` is the part of its input that is known to be cached.
    """
    reachable = [
        rates
        for tariff in (price, *(price.schedule if isinstance(price, Price) else ()))
        for above, rates in ((-1, tariff), *tariff.above.items())
        if most_input_tokens > above
    ]
    dearest_input = max(_dearest_input(rates) for rates in reachable)
    dearest_read = max(
        dearest_input if rates.cache_read is None else rates.cache_read for rates in reachable
    )
    return (
        (most_input_tokens - cache_read_tokens) * dearest_input
        + cache_read_tokens * dearest_read
        + most_output_tokens * max(rates.output for rates in reachable)
    ) / _MILLION


def scaled(rates: _AnyRates, multiplier: Decimal) -> _AnyRates:
    """Multiply every rate, in every tier and at every hour."""
    given = {kind: getattr(rates, kind) for kind in Rates.__struct_fields__}
    changed: dict[str, Any] = {kind: rate and rate * multiplier for kind, rate in given.items()}
    if isinstance(rates, Tariff):
        changed["above"] = {size: scaled(each, multiplier) for size, each in rates.above.items()}
    if isinstance(rates, Price):
        changed["schedule"] = tuple(scaled(each, multiplier) for each in rates.schedule)
    return replace(rates, **changed)


def tariff_at(price: Price, unix_time: float) -> Tariff:
    """Return the rates that hold at this time. A later line of the schedule wins."""
    if not price.schedule:
        return price
    moment = datetime.fromtimestamp(unix_time, UTC)
    for timed in reversed(price.schedule):
        if (
            (timed.since is None or timed.since <= moment.date())
            and timed.from_minute <= 60 * moment.hour + moment.minute < timed.until_minute
            and (moment.weekday() >= _SATURDAY or not timed.weekends_only)
        ):
            return timed
    return price


def unpriced_tiers(price: Price, tiers: Iterable[str]) -> list[str]:
    """Return the service tiers and regions for which the plan needs a multiplier and has none."""
    if price.multipliers is None or is_free(price):
        return []
    return [tier for tier in tiers if tier not in price.multipliers]


def multiplier(price: Price, tiers: Iterable[str]) -> Decimal:
    """Return the factor that these tiers together put on the rates.

    An unpriced one is at its worst.
    """
    if (known := price.multipliers) is None:
        return Decimal(1)
    return prod((known.get(tier, _DEAREST_MULTIPLIER) for tier in tiers), start=Decimal(1))


def costs_money(design: Design, cell: Cell, prices: dict[str, Price]) -> bool:
    """Return whether a cell's runs are paid for, and so are neither scripted nor free."""
    free = all(is_free(prices[model]) for model in cell.models)
    return not free and cell.model not in design.scripted


def is_free(price: Tariff) -> bool:
    return worst_case_usd(price, 10**12, 1) == 0


def dollars(amount: Decimal) -> str:
    """Format an amount in cents, or with four decimals if it is small and needs them."""
    return f"${amount:,.2f}" if amount >= 1 or amount == round(amount, 2) else f"${amount:.4f}"


def rates_for(price: Tariff, tokens: int) -> Rates:
    """Return the rates for a call with this many input tokens."""
    passed = [above for above in price.above if tokens > above]
    return price.above[max(passed)] if passed else price


def _dearest_input(rates: Rates) -> Decimal:
    """Return the highest input rate. An unknown write rate is twice the input's, the most asked."""
    writes = (rates.cache_write, rates.cache_write_1h)
    return max(
        rates.input,
        rates.cache_read or Decimal(0),
        *(2 * rates.input if rate is None else rate for rate in writes),
    )
