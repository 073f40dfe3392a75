"""Lets a thread learn of Ctrl-C, though the signal's handler belongs to another."""

import asyncio
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from assay.errors import AssayError
from assay.sandboxes.jobs import Job, JobResult, RuntimeEnvironment
from assay.sandboxes.session import run_job

_POLL_SECONDS = 0.1


class InterruptWatcher:
    """Runs jobs that stop at Ctrl-C, from any thread.

    It watches an idle child, which dies of the signal because it is in this process's group.
    """

    def __init__(self, child: subprocess.Popen[bytes]) -> None:
        self._child = child

    async def run_job(self, runtime_env: RuntimeEnvironment, scratch: Path, job: Job) -> JobResult:
        """Run a job. If Ctrl-C cut it short, raise AssayError."""
        stop = asyncio.Event()
        running = asyncio.create_task(run_job(runtime_env, scratch, job, stop))
        while not running.done():
            if self._child.poll() is not None:
                stop.set()
            await asyncio.wait([running], timeout=_POLL_SECONDS)
        if stop.is_set() and running.result().exit_code != 0:
            raise AssayError("Interrupted. Run the same command to go on.")
        return running.result()


@contextmanager
def watching_for_interrupts() -> Iterator[InterruptWatcher]:
    """Start the idle child, and yield its watcher."""
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        yield InterruptWatcher(child)
