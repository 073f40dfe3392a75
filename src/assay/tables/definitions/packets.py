"""The tables of an evidence study's own runs: packets, zeros and repeated syntheses."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import get_args

import msgspec
import pandas as pd

from assay.record.entries import Blob, Outcome, ZeroCause, blob_of
from assay.record.replay import Attempt
from assay.record.store import Record
from assay.study.keys import Key
from assay.study.parts import PRIMARY, is_synthesis, number_of, output_of
from assay.tables.data.analysis import Analysis
from assay.tables.data.rows import run_cells
from assay.tables.frames import Cells, frame
from assay.tasks.evidence.marks import Marks
from assay.tasks.evidence.serving import Served

_ENDS = (*get_args(Outcome), "not_needed", "not_run")
_EARLIER = ("infra_attempts", "interrupted_attempts", "voided_attempts")
_STAGES = ("packet", "synthesis", "variance")


def completion(analysis: Analysis) -> pd.DataFrame:
    """How each worker's packets ended, and the syntheses of its evidence."""
    design, state = analysis.design, analysis.record.state
    counts: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    for key in design.all_keys():
        output = output_of(key)
        tally = counts[_stage(key), output.part, output.cell]
        unrun = "not_run" if state.needs(design, key) else "not_needed"
        tally.update(("planned", state.outcome_of(key) or unrun))
        tally.update(filter(None, map(_fate, state.by_key.get(key, ()))))
    rows = (
        {"stage": stage, "decomposition": decomposition, "cell": cell}
        | {name: count[name] for name in ("planned", *_ENDS, *_EARLIER)}
        for stage in _STAGES
        for decomposition in design.decompositions()
        for cell in design.compared_cells
        if (count := counts.get((stage, decomposition, cell)))
    )
    return frame(" ".join(["stage decomposition cell planned", *_ENDS, *_EARLIER]), rows)


def packets(analysis: Analysis) -> pd.DataFrame:
    """The last attempt of each packet and synthesis: why it ended, and where its time went."""
    record = analysis.record

    def rows() -> Iterator[Cells]:
        for row in analysis.rows:
            if not (row.part and row.final):
                continue
            key = Key(row.phase, row.task, row.cell, row.repeat, row.part)
            requests, seconds = _requests(record, record.state.final[key])
            cells = run_cells(row) | {
                "stage": _stage(key),
                "cell": output_of(key).cell,
                "number": number_of(key),
                "attempts": len(record.state.by_key[key]),
                "corpus_requests": requests,
                "corpus_seconds": seconds,
            }
            if row.calls == 0 and row.wall_seconds is not None:
                cells |= {"model_seconds": 0.0, "tool_seconds": row.wall_seconds}
            yield cells

    columns = """stage task decomposition cell repeat number outcome cause attempts wall_seconds
        model_seconds tool_seconds corpus_seconds sandbox_seconds waiting_seconds tool_calls
        corpus_requests"""
    return frame(columns, rows())


def zeros(analysis: Analysis) -> pd.DataFrame:
    """A worker that never finished is not one that looked and found nothing."""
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
    rows = (
        {"output": side, "decomposition": decomposition, "cell": cell}
        | {name: count[name] for name in names}
        for side in ("AB" if design.synthesizes else "A")
        for decomposition in design.decompositions()
        for cell in design.compared_cells
        if (count := counts.get((side, decomposition, cell)))
    )
    return frame(" ".join(["output decomposition cell", *names]), rows)


def instability(analysis: Analysis) -> pd.DataFrame:
    """How far the syntheses of the same evidence differ. Only the first of them is Output B."""
    record, design = analysis.record, analysis.design

    def describe(output: Key) -> Cells:
        cells: Cells = {name: getattr(output, name) for name in ("task", "cell", "repeat")}
        cells |= {
            "decomposition": output.part,
            "planned_calls": len(design.parts.syntheses(output)),
        }
        counted = record.state.is_finished(design, output.block)
        scored = record.state.scores.get(output) if counted else None
        if not scored or not (blob := blob_of(scored.files, "marks")):
            return cells
        again = _variance_f1(record, blob)
        known = [f1 for f1 in (scored.score.f1_b, *again) if f1 is not None]
        return cells | {
            "answers": scored.score.syntheses,
            "instability": scored.score.instability,
            "f1_b": scored.score.f1_b,
            "f1_lowest": min(known, default=None),
            "f1_highest": max(known, default=None),
        }

    columns = """decomposition task cell repeat planned_calls answers instability f1_b f1_lowest
        f1_highest"""
    subset = sorted(design.parts.variance_subset, key=lambda output: (output.part, output))
    return frame(columns, map(describe, subset))


def _stage(key: Key) -> str:
    if not is_synthesis(key):
        return "packet"
    return "synthesis" if number_of(key) == PRIMARY else "variance"


def _fate(attempt: Attempt) -> str | None:
    if attempt.voided:
        return "voided_attempts"
    if attempt.finish and attempt.finish.outcome == "infra":
        return "interrupted_attempts" if attempt.finish.interrupted else "infra_attempts"
    return None


def _requests(record: Record, attempt: Attempt) -> tuple[int, int | float]:
    """How many it made, and their seconds."""
    blob = blob_of(attempt.files, "corpus_requests")

    def read() -> tuple[int, int | float]:
        served = msgspec.json.Decoder(Served).decode_lines(record.blobs.get(blob)) if blob else []
        return len(served), round(sum(each.seconds or 0 for each in served), 3)

    return record.extract("corpus", [blob], tuple[int, int | float], read)


def _variance_f1(record: Record, marks: Blob) -> tuple[float | None, ...]:
    def read() -> tuple[float | None, ...]:
        return msgspec.json.decode(record.blobs.get(marks), type=Marks).variance_f1

    return record.extract("variance", [marks], tuple[float | None, ...], read)
