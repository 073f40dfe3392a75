"""A task's code and patches, and how large its files may be."""

from dataclasses import dataclass
from pathlib import Path

from assay.errors import AssayError
from assay.workspaces.snapshot import Snapshot

MAX_PROMPT_BYTES = 8 << 20
"""This is more than a model reads."""
MAX_PATCH_FILE_BYTES = 256 << 20
MAX_GOLD_BYTES = 32 << 20

_LIMITS = {".md": MAX_PROMPT_BYTES, ".patch": MAX_PATCH_FILE_BYTES, ".json": MAX_GOLD_BYTES}


@dataclass(frozen=True)
class TaskFiles:
    """A task's base, with its reference fix and its hidden tests."""

    snapshot: Snapshot
    gold: bytes
    """The reference fix, as a patch in git's own form that is known to apply."""
    tests: bytes
    """A patch of the same kind that adds the hidden tests."""


def refuse_large(path: Path, shown: str) -> None:
    """Raise AssayError if a task's file is too large to read. YAML has limits of its own."""
    if (limit := _LIMITS.get(path.suffix)) and path.stat().st_size > limit:
        raise AssayError(f"{shown} is larger than the limit of {limit >> 20} MB.")
