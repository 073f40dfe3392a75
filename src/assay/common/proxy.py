"""The HTTP proxy through which a sandbox reaches the network, where it may.

`Proxy` reads a request, connects and copies bytes. Each use of it is a subclass that sets the
policy: which requests are allowed, what a failure to connect means, and who watches the bytes.
It connects as the user would, through their own proxy, whose password stays outside the sandbox.
"""

import asyncio
import base64
import re
import ssl
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import SplitResult, unquote, urlsplit

from assay.common.network import proxy_for, trusted_roots
from assay.errors import AssayError

_HOP_BY_HOP = re.compile(r"(proxy-[\w-]+|connection|keep-alive):", re.IGNORECASE)
_REQUEST_LINE = re.compile(r"([A-Z]+) ([!-~]+) (HTTP/1\.[01])")
_OPENED = b"HTTP/1.1 200 Connection established\r\n\r\n"
_CHUNK_BYTES = 1 << 16
_CONNECT_SECONDS = 30
_BROKEN = (OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError)

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


@dataclass(frozen=True)
class ProxyRequest:
    """A client's request: either CONNECT, for a tunnel, or one for an `http://` address."""

    method: str
    target: str
    """The address as the client wrote it."""
    version: str
    headers: tuple[str, ...]
    """The header lines, without those that were meant for this proxy."""
    url: SplitResult
    host: str
    port: int

    @property
    def is_tunnel(self) -> bool:
        return self.method == "CONNECT"

    @property
    def address(self) -> str:
        """The host, with the port if the client gave one, and without any password."""
        return self.url.netloc.rpartition("@")[2]


class ProxyRefused(ConnectionError):
    """The user's own proxy would not open a tunnel."""

    def __init__(self, status: int | None) -> None:
        super().__init__(f"your proxy answers {status or 'oddly'}")
        self.status = status


class Watcher:
    """Sees each chunk of one connection before it is passed on, and may close the connection."""

    async def may_send(self, data: bytes) -> bool:
        return True

    async def may_receive(self, data: bytes) -> bool:
        return True


