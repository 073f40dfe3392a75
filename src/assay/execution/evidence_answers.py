"""Ends a packet or a synthesis: an answer that cannot be read makes it a `parse_failure`."""

from collections.abc import Callable
from pathlib import Path

from assay.execution.finishing import Conclusion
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
    conclusion: Conclusion,
    redact: Callable[[bytes], bytes],
) -> tuple[Conclusion, dict[str, bytes]]:
    packets = size_in_packets(record, key)
    if (written := take_answer(workspace, packets)) is None:
        note = f"It left no plain file {ANSWER_FILE}."
        missing = Conclusion.of("no_answer", note)
        return missing if conclusion.outcome == "completed" else conclusion, {}
    answer = redact(written)
    packet = read_packet(key.part, conclusion.outcome, answer, packets)
    if packet.outcome != conclusion.outcome:
        conclusion = Conclusion.of("unreadable", f"{ANSWER_FILE}: {packet.detail}.")
    return conclusion, {
        "answer": answer[: None if packet.outcome == "completed" else MOST_KEPT_BYTES]
    }
