"""Reads an agent's output, which is hostile, into records."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec

from assay.common.files import decode_text

MAX_OUTPUT_BYTES = 32 << 20
MAX_RECORDS = 100_000
MAX_SEPARATORS = 2_000_000
"""This bounds the time and memory of parsing. It counts commas and opening brackets."""
MAX_DEPTH = 20
MAX_FENCES = 100

_OPENING = re.compile(r"^[ \t]*+(?:`{3,}+|~{3,}+)[ \t]*+\w*+", re.MULTILINE)
_CLOSING = re.compile(r"(?:```|~~~)[ \t\r]*+$", re.MULTILINE)
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} deep"


class AnswerRecord(msgspec.Struct, frozen=True, order=True, omit_defaults=True, gc=False):
    """One citation, in the agent's words. A field that it left out, or gave no text, is empty."""

    entity: str
    document: str
    excerpt: str
    criterion: str = ""

    @property
    def complete(self) -> bool:
        return bool(self.entity.strip() and self.document.strip() and self.excerpt.strip())


class ParseFailure(msgspec.Struct, frozen=True):
    """An answer that cannot be read."""

    reason: str
    """It quotes nothing that the agent wrote."""


Answer = tuple[AnswerRecord, ...] | ParseFailure


def read_answer(data: bytes, packets: int = 1) -> Answer:
    """Read a JSON list of records, which may stand in a fenced block.

    Each limit is multiplied by `packets`, since a synthesis may be as large as all that it read.
    """
    if len(data) > MAX_OUTPUT_BYTES * packets:
        return ParseFailure(f"it is larger than {MAX_OUTPUT_BYTES * packets:,} bytes")
    try:
        text = decode_text(data).strip()
    except UnicodeDecodeError as error:
        return ParseFailure(f"it is not UTF-8 text, at byte {error.start:,}")
    if sum(map(text.count, ",[{")) > MAX_SEPARATORS * packets:
        return ParseFailure(f"it has more than {MAX_SEPARATORS * packets:,} commas and brackets")
    whole = _parse(text, packets)
    if not isinstance(whole, ParseFailure):
        return whole
    blocks = list(islice(_fenced(text), MAX_FENCES + 1))
    if len(blocks) > MAX_FENCES:
        return ParseFailure(f"it has more than {MAX_FENCES} fenced blocks")
    # Other blocks are commands or quotations; but a broken answer is not passed over.
    likely = [block for block in blocks if block.startswith(("[", "{"))] or blocks[:1]
    answers = [_parse(block, packets) for block in likely] or [whole]
    if len(set(answers)) > 1:
        return ParseFailure("its fenced blocks give different answers")
    return answers[0]


def _fenced(text: str) -> Iterator[str]:
    position = 0
    while opening := _OPENING.search(text, position):
        closing = _CLOSING.search(text, opening.end())
        end, position = closing.span() if closing else (len(text), len(text))
        yield text[opening.end() : end].rstrip("`~").strip()


def _parse(text: str, packets: int) -> Answer:
    try:
        # Not strict, so that an excerpt may hold a raw line break. No number is ever used.
        value = json.loads(text or "[]", strict=False, parse_int=float)
    except json.JSONDecodeError as error:
        return ParseFailure(f"it is not JSON: {error.msg}: line {error.lineno}")
    except RecursionError:
        return ParseFailure(_TOO_DEEP)
    if _too_deep(value):
        return ParseFailure(_TOO_DEEP)
    if isinstance(value, dict):  # a lone record, or a wrapper such as {"records": [...]}
        value = next(iter(value.values())) if len(value) == 1 else [value]
    if not isinstance(value, list):
        return ParseFailure("it is not a list of records")
    if len(value) > MAX_RECORDS * packets:
        return ParseFailure(f"it has more than {MAX_RECORDS * packets:,} records")
    records = tuple(map(_record, value))
    if records and not any(record.complete for record in records):
        return ParseFailure("none of its items has an entity, a document and an excerpt")
    return records


def _too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, list | dict) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (list, dict))
        ]
    return bool(level)


def _record(item: object) -> AnswerRecord:
    fields = item if isinstance(item, dict) else {}
    return AnswerRecord(*(_text(fields.get(name)) for name in AnswerRecord.__struct_fields__))


def _text(value: object) -> str:
    """Return a field as text. JSON can spell half a surrogate pair, which could not be encoded."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""
