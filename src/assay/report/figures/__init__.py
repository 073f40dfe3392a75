"""Draws the figures. Each function draws on a canvas, or leaves a note that says why not."""

from collections.abc import Callable

from assay.report.figures import costs, differences, runs
from assay.report.figures.canvas import Canvas
from assay.report.results import Results

DRAWERS: dict[str, Callable[[Canvas, Results], None]] = {
    "forest": differences.forest,
    "rates": differences.rates,
    "task_differences": differences.task_differences,
    "cost_and_rate": costs.cost_and_rate,
    "cost_components": costs.cost_components,
    "grid": runs.grid,
    "outcomes": runs.outcomes,
}
