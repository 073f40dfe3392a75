"""Packets and syntheses, read back from the record."""

from collections.abc import Iterator

from assay.record.entries import blob_of
from assay.record.facts import Attempt
from assay.record.store import Record
from assay.study.keys import Key
from assay.study.parts import is_synthesis, output_of
from assay.tasks.evidence.pooling import AnswerPool, Packet, pool, read_packet


def evidence_of(record: Record, output: Key) -> AnswerPool:
    """Pool an output's packets. That is Output A, and the synthesizer's input."""
    return pool(packet_of(record, key) for key in record.plan.design.parts.packets(output))


def packet_of(record: Record, key: Key) -> Packet:
    """Return how a packet or a synthesis ended, with its records if it completed."""
    attempt, outcome = record.state.final.get(key), record.state.outcome_of(key)
    if attempt is None or outcome != "completed":
        return Packet(key.part, outcome)
    return read_packet(key.part, outcome, answer_of(record, attempt), size_in_packets(record, key))


def answer_of(record: Record, attempt: Attempt) -> bytes:
    blob = blob_of(attempt.files, "answer")
    return record.blobs.get(blob) if blob else b""


def size_in_packets(record: Record, key: Key) -> int:
    """Return how many packets' limits an answer gets: for a synthesis, all that it read."""
    return sum(_survivals(record, output_of(key))) if is_synthesis(key) else 1


def _survivals(record: Record, output: Key) -> Iterator[bool]:
    for key in record.plan.design.parts.packets(output):
        yield record.state.outcome_of(key) == "completed"
