"""Draws the figures of cost. An unknown cost is named as such, and never drawn."""

from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import Bbox

from assay.costs.prices import dollars
from assay.report.components import COMPONENTS, UNITEMISED
from assay.report.figures.canvas import (
    BLUE,
    CHARACTER,
    INK,
    LINE,
    PALE,
    RULE,
    SKY,
    Canvas,
    clip,
)
from assay.report.results import Results
from assay.report.selection import MOST_ROWS
from assay.tables.columns.costs import CostsRow
from assay.tables.columns.scores import RatesRow
from assay.tables.output.reading import known

_MOST_NAMES = 6
_FILLS = dict(
    zip(
        COMPONENTS,
        ((SKY, ""), ("white", "||||"), ("#f3c9a5", "////"), (BLUE, ""), (PALE, "xx")),
        strict=True,
    )
)


@dataclass(frozen=True)
class Point:
    """One cell in the plot of cost against rate."""

    name: str
    cost_usd: float
    rate: float
    interval: list[float]
    most_usd: float | None
    """The cost with each unknown call at its worst, or None if it has no bound."""
    complete: bool


def cost_and_rate(canvas: Canvas, results: Results) -> None:
    """Plot each cell's rate against its cost per run."""
    rated = [row for row in results.rates if row["rate"] is not None]
    priced = {
        cell for cell, row in results.costs.items() if row["cost_per_run_at_least"] is not None
    }
    points = [
        _point(row, results.costs[row["cell"]])
        for row in rated
        if row["measure"] == "score" and row["cell"] in priced
    ]
    if not points:
        canvas.notes.append("No cell has both a known cost and a rate. Unknown is not zero.")
        return
    height = 3.0 if canvas.narrow or len(points) < 10 else 4.8
    axes = canvas.axes(height, left=0.6)
    _scale(axes, points, canvas.narrow)
    for point in points:
        axes.plot([point.cost_usd] * len(point.interval), point.interval, color=RULE, zorder=1)
        if not point.complete:
            edge = axes.get_xlim()[1]
            reach = [point.cost_usd, min(point.most_usd or edge, edge)]
            axes.plot(reach, [point.rate] * 2, ":", color=BLUE, zorder=1)
        fill = BLUE if point.complete else "white"
        axes.plot(point.cost_usd, point.rate, "o", color=BLUE, mfc=fill, clip_on=False)
    unnamed = _name_points(axes, points, canvas.width - 0.75, height)
    canvas.notes.append("Up and to the left is better. Lines are 95% intervals of the rate.")
    if not all(point.complete for point in points):
        canvas.notes.append(
            "Hollow: some costs are unknown, so this is the least that a run cost. "
            "The dotted line goes to the most, or to the edge."
        )
    if len({row["n_tasks"] for row in rated}) > 1:
        canvas.notes.append("The cells did not all run the same tasks.")
    if any(row["decomposition"] for row in results.rates):
        canvas.notes.append("A cell's cost is its mean over all decompositions.")
    if unnamed:
        canvas.notes.append("Crowded points have no name; costs.csv and rates.csv have them all.")
    cells = dict.fromkeys(row["cell"] for row in rated)
    _note_unknown(canvas, [cell for cell in cells if cell not in priced])


def cost_components(canvas: Canvas, results: Results) -> None:
    """Draw each cell's known cost as a bar, divided by kind of token."""
    costs = results.costs
    priced = results.ranked(cell for cell, row in costs.items() if row["cost_usd"] is not None)
    unknown = results.ranked(cell for cell, row in costs.items() if row["cost_usd"] is None)
    if not priced:
        canvas.notes.append("The cost of every cell is unknown, so there is nothing to divide.")
        return
    cells = priced[:MOST_ROWS] + (unknown if len(unknown) <= _MOST_NAMES else [])
    bars = [results.components[cell] for cell in cells]
    if used := [name for name in _FILLS if any(bar.get(name) for bar in bars)]:
        canvas.legend([Patch(label=name, **_fill(name)) for name in used])
    axes = canvas.rows(cells, [_total(costs[cell]) for cell in cells], "Known cost (dollars)")
    bottom, top = axes.get_ylim()
    thickness = 0.15 * (bottom - top) / canvas.height_of(axes)  # the same in inches at any pitch
    for y, bar in enumerate(bars):
        start = 0.0
        for name in used:
            if part := float(bar.get(name, 0)):
                axes.barh(y, part, thickness, start, **_fill(name))
                start += part
    axes.set_xlim(0, float(max(sum(bar.values()) for bar in bars)) * 1.02 or 1)
    canvas.notes.append("The total of n attempts, retries and checks included.")
    if set(used) - {UNITEMISED}:
        canvas.notes.append("Each recorded call is priced at the plan's rates.")
    if UNITEMISED in used:
        canvas.notes.append("An import's total, or a cost that a provider stated, has no items.")
    if len(costs) > len(cells):
        canvas.notes.append(f"Shown: {len(cells)} of {len(costs)} cells. costs.csv has all.")
        _note_unknown(canvas, unknown)


