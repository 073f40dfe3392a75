"""Decodes a request. Each repeats the conversation, and a turn needs vetting only once."""

from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import Raw

from assay.gateway.dialects.base import Dialect, Json
from assay.gateway.transcript import encode_pieces
from assay.gateway.vetting import Refusal

MAX_REQUEST_PIECES = 200_000
_CONVERSATION = ("messages", "input", "contents")
_REMEMBERED_BYTES = 32 << 20
_BYTES_PER_TURN = 300
"""What it takes to remember one, beside its text."""

_split = msgspec.json.Decoder(dict[str, list[Raw] | Json | str | int | float | bool | None]).decode
_decode = msgspec.json.Decoder().decode

_Turn = tuple[str, str, bytes]
"""Its dialect, its field, and its bytes as they were sent."""


@dataclass(frozen=True)
class Decoded:
    request: Json
    """Without the turns that have passed vetting before."""
    pieces: Json
    """All of it, encoded afresh: a repeated key cannot mean one thing here and another there."""
    new_turns: dict[_Turn, Raw]

    @property
    def turns(self) -> list[Raw]:
        """The whole conversation. One that is a single text is one turn."""
        found: list[Raw] | Raw = next(
            (self.pieces[name] for name in _CONVERSATION if name in self.pieces), []
        )
        return found if isinstance(found, list) else [found]


class Decoder:
    def __init__(self) -> None:
        self._vetted: dict[_Turn, Raw] = {}
        self._bytes = 0

    def decode(self, dialect: Dialect, body: bytes) -> Decoded:
        fields = _split(body)
        count = sum(len(value) if isinstance(value, list) else 1 for value in fields.values())
        if count > MAX_REQUEST_PIECES:
            most = f"{MAX_REQUEST_PIECES:,} messages, tools and fields"
            raise Refusal(413, f"The request is too large. The limit is {most}.")
        request: dict[str, Any] = dict(fields)
        turns: dict[str, list[_Turn]] = {}
        unseen: dict[str, list[_Turn]] = {}
        for name, value in fields.items():
            if isinstance(value, list) and name in _CONVERSATION:
                turns[name] = [(dialect.name, name, bytes(item)) for item in value]
                unseen[name] = [turn for turn in turns[name] if turn not in self._vetted]
                request[name] = [_decode(sent) for _, _, sent in unseen[name]]
            elif isinstance(value, list):
                request[name] = list(map(_decode, value))
        pieces = encode_pieces(request)
        new: dict[_Turn, Raw] = {}
        for name in turns:
            new |= dict(zip(unseen[name], pieces[name], strict=True))
            pieces[name] = [self._vetted.get(turn) or new[turn] for turn in turns[name]]
        return Decoded(request, pieces, new)

    def passed_vetting(self, decoded: Decoded) -> None:
        self._vetted |= decoded.new_turns
        self._bytes += sum(_BYTES_PER_TURN + len(sent) for _, _, sent in decoded.new_turns)
        if self._bytes > _REMEMBERED_BYTES:
            self._vetted, self._bytes = {}, 0
