"""Defines a model call as the record keeps it, and prices one call or all of an attempt's."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Literal

import msgspec
from msgspec import Struct

from assay.costs.prices import (
    cost_usd,
    is_free,
    multiplier,
    tariff_at,
    unpriced_tiers,
    worst_case_usd,
)
from assay.costs.usage import (
    RawUsage,
    counts_cache_twice,
    input_tokens,
    read_usage,
    stated_usd,
    total_usage,
)
from assay.record.entries import Spend, Usage
from assay.study.prices import Price, Tariff

Result = Literal["sent", "served", "cut", "rejected", "unreached", "refused"]
"""How a call ended.

`sent` and `cut` have no whole answer, but may be billed. The last three are not billed.
"""

STANDARD_TIERS = frozenset(
    {"auto", "default", "standard", "standard_only", "on_demand", "unspecified"}
    | {"global", "not_available"}
)
"""The providers' words for the service tier and the region that a model's plain rates are for."""


class Call(Struct, frozen=True):
    """One request to a provider. It is stored as a line of a `calls` blob."""

    number: int
    dialect: str
    model: str
    started: float
    """When it was sent, in Unix time."""
    worst_case_usd: Decimal
    """The most that it can have cost, going by its request and by what its answer has said."""
    result: Result = "sent"
    status: int | None = None
    seconds: float | None = None
    served_model: str | None = None
    usage: RawUsage | None = None
    """The usage report, in the provider's own words."""
    tool_calls: int = 0
    backend: str | None = None
    """The back end that served it, where a router says."""
    drifted: bool = False
    """True if another model or back end served it, at a price that the plan does not know."""
    refused_model: str | None = None
    """The model that the agent asked for, if the gateway refused that. `model` is then the cell's.
    """
    credential: str | None = None
    """The name of the credential that it was sent with."""
    stop_reason: str | None = None
    """Why the answer ended, in the provider's own word."""
    refusal_category: str | None = None
    waived: bool | None = False
    """True if the provider charges nothing for the tokens that it reports, as for some refusals.

    It is None where the provider's rule does not say.
    """
    service_tier: str | None = None
    region: str | None = None
    """Where the model ran, if the answer says."""
    usage_rules: int = 1
    """The version of the rules by which `usage` is read."""

    @property
    def billed(self) -> bool:
        return self.result not in ("rejected", "unreached", "refused")

    @property
    def tokens(self) -> Usage | None:
        """Return the tokens that it used, or None if they are unknown."""
        if self.result != "served":
            return None
        return read_usage(self.dialect, self.usage, self.usage_rules)

    @property
    def stated_usd(self) -> Decimal | None:
        """Return the cost that the provider's own answer gives, if it gives one."""
        return stated_usd(self.usage) if self.result == "served" else None

    @property
    def special_tiers(self) -> list[str]:
        return special_tiers(self.service_tier, self.region)


def special_tiers(*named: str | None) -> list[str]:
    """Return those of an answer's service tier and region that are not the standard ones."""
    return [tier for tier in named if tier and tier not in STANDARD_TIERS]


_CALL = msgspec.json.Decoder(Call)


def read_calls(lines: bytes) -> list[Call]:
    """Read a `calls` blob, keeping the last whole line about each call. A crash can cut another."""
    calls = (_CALL.decode(line) for line in lines.split(b"\n")[:-1])
    return list({call.number: call for call in calls}.values())


def price_call(
    call: Call, price: Price, *, use_stated: bool = True
) -> tuple[Decimal | None, Decimal]:
    """Return a call's cost, or None if that is unknown, and the most that it can have cost.

    The provider's stated cost stands in where the tokens cannot be priced, and is never more than
    the second figure. Turn `use_stated` off for prices other than those that were paid.
    """
    if not call.billed:
        return Decimal(0), Decimal(0)
    stated = call.stated_usd if use_stated and call.usage_rules > 1 else None
    if call.drifted:
        return None, max(call.worst_case_usd, stated or Decimal(0))
    if call.waived or is_free(price):
        return Decimal(0), Decimal(0)
    cost, most = _price_tokens(call, price)
    if stated is None:
        return cost, most
    if cost is None or counts_cache_twice(call.usage or {}):
        return stated, stated
    return cost, max(cost, stated)


def tariff_of(call: Call, price: Price) -> Tariff:
    """Return the rates at the call's time. A call that spans a change of rates gets the higher."""
    if not price.schedule:
        return price
    times = call.started, call.started + (call.seconds or 0)
    return max((tariff_at(price, time) for time in times), key=lambda tariff: tariff.output)


def _price_tokens(call: Call, price: Price) -> tuple[Decimal | None, Decimal]:
    if (usage := call.tokens) is None:
        return None, call.worst_case_usd
    tiers = call.special_tiers
    factor = multiplier(price, tiers)
    if (cost := cost_usd(tariff_of(call, price), usage)) is None:
        return None, factor * worst_case_usd(price, input_tokens(usage), usage.output_tokens)
    unknown = call.waived is None or (tiers and unpriced_tiers(price, tiers))
    return None if unknown else factor * cost, factor * cost


def total_spend(calls: Iterable[Call], prices: dict[str, Price]) -> Spend:
    """Add up the calls that may have been billed."""
    billed = [call for call in calls if call.billed]
    priced = [price_call(call, prices[call.model]) for call in billed]
    tokens = [call.tokens for call in billed]
    return Spend(
        calls=len(billed),
        unknown_calls=sum(
            cost is None or usage is None for (cost, _), usage in zip(priced, tokens, strict=True)
        ),
        usage=total_usage(usage for usage in tokens if usage),
        cost_usd=sum((cost for cost, _ in priced if cost), Decimal(0)),
        charged_usd=sum((most for _, most in priced), Decimal(0)),
    )


def price_calls(lines: bytes, prices: dict[str, Price]) -> Spend:
    """Work out an attempt's spend again from its `calls` blob, as an audit does."""
    return total_spend(read_calls(lines), prices)
