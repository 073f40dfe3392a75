"""Finds the run that a key names, and reads its conversation from the record."""

from collections import defaultdict

from assay.errors import AssayError, NotFound
from assay.gateway.conversation import UNREADABLE, messages_of
from assay.gateway.dialects.messages import Message
from assay.lifecycle.corrections import matches_key
from assay.record.entries import Blob, blob_of
from assay.record.imports import Turn
from assay.record.store import Record
from assay.study.keys import Key

_Attempts = dict[int, tuple[Blob, ...]]
"""The blobs of each attempt of one run, by the attempt's number."""


def read_messages(record: Record, pattern: str, attempt: int | None) -> list[Message]:
    runs = _ended_runs(record)
    key = _find_key(pattern, list(runs))
    number = max(runs[key]) if attempt is None else attempt
    if number not in runs[key]:
        numbers = ", ".join(map(str, sorted(runs[key])))
        raise NotFound(f"{key} has no attempt {number}. Those that have ended are: {numbers}.")
    if dialogue := blob_of(runs[key][number], "dialogue"):
        return [Message(turn.role, turn.text) for turn in record.decode(dialogue, list[Turn])]
    if not (transcript := blob_of(runs[key][number], "transcript")):
        raise NotFound(
            f"Attempt {number} of {key} has no transcript. It called no model through the "
            "gateway, or was imported without one."
        )
    content = record.blobs.get(transcript)
    try:
        return list(messages_of(content))
    except UNREADABLE:
        path = record.blobs.path(transcript)
        raise AssayError(f"The transcript of {key} is not a conversation. See {path}.") from None


def _ended_runs(record: Record) -> dict[Key, _Attempts]:
    runs: dict[Key, _Attempts] = defaultdict(dict)
    for attempt in record.state.runs():
        if attempt.finish:
            runs[attempt.start.key][attempt.start.attempt] = attempt.files
    for imported in record.imports if record.frozen else ():
        for run in imported.runs:
            key = Key(run.phase, run.task, run.cell, run.repeat, run.decomposition)
            runs[key][run.attempt] = run.files
    return runs


def _find_key(pattern: str, keys: list[Key]) -> Key:
    """Find the one key that matches. A name may hold `[` or `*`, so an exact match comes first."""
    found = [key for key in keys if str(key) == pattern]
    found = found or [key for key in keys if matches_key(pattern, key)]
    if not found:
        example = f" One is {min(keys)}." if keys else ""
        raise NotFound(f"No finished run matches {pattern!r}.{example}")
    if len(found) > 1:
        raise NotFound(f"{len(found)} runs match {pattern!r}. Name one, such as {min(found)}.")
    return found[0]
