"""Reads patches that were made elsewhere, in the forms that the SWE-bench harness takes."""

import json
import re
from typing import TypeVar

import msgspec
from msgspec import Struct

from assay.common.files import as_utf8
from assay.errors import AssayError

T = TypeVar("T")

MAX_BYTES = 500 << 20
_INDENTED = re.compile(rb"\s*\{[^\S\n]*(\n|\Z)")


class _Prediction(Struct):
    model_patch: str | None
    instance_id: str | None = None


def read_predictions(saved: bytes) -> dict[str, bytes]:
    """Return each task's patch, from a JSON list, a JSON object keyed by id, or JSON lines."""
    patches = {}
    for place, task, prediction in _entries(as_utf8(saved)):
        if not task:
            raise AssayError(f"{place} has no instance_id.")
        if task in patches:
            raise AssayError(f"{place} is a second prediction for {task}. Keep one.")
        patches[task] = (prediction.model_patch or "").encode()
    if not patches:
        raise AssayError("it holds no prediction.")
    return patches


def _entries(text: bytes) -> list[tuple[str, str | None, _Prediction]]:
    """Return each prediction with its place in the file, for errors, and its task's id."""
    if text.lstrip().startswith(b"["):
        listed = enumerate(_decode(text, list[_Prediction], "it"), 1)
        return [(f"entry {number}", each.instance_id, each) for number, each in listed]
    try:
        return _by_id(text)
    except AssayError:
        if _INDENTED.match(text):  # An indented object cannot be JSON lines.
            raise
    lines = ((f"line {n}", line) for n, line in enumerate(text.splitlines(), 1) if line.strip())
    decoded = ((place, _decode(line, _Prediction, place)) for place, line in lines)
    return [(place, each.instance_id, each) for place, each in decoded]


def _by_id(text: bytes) -> list[tuple[str, str | None, _Prediction]]:
    found = _decode(text, dict[str, _Prediction], "it")
    pairs = json.loads(text, object_pairs_hook=list, parse_int=str)  # These keep a repeated name.
    return [(name, found[name].instance_id or name, found[name]) for name, _ in pairs]


def _decode(text: bytes, shape: type[T], place: str) -> T:
    try:
        return msgspec.json.decode(text, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise AssayError(f"{place} cannot be read as predictions: {error}.") from None
