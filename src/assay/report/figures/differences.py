"""Draws the figures of rates, and of the differences between them."""

from itertools import groupby

import numpy as np

from assay.report.figures.canvas import BLUE, GREEN, GREY, INK, ORANGE, Canvas
from assay.report.results import Results
from assay.report.selection import MOST_ROWS, Scope, Shown, ranked_by_scope
from assay.tables.output.reading import known
from assay.tables.output.summary import scope_of

MOST_PANELS = 6

_MINUS = " \N{MINUS SIGN} "
_UNITS = {"cost": (1, "dollars a run", "+.3g"), "time": (1, "seconds a run", "+.1f")}
_POINTS = 100, "percentage points", "+.1f"
_MEASURES = {"score": "Score", "score_b": "Score after synthesis", "cost": "Cost", "time": "Time"}
_MARKS = {
    "better": ("^", BLUE, BLUE),
    "worse": ("v", ORANGE, ORANGE),
    "equivalent": ("s", GREEN, GREEN),
}
_UNRESOLVED = "o", GREY, "white"


def forest(canvas: Canvas, results: Results) -> None:
    """Draw each chosen contrast's difference and interval, in a panel for each scope."""
    shown = results.selection.shown
    if not shown:
        canvas.notes.append("The study has no contrast: that takes two cells.")
        return
    scopes = list(dict.fromkeys(scope_of(each.row) for each in shown))
    for scope in scopes:
        rows = [each for each in shown if scope_of(each.row) == scope]
        if leader := rows[0].leader:
            canvas.write(f"{_heading(scope)}: each cell minus {leader}", weight="bold")
        elif scopes != [("score", "")]:
            canvas.write(_heading(scope), weight="bold")
        _forest_panel(canvas, rows, results)
    canvas.notes.append(
        "Lines are 95% intervals, each taken alone. A conclusion follows the adjusted test, so a "
        "line can miss zero and still be unresolved."
    )
    canvas.notes += filter(None, [results.selection.left_out])


