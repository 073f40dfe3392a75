"""The stored form of a transcript: one JSON line for each request and each response.

Requests are stored as deltas, since each repeats the conversation and whole ones would grow
quadratically. `conversation.py` reads this form as messages.

A piece is a field of a request, or an item of a field that is a list. Each distinct piece is
written once, and numbered in that order.
"""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw, Struct

from assay.gateway.dialects.messages import Json

MAX_TRANSCRIPT_BYTES = 512 << 20
MAX_PIECES = 1_000_000

_encode = msgspec.json.Encoder().encode


class ListDelta(Struct, frozen=True, array_like=True):
    """A list, as the first `kept` items that it had in request `base`, and the pieces after."""

    base: int | None
    kept: int
    rest: list[int]


class RequestLine(Struct, frozen=True, tag="request"):
    """A request, whose fields refer to pieces by their numbers."""

    number: int
    path: str
    new_pieces: list[Raw]
    fields: dict[str, int | ListDelta]


class ResponseLine(Struct, frozen=True, tag="response"):
    """A response to request `number`, which has several if it was retried."""

    number: int
    call: int | None
    """The model call's number, or None if the gateway itself refused the request."""
    status: int | None
    body: str


class WholeRequest(Struct, frozen=True):
    """A request as the agent sent it."""

    number: int
    path: str
    fields: Json


def encode_pieces(request: Json) -> Json:
    """Returns the request with each piece already encoded, so that it is quick to encode again."""
    return {
        name: [Raw(_encode(item)) for item in value]
        if isinstance(value, list)
        else Raw(_encode(value))
        for name, value in request.items()
    }


class Deltas:
    """Encodes one attempt's requests as deltas. Its length is the number of distinct pieces."""

    def __init__(self) -> None:
        self._pieces: dict[bytes, int] = {}
        # Lists are keyed by field and first pieces, because subagents' conversations interleave.
        self._latest: dict[tuple[object, ...], tuple[int | None, list[int]]] = {}

    def __len__(self) -> int:
        return len(self._pieces)

    def encode(self, number: int, path: str, request: Json) -> RequestLine:
        line = RequestLine(number, path, [], {})
        for name, value in request.items():
            if isinstance(value, list):
                line.fields[name] = self._items(number, name, self._number(value, line))
            else:
                (line.fields[name],) = self._number([value], line)
        return line

    def _number(self, values: list[Any], line: RequestLine) -> list[int]:
        pieces = list(map(_encode, values))
        for piece in pieces:
            if piece not in self._pieces:
                self._pieces[piece] = len(self._pieces)
                line.new_pieces.append(Raw(piece))
        return [self._pieces[piece] for piece in pieces]

    def _items(self, number: int, name: str, pieces: list[int]) -> ListDelta:
        opening = (name, *pieces[:5])
        base, earlier = self._latest.get(opening, (None, []))
        self._latest[opening] = number, pieces
        pairs = enumerate(zip(pieces, earlier, strict=False))
        kept = next((n for n, (a, b) in pairs if a != b), min(len(pieces), len(earlier)))
        return ListDelta(base, kept, pieces[kept:])


def expand_transcript(lines: bytes) -> Iterator[WholeRequest | ResponseLine]:
    """Yields each request, made whole again, and each response. A torn last line is left out."""
    pieces: list[Any] = []
    requests: dict[int | None, Json] = {None: {}}
    for line in lines.split(b"\n")[:-1]:
        item = msgspec.json.decode(line, type=RequestLine | ResponseLine)
        if isinstance(item, ResponseLine):
            yield item
            continue
        pieces += map(msgspec.json.decode, item.new_pieces)
        request = requests[item.number] = {}
        for name, field in item.fields.items():
            if isinstance(field, ListDelta):
                kept = requests[field.base].get(name, [])[: field.kept]
                request[name] = kept + [pieces[each] for each in field.rest]
            else:
                request[name] = pieces[field]
        yield WholeRequest(item.number, item.path, request)
