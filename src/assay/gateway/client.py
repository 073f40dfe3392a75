"""Gets a request answered: waits its turn, fails over and retries, all unseen by the agent."""

import asyncio
import time
from collections.abc import Callable

import aiohttp
from aiohttp import web

from assay.gateway.blame import Blame, explain_failure
from assay.gateway.credentials import COMMAND, Credential
from assay.gateway.exchange import MALFORMED, Exchange, on_one_line
from assay.gateway.failures import (
    Backoff,
    classify,
    describe_rate_limit,
    is_misdirected,
    rate_limit_of,
)
from assay.gateway.journal import Journal
from assay.gateway.meter import Meter
from assay.gateway.queue import CallQueue
from assay.gateway.requests import ModelRequest
from assay.gateway.traffic import Stop, Traffic
from assay.gateway.transcript import ResponseLine
from assay.gateway.upstream import Upstream
from assay.gateway.vetting import Refusal
from assay.sandboxes.clock import Clock
from assay.sandboxes.suspensions import awake_time, since

MAX_CUTS_IN_A_ROW = 3
LONG_QUEUE_SECONDS = 20
"""An agent that drops a call after so long in the queue has met a timeout of its own."""
STALL_SECONDS = 3
"""An agent that drops a call after so long with no output has met a timeout of its own."""
_WATCH_SECONDS = 0.2


