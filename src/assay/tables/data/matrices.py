"""Arranges runs as arrays of tasks by repeats, in which NaN is a run that has no such value."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from math import isnan
from typing import Self

import numpy as np
from msgspec.structs import astuple

from assay.stats.sample import Floats, Mask
from assay.study.analysis import Convention
from assay.study.design import Design, Series
from assay.tables.data.observations import Row


@dataclass(frozen=True)
class ScoreMatrix:
    """The runs of one series: one cell, in one phase and decomposition."""

    planned: Mask
    due: Mask
    """The planned runs that a halt did not leave out."""
    ran: Mask
    not_judged: Mask
    """The runs whose tests timed out, or whose patch did not apply."""
    score: Floats
    score_b: Floats
    cost: Floats
    """The known cost of all attempts at each run."""
    most_cost: Floats
    """That cost with each unknown call at its worst. It is NaN if it has no bound."""
    reported_cost: Floats
    time: Floats

    @classmethod
    def blank(cls, shape: tuple[int, int]) -> Self:
        arrays = (
            np.zeros(shape, bool) if each.type is Mask else np.full(shape, np.nan)
            for each in fields(cls)
        )
        return cls(*arrays)

    @classmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        """Join matrices side by side, as further repeats of the same tasks."""
        return cls(
            *(np.hstack([getattr(matrix, each.name) for matrix in parts]) for each in fields(cls))
        )

    def values(self, measure: str, convention: Convention) -> Floats:
        """Return one measure, with NaN for each run that the convention does not count."""
        values: Floats = getattr(self, measure)
        if measure in ("cost", "most_cost", "time"):
            counted = np.isfinite(self.values("score", convention))
            if measure != "time":  # a task's ungraded runs were part of the price of the others
                wasted = np.where(self.ran & ~counted, values, 0).sum(axis=1, keepdims=True)
                values = values + wasted / np.maximum(counted.sum(axis=1, keepdims=True), 1)
            return np.where(counted, values, np.nan)
        if convention == "pass_fail":
            return np.where(self.not_judged, np.nan, values)
        if convention == "planned":
            return np.where(self.due & np.isnan(values), 0, values)
        return values


@dataclass(frozen=True)
class ScoreMatrices:
    """The matrix of every series in a study. All have the same shape."""

    tasks: list[str]
    """The task of each row."""
    repeats: list[int]
    """The repeat of each column."""
    by_series: dict[Series, ScoreMatrix]


def make_matrices(design: Design, rows: list[Row]) -> ScoreMatrices:
    rows = [row for row in rows if row.in_analysis]
    tasks = sorted({*design.tasks, *(row.task for row in rows)})
    own = (cell.repeats for cells in design.cells_by_phase.values() for cell in cells.values())
    own_repeats = range(1, max(own, default=0) + 1)
    repeats = sorted({*own_repeats, *(row.repeat for row in rows)})
    by_series = {
        series: ScoreMatrix.blank((len(tasks), len(repeats))) for series in design.series()
    }
    matrices = ScoreMatrices(tasks, repeats, by_series)
    _fill(matrices, rows)
    tried: dict[tuple[str, str], Mask] = defaultdict(lambda: np.zeros(len(tasks), bool))
    for series, matrix in by_series.items():
        tried[series.phase, series.decomposition] |= matrix.ran.any(axis=1)
    for series, matrix in by_series.items():
        if cell := design.cells_by_phase.get(series.phase, {}).get(series.cell):
            matrix.planned[np.isin(tasks, design.tasks_in(series)), : cell.repeats] = True
            matrix.due[:] = matrix.ran
        else:
            matrix.planned[:] = matrix.due[:] = _presumed_plan(
                matrix.ran, tried[series.phase, series.decomposition]
            )
    return matrices


def _fill(matrices: ScoreMatrices, rows: Iterable[Row]) -> None:
    task_at = {task: index for index, task in enumerate(matrices.tasks)}
    repeat_at = {repeat: index for index, repeat in enumerate(matrices.repeats)}
    by_series = {astuple(series): matrix for series, matrix in matrices.by_series.items()}
    for row in rows:
        matrix = by_series[row.phase, row.decomposition, row.cell]
        at = task_at[row.task], repeat_at[row.repeat]
        retried = matrix.ran[at]
        for array, usd in (
            (matrix.most_cost, row.at_most_usd),
            (matrix.reported_cost, row.reported_cost_usd),
        ):
            array[at] = np.nan if usd is None else float(usd) + (array[at] if retried else 0)
        if row.known_usd is not None:
            earlier = matrix.cost[at] if retried else 0
            matrix.cost[at] = float(row.known_usd) + (0 if isnan(earlier) else earlier)
        matrix.ran[at] = True
        if row.final and row.score is not None:
            matrix.not_judged[at] = row.verdict in ("timeout", "apply_error")
            matrix.score[at], matrix.time[at] = row.score, row.wall_seconds
            matrix.score_b[at] = np.nan if row.score_b is None else row.score_b


def _presumed_plan(ran: Mask, tasks: Mask) -> Mask:
    """Infer an import's plan: each task that any cell tried, at this cell's usual repeats."""
    counts = ran.sum(axis=1)
    tally = Counter(counts[counts > 0].tolist())
    usual = max(tally, key=lambda count: (tally[count], count))
    free = ran.any(axis=0) & ~ran & tasks[:, None]
    return np.asarray(ran | (free & (free.cumsum(axis=1) <= (usual - counts)[:, None])))