class Proxy(ABC):
    """Serves a sandbox's proxy connections, under the policy that a subclass sets."""

    checks_tls_name = False
    """Whether a tunnel must carry TLS for the host that it was opened to.

    An allowed host's address may be a CDN's, which would serve any site that the handshake names.
    """

    def __init__(self) -> None:
        self._handlers: set[asyncio.Task[None]] = set()

    @abstractmethod
    def allows(self, request: ProxyRequest) -> bool: ...

    @abstractmethod
    async def connection_failed(
        self, request: ProxyRequest, error: Exception, began: float
    ) -> bool:
        """Notes a failed try that began at a monotonic time, and returns whether to try again."""

    def note_refusal(self, asked: str) -> None:  # noqa: B027
        """Notes what a client asked for and was refused. The text is the client's own."""

    def watch(self, request: ProxyRequest) -> Watcher:
        """Returns the watcher of a connection that has just been made."""
        return Watcher()

    def endpoint(self) -> asyncio.Protocol:
        """Returns the protocol that serves one new connection from the sandbox."""
        return asyncio.StreamReaderProtocol(asyncio.StreamReader(), self._accept)

    async def close(self) -> None:
        for handler in self._handlers:
            handler.cancel()
        await asyncio.gather(*self._handlers, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        handler = asyncio.create_task(self._handle(reader, writer))
        self._handlers.add(handler)
        handler.add_done_callback(self._handlers.discard)

    async def _handle(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(*_BROKEN):
                await self._serve(reader, writer)
        finally:
            writer.close()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        head = await reader.readuntil(b"\r\n\r\n")
        request = _parse(head)
        if request is None or not self.allows(request):
            self.note_refusal(b" ".join(head.split(maxsplit=2)[:2]).decode(errors="replace"))
            writer.write(_error_response(403))
            return
        # A client starts its handshake only once it is told that the tunnel is open.
        opens_early, hello = request.is_tunnel and self.checks_tls_name, b""
        if opens_early:
            writer.write(_OPENED)
            hello, name = await _read_tls_hello(reader)
            if name != request.host:
                self.note_refusal(f"TLS for {name} at {request.host}")
                return
        try:
            server = await self._connect_with_retries(request)
        except (*_BROKEN, ValueError, AssayError) as error:
            if not opens_early:
                status = error.status if isinstance(error, ProxyRefused) else None
                writer.write(_error_response(status or 502))
            return
        if request.is_tunnel and not opens_early:
            writer.write(_OPENED)
        await _relay((reader, writer), server, self.watch(request), hello)

    async def _connect_with_retries(self, request: ProxyRequest) -> Streams:
        while True:
            began = time.monotonic()
            try:
                async with asyncio.timeout(_CONNECT_SECONDS):
                    return await _connect(request)
            except (*_BROKEN, ValueError, AssayError) as error:
                if not await self.connection_failed(request, error, began):
                    raise


def _parse(head: bytes) -> ProxyRequest | None:
    """Returns None for anything but a well-formed proxy request."""
    line, *headers = head.decode("latin-1").split("\r\n")[:-2]
    if not (found := _REQUEST_LINE.fullmatch(line)):
        return None
    method, target, version = found.groups()
    is_tunnel = method == "CONNECT"
    with suppress(ValueError):
        url = urlsplit(f"https://{target}" if is_tunnel else target)
        if url.hostname and (is_tunnel or url.scheme == "http"):
            kept = tuple(header for header in headers if not _HOP_BY_HOP.match(header))
            return ProxyRequest(method, target, version, kept, url, url.hostname, _port_of(url))
    return None


def _port_of(url: SplitResult) -> int:
    return url.port or (443 if url.scheme == "https" else 80)


def _error_response(status: int) -> bytes:
    return b"HTTP/1.1 %d Not Connected\r\nconnection: close\r\ncontent-length: 0\r\n\r\n" % status


async def _connect(request: ProxyRequest) -> Streams:
    """Opens a connection that is ready for the bytes that follow the client's request head."""
    proxy_url = proxy_for(request.url.geturl())
    if proxy_url is None:
        reader, writer = await asyncio.open_connection(request.host, request.port)
        if not request.is_tunnel:
            path, query = request.url.path or "/", request.url.query
            writer.write(_plain_head(request, f"{path}?{query}" if query else path, []))
        return reader, writer
    proxy = urlsplit(proxy_url)
    tls = trusted_roots() if proxy.scheme == "https" else None
    reader, writer = await asyncio.open_connection(proxy.hostname, _port_of(proxy), ssl=tls)
    login = []
    if proxy.username:
        secret = base64.b64encode(unquote(f"{proxy.username}:{proxy.password or ''}").encode())
        login.append(f"Proxy-Authorization: Basic {secret.decode()}")
    if not request.is_tunnel:
        writer.write(_plain_head(request, request.target, login))
        return reader, writer
    try:
        # None of the client's headers go on, so it can say nothing to the user's proxy.
        address = request.address.lower()
        writer.write(_head(f"CONNECT {address} HTTP/1.1", f"Host: {address}", *login))
        status = re.match(rb"HTTP/\S+ (\d{3})", await reader.readuntil(b"\r\n\r\n"))
        if not status or not status[1].startswith(b"2"):
            raise ProxyRefused(int(status[1]) if status else None)
    except BaseException:
        writer.transport.abort()
        raise
    return reader, writer


def _plain_head(request: ProxyRequest, target: str, login: list[str]) -> bytes:
    """The connection is not kept alive, since the client's next request may be for another host."""
    line = f"{request.method} {target} {request.version}"
    return _head(line, *request.headers, "Connection: close", *login)


def _head(*lines: str) -> bytes:
    return "\r\n".join((*lines, "", "")).encode("latin-1")


async def _read_tls_hello(reader: asyncio.StreamReader) -> tuple[bytes, str | None]:
    """Reads the client's first TLS message, and the host that it names. Nothing is sent back."""
    names: list[str | None] = []
    context, incoming = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.MemoryBIO()
    context.sni_callback = lambda _socket, name, _context: names.append(name)
    parser, hello = context.wrap_bio(incoming, ssl.MemoryBIO(), server_side=True), b""
    while not names and len(hello) < _CHUNK_BYTES and (data := await reader.read(_CHUNK_BYTES)):
        hello += data
        incoming.write(data)
        try:
            parser.do_handshake()
        except ssl.SSLWantReadError:
            continue
        except ssl.SSLError:
            break
    return hello, next(iter(names), None)


async def _relay(client: Streams, server: Streams, watcher: Watcher, hello: bytes) -> None:
    """Copies bytes both ways, after the `hello` that was already read, until either side ends."""
    (from_client, to_client), (from_server, to_server) = client, server
    pipes = [
        asyncio.create_task(_pipe(from_client, to_server, watcher.may_send, hello)),
        asyncio.create_task(_pipe(from_server, to_client, watcher.may_receive)),
    ]
    try:
        await asyncio.wait(pipes, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for pipe in pipes:
            pipe.cancel()
        if not to_server.is_closing():
            to_server.transport.abort()


async def _pipe(
    source: asyncio.StreamReader,
    sink: asyncio.StreamWriter,
    may_pass: Callable[[bytes], Awaitable[bool]],
    first: bytes = b"",
) -> None:
    with suppress(OSError):
        data = first or await source.read(_CHUNK_BYTES)
        while data and await may_pass(data):
            sink.write(data)
            await sink.drain()
            data = await source.read(_CHUNK_BYTES)
        if not data:
            sink.close()  # What is still buffered is sent first.
