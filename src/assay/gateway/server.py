"""The gateway of one attempt: the HTTP server that its agent talks to."""

import asyncio
import logging
import time
from collections.abc import Callable

from aiohttp import web

from assay.gateway.client import RetryingClient
from assay.gateway.dialects import find_route
from assay.gateway.exchange import Exchange
from assay.gateway.failures import Fault
from assay.gateway.journal import Journal
from assay.gateway.memory_limit import Load, Share
from assay.gateway.meter import Meter
from assay.gateway.queue import CallQueue
from assay.gateway.requests import RequestReader
from assay.gateway.traffic import Rejection, Stop
from assay.gateway.transcript import ResponseLine
from assay.gateway.upstream import Upstream
from assay.gateway.vetting import Refusal
from assay.sandboxes.clock import Clock
from assay.sandboxes.suspensions import awake_time
from assay.study.cells import Cell

DRAIN_SECONDS = 60
"""How long to wait on a silent call once its agent is dead. One that streams gets ten times it."""

# An agent's malformed HTTP is no news for the user.
_SILENT = logging.Logger("assay.gateway", logging.CRITICAL)


class Gateway:
    def __init__(
        self,
        cell: Cell,
        upstream: Upstream,
        meter: Meter,
        journal: Journal,
        queue: CallQueue,
        clock: Clock,
        stopping: asyncio.Event,
    ) -> None:
        self._client = RetryingClient(upstream, meter, journal, queue, clock, stopping)
        self.traffic = self._client.traffic
        self.server = web.Server(
            self._handle, read_bufsize=4 << 20, access_log=None, logger=_SILENT
        )
        self._model = cell.model or ""
        self._reader = RequestReader(cell, upstream, journal)
        self._upstream = upstream
        self._meter = meter
        self._journal = journal
        self._load = Load()
        self._requests = 0
        self._clock, self._wall_seconds = clock, cell.limits.wall_seconds
        self._out_of_time = False
        self._waited: dict[Exchange, float] = {}
        """How long the agent had waited for each call that was in flight at its end."""
        self._handlers: set[asyncio.Task[web.StreamResponse]] = set()

    def note_end(self) -> None:
        """The agent has just ended, so a connection that closes from now on is not its doing."""
        if not self._client.closed:
            now = time.monotonic()
            self._waited = {each: now - each.began for each in self._client.close()}
            self._out_of_time = self._clock.seconds >= self._wall_seconds

    async def close(self, hurried: Callable[[], bool]) -> None:
        """Calls in flight are still billed, and how they end shows whose time they took."""
        self.note_end()
        await self._drain(hurried)
        # A model that is still writing is slow, and that is no failure of its provider.
        for each in self._client.exchanges:
            if each.has_output and each.idle_seconds < DRAIN_SECONDS:
                self._waited.pop(each, None)
        for handler in self._handlers:
            handler.cancel()
        await asyncio.gather(*self._handlers, return_exceptions=True)
        lost = (waited for each, waited in self._waited.items() if each.fault == "transient")
        self.traffic.unanswered_seconds = max(lost, default=0.0)
        await self.server.shutdown(1)
        await self._upstream.close()
        self.traffic.served = self._meter.served
        self.traffic.largest_call_usd = self._meter.largest_call_usd

    async def _drain(self, hurried: Callable[[], bool]) -> None:
        """Waits longer after a timeout, since only its end tells a long think from a stall."""
        ended, exchanges = awake_time(), self._client.exchanges
        least = max(DRAIN_SECONDS, self._wall_seconds * self._out_of_time)
        while exchanges:
            waited = awake_time() - ended
            is_idle = all(each.idle_seconds > DRAIN_SECONDS for each in exchanges)
            if waited > (1 if hurried() else 10 * DRAIN_SECONDS) or (is_idle and waited > least):
                return
            await asyncio.sleep(0.01)

    async def _handle(self, http: web.BaseRequest) -> web.StreamResponse:
        with self._load.share() as share:
            handler = asyncio.create_task(self._answer(http, share))
            self._handlers.add(handler)
            handler.add_done_callback(self._handlers.discard)
            return await handler

    async def _answer(self, http: web.BaseRequest, share: Share) -> web.StreamResponse:
        if "upgrade" in http.headers and http.method == "GET":
            return _error(426, "The gateway speaks plain HTTP.")
        if http.method != "POST":
            return _error(404, "The gateway does not serve this.")
        try:
            body = await share.read(http)
        except Refusal as refusal:
            self._client.blame.note_rejection(Rejection("context_overflow", refusal.message))
            return _error(refusal.status, refusal.message)
        if not (found := find_route(http.path)):
            said = f"The gateway does not serve {http.path[:200]}."
            self.traffic.rejection = self.traffic.rejection or Rejection("request", said)
            return _error(404, said)
        dialect, route = found
        self._requests += 1
        number = self._requests
        try:
            try:
                question = self._reader.take(number, http, dialect, route, body)
            except Refusal as refusal:
                fault: Fault = "context_overflow" if refusal.status == 413 else "request"
                self._client.blame.note_rejection(Rejection(fault, refusal.message))
                answer = ResponseLine(number, None, refusal.status, refusal.message)
                self._journal.write_transcript(answer)
                if refusal.model is not None:
                    self._meter.refuse(dialect, self._model, refusal.model)
                return _error(refusal.status, refusal.message)
            if route.free:
                return await self._client.ask_free(question)
            return await self._client.ask(question)
        except Refusal as refusal:
            return _error(refusal.status, refusal.message)
        except Stop as stop:
            self._client.end(stop)
        except Exception as error:
            # Such as a full disk. Spend that cannot be recorded must not be made.
            note = self._upstream.redact(f"The gateway failed: {error!r}".encode()).decode()
            self._client.end(Stop("gateway", note))
        return _error(dialect.refusal_status, "The run has been stopped.")


def _error(status: int, message: str) -> web.Response:
    """In a shape that the clients of every dialect can read."""
    error = {"type": "invalid_request_error", "message": message}
    return web.json_response({"type": "error", "error": error}, status=status)
