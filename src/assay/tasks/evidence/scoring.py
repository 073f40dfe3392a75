"""Scores an output from the record: its pooled evidence (A) and its synthesis (B)."""

from assay.record.entries import Score
from assay.record.store import Record
from assay.study.keys import Key
from assay.study.parts import SYNTHESIS
from assay.study.pins import grading_pin
from assay.tasks.evidence.marks import Marks, mark
from assay.tasks.evidence.metric import instability
from assay.tasks.evidence.pooling import AnswerPool, pool_synthesis, score_pool
from assay.tasks.evidence.stored import evidence_of, packet_of
from assay.tasks.evidence.task import EvidenceTask


def score_output(record: Record, task: EvidenceTask, output: Key) -> tuple[Score, Marks]:
    """Return the output's ledger entry, and the marks that explain it."""
    gold, corpus = task.gold, task.corpus
    evidence = evidence_of(record, output)
    pools = [evidence, *_syntheses(record, output, evidence)]
    a, *again = scored = [score_pool(gold, corpus, each) for each in pools]
    b = again[0] if again else None
    answers = [
        each.score
        for each, pooled in zip(again, pools[1:], strict=True)
        if each.score and pooled.status == "pooled"
    ]
    marked = [mark(corpus, *each) for each in zip(pools[:2], scored[:2], strict=True)]
    marks = Marks(marked[0], marked[1] if b else None, tuple(each.f1 for each in again[1:]))
    score = Score(
        output,
        record.state.basis(record.plan.design, output),
        record.plan.criteria(output.task),
        grading_pin(),
        f1_a=a.f1,
        f1_b=b.f1 if b else None,
        zero_a=a.zero_cause,
        zero_b=b.zero_cause if b else None,
        instability=instability(answers),
        syntheses=len(answers),
    )
    return score, marks


def _syntheses(record: Record, output: Key, evidence: AnswerPool) -> list[AnswerPool]:
    """Return the pool of each synthesis of an output, the primary one first.

    If closing the study cut a block's syntheses short, all are missing: pairs must stay whole.
    """
    design, state = record.plan.design, record.state
    keys = design.parts.syntheses(output)
    never_began = state.closed and SYNTHESIS not in state.started
    if keys and (never_began or not state.is_finished(design, keys[0].block)):
        return [AnswerPool("missing", (), 0, ())]
    return [pool_synthesis(evidence, packet_of(record, key)) for key in keys]
