"""Counts an attempt's spend, and lets a call out only if the run cap and the stop-loss allow it."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from decimal import Decimal

from msgspec.structs import replace

from assay.costs.calls import Call, price_call
from assay.costs.prices import worst_case_usd
from assay.costs.usage import input_tokens
from assay.gateway.dialects.base import Dialect
from assay.gateway.failures import Fault
from assay.gateway.journal import Journal
from assay.gateway.question import Question
from assay.gateway.tool_count import ToolCount
from assay.gateway.traffic import Stop
from assay.study.prices import Price

_UNSEEN_INPUT_TOKENS = 2_000
"""What a provider may add to a request, such as its own prompt for tools."""
_MOST_INPUT_TOKENS = 2_000_000
"""More than a model reads. Images make a request far longer than its tokens."""


class Meter:
    def __init__(
        self,
        prices: dict[str, Price],
        cap_usd: Decimal | None,
        journal: Journal,
        cover: Callable[[Decimal], bool],
        wait_to_cover: Callable[[Decimal], Awaitable[bool]],
        tools: ToolCount | None = None,
    ) -> None:
        """The two functions say if the study can afford the attempt at a total: now, or in time."""
        self.tools = tools or ToolCount()
        self.largest_call_usd = Decimal(0)
        self.served = 0
        self._prices = prices
        self._cap_usd = cap_usd
        self._journal = journal
        self._cover = cover
        self._wait_to_cover = wait_to_cover
        self._calls = 0
        self._against_cap_usd = Decimal(0)
        self._charged_usd = Decimal(0)
        self._dearest_usd: dict[str, Decimal] = defaultdict(Decimal)
        self._longest_tokens = 0
        self._in_flight: dict[int, Decimal] = {}
        self._settled = asyncio.Event()

    def _worst_case(self, question: Question) -> Decimal:
        """A token is at least a byte, so the request's size bounds its input."""
        dialect, request, size = question.dialect, question.request, len(question.outgoing.body)
        remembered = any(request.get(name) for name in dialect.memory_fields)
        most_input = size + _UNSEEN_INPUT_TOKENS + (self._longest_tokens if remembered else 0)
        most_input = min(most_input, _MOST_INPUT_TOKENS)
        price = self._prices[question.model]
        bound = worst_case_usd(price, most_input, dialect.most_output_tokens(request))
        return max(bound, self._dearest_usd[question.model])

    async def afford(self, question: Question, wanted: Callable[[], bool]) -> Decimal:
        """Returns the most that the call can cost, once there is room for that."""
        worst_usd = self._worst_case(question)
        while True:
            if not wanted():
                raise asyncio.CancelledError
            if self._cap_usd is not None and self._against_cap_usd >= self._cap_usd:
                raise Stop("run_cap")
            self.largest_call_usd = max(self.largest_call_usd, worst_usd)
            needed_usd = self._charged_usd + sum(self._in_flight.values()) + worst_usd
            if self._cover(needed_usd):
                return worst_usd
            if self._in_flight:
                self._settled.clear()
                await self._settled.wait()
            elif not await self._wait_to_cover(needed_usd):
                raise Stop("stop_loss")

    async def admit(
        self, question: Question, credential: str | None, wanted: Callable[[], bool]
    ) -> Call:
        """Returns once the call is on disk, so that it is charged even if the worker dies."""
        worst_usd = await self.afford(question, wanted)
        call = self._next_call(question.dialect, question.model, worst_usd)
        call = replace(call, credential=credential)
        self._journal.write_call(call)
        self._in_flight[call.number] = worst_usd
        return call

    def refuse(self, dialect: Dialect, own_model: str, asked: str) -> None:
        call = self._next_call(dialect, own_model, Decimal(0))
        self._journal.write_call(replace(call, result="refused", refused_model=asked))

    def _next_call(self, dialect: Dialect, model: str, worst_usd: Decimal) -> Call:
        self._calls += 1
        return Call(self._calls, dialect.name, model, round(time.time(), 3), worst_usd)

    def settle(self, call: Call, fault: Fault | None) -> None:
        self._journal.write_call(call)
        cost, most = price_call(call, self._prices[call.model])
        self._charged_usd += most
        self._dearest_usd[call.model] = max(self._dearest_usd[call.model], cost or Decimal(0))
        self.largest_call_usd = max(self.largest_call_usd, most)
        self.served += fault is None
        self.tools.by_model += call.tool_calls if fault is None else 0
        if fault not in ("transient", "account"):  # the provider's failures are not the agent's
            self._against_cap_usd += most
        if usage := call.tokens:
            self._longest_tokens = max(
                self._longest_tokens, input_tokens(usage) + usage.output_tokens
            )
        del self._in_flight[call.number]
        self._settled.set()
