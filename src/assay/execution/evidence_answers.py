"""Ends a packet or a synthesis: an answer that cannot be read makes it a `parse_failure`."""

from collections.abc import Callable
from pathlib import Path

from assay.execution.result import AttemptResult
from assay.record.store import Record
from assay.study.keys import Key
from assay.tasks.evidence.collecting import take_answer
from assay.tasks.evidence.pooling import read_packet
from assay.tasks.evidence.prompts import ANSWER_FILE
from assay.tasks.evidence.stored import size_in_packets

MOST_KEPT_BYTES = 1 << 20
"""Of an answer that is excluded, and so only there to be looked at."""


def collect_answer(
    record: Record,
    key: Key,
    workspace: Path,
    result: AttemptResult,
    redact: Callable[[bytes], bytes],
) -> AttemptResult:
    packets = size_in_packets(record, key)
    if (written := take_answer(workspace, packets)) is None:
        note = f"It left no plain file {ANSWER_FILE}."
        return result.with_cause("no_answer", note) if result.outcome == "completed" else result
    answer = redact(written)
    packet = read_packet(key.part, result.outcome, answer, packets)
    if packet.outcome != result.outcome:
        result = result.with_cause("unreadable", f"{ANSWER_FILE}: {packet.detail}.")
    kept = answer if packet.outcome == "completed" else answer[:MOST_KEPT_BYTES]
    return result.with_files(answer=kept)
