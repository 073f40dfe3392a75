"""The Kattis format's default output validator. It holds neither file in memory."""

import filecmp
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

from assay.tasks.kind import Refused

_CHUNK = 1 << 20
_NUMBER = re.compile(rb"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?")
_TOLERANCES = {
    "float_absolute_tolerance": ("absolute",),
    "float_relative_tolerance": ("relative",),
    "float_tolerance": ("absolute", "relative"),
}


@dataclass(frozen=True)
class Flags:
    """The validator's options. A negative tolerance is one that is not set."""

    case_sensitive: bool = False
    space_change_sensitive: bool = False
    absolute: float = -1
    relative: float = -1


def read_flags(words: Sequence[str]) -> Flags:
    flags, rest = Flags(), iter(words)
    for word in rest:
        if word in ("case_sensitive", "space_change_sensitive"):
            flags = replace(flags, **{word: True})
        elif word in _TOLERANCES and (value := _number(next(rest, "").encode())) is not None:
            flags = replace(flags, **dict.fromkeys(_TOLERANCES[word], value))  # type: ignore[arg-type]
        else:
            raise Refused(f"the default validator cannot read the flags {' '.join(words)!r}.")
    return flags


def accepts(answer: Path, output: Path, flags: Flags) -> bool:
    """Say whether an output has the same tokens as the jury's answer."""
    if filecmp.cmp(answer, output, shallow=False):
        return True
    pairs = zip_longest(_tokens(answer, flags), _tokens(output, flags), fillvalue=b"")
    return all(wanted == given or _alike(wanted, given, flags) for wanted, given in pairs)


def _alike(wanted: bytes, given: bytes, flags: Flags) -> bool:
    if max(flags.absolute, flags.relative) >= 0 and (exact := _number(wanted)) is not None:
        found = _number(given)
        room = max(flags.absolute, flags.relative * abs(exact) if flags.relative >= 0 else -1)
        return found is not None and abs(found - exact) <= room
    return not flags.case_sensitive and wanted.lower() == given.lower()


def _number(token: bytes) -> float | None:
    return value if _NUMBER.fullmatch(token) and math.isfinite(value := float(token)) else None


def _tokens(path: Path, flags: Flags) -> Iterator[bytes]:
    """Yield a file's tokens, with the runs of white space between them if those matter."""
    pattern = re.compile(rb"\S+|\s+")
    unfinished = b""
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK):
            *tokens, unfinished = pattern.findall(unfinished + chunk)
            yield from (t for t in tokens if flags.space_change_sensitive or not t.isspace())
    if unfinished if flags.space_change_sensitive else unfinished.strip():
        yield unfinished
