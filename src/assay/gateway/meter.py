"""Counts an attempt's spend, and lets a call out only if the run cap and the stop-loss allow it."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

from msgspec.structs import replace

from assay.costs.calls import Call, price_call, special_tiers
from assay.costs.prices import multiplier, unpriced_tiers, worst_case_usd
from assay.costs.usage import USAGE_RULES, RawUsage, input_tokens, read_usage
from assay.gateway.dialects.base import Dialect, ResponseState
from assay.gateway.failures import Fault
from assay.gateway.journal import Journal
from assay.gateway.requests import ModelRequest
from assay.gateway.tiers import SeenTiers
from assay.gateway.tool_count import ToolCount
from assay.gateway.traffic import Stop
from assay.sandboxes.clock import Clock
from assay.study.prices import Price

_UNSEEN_INPUT_TOKENS = 2_000
"""The tokens that a provider may add to a request, such as its own prompt for tools."""
_MOST_INPUT_TOKENS = 2_000_000
"""This is more than any model reads. Images make a request far longer than its tokens."""
_PLACEHOLDER_TOKENS = 100
"""Proxies open a stream with a small made-up count. One as low as this bounds nothing."""
_RECHECK_SECONDS = 0.5


@dataclass
class _CallInFlight:
    """A call that has been sent and has not been settled."""

    worst_usd: Decimal
    most_output_tokens: int
    factor: Decimal
    """The multiplier for service tiers that `worst_usd` allows for."""
    one_pass: bool
    """Whether the input that its stream states is all that the model will read."""
    early_usage: RawUsage | None = None


class Meter:
    """Reserves each of an attempt's calls at its worst case, and settles it at its real cost.

    `cover` says whether the study can afford the attempt at a given total now, and `wait_to_cover`
    waits until it can or never will.
    """

    def __init__(
        self,
        prices: dict[str, Price],
        cap_usd: Decimal | None,
        journal: Journal,
        cover: Callable[[Decimal], bool],
        wait_to_cover: Callable[[Decimal], Awaitable[bool]],
        tools: ToolCount | None = None,
        *,
        clock: Clock,
        tiers: SeenTiers,
    ) -> None:
        self.tools = tools or ToolCount()
        self.largest_call_usd = Decimal(0)
        self.served = 0
        self._prices = prices
        self._cap_usd = cap_usd
        self._journal = journal
        self._cover = cover
        self._wait_to_cover = wait_to_cover
        self._clock = clock
        self._tiers = tiers
        self._calls = 0
        self._against_cap_usd = Decimal(0)
        self._charged_usd = Decimal(0)
        self._dearest_call_usd: dict[str, Decimal] = defaultdict(Decimal)
        self._longest_tokens = 0
        self._in_flight: dict[int, _CallInFlight] = {}
        self._room_changed = asyncio.Event()

    async def wait_to_afford(self, request: ModelRequest, wanted: Callable[[], bool]) -> None:
        """Waits until the run cap and the stop-loss have room for the call at its worst."""
        await self._wait_for_room(request, wanted)

    async def admit(
        self, request: ModelRequest, credential: str | None, wanted: Callable[[], bool]
    ) -> Call:
        """Reserves a call, and returns once it is on disk, so a crash cannot hide its cost."""
        flight = await self._wait_for_room(request, wanted)
        call = self._next_call(request.dialect, request.model, flight.worst_usd)
        call = replace(call, credential=credential)
        self._journal.write_call(call)
        self._in_flight[call.number] = flight
        return call

    def refuse(self, dialect: Dialect, own_model: str, asked: str) -> None:
        """Records a call that was never sent, because it asked for a model that is not allowed."""
        call = self._next_call(dialect, own_model, Decimal(0))
        self._journal.write_call(replace(call, result="refused", refused_model=asked))

    def observe(self, call: Call, state: ResponseState) -> str | None:
        """Adjusts a call's worst case to what its answer has said so far, in the journal too.

        Returns a sentence for the user if the plan has no price for the answer's service tier.
        """
        flight, price = self._in_flight[call.number], self._prices[call.model]
        before, unpriced = flight.worst_usd, []
        if flight.one_pass and state.early_usage is not flight.early_usage:
            flight.early_usage = state.early_usage
            stated = read_usage(call.dialect, state.early_usage)
            if stated and (count := input_tokens(stated)) > _PLACEHOLDER_TOKENS:
                most_output, cached = flight.most_output_tokens, stated.cache_read_tokens
                bound = flight.factor * worst_case_usd(price, count, most_output, cached)
                flight.worst_usd = max(bound, self._dearest_call_usd[call.model])
        if tiers := special_tiers(*state.tiers):
            unpriced = unpriced_tiers(price, tiers)
            if (factor := multiplier(price, tiers)) > flight.factor:
                flight.worst_usd *= factor / flight.factor
                flight.factor = factor
                self._tiers.add(tier for tier in tiers if tier not in unpriced)
        if flight.worst_usd != before:
            self._journal.write_call(replace(call, worst_case_usd=flight.worst_usd))
            self._room_changed.set()
        return _ask_for_a_price(call.model, unpriced[0]) if unpriced else None

    def settle(self, call: Call, fault: Fault | None) -> None:
        """Records how a call ended, and replaces its reservation with its cost."""
        call = replace(call, worst_case_usd=self._in_flight[call.number].worst_usd)
        self._journal.write_call(call)
        cost, most = price_call(call, self._prices[call.model])
        self._charged_usd += most
        if cost is not None:
            self._dearest_call_usd[call.model] = max(self._dearest_call_usd[call.model], most)
        self.largest_call_usd = max(self.largest_call_usd, most)
        self.served += fault is None
        self.tools.by_model += call.tool_calls if fault is None else 0
        if fault not in ("transient", "account"):  # Those two are not the agent's doing.
            self._against_cap_usd += most
        if usage := call.tokens:
            self._longest_tokens = max(
                self._longest_tokens, input_tokens(usage) + usage.output_tokens
            )
        del self._in_flight[call.number]
        self._room_changed.set()

    async def _wait_for_room(
        self, request: ModelRequest, wanted: Callable[[], bool]
    ) -> _CallInFlight:
        while True:
            if not wanted():
                raise asyncio.CancelledError
            if self._cap_usd is not None and self._against_cap_usd >= self._cap_usd:
                raise Stop("run_cap")
            flight = self._estimate(request)
            self.largest_call_usd = max(self.largest_call_usd, flight.worst_usd)
            bounds = [each.worst_usd for each in (*self._in_flight.values(), flight)]
            needed_usd = self._charged_usd + sum(bounds)
            if self._fits_the_cap(bounds) and self._cover(needed_usd):
                return flight
            if self._in_flight:
                await self._wait_for_others()
            elif not await self._wait_to_cover(needed_usd):
                raise Stop("stop_loss")

    def _fits_the_cap(self, bounds: list[Decimal]) -> bool:
        """Lets one call pass the run cap. The others, at their worst, must stay under it."""
        others_usd = sum(bounds) - max(bounds)
        return self._cap_usd is None or self._against_cap_usd + others_usd < self._cap_usd

    async def _wait_for_others(self) -> None:
        """Waits for a call in flight to free some room.

        The agent asked for these calls at once, so making one wait is not on its clock.
        """
        self._room_changed.clear()
        with self._clock.stopped(), suppress(TimeoutError):
            async with asyncio.timeout(_RECHECK_SECONDS):
                await self._room_changed.wait()

    def _estimate(self, request: ModelRequest) -> _CallInFlight:
        """Bounds a call's cost. A token is at least a byte, so the size bounds the input."""
        dialect, fields, size = request.dialect, request.decoded, len(request.outgoing.body)
        remembered = any(fields.get(name) for name in dialect.memory_fields)
        most_input = size + _UNSEEN_INPUT_TOKENS + (self._longest_tokens if remembered else 0)
        price, passes = self._prices[request.model], dialect.passes(fields)
        most_input = min(most_input, _MOST_INPUT_TOKENS) * passes
        most_output, factor = dialect.most_output_tokens(fields), self._tiers.most(price)
        bound = factor * worst_case_usd(price, most_input, most_output)
        worst_usd = max(bound, self._dearest_call_usd[request.model])
        return _CallInFlight(worst_usd, most_output, factor, one_pass=passes == 1)

    def _next_call(self, dialect: Dialect, model: str, worst_usd: Decimal) -> Call:
        self._calls += 1
        now = round(time.time(), 3)
        return Call(self._calls, dialect.name, model, now, worst_usd, usage_rules=USAGE_RULES)


def _ask_for_a_price(model: str, tier: str) -> str:
    return (
        f"The provider served {model} in the service tier or region `{tier}`, which the plan has "
        "no price for. Change the account's default to the standard one. Or give the model's "
        f"rates under prices:, with what the tier costs as in `multipliers: {{{tier}: 2}}`, "
        "and amend."
    )