class RetryingClient:
    """Sends one attempt's requests to the provider, with the same retries for every harness.

    Failed tries, and the waits between them, do not count on the agent's clock. When the retries
    run out, `blame.explain_failure` names the cause, and `record/causes.py` says what follows.
    """

    def __init__(
        self,
        upstream: Upstream,
        meter: Meter,
        journal: Journal,
        queue: CallQueue,
        clock: Clock,
        stopping: asyncio.Event,
    ) -> None:
        self.traffic = Traffic()
        self.blame = Blame(self.traffic)
        self.closed = False
        self.exchanges: set[Exchange] = set()
        self._upstream = upstream
        self._meter = meter
        self._journal = journal
        self._queue = queue
        self._clock = clock
        self._stopping = stopping
        self._cuts = 0
        self._cut_at = 0.0

    def end(self, stop: Stop) -> None:
        """Ends the attempt, unless the agent has already ended. The first reason is kept."""
        if not self.closed:
            self.traffic.stop = self.traffic.stop or stop
            self._stopping.set()

    def close(self) -> list[Exchange]:
        """Notes that the agent has ended, and returns the calls that it was still waiting for."""
        waited_for = [each for each in self.exchanges if each.abandoned_at is None]
        for exchange in waited_for:
            if _has_stalled(exchange):
                self.blame.note_stall(exchange)
        self.closed = True
        return waited_for

    async def send_free(self, request: ModelRequest) -> web.Response:
        """Sends a request that is not billed. It fails over, but is not metered or retried."""
        keyring, may_renew = self._upstream.keyring, True
        while True:
            credential = await self._choose_credential()
            began = time.monotonic()
            try:
                async with await self._upstream.post(request.outgoing, credential) as response:
                    status, body = response.status, await self._upstream.read(response, free=True)
            except (aiohttp.ClientError, TimeoutError, *MALFORMED):
                self._note_failed_count(began, 502, "No answer came.")
                raise Refusal(502, "The provider did not answer.") from None
            text = body.decode(errors="replace")
            fault = None if status == 200 else classify(status, text)
            if fault is None:
                self.blame.note_count()
            elif status != 501 and fault == "transient":  # 501: it never counts.
                self._note_failed_count(began, status, text)
            # A 403 may be for this endpoint alone, and says nothing of the key.
            refused = status != 403 and fault == "account"
            if not refused or is_misdirected(status, text):
                return web.Response(status=status, body=body, content_type="application/json")
            keyring.refused(credential, on_one_line(status, text), may_renew=may_renew)
            may_renew &= credential.name != COMMAND

    async def send(self, request: ModelRequest) -> web.StreamResponse:
        """Tries a request until its answer can go to the agent. Raises Stop if it never can."""
        backoff, may_renew = Backoff(self._upstream.provider.retry_seconds), True
        while True:
            exchange = await self._try(request)
            self._stop_if_final(exchange)
            if exchange.fault not in ("transient", "account"):
                self._note_answer(exchange)
                self._require_room_for_tools(exchange)
                return await exchange.deliver()
            self._clock.refund(exchange.began, exchange.abandoned_at or time.monotonic())
            if exchange.credential_refused:
                self._upstream.keyring.refused(
                    exchange.credential, exchange.said, may_renew=may_renew
                )
                may_renew &= exchange.credential.name != COMMAND
                if not exchange.shown:
                    continue
            self._note_failure(exchange)
            if exchange.shown or exchange.abandoned_at:
                return await exchange.deliver()
            wait = backoff.next_wait(exchange.retry_after, throttled=bool(exchange.rate_limit))
            if wait is None:
                raise explain_failure(exchange)
            await self._clock.pause(wait)

    def _note_failed_count(self, began: float, status: int, text: str) -> None:
        self._clock.refund(began, time.monotonic())
        said = on_one_line(status, text)
        if limit := rate_limit_of(status, text):
            stop = Stop("rate_limit", describe_rate_limit(limit, said))
        else:
            stop = Stop("provider", f"The provider failed to count tokens: {said}")
        if not self.closed:
            self.blame.note_failed_count(stop)

    def _stop_if_final(self, exchange: Exchange) -> None:
        """Raises Stop for a failure that no other credential and no other try would get past."""
        stop = exchange.drift or exchange.runaway
        # A 404 before any answer is a wrong address or model, however it is worded.
        lost = exchange.fault == "account" or (exchange.status == 404 and not self._meter.served)
        if lost and not exchange.credential_refused:
            note = f"The provider refuses the address or the model: {exchange.said}"
            stop = stop or Stop("account", note)
        if exchange.rate_limit == "permanent":
            stop = stop or explain_failure(exchange)
        if stop:
            exchange.break_off()
            raise stop

    def _require_room_for_tools(self, exchange: Exchange) -> None:
        """Raises Stop, and breaks the answer off, if it asks for more tool calls than the cap."""
        try:
            self._meter.tools.check()
        except Stop:
            exchange.break_off()
            raise

    def _note_answer(self, exchange: Exchange) -> None:
        self.blame.note_answer(exchange)
        if self.traffic.trouble is None:
            self._cuts = 0
        if exchange.result == "served":
            self._upstream.keyring.worked(exchange.credential)

    def _note_failure(self, exchange: Exchange) -> None:
        if not (self.closed or exchange.abandoned_at):
            self.blame.note_failure(exchange)
        # Each may have been billed. Calls that one outage cuts together count once.
        if exchange.result in ("cut", "served") and not since(exchange.began):
            self._cuts += exchange.began > self._cut_at
            self._cut_at = time.monotonic()
        if self._cuts >= MAX_CUTS_IN_A_ROW:
            exchange.break_off()
            raise explain_failure(exchange)

    async def _choose_credential(self) -> Credential:
        """Picks a credential, off the agent's clock, since a key command may take a while."""
        choosing = asyncio.create_task(self._upstream.keyring.choose())
        try:
            await asyncio.sleep(0)
            while not choosing.done():
                await self._clock.pause(0.02)
            return choosing.result()
        finally:
            choosing.cancel()
            await asyncio.wait([choosing])

    async def _try(self, request: ModelRequest) -> Exchange:
        """Makes one try: waits for money, waits in the queue, and then sends the request."""

        def wanted() -> bool:
            return not (self.closed or self._stopping.is_set() or request.http.transport is None)

        # Money comes first, or a call that waits for it would hold up the whole queue.
        await self._wait_to_afford(request, wanted)
        queued, called = awake_time(), False
        try:
            async with self._queue.turn(self._clock, wanted):
                called = True
                return await self._exchange(request, wanted)
        finally:
            if not called and (waited := awake_time() - queued) > LONG_QUEUE_SECONDS:
                note = (
                    f"The agent gave up on a call after {waited:.0f} s in the queue. "
                    "Run on fewer cores, or raise max_concurrent_calls."
                )
                self.blame.note_trouble(Stop("queue", note))

    async def _wait_to_afford(self, request: ModelRequest, wanted: Callable[[], bool]) -> None:
        began, began_awake = time.monotonic(), awake_time()
        try:
            await self._meter.wait_to_afford(request, wanted)
        except asyncio.CancelledError:
            if (waited := awake_time() - began_awake) > LONG_QUEUE_SECONDS:
                note = (
                    f"The agent gave up on a call after a wait of {waited:.0f} s for room under "
                    "its run cap or the stop-loss. Raise run_usd or stop_loss_usd."
                )
                self.blame.note_setback(request, began, Stop("queue", note))
            raise

    async def _exchange(self, request: ModelRequest, wanted: Callable[[], bool]) -> Exchange:
        """Records the call, makes it, and writes what came back to the transcript."""
        credential = await self._choose_credential()
        call = await self._meter.admit(request, credential.name, wanted)
        exchange = Exchange(request, credential, call, self._upstream, self._meter, self.end)
        self.blame.parallel |= any(each.awaited for each in self.exchanges)
        self.exchanges.add(exchange)
        watching = asyncio.create_task(self._watch(exchange))
        try:
            await exchange.run()
        finally:
            watching.cancel()
            self.exchanges.discard(exchange)
            text = exchange.received.decode(errors="replace")
            answer = ResponseLine(request.number, call.number, exchange.status, text)
            self._journal.write_transcript(answer)
        return exchange

    async def _watch(self, exchange: Exchange) -> None:
        """Keeps the agent's stream alive, and notices when the agent gives up on the call."""
        while exchange.awaited:
            await asyncio.sleep(_WATCH_SECONDS)
            await exchange.keep_alive()
        if not self.closed:
            exchange.abandoned_at = time.monotonic()
            if _has_stalled(exchange):
                self._clock.refund(exchange.began, exchange.abandoned_at)
                self.blame.note_stall(exchange)


def _has_stalled(exchange: Exchange) -> bool:
    """Returns whether the agent's own timeout may have fired, as it does after a suspension."""
    return exchange.idle_seconds >= STALL_SECONDS or bool(since(exchange.began))
