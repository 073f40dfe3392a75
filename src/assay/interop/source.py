"""Reads a file or a folder that is being imported, within the size limits."""

import json
import math
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from assay.common.files import decode_text
from assay.errors import AssayError

MAX_FILE_BYTES = 256 * 2**20
MAX_FILES = 500_000
MAX_RUNS = 1_000_000

T = TypeVar("T")


@dataclass(frozen=True)
class Choices:
    """What the user asked of every source in one command."""

    score: str | None = None
    """The reward or scorer to read, where a source has several."""
    score_range: tuple[float, float] | None = None
    """The rewards that count as 0 and as 1."""
    pool: tuple[str, ...] = ()
    """The names of settings in which the runs of one cell may differ."""

    @property
    def scale(self) -> dict[str, float]:
        """Return the range as settings, since scores on two scales do not belong in one cell."""
        return dict(zip(("score_low", "score_high"), self.score_range or (), strict=False))

    def scaled(self, reward: float) -> float | None:
        """Return a reward as a score from 0 to 1, or None if it cannot be one."""
        if self.score_range and math.isfinite(reward):
            low, high = self.score_range
            return min(max((reward - low) / (high - low), 0.0), 1.0)
        return reward if 0 <= reward <= 1 else None


NO_CHOICES = Choices()
RANGE_ADVICE = "Say which values count as 0 and as 1, with --score-range LOW HIGH."


class Source:
    """A file or a folder to import."""

    def __init__(self, path: Path, cell: str | None = None, choices: Choices = NO_CHOICES) -> None:
        self.path = path
        self.choices = choices
        self.cell = cell
        """The cell's name, if the user gave one."""
        self.name = path.resolve().name if path.is_dir() else path.name

    @cached_property
    def files(self) -> list[Path]:
        """Return the files that are not hidden.

        Links are skipped, as an agent may have made them.
        """
        if not self.path.is_dir():
            return [self.path]
        found: list[Path] = []
        for folder, folders, names in os.walk(self.path):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            paths = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
            found += filter(is_plain_file, paths)
            if len(found) > MAX_FILES:
                raise AssayError(f"{self.path} holds over {MAX_FILES:,} files. Name a part of it.")
        return found

    def show(self, path: Path) -> str:
        """Return a file's path, starting from the source's own name."""
        return str(self.name / path.relative_to(self.path))

    @cached_property
    def document(self) -> dict[str, Any]:
        """Return the file's JSON object, or an empty one if the source is anything else."""
        return {} if self.path.is_dir() else peek(self.path)


def is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def check_size(place: object, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise AssayError(f"{place} is over the limit of {MAX_FILE_BYTES >> 20} MB. Split it.")


def check_count(place: object, runs: int) -> None:
    if runs > MAX_RUNS:
        raise AssayError(f"{place} holds over {MAX_RUNS:,} runs, which is the limit of a study.")


def read_bytes(path: Path) -> bytes:
    check_size(path, path.stat().st_size)
    return path.read_bytes()


def read_text(path: Path) -> str:
    with suppress(UnicodeError):
        text = decode_text(read_bytes(path))
        if "\0" not in text:
            return text
    raise AssayError(
        f"{path} is not text in UTF-8, or in UTF-16 with a byte-order mark. "
        'Save it as UTF-8 (in a spreadsheet, "CSV UTF-8"); if it is an archive, unpack it.'
    )


def read_json(path: Path, shape: type[T]) -> T:
    return parse_json(path, read_bytes(path), shape)


def parse_json(place: object, content: str | bytes, shape: type[T]) -> T:
    """Parse JSON into a type.

    It uses `json`, as Python's tools write NaN and msgspec refuses it.
    """
    try:
        return msgspec.convert(json.loads(content, object_pairs_hook=_unique), shape)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise AssayError(f"{place} cannot be read: {error}.") from None


def peek(path: Path) -> dict[str, Any]:
    """Return a file's JSON object, or an empty one if it is anything else."""
    with suppress(ValueError, RecursionError):
        if isinstance(document := json.loads(read_bytes(path)), dict):
            return document
    return {}


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        names = sorted(name for name, _ in pairs)
        twice = next(name for name, after in pairwise(names) if name == after)
        raise ValueError(f"{twice!r} appears twice")
    return fields
