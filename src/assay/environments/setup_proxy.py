"""A door that leads to the network: an HTTP proxy, for a setup and never for an agent or a test.

It connects as the user would, through their own proxy, whose password so stays outside.
"""

import asyncio
import base64
import re
import urllib.request
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from assay.sandboxes.relay import CHUNK, GATEWAY

_NAMES = ("http_proxy", "https_proxy", "npm_config_proxy", "npm_config_https_proxy")
VARIABLES = {
    **{each: GATEWAY for name in _NAMES for each in (name, name.upper())},
    **dict.fromkeys(("YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"), GATEWAY),
    **dict.fromkeys(("no_proxy", "NO_PROXY"), ""),
    "NODE_USE_ENV_PROXY": "1",
}
"""Those that send a job's programs through the door."""

_HOP_BY_HOP = re.compile(r"(proxy-[\w-]+|connection|keep-alive):", re.IGNORECASE)
_OPENED = b"HTTP/1.1 200 Connection established\r\n\r\n"
_FAILED = b"HTTP/1.1 502 Bad Gateway\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"
_CONNECT_SECONDS = 30

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class SetupProxy:
    def __init__(self) -> None:
        self.unreached: set[str] = set()
        self._serving: set[asyncio.Task[None]] = set()

    def door(self) -> asyncio.Protocol:
        return asyncio.StreamReaderProtocol(asyncio.StreamReader(), self._accept)

    async def close(self) -> None:
        for task in self._serving:
            task.cancel()
        await asyncio.gather(*self._serving, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._serve(reader, writer))
        self._serving.add(task)
        task.add_done_callback(self._serving.discard)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            head = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1")
            far_reader, far_writer = await self._open(head, writer)
        except (OSError, ValueError, EOFError, asyncio.LimitOverrunError):
            writer.write(_FAILED)
            writer.close()
        else:
            await asyncio.gather(_pour(reader, far_writer), _pour(far_reader, writer))

    async def _open(self, head: str, near: asyncio.StreamWriter) -> Streams:
        request, *headers = head.split("\r\n")[:-2]
        method, target, version = request.split(" ")
        tunnel = method == "CONNECT"
        url = urlsplit(f"https://{target}" if tunnel else target)
        if not url.hostname or not (tunnel or url.scheme == "http"):
            raise ValueError(target)
        address = url.netloc.rpartition("@")[2]
        proxies = {} if urllib.request.proxy_bypass(address) else urllib.request.getproxies()
        proxy = proxies.get(url.scheme) or proxies.get("all")
        hop = urlsplit(proxy if "://" in proxy else f"http://{proxy}") if proxy else url
        try:
            opening = asyncio.open_connection(
                hop.hostname,
                hop.port or (443 if hop.scheme == "https" else 80),
                ssl=bool(proxy) and hop.scheme == "https",
            )
            reader, writer = await asyncio.wait_for(opening, _CONNECT_SECONDS)
        except OSError:
            self.unreached.add(f"your proxy for {address}" if proxy else address)
            raise
        if tunnel and not proxy:
            near.write(_OPENED)
            return reader, writer
        headers = [header for header in headers if not _HOP_BY_HOP.match(header)]
        if not tunnel:  # the client's next request may be for another host
            headers.append("Connection: close")
        if not proxy:
            target = (url.path or "/") + f"?{url.query}" * bool(url.query)
        elif hop.username:
            login = unquote(f"{hop.username}:{hop.password or ''}").encode()
            headers.append(f"Proxy-Authorization: Basic {base64.b64encode(login).decode()}")
        lines = (f"{method} {target} {version}", *headers, "", "")
        writer.write("\r\n".join(lines).encode("latin-1"))
        return reader, writer


async def _pour(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        with suppress(OSError):
            while data := await reader.read(CHUNK):
                writer.write(data)
                await writer.drain()
    finally:
        writer.close()
