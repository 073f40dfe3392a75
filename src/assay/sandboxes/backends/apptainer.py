"""Apptainer: an image with no engine and no root, as on a cluster."""

import asyncio
import csv
import io
import os
import platform
import re
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil

from assay.errors import printable
from assay.sandboxes.backends import sif
from assay.sandboxes.backends.child import PATH, ChildBox, spawn
from assay.sandboxes.backends.confined import (
    ConfinedBox,
    kill_and_wait,
    new_group,
    temporary_mounts,
)
from assay.sandboxes.backends.identity import HOSTNAME, identity_mounts
from assay.sandboxes.backends.probe import pin_image, probe_command
from assay.sandboxes.base import Box, ExitDiagnosis, Mount, Sandbox, SandboxError, SandboxSpec
from assay.sandboxes.host import lacks_an_image, needs_docker
from assay.sandboxes.layers import copy_overlays
from assay.sandboxes.limits import cgroups
from assay.sandboxes.pinning import image_of
from assay.sandboxes.scratch import new_scratch
from assay.study.environments import MACHINES, Environment
from assay.study.plan import PinnedEnvironment

# Its /sys is the host's, with control groups that the job could write to.
_ISOLATION = (
    "--containall --no-init --no-eval --no-privs --no-nv --no-rocm --net --network none --pwd / "
    f"--hostname {HOSTNAME} --no-mount home,cwd,tmp,sys,hostfs,bind-paths"
)
_READY = "assay is ready"
_ENTER = f"""
[ $$ = 1 ] || {{ echo Apptainer made no namespace for processes >&2; exit 1; }}
unset PS1 PROMPT_COMMAND
for name in APPNAME BIND COMMAND CONTAINER DEBUG ENVIRONMENT MESSAGELEVEL NAME NO_EVAL; do
  unset APPTAINER_$name SINGULARITY_$name
done
echo {_READY}
exec "$@"
"""
_START_SECONDS = 600  # without FUSE, it unpacks the image first
_DEBUG_LINES = re.compile(r"^(\x1b\[\d+m)?(DEBUG|VERBOSE|INFO)\b.*\n", re.MULTILINE)
_SAW_ITS_CHILD_DIE = "Child exited due to signal"


class Apptainer(Sandbox):
    """Runs each job in an Apptainer container, from an image in the shared cache."""

    def obstacle(self, environments: dict[str, Environment]) -> str | None:
        if reason := lacks_an_image(environments) or needs_docker(environments):
            return reason
        if not shutil.which("apptainer"):
            return "it is not installed (load its module, or install apptainer from conda-forge)"
        for name, environment in environments.items():
            if environment.dockerfile and not sif.engine():
                return f"it needs Docker to build the dockerfile of environment {name!r}"
            wanted = (environment.platform or "").removeprefix("linux/")
            if wanted and MACHINES[wanted] != platform.machine():
                return f"it cannot emulate {environment.platform} for environment {name!r}"
        return None

    def provide(self, environment: Environment, dockerfile: Path | None) -> PinnedEnvironment:
        return self.provide_again(environment, dockerfile, None)

    def provide_again(
        self, environment: Environment, dockerfile: Path | None, pinned: PinnedEnvironment | None
    ) -> PinnedEnvironment:
        name = str(dockerfile or environment.image)
        digest = sif.store_built(dockerfile, pinned) if dockerfile else sif.store(name)
        with new_scratch() as scratch:
            done = subprocess.run(
                _command(digest, temporary_mounts(scratch), probe_command(environment)),
                env=_variables(scratch),
                cwd=scratch,
                stdin=subprocess.DEVNULL,
                capture_output=True,
            )
        if done.returncode:
            stderr = _DEBUG_LINES.sub("", done.stderr.decode(errors="replace")).strip()[-500:]
            raise SandboxError(f"Apptainer could not run /bin/sh in {name}: {printable(stderr)}")
        return pin_image(environment, name, digest, platform.machine(), done.stdout)

    def has(self, pinned_environment: PinnedEnvironment) -> bool:
        return sif.path_of(image_of(pinned_environment)).exists()

    async def start(self, spec: SandboxSpec) -> Box:
        scratch = spec.scratch
        await asyncio.to_thread(copy_overlays, spec.overlays)
        (scratch / "resolv.conf").touch()  # or it shows the host's
        mounts = (
            *temporary_mounts(scratch),
            *spec.mounts,
            *identity_mounts(scratch),
            Mount(scratch / "resolv.conf", "/etc/resolv.conf"),
        )
        argv = _command(image_of(spec.pinned_environment), mounts, spec.argv)
        with new_group(spec) as group:
            process = await spawn(argv, scratch, env=_variables(scratch))
            try:
                children = await _children_once_ready(process)
                init = next(filter(_is_init, children), None)
                if not init:  # so that no job can start with no one to limit it
                    assert process.stdin
                    process.stdin.close()
                elif group:  # the relay alone: a job must not starve what serves its files
                    group.admit(init.pid)
            except BaseException:
                await ChildBox(process, scratch).destroy()
                raise
            return _Box(process, init, group, spec, children)

    def reap(self) -> None:
        cgroups.reap()


