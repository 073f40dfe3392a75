"""One request to a provider, as the record keeps it, and the sum of an attempt's."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Literal

import msgspec
from msgspec import Struct

from assay.costs.prices import cost_usd, is_free, worst_case_usd
from assay.costs.usage import RawUsage, input_tokens, read_usage, total_usage
from assay.record.entries import Spend, Usage
from assay.study.prices import Price

Result = Literal["sent", "served", "cut", "rejected", "unreached", "refused"]
"""`sent` and `cut` have no complete answer, but may be billed. The last three are not billed."""


class Call(Struct, frozen=True):
    number: int
    dialect: str
    model: str
    started: float
    """Unix time."""
    worst_case_usd: Decimal
    result: Result = "sent"
    status: int | None = None
    seconds: float | None = None
    served_model: str | None = None
    usage: RawUsage | None = None
    """In the provider's own words."""
    tool_calls: int = 0
    backend: str | None = None
    """Who served it, where a router says."""
    drifted: bool = False
    """Whether another model or back end served it, at a price that the plan does not know."""
    refused_model: str | None = None
    """What the agent asked for, if the gateway refused that. `model` is then the cell's."""
    credential: str | None = None
    """The name of the one that it was sent with."""
    stop_reason: str | None = None
    """Why the answer ended, in the provider's own word."""
    refusal_category: str | None = None
    waived: bool | None = False
    """Whether the provider charges nothing for the tokens that it reports, as for some refusals.
    It is None where the provider's rule does not say."""

    @property
    def billed(self) -> bool:
        return self.result not in ("rejected", "unreached", "refused")

    @property
    def tokens(self) -> Usage | None:
        return read_usage(self.dialect, self.usage) if self.result == "served" else None


_CALL = msgspec.json.Decoder(Call)


def read_calls(lines: bytes) -> list[Call]:
    """The last whole line about each call. A crash can leave part of another."""
    calls = (_CALL.decode(line) for line in lines.split(b"\n")[:-1])
    return list({call.number: call for call in calls}.values())


def price_call(call: Call, price: Price) -> tuple[Decimal | None, Decimal]:
    """Its cost, if that is known, and the most that it can have cost."""
    if call.billed and call.drifted:
        return None, call.worst_case_usd
    if not call.billed or call.waived or is_free(price):
        return Decimal(0), Decimal(0)
    if (usage := call.tokens) is None:
        return None, call.worst_case_usd
    if (cost := cost_usd(price, usage)) is None:
        return None, worst_case_usd(price, input_tokens(usage), usage.output_tokens)
    return (None if call.waived is None else cost), cost


def total_spend(calls: Iterable[Call], prices: dict[str, Price]) -> Spend:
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
