"""Embeds patches, logs and transcripts in the page, within limits. Cut text names its blob."""

from collections.abc import Callable

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from assay.gateway.conversation import turns_of
from assay.record.blobs import Blobs
from assay.record.entries import Blob
from assay.record.imports import Turn
from assay.tasks.evidence.marks import Marked, Marks

KINDS: tuple[str, ...] = ("patch", "test_log", "transcript", "dialogue", "stdout", "stderr", "note")
KINDS += ("marks", "answer", "corpus_requests")
MOST_IN_TURN = 6_000
MOST_IN_FILE = 60_000
MOST_IN_PAGE = 16_000_000
"""These three limits are in characters."""


class Attachment(Struct, frozen=True, omit_defaults=True):
    """One blob as the page holds it."""

    kind: str
    sha256: str
    content: str | list[Turn] | Marks | None = None
    """This is None if the blob is withheld, or the page had no room left."""
    cut: bool = False
    withheld: bool = False


class Attachments:
    """Collects the page's attachments, each once, until the page has no room left."""

    def __init__(
        self, blobs: Blobs, room: int = MOST_IN_PAGE, holds: Callable[[Blob], bool] = bool
    ) -> None:
        self.embedded: list[Attachment] = []
        self._blobs = blobs
        self._room = room
        self._holds = holds
        self._numbers: dict[Blob, int] = {}

    def add(self, blob: Blob) -> int:
        """Embed a blob if it is new, and return its index in `embedded`."""
        if blob not in self._numbers:
            self._numbers[blob] = len(self.embedded)
            self.embedded.append(self._embed(blob))
        return self._numbers[blob]

    def _embed(self, blob: Blob) -> Attachment:
        if not self._holds(blob):
            return Attachment(blob.kind, blob.sha256, withheld=True)
        if self._room <= 0:
            return Attachment(blob.kind, blob.sha256)
        data = self._blobs.get(blob)
        if blob.kind == "marks":
            marks = msgspec.json.decode(data, type=Marks)
            few = replace(marks, a=_first_marks(marks.a), b=marks.b and _first_marks(marks.b))
            self._room -= len(msgspec.json.encode(few))
            return Attachment(blob.kind, blob.sha256, few, few != marks)
        if blob.kind == "transcript":
            turns = _read_turns(data)
        elif blob.kind == "dialogue":
            turns = msgspec.json.decode(data, type=list[Turn])
        else:
            text = data.decode(errors="replace")
            short = shorten(text, MOST_IN_FILE)
            self._room -= len(short)
            return Attachment(blob.kind, blob.sha256, short, short != text)
        kept = shorten_turns(turns)
        self._room -= sum(map(_size, kept))
        return Attachment(blob.kind, blob.sha256, kept, kept != turns)


def _first_marks(marked: Marked) -> Marked:
    room = MOST_IN_FILE
    fit = (each for each in marked.records if (room := room - len(msgspec.json.encode(each))) >= 0)
    return replace(marked, records=tuple(fit))


def _read_turns(transcript: bytes) -> list[Turn]:
    """Read as many turns as can be read. An agent's odd request must not fail the report."""
    turns: list[Turn] = []
    try:
        turns.extend(turns_of(transcript))
    except (RecursionError, msgspec.DecodeError):
        turns.append(Turn("cut", "[… the rest cannot be shown as a conversation …]"))
    return turns


def shorten(text: str, most: int) -> str:
    """Cut the middle out of a long text. The end is kept, since a log's verdict is there."""
    if len(text) <= most:
        return text
    half = most // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters cut …]\n{text[-half:]}"


def shorten_turns(turns: list[Turn]) -> list[Turn]:
    """Shorten each turn, and cut the middle turns out of a long conversation."""
    turns = [Turn(turn.role, shorten(turn.text, MOST_IN_TURN)) for turn in turns]
    if sum(map(_size, turns)) <= MOST_IN_FILE:
        return turns
    head, tail = _half(turns), _half(turns[::-1])[::-1]
    return [*head, Turn("cut", f"[… {len(turns) - len(head) - len(tail):,} turns cut …]"), *tail]


def _half(turns: list[Turn]) -> list[Turn]:
    room = MOST_IN_FILE // 2
    return [turn for turn in turns if (room := room - _size(turn)) >= 0]


def _size(turn: Turn) -> int:
    return len(turn.role) + len(turn.text) + len('{"role":"","text":""},')
