"""The only exit of a sandbox that holds a login: TLS to the vendor, passed on unread."""

import asyncio
import base64
import re
import ssl
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from typing import Protocol
from urllib.parse import unquote, urlsplit

from msgspec import Struct

from assay.gateway.upstream import proxy_for, trusted_roots

_CONNECT = re.compile(rb"CONNECT ([!-~]+):443 HTTP/1\.[01]\r\n")
_REFUSED = b"HTTP/1.1 403 Forbidden\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"
_OPENED = b"HTTP/1.1 200 Connection established\r\n\r\n"
_CHUNK = 1 << 16
_CONNECT_SECONDS = 30
_MOST_REFUSALS = 100
_ANSWER_BYTES = 100
"""More than HTTP/2 sends to ask for the rest of a request."""
_REQUEST_BYTES = 200
"""More than the end of a handshake, an acknowledgement or a ping. Less than any request."""
_PROMPT_BYTES = 4096
_TICKET_BYTES = 2048
"""More than a server's TLS session tickets, which can arrive in the middle of a first request."""
_RECORD_HEAD_BYTES, _FULL_RECORD_BYTES = 5, 1 << 14

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Flow(Struct):
    connections: int = 0
    sent_bytes: int = 0
    received_bytes: int = 0


class TunnelLog(Struct):
    """It is stored as a `tunnel` blob. Add fields with defaults."""

    hosts: dict[str, Flow] = {}
    refused: dict[str, int] = {}
    """How often, by what was asked for."""


class Keeper(Protocol):
    async def admit(self) -> bool:
        """Whether a request may go out. It waits meanwhile."""

    async def try_again(self, since: float, said: str) -> bool:
        """Whether to, after a try at a connection that began at `since` has failed."""


class _Records:
    """Follows the lengths of the TLS records that a client sends."""

    def __init__(self) -> None:
        self._rest = bytearray()
        self._last_was_full = False

    def add(self, data: bytes) -> None:
        self._rest += data
        while len(self._rest) >= _RECORD_HEAD_BYTES + (size := int.from_bytes(self._rest[3:5])):
            self._last_was_full = size >= _FULL_RECORD_BYTES
            del self._rest[: _RECORD_HEAD_BYTES + size]

    @property
    def more_to_come(self) -> bool:
        return bool(self._rest) or self._last_was_full


