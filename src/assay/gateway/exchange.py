"""Makes one try at one request: sends it, reads the answer, passes it on, and settles its cost."""

import asyncio
import binascii
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

import aiohttp
import msgspec
from aiohttp import web
from msgspec.structs import replace

from assay.costs.calls import Call, Result
from assay.costs.usage import read_usage
from assay.gateway.credentials import Credential
from assay.gateway.dialects.base import ResponseState
from assay.gateway.dialects.messages import Json
from assay.gateway.drift import backend_of
from assay.gateway.events import parse_event
from assay.gateway.failures import (
    Fault,
    RateLimit,
    classify,
    is_misdirected,
    late_status,
    may_be_billed,
    rate_limit_of,
    wait_asked_for,
)
from assay.gateway.meter import Meter
from assay.gateway.platforms.aws import BrokenFrame
from assay.gateway.requests import ModelRequest
from assay.gateway.traffic import Stop
from assay.gateway.upstream import AnswerTooLarge, Upstream
from assay.sandboxes.suspensions import awake_time

HOLD_SECONDS = 20
"""How long a stream's opening may be held back. After that, the agent needs a sign of life."""
PING_SECONDS = 15
"""How long an open stream may be silent. Some agents hang up on silence, and buy the call again."""

_UNREACHED = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
    aiohttp.InvalidURL,
)
MALFORMED = (
    *(msgspec.DecodeError, UnicodeDecodeError, binascii.Error, BrokenFrame),
    *(KeyError, TypeError, AttributeError, RecursionError),
)
"""What reading a provider's answer raises when the answer is not well formed."""
_PINGS = ("ping", "keepalive")
_MODEL_HEADERS = ("x-ms-served-model", "openai-model")


def on_one_line(status: int | None, text: str) -> str:
    """Returns a status and the start of an error's text on one line, for an attempt's note."""
    return " ".join(f"{status or ''} {text[:400]}".split())


