"""Computes the tables of an evidence study's own runs: packets, zeros and repeated syntheses."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import get_args

import msgspec

from assay.record.entries import Blob, Outcome, ZeroCause, blob_of
from assay.record.facts import Attempt
from assay.record.store import Record
from assay.study.keys import Key
from assay.study.parts import PRIMARY, is_synthesis, number_of, output_of
from assay.tables.columns import check_row
from assay.tables.columns.evidence import CompletionRow, InstabilityRow, PacketsRow, ZerosRow
from assay.tables.data.analysis import Analysis
from assay.tasks.evidence.marks import Marks
from assay.tasks.evidence.serving import Served

_ENDS = (*get_args(Outcome), "not_needed", "not_run")
_EARLIER = ("infra_attempts", "interrupted_attempts", "voided_attempts")
_STAGES = ("packet", "synthesis", "variance")


def completion(analysis: Analysis) -> Iterator[CompletionRow]:
    design, state = analysis.design, analysis.record.state
    counts: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    for key in design.all_keys():
        output = output_of(key)
        tally = counts[_stage(key), output.part, output.cell]
        unrun = "not_run" if state.needs(design, key) else "not_needed"
        tally.update(("planned", state.outcome_of(key) or unrun))
        tally.update(filter(None, map(_counted_as, state.by_key.get(key, ()))))
    return (
        CompletionRow(stage=stage, decomposition=decomposition, cell=cell)
        | check_row(CompletionRow, {name: count[name] for name in ("planned", *_ENDS, *_EARLIER)})
        for stage in _STAGES
        for decomposition in design.decompositions()
        for cell in design.compared_cells
        if (count := counts.get((stage, decomposition, cell)))
    )


def packets(analysis: Analysis) -> Iterator[PacketsRow]:
    record = analysis.record
    for row in analysis.rows:
        if not (row.part and row.final):
            continue
        key = Key(row.phase, row.task, row.cell, row.repeat, row.part)
        requests, seconds = _requests(record, record.state.final[key])
        no_model = row.calls == 0 and row.wall_seconds is not None
        yield {
            "stage": _stage(key),
            "task": row.task,
            "decomposition": row.decomposition,
            "cell": output_of(key).cell,
            "repeat": row.repeat,
            "number": number_of(key),
            "outcome": row.outcome,
            "cause": row.cause,
            "attempts": len(record.state.by_key[key]),
            "wall_seconds": row.wall_seconds,
            "model_seconds": 0.0 if no_model else row.time.model_seconds,
            "tool_seconds": row.wall_seconds if no_model else row.time.tool_seconds,
            "corpus_seconds": seconds,
            "sandbox_seconds": row.sandbox_seconds,
            "waiting_seconds": row.time.waiting_seconds,
            "tool_calls": row.tool_calls,
            "corpus_requests": requests,
        }


def zeros(analysis: Analysis) -> Iterator[ZerosRow]:
    """Count zeros by cause, to tell a worker that never finished from one that found nothing."""
    design, scores = analysis.design, analysis.record.state.scores
    counted = {key.block for key in analysis.record.state.counted_keys(design)}
    counts: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    for output in design.parts.all_outputs():
        score = scores[output].score if output in scores and output.block in counted else None
        sides = {
            "A": (score.f1_a, score.zero_a) if score else (None, None),
            "B": (score.f1_b, score.zero_b) if score else (None, None),
        }
        for side, (f1, cause) in sides.items():
            kinds = ("missing",) if f1 is None else ("zeros", cause) if cause else ()
            counts[side, output.part, output.cell].update(("planned", *kinds))
    names = ("planned", "missing", "zeros", *get_args(ZeroCause))
    return (
        ZerosRow(output=side, decomposition=decomposition, cell=cell)
        | check_row(ZerosRow, {name: count[name] for name in names})
        for side in ("AB" if design.synthesizes else "A")
        for decomposition in design.decompositions()
        for cell in design.compared_cells
        if (count := counts.get((side, decomposition, cell)))
    )


def instability(analysis: Analysis) -> Iterator[InstabilityRow]:
    record, design = analysis.record, analysis.design
    for output in sorted(design.parts.variance_subset, key=lambda output: (output.part, output)):
        row: InstabilityRow = {
            "decomposition": output.part,
            "task": output.task,
            "cell": output.cell,
            "repeat": output.repeat,
            "planned_calls": len(design.parts.syntheses(output)),
        }
        counted = record.state.is_finished(design, output.block)
        scored = record.state.scores.get(output) if counted else None
        if scored and (blob := blob_of(scored.files, "marks")):
            known = [
                f1 for f1 in (scored.score.f1_b, *_variance_f1(record, blob)) if f1 is not None
            ]
            row |= {
                "answers": scored.score.syntheses,
                "instability": scored.score.instability,
                "f1_b": scored.score.f1_b,
                "f1_lowest": min(known, default=None),
                "f1_highest": max(known, default=None),
            }
        yield row


def _stage(key: Key) -> str:
    if not is_synthesis(key):
        return "packet"
    return "synthesis" if number_of(key) == PRIMARY else "variance"


def _counted_as(attempt: Attempt) -> str | None:
    """Return the column that counts this attempt as voided, interrupted or failed, if any does."""
    if attempt.voided:
        return "voided_attempts"
    if attempt.finish and attempt.finish.outcome == "infra":
        return "interrupted_attempts" if attempt.finish.interrupted else "infra_attempts"
    return None


def _requests(record: Record, attempt: Attempt) -> tuple[int, int | float]:
    """Return how many corpus requests an attempt made, and the seconds that they took."""
    blob = blob_of(attempt.files, "corpus_requests")

    def read() -> tuple[int, int | float]:
        served = msgspec.json.Decoder(Served).decode_lines(record.blobs.get(blob)) if blob else []
        return len(served), round(sum(each.seconds or 0 for each in served), 3)

    return record.extract("corpus", [blob], tuple[int, int | float], read)


def _variance_f1(record: Record, marks: Blob) -> tuple[float | None, ...]:
    def read() -> tuple[float | None, ...]:
        return msgspec.json.decode(record.blobs.get(marks), type=Marks).variance_f1

    return record.extract("variance", [marks], tuple[float | None, ...], read)
