"""Draws the figures of the runs themselves."""

from collections import Counter

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Patch

from assay.report.figures.canvas import (
    BLUE,
    CHARACTER,
    GREY,
    INK,
    ORANGE,
    PALE,
    RULE,
    SKY,
    Canvas,
    clip,
)
from assay.report.grids import Grid, grids
from assay.report.results import Results
from assay.report.selection import MOST_ROWS
from assay.tables.columns.runs import OutcomesRow

_SHADES = LinearSegmentedColormap.from_list("score", [PALE, SKY, BLUE])
_MOST_GRIDS = 4
_FIRST = ("completed", "pass", "scored")
_COLOURS = {"pass": BLUE, "scored": BLUE, "ungraded": GREY}

Flows = Counter[tuple[str, str]]
"""How many runs went from each outcome to each verdict."""


def grid(canvas: Canvas, results: Results) -> None:
    """Draw the mean score of every task in every cell, as a heat map."""
    found = [each for each in grids(results) if each.tasks]
    if not found:
        canvas.notes.append("The study has no runs.")
        return
    shades = [Patch(fc=_SHADES(each), ec=RULE, label=f"score {each:g}") for each in (1.0, 0.5, 0.0)]
    canvas.legend([*shades, Patch(fc="white", ec=ORANGE, hatch="////", label="no score")])
    for each in found[:_MOST_GRIDS]:
        if len(found) > 1:
            canvas.write(each.name, weight="bold")
        _heat_map(canvas, each)
    canvas.notes.append("Each square is a cell's mean score on a task.")
    if len(found) > _MOST_GRIDS:
        canvas.notes.append(f"Shown: {_MOST_GRIDS} of {len(found)} phases and decompositions.")


def outcomes(canvas: Canvas, results: Results) -> None:
    """Draw the planned runs as flows from outcome to verdict."""
    analysis = results.analysis
    flows: Flows = Counter(
        (
            row.outcome or "unreported",
            row.verdict or ("ungraded" if row.score is None else "scored"),
        )
        for cell in analysis.rows_by_cell
        for row in analysis.final_rows(cell)
    )
    table = results.read(OutcomesRow)
    flows += Counter({("not_run", "ungraded"): sum(row["not_run"] for row in table)})
    if not flows:
        canvas.notes.append("The study has no runs.")
        return
    canvas.write(f"{flows.total():,} planned runs, by outcome and then verdict", weight="bold")
    nodes = max(len({pair[side] for pair in flows}) for side in (0, 1))
    left, right = (1.3, 0.95) if canvas.narrow else (1.5, 1.5)
    _flow(canvas.axes(1.15 + 0.42 * nodes, left, right, below=0.15), flows)
    infra = sum(row["infra_attempts"] for row in table)
    stopped = sum(row["interrupted_attempts"] for row in table)
    canvas.notes.append(
        f"The last attempt of each run in phase {analysis.phase}. outcomes.csv has each cell."
    )
    if infra or stopped:
        canvas.notes.append(
            f"Of its attempts, {infra:,} failed on infrastructure and {stopped:,} were interrupted."
        )
    if any(outcome == "unreported" for outcome, _ in flows):
        canvas.notes.append("Unreported: the import does not say how the run ended.")


def _heat_map(canvas: Canvas, grid: Grid) -> None:
    tasks, cells = grid.means.shape
    named = cells <= MOST_ROWS
    names = [clip(cell, 18 if canvas.narrow else 44) for cell in grid.cells]
    left = max(map(len, names)) * CHARACTER + 0.2 if named else 0.3
    ticked = tasks <= MOST_ROWS and not canvas.narrow
    columns = [clip(task, 28) for task in grid.tasks] if ticked else []
    below = 0.4 + max(map(len, columns), default=0) * CHARACTER
    axes = canvas.axes(0.22 * cells if named else 3.0, left, below=below)
    axes.patch.set(hatch="////", edgecolor=ORANGE)  # shows through where there is no score
    axes.imshow(grid.means.T, _SHADES, vmin=0, vmax=1, aspect="auto", interpolation="none")
    axes.set_xticks(range(len(columns)), columns, rotation=90)
    axes.set_yticks(range(cells if named else 0), names if named else [])
    axes.tick_params(length=0, labelcolor=INK)
    axes.set_xlabel(f"Tasks ({tasks:,}), easiest first")
    axes.set_ylabel("" if named else f"Cells ({cells:,}), highest rate at the top")


def _flow(axes: Axes, flows: Flows) -> None:
    gap = 0.36 * flows.total()  # room for a name and a count
    starts, ends = (_nodes(axes, flows, side, gap) for side in (0, 1))
    x = np.linspace(0, 1, 40)
    eased = x * x * (3 - 2 * x)
    for outcome in starts:
        for verdict in ends:
            if count := flows[outcome, verdict]:
                top = starts[outcome] + (ends[verdict] - starts[outcome]) * eased
                colour = _COLOURS.get(verdict, ORANGE)
                axes.fill_between(x, top, top + count, color=colour, alpha=0.3, linewidth=0.4)
                starts[outcome] += count
                ends[verdict] += count
    axes.set(xlim=(0, 1), ylim=(max(*starts.values(), *ends.values()) + gap / 2, -gap / 2))
    axes.set_axis_off()


def _nodes(axes: Axes, flows: Flows, side: int, gap: float) -> dict[str, float]:
    """Draw one end of the flows, and return the top of each of its bars."""
    totals: Counter[str] = Counter()
    for pair, count in sorted(flows.items()):
        totals[pair[side]] += count
    tops, top = {}, 0.0
    for name, count in sorted(totals.most_common(), key=lambda each: each[0] not in _FIRST):
        colour = _COLOURS.get(name, ORANGE) if side else INK
        axes.bar(side, count, 0.02, top, color=colour, edgecolor=colour, clip_on=False, zorder=2)
        x, align = (1.04, "left") if side else (-0.04, "right")
        axes.text(x, top + count / 2, f"{name}\n{count:,}", ha=align, va="center")
        tops[name], top = top, top + count + gap
    return tops