def rates(canvas: Canvas, results: Results) -> None:
    """Draw each cell's rate and interval."""
    scopes = ranked_by_scope(results.rates)
    most = max(1, MOST_ROWS // max(1, len(scopes)))
    for scope, ranked in scopes.items():
        rows = ranked[:most]
        if len(scopes) > 1:
            canvas.write(_heading(scope), weight="bold")
        values = [
            "no score" if row["rate"] is None else f"{row['rate']:.1%}, n = {row['n_tasks']:,}"
            for row in rows
        ]
        axes = canvas.rows([row["cell"] for row in rows], values, "Rate (%)")
        axes.set_xlim(0, 100)
        for y, row in enumerate(rows):
            if row["ci_low"] is not None:
                ends = [100 * row["ci_low"], 100 * known(row["ci_high"])]
                axes.plot(ends, [y, y], color=BLUE)
            if row["rate"] is not None:
                axes.plot(100 * row["rate"], y, "o", color=BLUE, clip_on=False)
    canvas.notes.append(
        "The mean score over n tasks, with its 95% interval. Overlap between two lines is no test: "
        "contrasts pair the cells task by task."
    )
    if any(len(ranked) > most for ranked in scopes.values()):
        canvas.notes.append(f"Shown: the {most} highest rates. rates.csv has all.")


def task_differences(canvas: Canvas, results: Results) -> None:
    """Draw the first few contrasts task by task, from the largest lead down."""
    shown = [each for each in results.selection.shown if each.estimate]
    if not shown:
        canvas.notes.append("No contrast has a task with a value in both of its cells.")
        return
    for each in shown[:MOST_PANELS]:
        paired = results.analysis.pair(results.declaration(each))
        values = np.sort(each.sign * paired.differences.values)[::-1].round(12)
        title = _MINUS.join(each.cells) + _qualifiers(each, results)
        if scope_of(each.row) != ("score", ""):
            title += f" ({_heading(scope_of(each.row))})"
        canvas.write(title, weight="bold")
        above, below = int((values > 0).sum()), int((values < 0).sum())
        level = len(values) - above - below
        canvas.write(f"Higher on {above:,}, level on {level:,}, lower on {below:,}", color=GREY)
        _task_panel(canvas, values.tolist(), each.row["measure"])
    canvas.notes.append(
        "Each task is one step, sorted from the first cell's largest lead to its largest deficit, "
        "in percentage points, dollars or seconds. Repeats are averaged."
    )
    if len(shown) > MOST_PANELS:
        canvas.notes.append(f"Shown: the first {MOST_PANELS} contrasts of the forest plot.")


def _forest_panel(canvas: Canvas, rows: list[Shown], results: Results) -> None:
    shown = results.selection.shown
    scale, unit, form = _unit(rows[0].row["measure"])
    names, values = [], []
    for each in rows:
        name = each.cells[0] if each.leader else _MINUS.join(each.cells)
        names.append(name + _qualifiers(each, results))
        amounts = [f"{scale * number:{form}}" for number in each.estimate]
        words = each.conclusion.replace("_", " ")
        values.append(" ".join([*amounts, f"{words}, n = {each.row['n_tasks']:,}"]))
    axes = canvas.rows(names, values, f"Difference ({unit})")
    # Panels in the same unit share a scale.
    alike = (each for each in shown if _unit(each.row["measure"])[1] == unit)
    reach = [0, *(end for each in alike for end in each.estimate + each.interval)]
    low, high = scale * min(reach), scale * max(reach)
    room = 0.05 * (high - low) or 1
    axes.set_xlim(low - room, high + room)
    axes.axvline(0, color=INK, linewidth=0.8)
    for y, each in enumerate(rows):
        marker, colour, fill = _MARKS.get(each.conclusion, _UNRESOLVED)
        ends = [scale * end for end in each.interval]
        axes.plot(ends, [y] * len(ends), color=colour)
        for difference in each.estimate:
            axes.plot(scale * difference, y, marker, color=colour, mfc=fill, markersize=7)


def _task_panel(canvas: Canvas, values: list[float], measure: str) -> None:
    scale = _unit(measure)[0]
    axes = canvas.axes(0.7, below=0.22)
    # Equal neighbours make one bar, unless there is room to count them.
    steps = [(value, len(list(alike))) for value, alike in groupby(values)]
    if countable := len(values) <= 100:
        steps = [(value, 1) for value in values]
    heights = scale * np.array([value for value, _ in steps])
    edges = np.cumsum([0, *(width for _, width in steps)])
    axes.stairs(heights.clip(min=0), edges, fill=True, color=BLUE, linewidth=0)
    axes.stairs(heights.clip(max=0), edges, fill=True, color=ORANGE, linewidth=0)
    reach = 100 if scale == 100 else float(f"{1.05 * np.abs(heights).max():.2g}") or 1
    if countable:
        axes.vlines(edges, -reach, reach, color="white", linewidth=1)
    axes.axhline(0, color=INK, linewidth=0.8)
    axes.set(xlim=(0, len(values)), ylim=(-reach, reach), xticks=[], yticks=[-reach, 0, reach])
    axes.spines["bottom"].set_visible(False)


def _unit(measure: str) -> tuple[int, str, str]:
    """Return a measure's scale factor, the name of its unit, and its number format."""
    return _UNITS.get(measure, _POINTS)


def _heading(scope: Scope) -> str:
    measure, decomposition = scope
    return ", ".join(filter(None, (_MEASURES.get(measure, measure), decomposition)))


def _qualifiers(shown: Shown, results: Results) -> str:
    """Return a suffix that says how a contrast differs from the study's usual one."""
    row = shown.row
    late = row["analysis"] == "post hoc" != results.source.analysis
    parts = [
        row["name"] or row["where"],
        f"convention {row['convention']}"
        if row["convention"] != results.analysis.convention
        else "",
        "post hoc" if late else "",
        "not concurrent" if row["concurrent"] == "no" else "",
    ]
    return f" [{'; '.join(filter(None, parts))}]" if any(parts) else ""
