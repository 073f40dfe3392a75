"""Gets a question answered: waits its turn, fails over, and retries, all unseen by the agent."""

import asyncio
import time
from collections.abc import Callable

import aiohttp
from aiohttp import web

from assay.gateway.credentials import COMMAND, Credential
from assay.gateway.exchange import MALFORMED, Exchange, on_one_line
from assay.gateway.failures import MAX_WAIT_SECONDS, Patience, classify, is_misdirected
from assay.gateway.journal import Journal
from assay.gateway.meter import Meter
from assay.gateway.question import Question
from assay.gateway.queue import CallQueue
from assay.gateway.traffic import Rejection, Stop, Traffic
from assay.gateway.transcript import Answered
from assay.gateway.upstream import Upstream
from assay.gateway.vetting import Refusal
from assay.sandboxes.clock import Clock

MAX_CUTS_IN_A_ROW = 3
LONG_QUEUE_SECONDS = 20
"""An agent that drops a call after so long in the queue has met a timeout of its own."""


class Courier:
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
        self.closed = False
        self.exchanges: set[Exchange] = set()
        self._upstream = upstream
        self._meter = meter
        self._journal = journal
        self._queue = queue
        self._clock = clock
        self._stopping = stopping
        self._cuts = 0
        self._troubled_at = self._cut_at = 0.0
        self._last_paid_by: str | None = None

    def end(self, stop: Stop) -> None:
        if not self.closed:
            self.traffic.stop = self.traffic.stop or stop
            self._stopping.set()

    async def ask_free(self, question: Question) -> web.Response:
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

    async def ask(self, question: Question) -> web.StreamResponse:
        patience, may_renew = Patience(self._upstream.provider.retry_seconds), True
        while True:
            exchange = await self._try(question)
            self._stop_if_hopeless(exchange)
            if exchange.fault not in ("transient", "account"):
                self._note_answer(question, exchange)
                self._require_room_for_tools(exchange)
                return await exchange.deliver()
            self._clock.refund(exchange.began, time.monotonic())
            if exchange.credential_refused:
                self._upstream.keyring.refused(
                    exchange.credential, exchange.said, may_renew=may_renew
                )
                may_renew &= exchange.credential.name != COMMAND
                if not exchange.shown:
                    continue
            trouble = self._note_failure(exchange)
            if exchange.shown:
                return await exchange.deliver()
            if (wait := patience.next_wait(exchange.retry_after)) is None:
                raise trouble
            self._clock.refund(exchange.began, time.monotonic() + wait)
            await asyncio.sleep(wait)

    def _stop_if_hopeless(self, exchange: Exchange) -> None:
        """No other credential would help, and no other try."""
        stop = exchange.drift or exchange.runaway
        # A 404 before any answer is a wrong address or model, however it is worded.
        lost = exchange.fault == "account" or (exchange.status == 404 and not self._meter.served)
        if lost and not exchange.credential_refused:
            note = f"The provider refuses the address or the model: {exchange.said}"
            stop = stop or Stop("account", note)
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

    def _note_answer(self, question: Question, exchange: Exchange) -> None:
        fault, paid_by = exchange.fault, exchange.credential.name
        if exchange.began > self._troubled_at and question.http.transport is not None:
            self.traffic.trouble, self._cuts = None, 0
        self.traffic.rejection = Rejection(fault, exchange.said) if fault else None
        if exchange.result == "served":
            self._last_paid_by = paid_by
            self._upstream.keyring.worked(exchange.credential)
        elif fault == "request" and self._last_paid_by not in (None, paid_by):
            # Stored responses and encrypted reasoning belong to the account that made them.
            note = f"{paid_by} cannot go on from where {self._last_paid_by} was: {exchange.said}"
            self._note_trouble(Stop("failover", note))

    def _note_failure(self, exchange: Exchange) -> Stop:
        trouble = _blame(exchange)
        if not self.closed:
            self._note_trouble(trouble)
        # Each may have been billed. Calls that one outage cuts together count once.
        if exchange.result in ("cut", "served"):
            self._cuts += exchange.began > self._cut_at
            self._cut_at = time.monotonic()
        if self._cuts >= MAX_CUTS_IN_A_ROW:
            exchange.break_off()
            raise trouble
        return trouble

    def _note_trouble(self, trouble: Stop) -> None:
        self.traffic.trouble, self._troubled_at = trouble, time.monotonic()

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

    async def _try(self, question: Question) -> Exchange:
        def wanted() -> bool:
            return not (self.closed or self._stopping.is_set() or question.http.transport is None)

        # Before the queue, or a call that waits for money would hold up those that have it.
        await self._meter.afford(question, wanted)
        queued, called = time.monotonic(), False
        try:
            async with self._queue.turn(self._clock, wanted):
                called = True
                return await self._exchange(question, wanted)
        finally:
            if not called and (waited := time.monotonic() - queued) > LONG_QUEUE_SECONDS:
                note = (
                    f"The agent gave up on a call after {waited:.0f} s in the queue. "
                    "Run on fewer cores, or raise max_concurrent_calls."
                )
                self._note_trouble(Stop("queue", note))

    async def _exchange(self, question: Question, wanted: Callable[[], bool]) -> Exchange:
        credential = await self._choose_credential()
        call = await self._meter.admit(question, credential.name, wanted)
        exchange = Exchange(question, credential, call, self._upstream, self._meter, self.end)
        self.exchanges.add(exchange)
        try:
            await exchange.run()
        finally:
            self.exchanges.discard(exchange)
            text = exchange.received.decode(errors="replace")
            answer = Answered(question.number, call.number, exchange.status, text)
            self._journal.write_transcript(answer)
        return exchange


def _blame(exchange: Exchange) -> Stop:
    """What the user must put right, or wait for, pauses the study and uses up no retry."""
    if exchange.result == "unreached":
        note = f"The provider cannot be reached: {exchange.said}"
        return Stop("unreachable", note)
    if (exchange.retry_after or 0) > MAX_WAIT_SECONDS:
        note = f"The provider asks for a wait of {exchange.retry_after:.0f} s: {exchange.said}"
        return Stop("rate_limit", note)
    did = "cut an answer short" if exchange.result == "cut" else "keeps failing"
    return Stop("provider", f"The provider {did}: {exchange.said}")
