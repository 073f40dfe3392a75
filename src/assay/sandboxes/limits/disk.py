"""The limit on what a job may keep on disk. It is polled, so a job can overshoot."""

import asyncio
import shutil
import subprocess
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from assay.study.cells import Limits

DISK_MB = 32768
_POLL_SECONDS = 0.2
_MEASURE_SECONDS = 60


def disk_bytes(limits: Limits) -> int:
    return (limits.disk_mb or DISK_MB) << 20


async def until_over(scratch: Path, limit: int, elsewhere: Callable[[], Awaitable[int]]) -> None:
    """To measure a job is slow, so that waits until the whole disk has lost enough room.

    What it has `elsewhere` may be on another disk, which is why time counts too.
    """
    most, free, measured_at = 0, shutil.disk_usage(scratch).free, time.monotonic()
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        before, free = free, shutil.disk_usage(scratch).free
        most += max(0, before - free)
        if most > limit or time.monotonic() > measured_at + _MEASURE_SECONDS:
            most = await asyncio.to_thread(_size, scratch) + await elsewhere()
            measured_at = time.monotonic()
            if most > limit:
                return


def _size(folder: Path) -> int:
    done = subprocess.run(["du", "-skx", folder], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    return int(done.stdout.partition(b"\t")[0] or 0) << 10
