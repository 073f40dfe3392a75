"""Bounds the memory that an agent's requests take up in the worker, which has no cap of its own."""

from collections.abc import Iterator
from contextlib import contextmanager

from aiohttp import web

from assay.gateway.vetting import Refusal

MAX_REQUEST_BYTES = 64 << 20
MAX_LOAD_BYTES = 256 << 20
"""The limit on all the requests that are open at once."""
BYTES_PER_VALUE = 128
"""About what an empty list or object takes once it is decoded, though it is sent as two bytes."""


class RequestMemory:
    """The memory that all of an attempt's open requests take."""

    def __init__(self) -> None:
        self._shares: set[MemoryShare] = set()

    @contextmanager
    def share(self) -> Iterator["MemoryShare"]:
        """Opens one request's share, which counts until the request is answered."""
        self._shares.add(share := MemoryShare(self._shares))
        try:
            yield share
        finally:
            self._shares.discard(share)


class MemoryShare:
    """The memory that one open request takes."""

    def __init__(self, shares: set["MemoryShare"]) -> None:
        self._shares = shares
        self._bytes = 0

    async def read(self, http: web.BaseRequest) -> bytes:
        """Reads the body, or raises Refusal if it would take too much memory once decoded."""
        if http.headers.get("expect", "").lower() == "100-continue":
            await http.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            http.writer.output_size = 0
        chunks = []
        async for chunk in http.content.iter_any():
            chunks.append(chunk)
            self._add(len(chunk))
            if self._bytes > MAX_REQUEST_BYTES:
                limit = f"{MAX_REQUEST_BYTES >> 20} MB"
                raise Refusal(413, f"The request is too large. The limit is {limit}.")
        body = b"".join(chunks)
        # To count takes a millisecond a megabyte. A lone request this short fits whatever it holds.
        if len(self._shares) > 1 or len(body) * (1 + BYTES_PER_VALUE) > MAX_LOAD_BYTES:
            self._add(BYTES_PER_VALUE * sum(map(body.count, b",[{")))
        return body

    def _add(self, size: int) -> None:
        self._bytes += size
        if self._bytes > MAX_LOAD_BYTES:
            most = MAX_LOAD_BYTES // BYTES_PER_VALUE
            raise Refusal(413, f"The request is too large: it holds about {most:,} values or more.")
        if sum(share._bytes for share in self._shares) > MAX_LOAD_BYTES:
            raise Refusal(429, "Too many large requests are open at once.")
