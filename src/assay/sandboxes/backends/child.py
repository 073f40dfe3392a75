"""A sandbox that is a child process of the worker, as under every back end but Docker."""

import asyncio
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from assay.sandboxes.base import ExceededLimit, ExitDiagnosis, SandboxError

PATH = f"{Path(sys.executable).parent}:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_LOG = "sandbox.log"


async def spawn(
    argv: Sequence[str],
    scratch: Path,
    pass_fds: Sequence[int] = (),
    env: dict[str, str] | None = None,
) -> asyncio.subprocess.Process:
    """Start a sandbox's process in a session of its own, so that Ctrl-C reaches only the worker."""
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
    """A `Box` whose streams are the pipes of a child process."""

    def __init__(self, process: asyncio.subprocess.Process, scratch: Path) -> None:
        assert process.stdin and process.stdout
        self.writer = process.stdin
        self._reader = process.stdout
        self._process = process
        self._log = scratch / _LOG

    async def read(self, size: int) -> bytes:
        return await self._reader.readexactly(size)

    async def diagnose(self) -> ExitDiagnosis:
        killed = await self._process.wait() < 0
        return ExitDiagnosis(None, killed, self._log.read_text(errors="replace"))

    async def exceeded_limit(self) -> ExceededLimit | None:
        return (await self.diagnose()).exceeded_limit

    async def destroy(self) -> None:
        with suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of zombies
            os.killpg(self._process.pid, signal.SIGKILL)
        self.writer.close()
        await self._collect()

    async def _collect(self) -> None:
        while await self._reader.read(1 << 16):  # asyncio waits for the pipes too
            pass
        await self._process.wait()
