"""Limits memory and processes by polling, where there are no control groups.

A job can overshoot between two polls.
"""

import asyncio
import os
import re
from contextlib import suppress
from pathlib import Path

import psutil

from assay.sandboxes.base import ExceededLimit, process_cap
from assay.study.cells import Limits

_POLL_SECONDS = 0.1
_BACK_END_THREADS = 128  # Apptainer's own are in the same namespace


def cap_forks(init: psutil.Process, limits: Limits) -> None:
    """Have the kernel cap the sandbox's processes, since a fork bomb outruns any poll.

    That is done only where Linux counts each user namespace apart, as it has since 5.14.
    """
    release = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    with suppress(OSError, psutil.Error):  # it has ended, or has a lower cap already
        users = {Path(f"/proc/{pid}/uid_map").read_text() for pid in (init.pid, "self")}
        if release >= (5, 14) and len(users) == 2:
            cap = process_cap(limits) + _BACK_END_THREADS
            init.rlimit(psutil.RLIMIT_NPROC, (cap, cap))


async def watch(init: psutil.Process, limits: Limits) -> ExceededLimit:
    """Kill the sandbox whose process 1 is `init` once it passes a limit, and return that limit."""
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        if exceeded_limit := await asyncio.to_thread(_measure, init, limits):
            with suppress(psutil.NoSuchProcess):
                init.kill()
            return exceeded_limit


def _measure(init: psutil.Process, limits: Limits) -> ExceededLimit | None:
    try:
        pids = [process.pid for process in (init, *init.children(recursive=True))]
    except psutil.NoSuchProcess:
        return None
    if len(pids) > limits.processes:
        return "processes"
    if sum(_read(pid, "status", "Threads") for pid in pids) > limits.processes:
        return "processes"
    limit_kb = limits.memory_mb << 10
    # The first sum is cheap, but counts a page once for each fork that shares it.
    if sum(map(_resident_kb, pids)) > limit_kb and sum(map(_share_kb, pids)) > limit_kb:
        return "memory"
    return None


def _resident_kb(pid: int) -> int:
    """Return a process's resident memory, without mapped files, which the kernel can drop."""
    return _read(pid, "status", "RssAnon|RssShmem")


def _share_kb(pid: int) -> int:
    """Return a process's proportional share of memory, or else its resident memory.

    A process can hide its shares, and old kernels do not list them.
    """
    return _read(pid, "smaps_rollup", "Pss_Anon|Pss_Shmem") or _resident_kb(pid)


def _read(pid: int, file: str, fields: str) -> int:
    """Sum some fields of a process's file in /proc. Return 0 if it cannot be read."""
    try:
        text = Path(f"/proc/{pid}/{file}").read_text(errors="replace")
    except OSError:
        return 0
    return sum(map(int, re.findall(rf"^(?:{fields}):\s+(\d+)", text, re.MULTILINE)))
