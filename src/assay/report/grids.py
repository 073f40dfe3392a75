"""Arranges scores as tasks by cells, in one grid for each phase and decomposition."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from assay.report.results import Results
from assay.stats.sample import Floats
from assay.study.analysis import Side


@dataclass(frozen=True)
class Grid:
    """The mean scores of one phase and decomposition."""

    phase: str
    decomposition: str
    cells: list[str]
    """The cells, with the highest rate first."""
    tasks: list[str]
    """The tasks, with the easiest first."""
    means: Floats
    """The means by task and cell, under the declared convention. NaN is no counted run."""
    counts: Floats
    pass_or_fail: bool

    @property
    def name(self) -> str:
        return ", ".join(filter(None, (self.phase, self.decomposition)))

    def spreads(self) -> Floats:
        """Return how much the cells disagree on each task, as a standard deviation."""
        return np.asarray(np.ma.masked_invalid(self.means).std(axis=1).filled(0))


def grids(results: Results) -> list[Grid]:
    """Return every grid, with those of the primary phase first."""
    return results.analysis.cached("grids", lambda: _grids(results))


def _grids(results: Results) -> list[Grid]:
    analysis, cells = results.analysis, defaultdict(list)
    for series in (*analysis.primary_series(), *analysis.matrices.by_series):
        cells[series.phase, series.decomposition].append(series.cell)
    return [
        _grid(results, phase, decomposition, results.ranked(dict.fromkeys(names)))
        for (phase, decomposition), names in cells.items()
    ]


def _grid(results: Results, phase: str, decomposition: str, cells: list[str]) -> Grid:
    analysis = results.analysis
    sides = [Side(cell, (phase,)) for cell in cells]
    scores = [analysis.scores(side, decomposition, "score", analysis.convention) for side in sides]
    means = np.ma.column_stack(
        [np.ma.array(each.means.values, mask=~each.scored) for each in scores]
    )
    counts = np.column_stack([np.isfinite(each.runs).sum(axis=1) for each in scores])
    planned = np.hstack([analysis.matrix(side, decomposition).planned for side in sides])
    order = np.argsort(-means.mean(axis=1).filled(-1).round(9), kind="stable")
    order = order[planned[order].any(axis=1)]
    return Grid(
        phase,
        decomposition,
        cells,
        [analysis.matrices.tasks[place] for place in order],
        means.filled(np.nan)[order],
        counts[order],
        all(each.pass_or_fail for each in scores),
    )
