"""Serves the corpus to an agent, over the same stream that carries its model calls."""

import asyncio
import re
import time
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from assay.errors import AssayError
from assay.gateway.journal import Journal
from assay.gateway.tool_count import ToolCount
from assay.gateway.traffic import Stop
from assay.sandboxes.connections import Endpoint
from assay.tasks.evidence.corpus import Documents
from assay.tasks.evidence.serving import MAX_REQUEST_BYTES, Served, serve

PATH = "/corpus"
_OPENING = f"POST {PATH} ".encode()
_LENGTH = re.compile(rb"\r\ncontent-length: *(\d{1,12})\r\n", re.IGNORECASE)


class CorpusServer:
    """Answers one attempt's `corpus` requests, and counts each as a tool call."""

    def __init__(
        self, corpus: Documents, journal: Journal, tools: ToolCount, stopping: asyncio.Event
    ) -> None:
        self.stop: Stop | None = None
        self._corpus = corpus
        self._journal = journal
        self._tools = tools
        self._stopping = stopping
        self._one_at_a_time = asyncio.Lock()
        self._closed = False
        self._handlers: set[asyncio.Task[None]] = set()

    def beside(self, other: Endpoint | None) -> Endpoint:
        """Return an endpoint that takes corpus requests, and passes the rest to `other`."""
        return partial(_Router, self._new_protocol, other)

    async def close(self) -> None:
        """Stop serving. A request under way is still recorded: it may be why time ran out."""
        self._closed = True
        async with self._one_at_a_time:
            for handler in self._handlers:
                handler.cancel()
        await asyncio.gather(*self._handlers, return_exceptions=True)

    def _new_protocol(self) -> asyncio.Protocol:
        return asyncio.StreamReaderProtocol(asyncio.StreamReader(), self._accept)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        handler = asyncio.create_task(self._handle(reader, writer))
        self._handlers.add(handler)
        handler.add_done_callback(self._handlers.discard)

    async def _handle(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(ConnectionError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
                length = _LENGTH.search(await reader.readuntil(b"\r\n\r\n"))
                size = min(int(length[1]) if length else 0, MAX_REQUEST_BYTES + 1)
                status, answer = await self._answer(await reader.readexactly(size))
                head = f"HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {len(answer)}"
                writer.write(f"{head}\r\n\r\n".encode() + answer)
                await writer.drain()
        except Stop as stop:
            if not (self._stopping.is_set() or self._closed):
                self.stop = stop
                self._stopping.set()
        finally:
            writer.close()

    async def _answer(self, body: bytes) -> tuple[int, bytes]:
        """Return a request's status and answer, once the request is in the journal."""
        async with self._one_at_a_time:
            if self._closed:
                raise ConnectionAbortedError
            self._tools.check()
            self._tools.corpus_requests += 1
            began = time.time()
            try:
                if self._tools.allows():
                    answer, served = await asyncio.to_thread(serve, self._corpus, body)
                else:
                    answer, served = b"", Served(None, 429, 0)
                times = {"started": round(began, 3), "seconds": round(time.time() - began, 3)}
                self._journal.write_request(replace(served, **times))
            except (AssayError, OSError) as error:
                raise Stop("machine", str(error)) from None
            self._tools.check()
            return served.status, answer


class _Router(asyncio.Protocol):
    """Hands a connection on, once its first bytes say whom it is for."""

    def __init__(self, corpus: Endpoint, other: Endpoint | None) -> None:
        self._corpus = corpus
        self._other = other
        self._received = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        self._received += data
        if _OPENING.startswith(self._received):
            return
        if (
            endpoint := self._corpus if self._received.startswith(_OPENING) else self._other
        ) is None:
            self._transport.close()
            return
        protocol = endpoint()
        self._transport.set_protocol(protocol)
        protocol.connection_made(self._transport)
        protocol.data_received(self._received)
