"""The tables that list and count attempts."""

from collections import Counter
from collections.abc import Iterator
from statistics import median
from typing import get_args

import numpy as np
import pandas as pd

from assay.record.entries import Outcome, Verdict
from assay.tables.data.analysis import Analysis
from assay.tables.data.rows import RUN_COLUMNS, run_cells
from assay.tables.data.traces.timing import TimeSplit
from assay.tables.frames import Cells, frame

_OUTCOMES = (*get_args(Outcome), "unreported", "not_run", *get_args(Verdict), "ungraded")
_ATTEMPTS = ("attempts", "infra_attempts", "interrupted_attempts", "voided_attempts")


def runs(analysis: Analysis) -> pd.DataFrame:
    return frame(RUN_COLUMNS, map(run_cells, analysis.rows))


def outcomes(analysis: Analysis) -> pd.DataFrame:
    """Each planned key has one outcome, or `not_run`; and one verdict, or `ungraded`."""

    def count(cell: str) -> Cells:
        tried = [row for row in analysis.rows_by_cell[cell] if row.phase == analysis.phase]
        final = analysis.final_rows(cell)
        planned = sum(
            int(analysis.book.sheets[series].planned.sum())
            for series in analysis.primary_series()
            if series.cell == cell
        )
        counts: Counter[str] = Counter(
            [row.outcome or "unreported" for row in final] + [row.verdict or "" for row in final]
        )
        counts["not_run"] = planned - len(final)
        counts["ungraded"] = planned - sum(row.score is not None for row in final)
        counts["attempts"] = len(tried)
        counts["infra_attempts"] = sum(
            row.outcome == "infra" and not row.interrupted for row in tried
        )
        counts["interrupted_attempts"] = sum(row.interrupted for row in tried)
        counts["voided_attempts"] = sum(row.voided for row in tried)
        return {"cell": cell, "planned": planned} | {
            name: counts[name] for name in (*_OUTCOMES, *_ATTEMPTS)
        }

    roles = analysis.design.cells.keys() - analysis.design.compared_cells
    cells = (cell for cell in analysis.rows_by_cell if cell not in roles)
    return frame(" ".join(["cell planned", *_OUTCOMES, *_ATTEMPTS]), map(count, cells))


def missing(analysis: Analysis) -> pd.DataFrame:
    """Every planned run that has no score."""

    def gaps() -> Iterator[Cells]:
        book = analysis.book
        for series, sheet in book.sheets.items():
            for task, repeat in np.argwhere(sheet.planned & np.isnan(sheet.score)):
                reason = (
                    "ungraded"
                    if sheet.ran[task, repeat]
                    else "absent"
                    if sheet.due[task, repeat]
                    else "halted"
                )
                yield {
                    "phase": series.phase,
                    "task": book.tasks[task],
                    "decomposition": series.decomposition,
                    "cell": series.cell,
                    "repeat": book.repeats[repeat],
                    "reason": reason,
                }

    return frame("phase task decomposition cell repeat reason", gaps())


def ceilings(analysis: Analysis) -> pd.DataFrame:
    """A run that was stopped keeps its verdict, and can pass."""

    def count() -> Iterator[Cells]:
        for cell in analysis.design.cell_names():
            final = analysis.final_attempts(cell)
            for outcome in get_args(Outcome):
                stopped = [row for row in final if row.outcome == outcome]
                if stopped and outcome.startswith("ceiling"):
                    passed = sum(row.verdict == "pass" for row in stopped)
                    yield {
                        "cell": cell,
                        "outcome": outcome,
                        "n_runs": len(final),
                        "stopped": len(stopped),
                        "passed": passed,
                    }

    return frame("cell outcome n_runs stopped passed", count())


def timing(analysis: Analysis) -> pd.DataFrame:
    """Medians of graded runs. A stopped run's time is the limit's, so it is also left out."""

    def medians(cell: str) -> Cells:
        graded = [row for row in analysis.final_attempts(cell) if row.counted]
        samples: dict[str, list[float | None]] = {
            "wall_seconds": [row.wall_seconds for row in graded],
            "completed_wall_seconds": [
                row.wall_seconds for row in graded if row.outcome == "completed"
            ],
            "tool_calls": [row.tool_calls for row in graded],
            "sandbox_seconds": [row.sandbox_seconds for row in graded],
            **{
                name: [getattr(row.repriced.time, name) for row in graded if row.repriced]
                for name in TimeSplit.__struct_fields__
            },
        }
        cells: Cells = {"cell": cell, "n_runs": len(graded)}
        for name, sample in samples.items():
            known = [each for each in sample if each is not None]
            cells |= {
                f"median_{name}": float(median(known)) if known else None,
                f"n_{name}": len(known),
            }
        return cells

    columns = """cell n_runs median_wall_seconds n_wall_seconds median_completed_wall_seconds
        n_completed_wall_seconds median_tool_calls n_tool_calls median_model_seconds
        n_model_seconds median_tool_seconds n_tool_seconds median_waiting_seconds
        n_waiting_seconds median_sandbox_seconds n_sandbox_seconds"""
    return frame(columns, map(medians, analysis.design.cell_names()))


def evidence(analysis: Analysis) -> pd.DataFrame:
    rows = (row for row in analysis.scored if row.final and row.phase == analysis.phase)
    cells = (run_cells(row) | {"f1_a": row.score, "f1_b": row.score_b} for row in rows)
    return frame("task decomposition cell repeat f1_a f1_b", cells)