def _point(rate: RatesRow, cost: CostsRow) -> Point:
    least, most = known(cost["cost_per_run_at_least"]), cost["cost_per_run_at_most"]
    return Point(
        name=" ".join(filter(None, (rate["cell"], rate["decomposition"]))),
        cost_usd=least,
        rate=100 * known(rate["rate"]),
        interval=[100 * end for end in (rate["ci_low"], rate["ci_high"]) if end is not None],
        most_usd=most,
        complete=least == most,
    )


def _scale(axes: Axes, points: list[Point], narrow: bool) -> None:
    costs = [point.cost_usd for point in points]
    low, high = min(costs), max(costs)
    if low and high / low > 20:
        axes.set(xscale="log", xlim=(low / 1.3, high * 1.3), xlabel="Cost of a run (log scale)")
        axes.xaxis.set_major_locator(LogLocator(subs=(1,) if narrow else (1, 2, 5)))
        axes.xaxis.set_minor_locator(NullLocator())
    else:
        axes.set(xlim=(0, high * 1.1 or 1), xlabel="Cost of a run")
        axes.xaxis.set_major_locator(MaxNLocator(4 if narrow else 8, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter("${x:g}")
    ends = [end for point in points for end in (point.rate, *point.interval)]
    axes.set(ylim=(max(0, min(ends) - 5), min(102, max(ends) + 5)), ylabel="Rate (%)")
    axes.grid()


def _name_points(axes: Axes, points: list[Point], width: float, height: float) -> int:
    """Name each point where the name covers nothing, from the highest rate down.

    Return how many names found no place.
    """
    to_fraction = axes.transScale + axes.transLimits
    spots = [to_fraction.transform((each.cost_usd, each.rate)) * (width, height) for each in points]
    taken = [Bbox.from_bounds(x - 0.04, y - 0.04, 0.08, 0.08) for x, y in spots]
    for point, (x, y) in sorted(zip(points, spots, strict=True), key=lambda each: -each[0].rate):
        name = clip(point.name, 40)
        length = len(name) * CHARACTER * 0.9
        places = (
            Bbox.from_bounds(left, y + rise - LINE * 0.35, length, LINE * 0.7)
            for rise in (0, 0.11, -0.11)
            for left in (x + 0.08, x - 0.08 - length)
            if 0 <= left <= width - length
        )
        if box := next((box for box in places if not box.count_overlaps(taken)), None):
            taken.append(box)
            edge, align = (box.x0, "left") if box.x0 > x else (box.x1, "right")
            spot = edge / width, (box.y0 + box.y1) / 2 / height
            axes.text(*spot, name, size=8, ha=align, va="center", transform=axes.transAxes)
    return 2 * len(points) - len(taken)


def _fill(name: str) -> dict[str, Any]:
    colour, hatch = _FILLS[name]
    return {"facecolor": colour, "hatch": hatch, "edgecolor": INK, "linewidth": 0.4}


def _total(cost: CostsRow) -> str:
    if cost["cost_usd"] is None:
        return "unknown"
    least = "at least " if cost["coverage"] is not None and cost["coverage"] < 1 else ""
    return f"{least}{dollars(cost['cost_usd'])}, n = {cost['n_attempts']:,}"


def _note_unknown(canvas: Canvas, cells: list[str]) -> None:
    if cells:
        more = f" and {len(cells) - _MOST_NAMES} more" if len(cells) > _MOST_NAMES else ""
        canvas.notes.append(f"Cost unknown, so not drawn: {', '.join(cells[:_MOST_NAMES])}{more}.")
