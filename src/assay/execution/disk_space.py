"""Waits out a full disk, under the record or under the workspaces."""

import shutil
from pathlib import Path

from assay.common.terminal import say
from assay.execution.jobs import Interrupts
from assay.record.store import Record
from assay.sandboxes.scratch import scratch_root

_LEAST_FREE_BYTES = 32 << 20


def find_full_disk(record: Record) -> Path | None:
    """Returns the folder of the record or of the workspaces, if its disk is nearly full."""
    folders = filter(Path.exists, (scratch_root(), record.study.record))
    return next(
        (each for each in folders if shutil.disk_usage(each).free < _LEAST_FREE_BYTES), None
    )


async def wait_for_space(record: Record, interrupts: Interrupts, what: str = "The study") -> None:
    if folder := find_full_disk(record):
        say(f"The disk that holds {folder} is full. {what} is waiting: free some space.")
    while find_full_disk(record):
        await interrupts.sleep(0.5)
