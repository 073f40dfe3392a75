"""A task's code and patches, and how large its files may be."""

from dataclasses import dataclass
from pathlib import Path

from assay.errors import AssayError
from assay.workspaces.snapshot import Snapshot

MAX_PROMPT_BYTES = 8 << 20
"""More than a model reads."""
MAX_PATCH_FILE_BYTES = 256 << 20
MAX_GOLD_BYTES = 32 << 20

_LIMITS = {".md": MAX_PROMPT_BYTES, ".patch": MAX_PATCH_FILE_BYTES, ".json": MAX_GOLD_BYTES}


@dataclass(frozen=True)
class TaskFiles:
    snapshot: Snapshot
    gold: bytes
    """In git's own form, and known to apply. So is `tests`."""
    tests: bytes
    """A patch that adds the hidden tests."""


def refuse_large(path: Path, shown: str) -> None:
    """Before it is read or hashed. YAML has limits of its own."""
    if (limit := _LIMITS.get(path.suffix)) and path.stat().st_size > limit:
        raise AssayError(f"{shown} is larger than the limit of {limit >> 20} MB.")
