"""Computes the tables that list and count attempts."""

from collections import Counter
from collections.abc import Iterator
from statistics import median
from typing import get_args

import numpy as np

from assay.record.entries import Outcome
from assay.tables.columns import check_row
from assay.tables.columns.evidence import EvidenceRow
from assay.tables.columns.runs import CeilingsRow, MissingRow, OutcomesRow, RunsRow, TimingRow
from assay.tables.data.analysis import Analysis
from assay.tables.data.observations import run_row


def runs(analysis: Analysis) -> Iterator[RunsRow]:
    return map(run_row, analysis.rows)


def outcomes(analysis: Analysis) -> Iterator[OutcomesRow]:
    not_compared = analysis.design.cells.keys() - analysis.design.compared_cells
    for cell, rows in analysis.rows_by_cell.items():
        if cell in not_compared:
            continue
        tried = [row for row in rows if row.phase == analysis.phase]
        final = analysis.final_rows(cell)
        planned = sum(
            int(analysis.matrices.by_series[series].planned.sum())
            for series in analysis.primary_series()
            if series.cell == cell
        )
        ended, verdicts = (
            Counter(row.outcome for row in final),
            Counter(row.verdict for row in final),
        )
        yield {
            "cell": cell,
            "planned": planned,
            **check_row(OutcomesRow, {outcome: ended[outcome] for outcome in get_args(Outcome)}),
            "unreported": ended[None],
            "not_run": planned - len(final),
            "pass_": verdicts["pass"],
            "fail": verdicts["fail"],
            "timeout": verdicts["timeout"],
            "apply_error": verdicts["apply_error"],
            "ungraded": planned - sum(row.score is not None for row in final),
            "attempts": len(tried),
            "infra_attempts": sum(row.outcome == "infra" and not row.interrupted for row in tried),
            "interrupted_attempts": sum(row.interrupted for row in tried),
            "voided_attempts": sum(row.voided for row in tried),
        }


def missing(analysis: Analysis) -> Iterator[MissingRow]:
    matrices = analysis.matrices
    for series, matrix in matrices.by_series.items():
        for task, repeat in np.argwhere(matrix.planned & np.isnan(matrix.score)):
            why_not_run = "absent" if matrix.due[task, repeat] else "halted"
            yield {
                "phase": series.phase,
                "task": matrices.tasks[task],
                "decomposition": series.decomposition,
                "cell": series.cell,
                "repeat": matrices.repeats[repeat],
                "reason": "ungraded" if matrix.ran[task, repeat] else why_not_run,
            }


def ceilings(analysis: Analysis) -> Iterator[CeilingsRow]:
    for cell in analysis.design.cell_names():
        final = analysis.final_attempts(cell)
        for outcome in get_args(Outcome):
            stopped = [row for row in final if row.outcome == outcome]
            if stopped and outcome.startswith("ceiling"):
                yield {
                    "cell": cell,
                    "outcome": outcome,
                    "n_runs": len(final),
                    "stopped": len(stopped),
                    "passed": sum(row.verdict == "pass" for row in stopped),
                }


def timing(analysis: Analysis) -> Iterator[TimingRow]:
    for cell in analysis.design.cell_names():
        graded = [row for row in analysis.final_attempts(cell) if row.counted]
        completed = [row for row in graded if row.outcome == "completed"]
        samples: dict[str, list[float | None]] = {
            "wall_seconds": [row.wall_seconds for row in graded],
            "completed_wall_seconds": [row.wall_seconds for row in completed],
            "tool_calls": [row.tool_calls for row in graded],
            "model_seconds": [row.time.model_seconds for row in graded],
            "tool_seconds": [row.time.tool_seconds for row in graded],
            "waiting_seconds": [row.time.waiting_seconds for row in graded],
            "sandbox_seconds": [row.sandbox_seconds for row in graded],
        }
        medians: dict[str, float | None] = {}
        for name, sample in samples.items():
            known = [each for each in sample if each is not None]
            medians[f"median_{name}"] = float(median(known)) if known else None
            medians[f"n_{name}"] = len(known)
        yield {"cell": cell, "n_runs": len(graded), **check_row(TimingRow, medians)}


def evidence(analysis: Analysis) -> Iterator[EvidenceRow]:
    for row in analysis.scored:
        if row.final and row.phase == analysis.phase:
            yield {
                "task": row.task,
                "decomposition": row.decomposition,
                "cell": row.cell,
                "repeat": row.repeat,
                "f1_a": row.score,
                "f1_b": row.score_b,
            }
