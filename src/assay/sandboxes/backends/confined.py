"""A sandbox that is a child process with its own namespaces, and limits that Assay enforces."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import psutil

from assay.sandboxes.backends.child import ChildBox
from assay.sandboxes.base import ExitDiagnosis, Mount, SandboxSpec
from assay.sandboxes.limits.cgroups import Cgroup
from assay.sandboxes.limits.watchdog import cap_forks, watch


def temporary_mounts(scratch: Path) -> list[Mount]:
    """Make a job's temporary folders on disk, since the watchdog cannot see a tmpfs's memory."""
    targets = ("/tmp", "/var/tmp", "/dev/shm")
    mounts = [Mount(scratch / target[1:], target, writable=True) for target in targets]
    for mount in mounts:
        mount.source.mkdir(parents=True)
    return mounts


@contextmanager
def new_group(spec: SandboxSpec) -> Iterator[Cgroup | None]:
    """Yield a control group for a box to take over, or None. It is removed on an error."""
    group = Cgroup.create(spec.scratch, spec.limits)
    try:
        yield group
    except BaseException:
        if group:
            group.remove()
        raise


class ConfinedBox(ChildBox):
    """A child process whose limits a control group enforces, or else the watchdog.

    `init` is process 1 of the sandbox, or None if that has failed already.
    """

    def __init__(
        self,
        process: asyncio.subprocess.Process,
        init: psutil.Process | None,
        group: Cgroup | None,
        spec: SandboxSpec,
    ) -> None:
        super().__init__(process, spec.scratch)
        self._init = init
        self._group = group
        self._watchdog = None
        if init and not group:
            cap_forks(init, spec.limits)
            self._watchdog = asyncio.create_task(watch(init, spec.limits))

    async def diagnose(self) -> ExitDiagnosis:
        diagnosis = await super().diagnose()
        if self._watchdog and self._watchdog.done():
            return replace(diagnosis, exceeded_limit=self._watchdog.result())
        return replace(
            diagnosis, exceeded_limit=self._group.exceeded_limit() if self._group else None
        )

    async def destroy(self) -> None:
        if self._watchdog:
            self._watchdog.cancel()
        # Process 1 ends only after all the others, whereas its killed parent waits for none.
        if self._init:
            await kill_and_wait(self._init)
        await self._collect()
        self.writer.close()
        if self._group:
            self._group.remove()


async def kill_and_wait(process: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        process.kill()
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            await asyncio.sleep(0.002)
