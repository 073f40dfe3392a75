"""Lists what the experimenter did to the study after its freeze, and what was known by then."""

from collections import Counter
from collections.abc import Iterator

from assay.record.entries import Amend, Void, blob_of
from assay.record.facts import Intervention
from assay.record.store import Record
from assay.study.plan import changes
from assay.tables.columns.history import AmendmentsRow, VoidsRow
from assay.tables.data.analysis import Analysis

_CHANGES_SHOWN = 20


def amendments(analysis: Analysis) -> Iterator[AmendmentsRow]:
    record, plans = analysis.record, analysis.record.plan_history
    for each, before, after in zip(record.state.amendments, plans, plans[1:], strict=False):
        edits = list(map(str, changes(before.design, after.design) or changes(before, after)))
        if len(edits) > _CHANGES_SHOWN:
            edits[_CHANGES_SHOWN:] = [f"and {len(edits) - _CHANGES_SHOWN} more"]
        yield {
            "entry": each.seq,
            "timing": each.timing if analysis.design.cells else "after scores",
            "phases_with_runs": " ".join(sorted(each.started)),
            "phases_with_scores": " ".join(sorted(each.scored)),
            "reason": _reason(record, each),
            "changes": "; ".join(edits),
        }


def voids(analysis: Analysis) -> Iterator[VoidsRow]:
    state = analysis.record.state
    regrades: Counter[int] = Counter()
    for each in state.interventions:
        if isinstance(each.body, Amend):
            continue
        reason = _reason(analysis.record, each)
        for attempt in (state.attempts[seq] for seq in each.body.starts):
            key, finish, was = attempt.start.key, attempt.finish, attempt.grade
            assert finish
            if not isinstance(each.body, Void):
                was = attempt.set_aside[regrades[attempt.seq]]
                regrades[attempt.seq] += 1
            now = state.final[key].grade if key in state.final else None
            yield {
                "entry": each.seq,
                "action": each.body.tag,
                "timing": each.timing_for(key.phase),
                "phase": key.phase,
                "task": key.task,
                "cell": key.cell,
                "repeat": key.repeat,
                "attempt": attempt.start.attempt,
                "outcome": finish.outcome,
                "verdict_before": was.verdict if was else None,
                "verdict_now": now.verdict if now else None,
                "reason": reason,
                "part": key.part,
            }


def _reason(record: Record, intervention: Intervention) -> str | None:
    blob = blob_of(intervention.files, "reason")
    return record.blobs.get(blob).decode() if blob else None
