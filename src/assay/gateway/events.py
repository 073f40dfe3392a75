"""Splits and parses a stream of server-sent events."""

import re
from collections.abc import AsyncIterable, AsyncIterator

import msgspec

from assay.gateway.dialects.chat import DONE
from assay.gateway.dialects.messages import Json

BLANK_LINE = re.compile(rb"\r?\n\r?\n")
_decode = msgspec.json.Decoder(Json).decode


async def split_events(chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    """Yields each event as soon as it is whole, byte for byte."""
    buffer = bytearray()
    async for chunk in chunks:
        searched = max(0, len(buffer) - 3)
        buffer += chunk
        while end := BLANK_LINE.search(buffer, searched):
            yield bytes(buffer[: end.end()])
            del buffer[: end.end()]
            searched = 0
    if buffer.strip():
        yield bytes(buffer)


def parse_event(event: bytes) -> Json | None:
    """Returns an event's JSON, or None for a comment or a keep-alive."""
    lines = (line for line in event.splitlines() if line.startswith(b"data:"))
    data = b"\n".join(line.removeprefix(b"data:") for line in lines).strip()
    if not data and event.lstrip().startswith(b"{"):  # Google ends with a bare JSON error.
        data = event
    if data == b"[DONE]":
        return DONE
    return _decode(data) if data else None
