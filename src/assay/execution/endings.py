"""From an agent's end to its attempt's finish. What is paid for must outlast a kill in between.

The ending is noted beside the workspace, which is kept for as long as the attempt's journal is.
"""

import os
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from assay.common.files import write_atomically
from assay.errors import AssayError
from assay.execution.evidence_answers import collect_answer
from assay.execution.finishing import Conclusion, Remains, finish_attempt
from assay.execution.redaction import Redactor
from assay.gateway.journal import Journal
from assay.harnesses import load_harness
from assay.record.store import Record
from assay.sandboxes import allocation
from assay.sandboxes.scratch import keep_orphaned_scratch, keep_scratch, scratch_root
from assay.workspaces.patches import LeftOut, PatchTooLarge, take_patch
from assay.workspaces.snapshot import Snapshot

_NOTE = "ending"


@dataclass(frozen=True)
class Ended:
    """All that it takes to finish an attempt, but for its workspace and its journal."""

    conclusion: Conclusion
    remains: Remains
    snapshot: str
    furnished: frozenset[bytes]
    tokens: tuple[str, ...]
    """A login's, to keep out of the patch."""
    time: float = field(default_factory=time.time)
    node: str = field(default_factory=allocation.node)
    flushed: bool = False
    """Whether the workspace is known to have reached a disk that other machines see."""


def keep_workspace(record: Record, seq: int, scratch: Path) -> None:
    owner = Journal(record.journal_path(seq)).make_local_folder() / scratch.name
    if not owner.exists():
        owner.write_bytes(os.fsencode(scratch.parent))  # the next TMPDIR may be another
    keep_scratch(scratch, owner)


def note_ending(scratch: Path, ended: Ended) -> None:
    if ended.conclusion.outcome == "infra":  # it has nothing to keep but its journal
        (scratch / _NOTE).unlink(missing_ok=True)
        return
    if _may_have_been_signalled(scratch):
        return
    if ended.node and scratch.stat().st_dev == Path.cwd().stat().st_dev:  # a job runs in its study
        flushed = not subprocess.run(["sync", "--file-system", scratch]).returncode
        ended = replace(ended, flushed=flushed)
    with suppress(OSError):  # on a full disk, the worker still has it
        write_atomically(scratch / _NOTE, msgspec.msgpack.encode(ended))


def _may_have_been_signalled(scratch: Path) -> bool:
    """A scheduler signals the agent too, whose exit then says nothing about its work."""
    return not (scratch / _NOTE).exists() and allocation.is_ending()


def has_ended(record: Record, seq: int) -> Path | None:
    """The attempt's scratch folder, if this machine sees it and its agent's end is noted there."""
    for owner in record.journal_path(seq).rglob("assay-*"):
        folder = Path(os.fsdecode(owner.read_bytes()) or scratch_root(), owner.name)
        if os.access(folder / _NOTE, os.R_OK):
            return folder
    return None


def read_ending(scratch: Path) -> Ended | None:
    """None if its machine may have stopped since, before the workspace had reached the disk."""
    import psutil  # slow to import

    with suppress(msgspec.DecodeError):
        ended = msgspec.msgpack.decode((scratch / _NOTE).read_bytes(), type=Ended)
        same_boot = ended.node in ("", socket.gethostname()) and ended.time > psutil.boot_time()
        return ended if ended.flushed or same_boot else None
    return None


def store_ending(record: Record, seq: int, scratch: Path, ended: Ended) -> Conclusion:
    """Every process of the agent is dead. If this raises, it can be called again."""
    try:
        record.ledger.require_in_place()
        return _store(record, seq, scratch, ended)
    except (AssayError, OSError):
        if (scratch / _NOTE).exists() and not record.state.attempts[seq].finish:
            keep_orphaned_scratch(scratch)
        record.ledger.require_in_place()
        raise


def _snapshot(record: Record, ended: Ended) -> Snapshot:
    """In the study's cache, which may have moved with the study since the agent ended."""
    if (folder := Path(ended.snapshot)).exists():
        return Snapshot(folder)
    cache = record.study.cache
    return Snapshot(cache / ended.snapshot.rpartition(f"/{cache.name}/")[2])


def _store(record: Record, seq: int, scratch: Path, ended: Ended) -> Conclusion:
    conclusion, files, redactor = ended.conclusion, dict(ended.remains.files), Redactor()
    for token in ended.tokens:
        redactor.add(token)
    if not conclusion.interrupted and _may_have_been_signalled(scratch):
        conclusion = Conclusion.of("interrupted", allocation.ENDED)
    key = record.state.attempts[seq].start.key
    if conclusion.outcome != "infra" and key.part:
        conclusion, answer = collect_answer(
            record, key, scratch / "workspace", conclusion, redactor
        )
        files |= answer
    elif conclusion.outcome != "infra":
        cell = record.plan.design.cell_of(key)
        left_out = LeftOut(ended.furnished, load_harness(cell.harness).scratch)
        snapshot, notes = _snapshot(record, ended), [conclusion.note]
        try:
            with tempfile.TemporaryDirectory(dir=scratch) as spare:  # a killed try's may be there
                workspace = scratch / "workspace"
                patch = take_patch(snapshot, workspace, Path(spare), left_out, notes.append)
                files["patch"] = redactor.patch(patch, snapshot, Path(spare))
            conclusion = replace(conclusion, note="\n".join(filter(None, notes)))
        except PatchTooLarge as error:
            conclusion = Conclusion.of("patch_too_large", str(error))
    conclusion = replace(conclusion, note=redactor.text(conclusion.note))
    finish_attempt(record, seq, conclusion, replace(ended.remains, files=files))
    return conclusion
