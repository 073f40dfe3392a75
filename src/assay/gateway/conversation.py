"""Reads a stored transcript, in any dialect, as typed requests, responses and messages.

Traces, the report, exports and the Python API all read transcripts through this module.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import replace

from assay.gateway.dialects import DIALECTS, find_route
from assay.gateway.dialects.base import Dialect
from assay.gateway.dialects.messages import Json, Message, render
from assay.gateway.events import BLANK_LINE, parse_event
from assay.gateway.transcript import ResponseLine, expand_transcript
from assay.record.imports import Turn

UNREADABLE = (msgspec.DecodeError, LookupError, RecursionError)
"""What reading may raise. A power cut can spoil a transcript, and an agent can nest without end."""


class _MessageCache:
    """Reads each distinct message of one dialect once, however many requests repeat it."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._known: dict[int, tuple[Any, Message]] = {}

    def read(self, raw: Any) -> Message:
        # Requests share their pieces. Holding on to a piece keeps its id from being used again.
        if (known := self._known.get(id(raw))) is None:
            known = self._known[id(raw)] = raw, self._dialect.read_message(raw)
        return known[1]


@dataclass(frozen=True)
class Request:
    """An agent's request. It repeats the whole conversation, so messages are read on demand."""

    _system: Any
    _messages: list[Any]
    _cache: _MessageCache

    @property
    def system(self) -> Message:
        """The system prompt. Its text is empty if the request has no field for one."""
        return Message("system", self._cache.read(self._system).text)

    def messages(self) -> Iterator[Message]:
        return map(self._cache.read, self._messages)

    def latest_first(self) -> Iterator[Message]:
        return map(self._cache.read, reversed(self._messages))


@dataclass(frozen=True)
class Response:
    """What one try at a request got back."""

    call: int | None
    """The model call's number, or None if the gateway itself refused the request."""
    message: Message
    """The model's answer, or else the error that came in its place."""


def read_transcript(transcript: bytes) -> Iterator[Request | Response]:
    """Yields each request and response in the order in which the gateway wrote them."""
    caches = {dialect: _MessageCache(dialect) for dialect in DIALECTS}
    dialects: dict[int, Dialect] = {}
    for item in expand_transcript(transcript):
        if isinstance(item, ResponseLine):
            yield Response(item.call, _read_response(dialects.get(item.number), item))
        elif found := find_route(item.path):
            dialect = dialects[item.number] = found[0]
            system, messages = dialect.split_request(item.fields)
            yield Request(system, messages, caches[dialect])


def messages_of(transcript: bytes) -> Iterator[Message]:
    """Yields a transcript as one conversation, in which each message appears once.

    The model's messages come from its responses, because no request repeats the last of them.
    """
    seen: set[tuple[int, str, str]] = set()
    answered = False
    for item in read_transcript(transcript):
        if isinstance(item, Response):
            answered = True
            yield item.message
            continue
        previous = ""
        for place, message in enumerate((item.system, *item.messages())):
            # Messages are compared by their text, because a harness moves its cache marks.
            identity, previous = (place, previous, message.text), message.text
            if identity not in seen:
                seen.add(identity)
                if message.text and not (answered and message.role == "assistant"):
                    yield message


def turns_of(transcript: bytes) -> Iterator[Turn]:
    """Yields `messages_of` in the form that the report embeds and that imports store."""
    return (Turn(message.role, message.text) for message in messages_of(transcript))


def role_of(message: Any) -> str:
    """Returns the role of a message from another tool's log, whose dialect is not known."""
    implied = (dialect.implied_role(message) for dialect in DIALECTS)
    return next(filter(None, implied), None) or Dialect.stated_role(message)


def text_of(message: Any) -> str:
    """Returns the text of a message from another tool's log, whose dialect is not known."""

    def special(part: Json) -> str | None:
        texts = (dialect.render_special(part) for dialect in DIALECTS)
        return next((text for text in texts if text is not None), None)

    return render(message, special)


def _read_response(dialect: Dialect | None, line: ResponseLine) -> Message:
    if line.status != 200:
        speaker = "gateway" if line.call is None else "provider"
        return Message(speaker, f"{line.status or 'No response'}: {line.body}")
    if dialect is None:
        return Message("provider", line.body)
    try:
        body = msgspec.json.decode(line.body)
    except msgspec.DecodeError:
        answer = dialect.read_streamed_answer(_events(line.body))
    else:
        answer = dialect.read_answer(body)
    return answer if answer.text else replace(answer, role="provider", text=line.body)


def _events(body: str) -> Iterator[Json]:
    for raw in BLANK_LINE.split(body.encode()):
        with suppress(msgspec.DecodeError):  # A stream can be cut anywhere.
            if event := parse_event(raw):
                yield event
