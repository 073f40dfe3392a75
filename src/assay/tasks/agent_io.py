"""What passes between a task's kind and an attempt: the agent's inputs, and what it leaves."""

import asyncio
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from assay.gateway.journal import Journal
from assay.gateway.tool_count import ToolCount
from assay.gateway.traffic import Stop
from assay.record.causes import Cause
from assay.record.entries import Outcome
from assay.sandboxes.connections import Endpoint
from assay.sandboxes.jobs import Job
from assay.study.design import Script
from assay.workspaces.patches import LeftOut, PatchTooLarge, take_patch
from assay.workspaces.snapshot import Snapshot


class TaskServer(Protocol):
    """A server of the task's own, which the agent reaches at the gateway's address."""

    stop: Stop | None
    """Why it stopped the attempt, if it did."""

    def beside(self, other: Endpoint | None) -> Endpoint:
        """Return an endpoint that serves its own connections, and passes on the rest."""

    async def close(self) -> None: ...


@dataclass(frozen=True)
class AgentInputs:
    """What one attempt's agent is given, beside the task's code and its cell's files."""

    prompt: bytes
    env: dict[str, str] = field(default_factory=dict)
    wrapper: tuple[str, ...] = ()
    """A command that is run with the agent's own command as its arguments."""
    add_files: Callable[[Path], None] | None = None
    """Writes into the attempt's scratch folder, which holds `workspace`, `home` and `in`."""
    scripted_commands: Callable[[Script], tuple[str, ...]] | None = None
    """What a scripted model runs. By default it applies the gold, in its share of runs."""
    server: Callable[[Journal, ToolCount, asyncio.Event], TaskServer] | None = None
    """Starts a server. It is given the attempt's journal, its tool calls and its stop signal."""

    def apply_to(self, job: Job) -> Job:
        return replace(job, argv=(*self.wrapper, *job.argv), env=job.env | self.env)


class Redaction(Protocol):
    """Removes the tokens of a login from whatever is to be stored."""

    def __call__(self, data: bytes) -> bytes: ...

    def patch(self, patch: bytes, snapshot: Snapshot, scratch: Path) -> bytes: ...


@dataclass(frozen=True)
class FinishedWork:
    """What an agent left. All of its processes are dead, and all of its files are hostile."""

    scratch: Path
    outcome: Outcome
    snapshot: Snapshot
    """The files that it started from."""
    left_out: LeftOut
    """The files of its cell and its harness, which are no part of its work."""
    redact: Redaction

    @property
    def workspace(self) -> Path:
        return self.scratch / "workspace"


@dataclass(frozen=True)
class Collected:
    """What to store of an agent's work."""

    blobs: dict[str, bytes] = field(default_factory=dict)
    cause: Cause | None = None
    """Why the work cannot be used. It replaces the attempt's own cause and note."""
    note: str = ""


def collect_patch(work: FinishedWork) -> Collected:
    """Take the workspace's changes as a patch, with a note of any that were left out."""
    notes: list[str] = []
    try:
        # The folder is new each time, since a try that was killed may have left its own.
        with tempfile.TemporaryDirectory(dir=work.scratch) as name:
            spare = Path(name)
            patch = take_patch(work.snapshot, work.workspace, spare, work.left_out, notes.append)
            patch = work.redact.patch(patch, work.snapshot, spare)
    except PatchTooLarge as error:
        return Collected(cause="patch_too_large", note=str(error))
    return Collected({"patch": patch}, note="\n".join(filter(None, notes)))