class Exchange:
    """One model call, from the moment that it is sent until its answer is delivered.

    `run` streams the answer to the agent, but holds back its end until `deliver`. So the agent
    cannot act on an answer whose cost has not been recorded.
    """

    def __init__(
        self,
        request: ModelRequest,
        credential: Credential,
        call: Call,
        upstream: Upstream,
        meter: Meter,
        end_attempt: Callable[[Stop], None],
    ) -> None:
        self.credential = credential
        self.call = call
        self.result: Result | None = None
        self.fault: Fault | None = None
        self.drift: Stop | None = None
        self.runaway: Stop | None = None
        self.status: int | None = None
        self.retry_after: float | None = None
        self.rate_limit: RateLimit | None = None
        self.received = bytearray()
        self.began = time.monotonic()
        self.abandoned_at: float | None = None
        """When the agent was seen to have hung up."""
        self._opened = self._progressed = self._written = awake_time()
        self._writing = asyncio.Lock()
        self.request = request
        self._upstream = upstream
        self._meter = meter
        self._end_attempt = end_attempt
        self._state = ResponseState()
        self._served_by: tuple[str | None, str | None] = None, None
        self._content_type = "application/json"
        self._headers: Mapping[str, str] = {}
        self._stream = web.StreamResponse(headers={"content-type": "text/event-stream"})
        self._held = bytearray()
        self.shown = False
        """Whether the agent has been sent anything, after which no retry can be hidden from it."""

    @property
    def said(self) -> str:
        """The provider's error, or else the end of its answer, on one line."""
        text = str(
            self._state.error
            or self._state.explanation
            or (self.received[-400:] if self.status == 200 else self.received).decode(
                errors="replace"
            )
        )
        return on_one_line(self.status, text)

    @property
    def awaited(self) -> bool:
        """Whether the agent is still there to take the answer."""
        return self.request.http.transport is not None

    @property
    def idle_seconds(self) -> float:
        """The time since the provider last sent anything but a ping."""
        return awake_time() - self._progressed

    @property
    def has_output(self) -> bool:
        return self._state.has_output

    @property
    def credential_refused(self) -> bool:
        """Whether the failure is this credential's, so that another is worth a try."""
        if self.fault != "account" or self.status is None:
            return False
        if self.status == 200:  # With no error in it, the answer was a web page.
            return bool(error := self._state.error) and not is_misdirected(200, str(error))
        return not is_misdirected(self.status, self.received.decode(errors="replace"))

    async def run(self) -> None:
        """Sends the request and reads the answer. The call is settled however this ends."""
        try:
            post = self._upstream.post(self.request.outgoing, self.credential)
            async with await post as response:
                self.status, self._content_type = response.status, response.content_type
                self._headers = response.headers
                if self._streaming:
                    await self._read_stream(response)
                else:
                    self.received += await self._upstream.read(response)
                    self._read_whole()
        except _UNREACHED as error:
            self._note(error)
            self._settle("unreached", "transient")
        except (aiohttp.ClientError, TimeoutError, *MALFORMED) as error:
            self._note(error)
            # A model that will not stop writing is the agent's failure, and is not asked again.
            if isinstance(error, AnswerTooLarge) and self._state.has_output:
                self.runaway = Stop("answer_too_large", str(error))
                self._settle("cut", "context_overflow")
        finally:
            self._conclude()

    async def deliver(self) -> web.StreamResponse:
        """Gives the agent the rest of the answer."""
        if not self._streaming:
            body, status = bytes(self.received), self.status or 502
            return web.Response(status=status, body=body, content_type=self._content_type)
        await self._release()
        if not (self._state.error or (self._state.complete and not self._is_empty)):
            self.break_off()
        return self._stream

    async def keep_alive(self) -> None:
        """Gives the agent a sign of life, if its stream has been silent for too long."""
        if not self._streaming:
            return
        if not self.shown and self._may_release:
            await self._release()
        elif self.shown and awake_time() > self._written + PING_SECONDS:
            await self._write(self.request.dialect.ping)

    def break_off(self) -> None:
        """Drops the agent's connection. After a tidy end, clients take half an answer as whole."""
        if self.shown and (transport := self.request.http.transport):
            transport.close()

    @property
    def _streaming(self) -> bool:
        return self.status == 200 and self._content_type == self._upstream.platform.stream_type

    @property
    def _is_empty(self) -> bool:
        """Whether an answer has no output, no reason for its end and no usage."""
        state = self._state
        return not (state.has_output or state.may_end or state.stop_reason or state.usage)

    def _read_whole(self) -> None:
        if self.status == 200 and self._content_type == "text/html":
            # A web site or a login page answered, so the address is wrong.
            self._settle("rejected", "account")
        elif self.status == 200:
            body = msgspec.json.decode(self.received, type=Json)
            self.request.dialect.track_body(body, self._state)
            self._state.complete = True
            self._check_origin(body)

    async def _read_stream(self, response: aiohttp.ClientResponse) -> None:
        dialect, state = self.request.dialect, self._state
        async for raw in self._upstream.events(response):
            self.received += raw
            if (event := parse_event(raw)) is not None:
                if event.get("type") not in _PINGS:
                    self._progressed = awake_time()
                dialect.track_event(event, state)
                self._check_origin(event)
                if dialect.hides(self.request.decoded, event):
                    continue
            self._held += raw
            if state.complete or state.error:
                return
            if self._may_release:
                await self._release()
        state.complete = state.may_end
        self._check_origin({})

    @property
    def _may_release(self) -> bool:
        """Whether the events that are held may go to the agent now.

        Overloads tend to come just after a stream's opening. If that is held, they can be retried.
        """
        state = self._state
        backend_known = state.backend or not self.request.expected.backend
        due = state.has_output and backend_known
        overdue = awake_time() > self._opened + HOLD_SECONDS
        allowed = self._meter.tools.allows(state.tool_calls)
        ending = state.may_end or state.complete or state.error
        return bool((due or overdue) and allowed and not (ending or self.drift))

    def _check_origin(self, event: Json) -> None:
        """Checks the answer's model, back end and service tier against the plan.

        On a mismatch the agent is stopped at once, but the answer is read to its end for the usage.
        """
        state = self._state
        state.backend = backend_of(event) or state.backend
        unpriced = self._meter.observe(self.call, state)
        if self.drift:
            return
        expected = self.request.expected
        header = next(filter(None, map(self._headers.get, _MODEL_HEADERS)), "")
        in_header = self._upstream.redact(header.encode(errors="replace")).decode()
        model, backend = (
            expected.served_model(in_header, _text(state.model)),
            _text(state.backend),
        )
        self._served_by = model, backend
        finished = state.complete and not state.error
        if note := expected.mismatch(model, backend, finished=finished) or unpriced:
            self.drift = Stop("drift", note)
            self._end_attempt(self.drift)

    async def _release(self) -> None:
        """Sends the held events. Reading goes on if the agent has gone, since usage comes last."""
        data, self._held, self.shown = bytes(self._held), bytearray(), True
        await self._write(data)

    async def _write(self, data: bytes) -> None:
        async with self._writing:
            self._written = awake_time()
            if self.awaited:
                with suppress(ConnectionError):
                    await self._stream.prepare(self.request.http)
                    await self._stream.write(data)

    def _read_error(self, status: int, text: str) -> Fault:
        self.retry_after = wait_asked_for(self._headers, text)
        self.rate_limit = rate_limit_of(status, text)
        return classify(status, text, served_before=bool(self._meter.served))

    def _conclude(self) -> None:
        """Settles the call by how far its answer got, unless it is settled already."""
        state = self._state
        if self.status not in (None, 200):
            assert self.status
            text = self.received.decode(errors="replace")
            result: Result = "cut" if may_be_billed(self.status, text) else "rejected"
            self._settle(result, self._read_error(self.status, text))
        elif state.error:
            worked = state.has_output or may_be_billed(None, str(state.error))
            unpriced: Result = "cut" if worked else "rejected"
            priced = state.may_end and read_usage(self.call.dialect, state.usage)
            fault = self._read_error(late_status(state.error), str(state.error))
            self._settle("served" if priced else unpriced, fault)
        elif state.complete and not self._is_empty:
            self._settle("served", state.fault)
        else:
            self._settle("cut", "transient")

    def _note(self, error: Exception) -> None:
        self.received += self._upstream.redact(f"\n[{type(error).__name__}: {error}]".encode())

    def _settle(self, result: Result, fault: Fault | None) -> None:
        if self.result is not None:
            return
        self.result, self.fault, state = result, fault, self._state
        self.call = replace(
            state.annotate(self.call),
            result=result,
            status=self.status,
            seconds=round(time.time() - self.call.started, 3),
            served_model=self._served_by[0],
            backend=self._served_by[1] or _text(state.backend),
            drifted=bool(self.drift),
        )
        self._meter.settle(self.call, fault)


def _text(value: object) -> str | None:
    return value if isinstance(value, str) and value else None