def _variables(scratch: Path) -> dict[str, str]:
    """Return Apptainer's variables. None is the user's, since a variable can set any option."""
    return {
        "PATH": f"{sif.program().parent}:{PATH}",
        "APPTAINER_TMPDIR": str(scratch),
        "APPTAINER_CONFIGDIR": str(scratch / "apptainer"),
        "APPTAINER_DISABLE_CACHE": "true",
    }


def _command(digest: str, mounts: Iterable[Mount], argv: Sequence[str]) -> list[str]:
    command = [str(sif.program()), "--debug", "--nocolor", "exec", *_ISOLATION.split()]
    if os.getuid() == 0:  # for others it is the default, unless the site has a setuid Apptainer
        command.append("--userns")
    for mount in mounts:
        fields = ["type=bind", f"source={mount.source}", f"destination={mount.target}"]
        row = io.StringIO()
        csv.writer(row).writerow(fields if mount.writable else [*fields, "ro"])
        command += ["--mount", row.getvalue().removesuffix("\r\n")]
    return [*command, str(sif.path_of(digest)), "/bin/sh", "-c", _ENTER, "sh", *argv]


async def _children_once_ready(process: asyncio.subprocess.Process) -> list[psutil.Process]:
    """Wait for the container, and return its process 1 and the programs that mount the image.

    The list is empty if it could not start.
    """
    assert process.stdout
    try:
        async with asyncio.timeout(_START_SECONDS):
            await process.stdout.readuntil(f"{_READY}\n".encode())
        return psutil.Process(process.pid).children()
    except TimeoutError:
        raise SandboxError(f"Apptainer did not start in {_START_SECONDS} seconds.") from None
    except (asyncio.IncompleteReadError, psutil.NoSuchProcess):
        return []


def _is_init(process: psutil.Process) -> bool:
    """Return whether the process is process 1 of a namespace below this one."""
    with suppress(OSError):
        status = Path(f"/proc/{process.pid}/status").read_text(errors="replace")
        return bool(re.search(r"^NSpid:(\t\d+)+\t1$", status, re.MULTILINE))
    return False


class _Box(ConfinedBox):
    def __init__(
        self,
        process: asyncio.subprocess.Process,
        init: psutil.Process | None,
        group: cgroups.Cgroup | None,
        spec: SandboxSpec,
        children: list[psutil.Process],
    ) -> None:
        super().__init__(process, init, group, spec)
        self._children = children

    async def diagnose(self) -> ExitDiagnosis:
        """Tell a kill from outside from the relay's own death.

        Apptainer dies of whatever signal its child did, so only its log tells which was hit.
        """
        diagnosis = await super().diagnose()
        killed = diagnosis.killed and _SAW_ITS_CHILD_DIE not in diagnosis.stderr
        return replace(diagnosis, killed=killed, stderr=_DEBUG_LINES.sub("", diagnosis.stderr))

    async def destroy(self) -> None:
        await super().destroy()
        for child in self._children:  # left only if Apptainer was killed
            await kill_and_wait(child)
