"""The one pooling function, from which both Output A and Output B are scored."""

from collections.abc import Iterable
from typing import Literal

import msgspec
from msgspec import Struct

from assay.record.entries import Outcome, ZeroCause
from assay.record.outputs import pool_status
from assay.tasks.evidence.answers import AnswerRecord, ParseFailure, read_answer
from assay.tasks.evidence.corpus import Documents
from assay.tasks.evidence.gold import Gold
from assay.tasks.evidence.metric import PairScore, score


class Packet(Struct, frozen=True):
    """How one packet, or one synthesis, finally ended."""

    name: str
    outcome: Outcome | None
    """This is None if it was planned, and has no final attempt."""
    records: tuple[AnswerRecord, ...] = ()
    detail: str = ""


class AnswerPool(Struct, frozen=True):
    """The records of all the packets that completed."""

    status: Literal["pooled", "no_survivors", "synthesis_failed", "missing"]
    records: tuple[AnswerRecord, ...]
    """These are distinct, and sorted."""
    survivors: int
    excluded: tuple[Packet, ...]
    """The packets that did not complete, each with its outcome and without records."""


class ScoredPool(Struct, frozen=True):
    """The score of a pool."""

    f1: float | None
    """This is None if the pool is missing, which never counts as a zero."""
    zero_cause: ZeroCause | None
    score: PairScore | None


def read_packet(name: str, outcome: Outcome | None, output: bytes, packets: int = 1) -> Packet:
    """Read a packet's answer. If it cannot be read, the outcome becomes `parse_failure`."""
    if outcome not in ("completed", "parse_failure"):
        return Packet(name, outcome)
    answer = read_answer(output, packets)
    if isinstance(answer, ParseFailure):
        return Packet(name, "parse_failure", detail=answer.reason)
    return Packet(name, outcome, answer)


def pool(packets: Iterable[Packet]) -> AnswerPool:
    """Pool the records of an output's packets. Pass every planned one, whether or not it ran."""
    planned = sorted(packets, key=lambda packet: packet.name)
    survivors = [packet for packet in planned if packet.outcome == "completed"]
    excluded = tuple(
        msgspec.structs.replace(packet, records=())
        for packet in planned
        if packet.outcome != "completed"
    )
    if (status := pool_status([packet.outcome for packet in planned])) == "missing":
        return AnswerPool(status, (), len(survivors), excluded)
    records = tuple(sorted({record for packet in survivors for record in packet.records}))
    return AnswerPool(status, records, len(survivors), excluded)


def blind_evidence(evidence: AnswerPool) -> bytes:
    """Return the synthesizer's input: JSON with one record a line, and no trace of its packet."""
    return b"[\n%s\n]\n" % b",\n".join(map(msgspec.json.encode, evidence.records))


def pool_synthesis(evidence: AnswerPool, synthesis: Packet | None) -> AnswerPool:
    """Return Output B's pool. Only `pooled` evidence is synthesized; other statuses carry over."""
    if evidence.status != "pooled":
        return evidence
    pooled = pool([synthesis] if synthesis else [])
    if pooled.status == "no_survivors":
        return msgspec.structs.replace(pooled, status="synthesis_failed")
    return pooled


def score_pool(gold: Gold, corpus: Documents, pooled: AnswerPool) -> ScoredPool:
    """Score a pool, and say why if it scores zero."""
    if pooled.status == "missing":
        return ScoredPool(None, None, None)
    result = score(gold, corpus, pooled.records)
    if pooled.status != "pooled":
        return ScoredPool(result.f1, pooled.status, result)
    return ScoredPool(result.f1, None if result.credited else "miss", result)
