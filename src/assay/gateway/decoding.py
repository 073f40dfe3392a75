"""Decodes a request. Each repeats the conversation, so turns that passed vetting are remembered."""

from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import Raw

from assay.gateway.dialects.base import Dialect
from assay.gateway.dialects.messages import Json
from assay.gateway.transcript import encode_pieces
from assay.gateway.vetting import Refusal

MAX_REQUEST_PIECES = 200_000
_REMEMBERED_BYTES = 32 << 20
_BYTES_PER_TURN = 300
"""The memory that it takes to remember a turn, apart from its text."""

_split = msgspec.json.Decoder(dict[str, list[Raw] | Json | str | int | float | bool | None]).decode
_decode = msgspec.json.Decoder().decode

_Turn = tuple[str, bytes]
"""A turn's dialect, and its bytes as they were sent."""


@dataclass(frozen=True)
class DecodedRequest:
    request: Json
    """The request without the turns that have passed vetting before."""
    pieces: Json
    """The whole request, encoded afresh, so a repeated key cannot mean two different things."""
    turns: list[Raw]
    """The whole conversation. One that is a single text counts as one turn."""
    new_turns: dict[_Turn, Raw]


class Decoder:
    """Decodes one attempt's requests, and skips the turns that an earlier request held."""

    def __init__(self) -> None:
        self._vetted: dict[_Turn, Raw] = {}
        self._bytes = 0

    def decode(self, dialect: Dialect, body: bytes) -> DecodedRequest:
        fields, conversation = _split(body), dialect.conversation_field
        count = sum(len(value) if isinstance(value, list) else 1 for value in fields.values())
        if count > MAX_REQUEST_PIECES:
            most = f"{MAX_REQUEST_PIECES:,} messages, tools and fields"
            raise Refusal(413, f"The request is too large. The limit is {most}.")
        request: dict[str, Any] = dict(fields)
        for name, value in fields.items():
            if isinstance(value, list) and name != conversation:
                request[name] = list(map(_decode, value))
        if not isinstance(sent := fields.get(conversation), list):
            pieces = encode_pieces(request)
            text = [pieces[conversation]] if conversation in pieces else []
            return DecodedRequest(request, pieces, text, {})
        turns = [(dialect.name, bytes(item)) for item in sent]
        unseen = [turn for turn in turns if turn not in self._vetted]
        request[conversation] = [_decode(raw) for _, raw in unseen]
        pieces = encode_pieces(request)
        new = dict(zip(unseen, pieces[conversation], strict=True))
        pieces[conversation] = [self._vetted.get(turn) or new[turn] for turn in turns]
        return DecodedRequest(request, pieces, pieces[conversation], new)

    def passed_vetting(self, decoded: DecodedRequest) -> None:
        """Remembers the request's new turns, and forgets all if that takes too much memory."""
        self._vetted |= decoded.new_turns
        self._bytes += sum(_BYTES_PER_TURN + len(raw) for _, raw in decoded.new_turns)
        if self._bytes > _REMEMBERED_BYTES:
            self._vetted, self._bytes = {}, 0
