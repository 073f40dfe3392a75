"""Keeps a paid result safe between its agent's end and its `finish` entry.

The result is saved beside the workspace, which is kept for as long as the attempt's journal is.
If the worker is killed, `recovery` stores the result from there, so the run is not bought again.
That needs a workspace that is still whole, which `load_saved` decides.
"""

import os
import socket
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from assay.common.files import write_atomically
from assay.execution.result import AttemptResult
from assay.gateway.journal import Journal
from assay.record.store import Record
from assay.sandboxes import allocation
from assay.sandboxes.scratch import keep_scratch, scratch_root
from assay.workspaces.snapshot import Snapshot

_FILE = "ending"


@dataclass(frozen=True)
class SavedResult:
    """A result, with what another process needs in order to take the patch and store it."""

    result: AttemptResult
    snapshot: str
    """The folder of the snapshot that the workspace was staged from."""
    cell_files: frozenset[bytes]
    """The paths that the cell added or removed, which are no part of the patch."""
    tokens: tuple[str, ...]
    """The tokens of a login, which must be kept out of the patch."""
    time: float = field(default_factory=time.time)
    node: str = field(default_factory=allocation.node)
    flushed: bool = False
    """Whether the workspace is known to have reached a disk that other machines see."""

    def open_snapshot(self, record: Record) -> Snapshot:
        """Finds the snapshot, even if the study's folder has moved since the result was saved."""
        if (folder := Path(self.snapshot)).exists():
            return Snapshot(folder)
        cache = record.study.cache
        return Snapshot(cache / self.snapshot.rpartition(f"/{cache.name}/")[2])


def keep_workspace(record: Record, seq: int, scratch: Path) -> None:
    """Protects the scratch folder from clean-up until the attempt's journal is removed."""
    owner = Journal(record.journal_path(seq)).make_local_folder() / scratch.name
    if not owner.exists():
        owner.write_bytes(os.fsencode(scratch.parent))  # The next TMPDIR may be another.
    keep_scratch(scratch, owner)


def save_result(scratch: Path, saved: SavedResult) -> None:
    """Writes the result beside the workspace. An `infra` result has only its journal to keep."""
    if saved.result.outcome == "infra":
        (scratch / _FILE).unlink(missing_ok=True)
        return
    if may_have_been_signalled(scratch):
        return
    # A job's working directory is its study, which every node of a cluster sees.
    if saved.node and scratch.stat().st_dev == Path.cwd().stat().st_dev:
        flushed = not subprocess.run(["sync", "--file-system", scratch]).returncode
        saved = replace(saved, flushed=flushed)
    with suppress(OSError):  # On a full disk, the worker still has the result in memory.
        write_atomically(scratch / _FILE, msgspec.msgpack.encode(saved))


def is_saved(scratch: Path) -> bool:
    return os.access(scratch / _FILE, os.R_OK)


def may_have_been_signalled(scratch: Path) -> bool:
    """Whether a cluster's scheduler began to end this job before the agent had ended.

    A scheduler signals the agent too, whose exit then says nothing about its work.
    """
    return not is_saved(scratch) and allocation.is_ending()


def find_saved(record: Record, seq: int) -> Path | None:
    """Returns the attempt's scratch folder, if this machine sees it and it has a saved result."""
    for owner in record.journal_path(seq).rglob("assay-*"):
        folder = Path(os.fsdecode(owner.read_bytes()) or scratch_root(), owner.name)
        if is_saved(folder):
            return folder
    return None


def load_saved(scratch: Path) -> SavedResult | None:
    """Loads the result that a worker saved when its agent ended.

    Returns None if it is unreadable or the workspace may be incomplete: it was not flushed, and
    was written on another machine or before the last reboot. The attempt is then run again.
    """
    import psutil  # It is slow to import.

    with suppress(msgspec.DecodeError):
        fields = msgspec.msgpack.decode((scratch / _FILE).read_bytes(), type=dict)
        if "conclusion" in fields:  # These are the field names of 0.3.0.
            fields["result"] = fields["conclusion"] | fields["remains"]
            fields["cell_files"] = fields["furnished"]
        saved = msgspec.convert(fields, SavedResult)
        same_boot = saved.node in ("", socket.gethostname()) and saved.time > psutil.boot_time()
        return saved if saved.flushed or same_boot else None
    return None
