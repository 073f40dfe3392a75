"""The `host` environment, and a sandbox that is a child process."""

import asyncio
import os
import platform
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from assay.sandboxes.base import ExceededLimit, ExitDiagnosis, SandboxError
from assay.study.environments import Environment
from assay.study.plan import PinnedEnvironment

PATH = f"{Path(sys.executable).parent}:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_LOG = "sandbox.log"


def host_provision() -> PinnedEnvironment:
    """Names the system's release and Python's. Packages on the host are not pinned."""
    system = platform.system()
    with suppress(OSError):
        release = platform.freedesktop_os_release()
        system = f"{release['ID']} {release.get('VERSION_ID', '')}".strip()
    musl = any(Path("/lib").glob("ld-musl-*")) and platform.libc_ver()[0] != "glibc"
    python = "{}.{}".format(*sys.version_info)
    return PinnedEnvironment(
        f"host: {system}, Python {python}", platform.machine() + "-musl" * musl
    )


def needs_an_image(environments: dict[str, Environment]) -> str | None:
    for name, environment in environments.items():
        if not environment.host:
            return f"it cannot run images, and environment {name!r} lacks `host: true`"
    return needs_docker(environments)


def lacks_an_image(environments: dict[str, Environment]) -> str | None:
    for name, environment in environments.items():
        if not environment.image and not environment.dockerfile:
            return f"environment {name!r} names no image and no dockerfile"
    return None


def needs_docker(environments: dict[str, Environment]) -> str | None:
    for name, environment in environments.items():
        if environment.runtime:
            return f"environment {name!r} needs Docker for its runtime, {environment.runtime}"
        if environment.services:
            name_of = f"{environment.services[0].name!r} of environment {name!r}"
            return f"it cannot run services, such as {name_of} (Docker can)"
    return None


async def spawn(
    argv: Sequence[str],
    scratch: Path,
    pass_fds: Sequence[int] = (),
    env: dict[str, str] | None = None,
) -> asyncio.subprocess.Process:
    """In a session of its own, so that Ctrl-C reaches only the worker."""
    with (scratch / _LOG).open("wb") as stderr:
        try:
            return await asyncio.create_subprocess_exec(
                *argv,
                env=env or {"PATH": PATH},
                cwd=scratch,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=stderr,
                pass_fds=pass_fds,
                start_new_session=True,
            )
        except OSError as error:
            raise SandboxError(f"The sandbox could not start: {error}.") from None


class ChildBox:
    def __init__(self, process: asyncio.subprocess.Process, scratch: Path) -> None:
        assert process.stdin and process.stdout
        self.writer = process.stdin
        self._reader = process.stdout
        self._process = process
        self._log = scratch / _LOG

    async def read(self, size: int) -> bytes:
        return await self._reader.readexactly(size)

    async def examine(self) -> ExitDiagnosis:
        killed = await self._process.wait() < 0
        return ExitDiagnosis(None, killed, self._log.read_text(errors="replace"))

    async def exceeded_limit(self) -> ExceededLimit | None:
        return (await self.examine()).exceeded_limit

    async def destroy(self) -> None:
        with suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of zombies
            os.killpg(self._process.pid, signal.SIGKILL)
        self.writer.close()
        await self._collect()

    async def _collect(self) -> None:
        while await self._reader.read(1 << 16):  # asyncio waits for the pipes too
            pass
        await self._process.wait()
