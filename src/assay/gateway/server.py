"""The gateway of one attempt, which is the HTTP server that its agent takes for a model provider.

A model call takes these steps:

1. This module reads the body, within the memory limit, and finds the dialect by the path.
2. `requests.py` writes the request to the transcript, vets it, and addresses it to the provider.
3. `client.py` waits for money and for a place in the queue, and picks a credential.
4. `meter.py` writes the call to the journal at its worst-case cost, before it is sent.
5. `exchange.py` sends it, streams the answer to the agent, and has the meter settle its cost.
6. `client.py` retries if the provider failed, and `blame.py` notes what that did to the agent.
"""

import asyncio
import logging
import time
from collections.abc import Callable

from aiohttp import web

from assay.gateway.blame import explain_failure
from assay.gateway.client import RetryingClient
from assay.gateway.dialects import find_route
from assay.gateway.dialects.base import Dialect, Route
from assay.gateway.exchange import Exchange
from assay.gateway.failures import Fault
from assay.gateway.journal import Journal
from assay.gateway.memory_limit import MemoryShare, RequestMemory
from assay.gateway.meter import Meter
from assay.gateway.queue import CallQueue
from assay.gateway.requests import ModelRequest, RequestReader
from assay.gateway.traffic import Rejection, Stop
from assay.gateway.transcript import ResponseLine
from assay.gateway.upstream import Upstream
from assay.gateway.vetting import Refusal
from assay.sandboxes.clock import Clock
from assay.sandboxes.suspensions import awake_time
from assay.study.cells import Cell

DRAIN_SECONDS = 60
"""How long to wait on a silent call after its agent has ended. A stream gets ten times this."""

# An agent's malformed HTTP is no news for the user.
_SILENT = logging.Logger("assay.gateway", logging.CRITICAL)


class Gateway:
    """Serves one attempt's agent. After `close`, `traffic` holds what bears on the outcome."""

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
        self._memory = RequestMemory()
        self._requests = 0
        self._clock, self._wall_seconds = clock, cell.limits.wall_seconds
        self._out_of_time = False
        self._waited: dict[Exchange, float] = {}
        """How long the agent had waited for each call that was in flight at its end."""
        self._handlers: set[asyncio.Task[web.StreamResponse]] = set()

    def note_end(self) -> None:
        """Notes that the agent has ended, so a connection that closes later is not its doing."""
        if not self._client.closed:
            now = time.monotonic()
            self._waited = {each: now - each.began for each in self._client.close()}
            self._out_of_time = self._clock.seconds >= self._wall_seconds

    async def close(self, hurried: Callable[[], bool]) -> None:
        """Lets the calls in flight end, completes `traffic`, and shuts down.

        Those calls are still billed, and how they end shows whose time they took. Once `hurried`
        returns true, they get only a second.
        """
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
        limits = (explain_failure(each) for each in self._waited if each.rate_limit)
        self.traffic.unanswered_limit = next(limits, None)
        await self.server.shutdown(1)
        await self._upstream.close()
        self._journal.put_back()
        self.traffic.served = self._meter.served
        self.traffic.largest_call_usd = self._meter.largest_call_usd

    async def _drain(self, hurried: Callable[[], bool]) -> None:
        """Waits for the calls in flight.

        The wait is longer after a timeout, since only a call's end tells a long think from a stall.
        """
        ended, exchanges = awake_time(), self._client.exchanges
        least = max(DRAIN_SECONDS, self._wall_seconds) if self._out_of_time else DRAIN_SECONDS
        while exchanges:
            waited = awake_time() - ended
            is_idle = all(each.idle_seconds > DRAIN_SECONDS for each in exchanges)
            if waited > (1 if hurried() else 10 * DRAIN_SECONDS) or (is_idle and waited > least):
                return
            await asyncio.sleep(0.01)

    async def _handle(self, http: web.BaseRequest) -> web.StreamResponse:
        with self._memory.share() as share:
            handler = asyncio.create_task(self._answer(http, share))
            self._handlers.add(handler)
            handler.add_done_callback(self._handlers.discard)
            return await handler

    async def _answer(self, http: web.BaseRequest, share: MemoryShare) -> web.StreamResponse:
        """Takes one HTTP request through the steps that the module's docstring lists."""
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
            message = f"The gateway does not serve {http.path[:200]}."
            self.traffic.rejection = self.traffic.rejection or Rejection("request", message)
            return _error(404, message)
        dialect, route = found
        try:
            request = self._prepare(http, dialect, route, body)
            if route.free:
                return await self._client.send_free(request)
            return await self._client.send(request)
        except Refusal as refusal:
            return _error(refusal.status, refusal.message)
        except Stop as stop:
            self._client.end(stop)
        except Exception as error:
            # This may be a full disk. Spend that cannot be recorded must not be made.
            note = self._upstream.redact(f"The gateway failed: {error!r}".encode()).decode()
            self._client.end(Stop("gateway", note))
        return _error(dialect.refusal_status, "The run has been stopped.")

    def _prepare(
        self, http: web.BaseRequest, dialect: Dialect, route: Route, body: bytes
    ) -> ModelRequest:
        """Numbers and vets a request. A refusal is recorded, and then raised."""
        self._requests += 1
        try:
            return self._reader.prepare(self._requests, http, dialect, route, body)
        except Refusal as refusal:
            fault: Fault = "context_overflow" if refusal.status == 413 else "request"
            self._client.blame.note_rejection(Rejection(fault, refusal.message))
            response = ResponseLine(self._requests, None, refusal.status, refusal.message)
            self._journal.write_transcript(response)
            if refusal.model is not None:
                self._meter.refuse(dialect, self._model, refusal.model)
            raise


def _error(status: int, message: str) -> web.Response:
    """Returns an error in a shape that the clients of every dialect can read."""
    error = {"type": "invalid_request_error", "message": message}
    return web.json_response({"type": "error", "error": error}, status=status)
