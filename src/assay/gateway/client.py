"""Gets a question answered: waits its turn, fails over, and retries, all unseen by the agent."""

import asyncio
import time
from collections.abc import Callable

import aiohttp
from aiohttp import web

from assay.gateway.blame import Blame, explain_failure
from assay.gateway.credentials import COMMAND, Credential
from assay.gateway.exchange import MALFORMED, Exchange, on_one_line
from assay.gateway.failures import Backoff, classify, is_misdirected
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
        if not self.closed:
            self.traffic.stop = self.traffic.stop or stop
            self._stopping.set()

    def close(self) -> list[Exchange]:
        """The agent has ended. Returns the calls in flight that it had not given up on before."""
        waited_for = [each for each in self.exchanges if each.abandoned_at is None]
        for exchange in waited_for:
            if _has_stalled(exchange):
                self.blame.note_stall(exchange)
        self.closed = True
        return waited_for

    async def ask_free(self, question: ModelRequest) -> web.Response:
        keyring, may_renew = self._upstream.keyring, True
        while True:
            credential = await self._choose_credential()
            try:
                async with await self._upstream.post(question.outgoing, credential) as response:
                    status, body = response.status, await self._upstream.read(response, free=True)
            except (aiohttp.ClientError, TimeoutError, *MALFORMED):
                raise Refusal(502, "The provider did not answer.") from None
            text = body.decode(errors="replace")
            # A 403 may be for this endpoint alone, and says nothing of the key.
            refused = status not in (200, 403) and classify(status, text) == "account"
            if not refused or is_misdirected(status, text):
                return web.Response(status=status, body=body, content_type="application/json")
            keyring.refused(credential, on_one_line(status, text), may_renew=may_renew)
            may_renew &= credential.name != COMMAND

    async def ask(self, question: ModelRequest) -> web.StreamResponse:
        patience, may_renew = Backoff(self._upstream.provider.retry_seconds), True
        while True:
            exchange = await self._try(question)
            self._stop_if_hopeless(exchange)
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
            wait = patience.next_wait(exchange.retry_after, throttled=bool(exchange.rate_limit))
            if wait is None:
                raise explain_failure(exchange)
            await self._clock.pause(wait)

    def _stop_if_hopeless(self, exchange: Exchange) -> None:
        """No other credential would help, and no other try."""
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
        """The agent never gets the whole of an answer that asks for a call too many."""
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
        """A command may take a while, and the agent's time must not run out meanwhile."""
        choosing = asyncio.create_task(self._upstream.keyring.choose())
        try:
            await asyncio.sleep(0)
            while not choosing.done():
                await self._clock.pause(0.02)
            return choosing.result()
        finally:
            choosing.cancel()
            await asyncio.wait([choosing])

    async def _try(self, question: ModelRequest) -> Exchange:
        def wanted() -> bool:
            return not (self.closed or self._stopping.is_set() or question.http.transport is None)

        # Before the queue, or a call that waits for money would hold up those that have it.
        await self._afford(question, wanted)
        queued, called = awake_time(), False
        try:
            async with self._queue.turn(self._clock, wanted):
                called = True
                return await self._exchange(question, wanted)
        finally:
            if not called and (waited := awake_time() - queued) > LONG_QUEUE_SECONDS:
                note = (
                    f"The agent gave up on a call after {waited:.0f} s in the queue. "
                    "Run on fewer cores, or raise max_concurrent_calls."
                )
                self.blame.note_trouble(Stop("queue", note))

    async def _afford(self, question: ModelRequest, wanted: Callable[[], bool]) -> None:
        began, since_awake = time.monotonic(), awake_time()
        try:
            await self._meter.afford(question, wanted)
        except asyncio.CancelledError:
            if (waited := awake_time() - since_awake) > LONG_QUEUE_SECONDS:
                note = (
                    f"The agent gave up on a call after a wait of {waited:.0f} s for room under "
                    "its run cap or the stop-loss. Raise run_usd or stop_loss_usd."
                )
                self.blame.note_setback(question, began, Stop("queue", note))
            raise

    async def _exchange(self, question: ModelRequest, wanted: Callable[[], bool]) -> Exchange:
        credential = await self._choose_credential()
        call = await self._meter.admit(question, credential.name, wanted)
        exchange = Exchange(question, credential, call, self._upstream, self._meter, self.end)
        self.blame.parallel |= any(each.awaited for each in self.exchanges)
        self.exchanges.add(exchange)
        watching = asyncio.create_task(self._watch(exchange))
        try:
            await exchange.run()
        finally:
            watching.cancel()
            self.exchanges.discard(exchange)
            text = exchange.received.decode(errors="replace")
            answer = ResponseLine(question.number, call.number, exchange.status, text)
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
    """An agent's own timeout also fires when it wakes from a suspension."""
    return exchange.idle_seconds >= STALL_SECONDS or bool(since(exchange.began))
