"""What the experimenter did to the study after its freeze, and what could be known by then."""

from collections.abc import Iterator

import pandas as pd

from assay.record.entries import Amend, Void, blob_of
from assay.record.facts import Intervention
from assay.record.store import Record
from assay.study.plan import changes
from assay.tables.data.analysis import Analysis
from assay.tables.frames import Cells, frame

_CHANGES_SHOWN = 20


def amendments(analysis: Analysis) -> pd.DataFrame:
    record = analysis.record

    def rows() -> Iterator[Cells]:
        plans = record.plan_history
        for each, before, after in zip(record.state.amendments, plans, plans[1:], strict=False):
            edits = list(map(str, changes(before.design, after.design) or changes(before, after)))
            more = [f"and {len(edits) - _CHANGES_SHOWN} more"] * (len(edits) > _CHANGES_SHOWN)
            yield _identify(record, each) | {
                "timing": each.timing if analysis.design.cells else "after scores",
                "phases_with_runs": " ".join(sorted(each.started)),
                "phases_with_scores": " ".join(sorted(each.scored)),
                "changes": "; ".join(edits[:_CHANGES_SHOWN] + more),
            }

    return frame("entry timing phases_with_runs phases_with_scores reason changes", rows())


def voids(analysis: Analysis) -> pd.DataFrame:
    """Each verdict or attempt that was set aside, beside the one that stands."""
    state = analysis.record.state

    def rows() -> Iterator[Cells]:
        regrades: dict[int, int] = {}
        for each in state.interventions:
            if isinstance(each.body, Amend):
                continue
            why = _identify(analysis.record, each)
            for attempt in (state.attempts[seq] for seq in each.body.starts):
                key, finish, was = attempt.start.key, attempt.finish, attempt.grade
                assert finish
                if not isinstance(each.body, Void):
                    regrades[attempt.seq] = regrades.get(attempt.seq, -1) + 1
                    was = attempt.set_aside[regrades[attempt.seq]]
                now = state.final[key].grade if key in state.final else None
                yield why | {
                    "action": each.body.tag,
                    "timing": each.timing_for(key.phase),
                    **{
                        name: getattr(key, name)
                        for name in ("phase", "task", "cell", "repeat", "part")
                    },
                    "attempt": attempt.start.attempt,
                    "outcome": finish.outcome,
                    "verdict_before": was and was.verdict,
                    "verdict_now": now and now.verdict,
                }

    columns = """entry action timing phase task cell repeat attempt outcome verdict_before
        verdict_now reason part"""
    return frame(columns, rows())


def _identify(record: Record, intervention: Intervention) -> Cells:
    reason = blob_of(intervention.files, "reason")
    return {"entry": intervention.seq, "reason": reason and record.blobs.get(reason).decode()}