class Tunnel:
    def __init__(self, hosts: Collection[str], keeper: Keeper, tunnel_log: TunnelLog) -> None:
        self.sent_bytes = 0
        self._proxies = {host: proxy_for(f"https://{host}") for host in hosts}
        self._keeper = keeper
        self._tunnel_log = tunnel_log
        self._handlers: set[asyncio.Task[None]] = set()
        self._bytes_before_request = 0
        self._last_byte = time.monotonic()

    def door(self) -> asyncio.Protocol:
        return asyncio.StreamReaderProtocol(asyncio.StreamReader(), self._accept)

    @property
    def sent_a_prompt(self) -> bool:
        """Whether the last request was long enough to be a call to a model."""
        return self.sent_bytes - self._bytes_before_request >= _PROMPT_BYTES

    @property
    def quiet_seconds(self) -> float:
        return time.monotonic() - self._last_byte

    async def close(self) -> None:
        for handler in self._handlers:
            handler.cancel()
        await asyncio.gather(*self._handlers, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        handler = asyncio.create_task(self._serve(reader, writer))
        self._handlers.add(handler)
        handler.add_done_callback(self._handlers.discard)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
                head = await reader.readuntil(b"\r\n\r\n")
                asked = _CONNECT.match(head)
                if not asked or (host := asked[1].decode().lower()) not in self._proxies:
                    self._refuse(b" ".join(head.split(maxsplit=2)[:2]).decode(errors="replace"))
                    writer.write(_REFUSED)
                    return
                writer.write(_OPENED)
                hello, name = await _read_hello(reader)
                # The vendor's address is a CDN's, which would serve any site that this names.
                if name != host:
                    self._refuse(f"TLS for {name} at {host}")
                elif far := await self._reach(host):
                    await self._join(host, hello, (reader, writer), far)
        finally:
            writer.close()

    def _refuse(self, asked: str) -> None:
        refused = Counter(self._tunnel_log.refused)
        refused[asked[:200] if len(refused) < _MOST_REFUSALS else "others"] += 1
        self._tunnel_log.refused = dict(refused)

    async def _reach(self, host: str) -> Streams | None:
        while True:
            began = time.monotonic()
            try:
                async with asyncio.timeout(_CONNECT_SECONDS):
                    return await _connect(host, self._proxies[host])
            except (OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError) as error:
                if not await self._keeper.try_again(began, f"{host}: {str(error) or 'no answer'}"):
                    return None

    async def _join(self, host: str, hello: bytes, near: Streams, far: Streams) -> None:
        flow, answered = self._tunnel_log.hosts.setdefault(host, Flow()), False
        flow.connections += 1
        records, ticket_room = _Records(), _TICKET_BYTES

        async def send(data: bytes) -> bool:
            nonlocal answered
            if answered and len(data) >= _REQUEST_BYTES:
                if not await self._keeper.admit():
                    return False
                answered, self._bytes_before_request = False, self.sent_bytes
            records.add(data)
            flow.sent_bytes += len(data)
            self.sent_bytes, self._last_byte = self.sent_bytes + len(data), time.monotonic()
            return True

        async def receive(data: bytes) -> bool:
            nonlocal answered, ticket_room
            if records.more_to_come and len(data) <= ticket_room:
                ticket_room -= len(data)
            else:
                answered = answered or len(data) >= _ANSWER_BYTES
            self._last_byte = time.monotonic()
            flow.received_bytes += len(data)
            return True

        await send(hello)
        far[1].write(hello)
        pipes = [
            asyncio.create_task(_pipe(near[0], far[1], send)),
            asyncio.create_task(_pipe(far[0], near[1], receive)),
        ]
        try:
            await asyncio.wait(pipes, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for pipe in pipes:
                pipe.cancel()
            far[1].transport.abort()


async def _pipe(
    source: asyncio.StreamReader,
    sink: asyncio.StreamWriter,
    may_pass: Callable[[bytes], Awaitable[bool]],
) -> None:
    with suppress(OSError):
        while (data := await source.read(_CHUNK)) and await may_pass(data):
            sink.write(data)
            await sink.drain()


async def _read_hello(reader: asyncio.StreamReader) -> tuple[bytes, str | None]:
    """The client's first TLS message, and the host that it names. Nothing is sent in answer."""
    names: list[str | None] = []
    context, incoming = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.MemoryBIO()
    context.sni_callback = lambda _socket, name, _context: names.append(name)
    parser, hello = context.wrap_bio(incoming, ssl.MemoryBIO(), server_side=True), b""
    while not names and len(hello) < _CHUNK and (data := await reader.read(_CHUNK)):
        hello += data
        incoming.write(data)
        try:
            parser.do_handshake()
        except ssl.SSLWantReadError:
            continue
        except ssl.SSLError:
            break
    return hello, next(iter(names), None)


async def _connect(host: str, proxy: str | None) -> Streams:
    if proxy is None:
        return await asyncio.open_connection(host, 443)
    parts = urlsplit(proxy)
    secure = parts.scheme == "https"
    reader, writer = await asyncio.open_connection(
        parts.hostname,
        parts.port or (443 if secure else 80),
        ssl=trusted_roots() if secure else None,
    )
    try:
        lines = [f"CONNECT {host}:443 HTTP/1.1", f"Host: {host}:443"]
        if parts.username:
            login = unquote(f"{parts.username}:{parts.password or ''}").encode()
            lines.append(f"Proxy-Authorization: Basic {base64.b64encode(login).decode()}")
        writer.write("\r\n".join([*lines, "", ""]).encode())
        status = re.match(rb"HTTP/\S+ (\d{3})", await reader.readuntil(b"\r\n\r\n"))
        if not status or not status[1].startswith(b"2"):
            raise ConnectionError(f"your proxy answers {status[1].decode() if status else 'oddly'}")
    except BaseException:
        writer.transport.abort()
        raise
    return reader, writer


def trusted_certificates() -> bytes:
    """Those that this machine trusts, for an image that may have none."""
    roots = trusted_roots().get_ca_certs(binary_form=True)
    return "".join(map(ssl.DER_cert_to_PEM_cert, roots)).encode()
