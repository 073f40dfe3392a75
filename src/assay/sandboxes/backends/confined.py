"""A sandbox that is a child process with namespaces of its own, and limits that Assay keeps."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import psutil

from assay.sandboxes.base import ExitDiagnosis, Mount, SandboxSpec
from assay.sandboxes.host import ChildBox
from assay.sandboxes.limits.cgroups import Cgroup
from assay.sandboxes.limits.watchdog import cap_forks, watch


def temporary_mounts(scratch: Path) -> list[Mount]:
    """On disk, because a watchdog cannot see the memory behind a tmpfs."""
    targets = ("/tmp", "/var/tmp", "/dev/shm")
    mounts = [Mount(scratch / target[1:], target, writable=True) for target in targets]
    for mount in mounts:
        mount.source.mkdir(parents=True)
    return mounts


@contextmanager
def new_group(sandbox_spec: SandboxSpec) -> Iterator[Cgroup | None]:
    """For a box to take over. It is removed if none does."""
    group = Cgroup.create(sandbox_spec.scratch, sandbox_spec.limits)
    try:
        yield group
    except BaseException:
        if group:
            group.remove()
        raise


class ConfinedBox(ChildBox):
    """`init` is process 1 of the sandbox, unless that has failed already."""

    def __init__(
        self,
        process: asyncio.subprocess.Process,
        init: psutil.Process | None,
        group: Cgroup | None,
        sandbox_spec: SandboxSpec,
    ) -> None:
        super().__init__(process, sandbox_spec.scratch)
        self._init = init
        self._group = group
        self._watchdog = None
        if init and not group:
            cap_forks(init, sandbox_spec.limits)
            self._watchdog = asyncio.create_task(watch(init, sandbox_spec.limits))

    async def examine(self) -> ExitDiagnosis:
        diagnosis = await super().examine()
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
            await end(self._init)
        await self._collect()
        self.writer.close()
        if self._group:
            self._group.remove()


async def end(process: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        process.kill()
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            await asyncio.sleep(0.002)
