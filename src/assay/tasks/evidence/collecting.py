"""Takes the answer of a packet or a synthesis from the workspace that its agent left."""

import errno
import os
import stat
from pathlib import Path

from assay.record.store import Record
from assay.study.keys import Key
from assay.tasks.agent_io import Collected, FinishedWork
from assay.tasks.evidence.answers import MAX_OUTPUT_BYTES
from assay.tasks.evidence.pooling import read_packet
from assay.tasks.evidence.prompts import ANSWER_FILE
from assay.tasks.evidence.stored import size_in_packets

MOST_KEPT_BYTES = 1 << 20
"""How much is stored of an answer that is excluded, and so is only there to be looked at."""

_AGENTS_DOING = (errno.ENOENT, errno.ELOOP, errno.EACCES, errno.ENXIO, errno.EOPNOTSUPP)


def collect_answer(work: FinishedWork, record: Record, key: Key) -> Collected:
    """Take the answer file. One that is missing or unreadable makes a `parse_failure`."""
    packets = size_in_packets(record, key)
    if (written := _read_answer_file(work.workspace, packets)) is None:
        if work.outcome != "completed":
            return Collected()
        return Collected(cause="no_answer", note=f"It left no plain file {ANSWER_FILE}.")
    answer = work.redact(written)
    packet = read_packet(key.part, work.outcome, answer, packets)
    blobs = {"answer": answer if packet.outcome == "completed" else answer[:MOST_KEPT_BYTES]}
    if packet.outcome != work.outcome:
        return Collected(blobs, "unreadable", f"{ANSWER_FILE}: {packet.detail}.")
    return Collected(blobs)


def _read_answer_file(workspace: Path, packets: int) -> bytes | None:
    """Read at most one byte more than is allowed. Return None if there is no plain file."""
    try:
        descriptor = os.open(workspace / ANSWER_FILE, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError as error:
        if error.errno in _AGENTS_DOING:
            return None
        raise
    try:
        if not stat.S_ISREG((status := os.fstat(descriptor)).st_mode):
            return None
        with os.fdopen(descriptor, "rb", closefd=False) as file:
            return file.read(min(status.st_size, MAX_OUTPUT_BYTES * packets + 1))
    finally:
        os.close(descriptor)
