"""Scores the outputs of an evidence task's block, once both are sealed."""

import msgspec

from assay.common.terminal import say
from assay.errors import AssayError
from assay.execution.jobs import open_suite
from assay.record.entries import Score
from assay.record.store import Record
from assay.study.keys import Block, Key
from assay.study.parts import SYNTHESIS
from assay.study.pins import grading_pin
from assay.tasks.evidence.marks import Marks, mark
from assay.tasks.evidence.metric import instability
from assay.tasks.evidence.pooling import Pool, pool_synthesis, score_pool
from assay.tasks.evidence.stored import evidence_of, packet_of
from assay.tasks.evidence.task import EvidenceTask


def mark_block(record: Record, block: Block) -> None:
    if not (outputs := record.unscored(block)):
        return
    design = record.plan.design
    if unsealed := design.schedule.keys() - record.state.sealed:
        raise AssayError(f"{min(unsealed)} is not sealed, so nothing is scored. Run `assay run`.")
    evidence_task = EvidenceTask(open_suite(record), block.task)
    for output in outputs:
        score, marks = score_output(record, evidence_task, output)
        record.ledger.append(score, record.blobs.put("marks", msgspec.json.encode(marks)))
    total = len(design.parts.all_outputs())
    say(f"[{min(len(record.state.scores), total):{len(str(total))}}/{total}] {block}: scored")


def score_output(record: Record, evidence_task: EvidenceTask, output: Key) -> tuple[Score, Marks]:
    gold, corpus = evidence_task.gold, evidence_task.corpus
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


def _syntheses(record: Record, output: Key, evidence: Pool) -> list[Pool]:
    """Where a close cut the syntheses short, every cell's is missing: pairs must stay whole."""
    design, state = record.plan.design, record.state
    keys = design.parts.syntheses(output)
    never_began = state.closed and SYNTHESIS not in state.started
    if keys and (never_began or not state.is_finished(design, keys[0].block)):
        return [Pool("missing", (), 0, ())]
    return [pool_synthesis(evidence, packet_of(record, key)) for key in keys]
