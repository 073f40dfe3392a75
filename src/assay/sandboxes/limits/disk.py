"""Limits what a job may keep on disk. The size is polled, so a job can overshoot."""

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
    """Return the limit on a job's disk, in bytes."""
    return (limits.disk_mb or DISK_MB) << 20


async def until_over(scratch: Path, limit: int, elsewhere: Callable[[], Awaitable[int]]) -> None:
    """Return once the job has more than `limit` bytes on disk.

    Measuring a job is slow, so that is put off until the whole disk has lost enough free space. It
    is also done once a minute, because what the job has `elsewhere` may be on another disk.
    """
    upper_bound, free, measured_at = 0, shutil.disk_usage(scratch).free, time.monotonic()
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        before, free = free, shutil.disk_usage(scratch).free
        upper_bound += max(0, before - free)
        if upper_bound > limit or time.monotonic() > measured_at + _MEASURE_SECONDS:
            upper_bound = await asyncio.to_thread(_size, scratch) + await elsewhere()
            measured_at = time.monotonic()
            if upper_bound > limit:
                return


def _size(folder: Path) -> int:
    done = subprocess.run(["du", "-skx", folder], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    return int(done.stdout.partition(b"\t")[0] or 0) << 10
