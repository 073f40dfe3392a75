"""Splits an attempt's cost by the model that was called, and by the kind of token."""

from collections.abc import Iterable
from decimal import Decimal

from msgspec import Struct
from msgspec.structs import astuple

from assay.costs.calls import Call, price_call, tariff_of, total_spend
from assay.costs.prices import multiplier, rates_for
from assay.costs.usage import input_tokens
from assay.record.entries import Spend, Usage
from assay.study.prices import Price, Tariff

KINDS = tuple(name.removesuffix("_tokens") for name in Usage.__struct_fields__)

Parts = tuple[Decimal, ...]
"""Dollars for each kind of token, in the order of `KINDS`."""


class Charge(Struct, frozen=True, gc=False):
    """What an attempt spent on one model."""

    model: str
    spend: Spend
    parts_usd: Parts


def charges(calls: list[Call], prices: dict[str, Price]) -> tuple[Charge, ...]:
    """Return one charge for each model that was billed."""
    by_model: dict[str, list[Call]] = {}
    for call in calls:
        if call.billed:
            by_model.setdefault(call.model, []).append(call)
    return tuple(_charge(model, made, prices[model]) for model, made in by_model.items())


def total_parts(many: Iterable[Parts]) -> Parts:
    nothing = (Decimal(0),) * len(KINDS)
    return tuple(sum(column, Decimal(0)) for column in zip(nothing, *many, strict=True))


def _charge(model: str, calls: list[Call], price: Price) -> Charge:
    spend = total_spend(calls, {model: price})
    one_rate = not (spend.unknown_calls or price.above or price.schedule)
    if one_rate and not any(it.waived or it.special_tiers or it.stated_usd for it in calls):
        return Charge(model, spend, _split(spend.usage, price))
    return Charge(model, spend, total_parts(_parts(call, price) for call in calls))


def _parts(call: Call, price: Price) -> Parts:
    """Split one call's cost. A stated cost that the tokens do not give has no parts."""
    if (usage := call.tokens) and (cost := price_call(call, price)[0]):
        factor = multiplier(price, call.special_tiers)
        parts = tuple(factor * part for part in _split(usage, tariff_of(call, price)))
        if sum(parts) == cost:
            return parts
    return total_parts(())


def _split(usage: Usage, price: Tariff) -> Parts:
    rates = rates_for(price, input_tokens(usage))
    return tuple(
        Decimal(tokens * (getattr(rates, kind.removeprefix("uncached_")) or 0)) / 1_000_000
        for kind, tokens in zip(KINDS, astuple(usage), strict=True)
    )
