"""Which cell is better. A conclusion follows the adjusted test, never an interval."""

from bisect import bisect

import pandas as pd

from assay.record.store import Record
from assay.stats import intervals
from assay.stats.power import tasks_to_settle
from assay.stats.results import NotEstimable
from assay.stats.sample import Sample
from assay.stats.sign_flip import sign_flip_interval
from assay.study.analysis import ALPHA, Contrast
from assay.tables.data.analysis import Analysis
from assay.tables.definitions.findings import findings
from assay.tables.frames import SCOPE, Cells, frame, widest

_MOST_TASKS_TO_INVERT = 16
_TEST = "p p_adjusted conclusion"
_FAMILY = "family adjustment family_size p_method reason"
_DETAIL = f"""worse_by_at_most better_by_at_most more_tasks first_mean second_mean dropped_tasks
    ci_method guarded_low guarded_high bootstrap_low bootstrap_high normal_low normal_high
    sign_flip_low sign_flip_high margin ci90_low ci90_high p_equivalent p_equivalent_adjusted
    concurrent {SCOPE} {_FAMILY} difference_at_least difference_at_most"""


def contrasts(analysis: Analysis) -> pd.DataFrame:
    rows = (
        _describe(analysis, item.spec, row)
        for item, row in zip(analysis.contrasts, findings(analysis).contrasts, strict=True)
        if item.spec.measure != "attenuation"
    )
    return frame(f"first second n_tasks difference ci_low ci_high {_TEST} {_DETAIL}", rows)


def attenuation(analysis: Analysis) -> pd.DataFrame:
    """How far synthesis moves the gap between two cells: their gap in B, less their gap in A."""
    rows = []
    for item, row in zip(analysis.contrasts, findings(analysis).contrasts, strict=True):
        if item.spec.measure == "attenuation":
            row, tasks = _describe(analysis, item.spec, row), analysis.pair(item.spec).tasks
            sides = (
                analysis.both_outputs(side, item.spec.decomposition, item.spec.convention)
                for side in (item.spec.first, item.spec.second)
            )
            for column, first, second in zip(("difference_a", "difference_b"), *sides, strict=True):
                row[column] = (
                    (first.means[tasks] - second.means[tasks]).mean if tasks.any() else None
                )
            rows.append(row | {"attenuation": row.get("difference")})
    columns = "first second n_tasks difference_a difference_b attenuation ci_low ci_high"
    return frame(f"{columns} {_TEST} {_DETAIL}", rows)


def interactions(analysis: Analysis) -> pd.DataFrame:
    columns = f"""first second by value n_inside n_outside difference_inside difference_outside
        interaction ci_low ci_high {_TEST} p_stratified_sign_flip dropped_tasks {SCOPE} {_FAMILY}"""
    return frame(columns, map(_conclude, findings(analysis).interactions))


def models(analysis: Analysis) -> pd.DataFrame:
    columns = (
        f"name term log_odds standard_error {_TEST} correlation n_tasks n_runs convention {_FAMILY}"
    )
    return frame(columns, map(_conclude, findings(analysis).models))


def families(analysis: Analysis) -> pd.DataFrame:
    """Every test of every kind, beside the others of its family."""
    found = findings(analysis)
    tests = [
        *(row | {"test": "{first} vs {second}".format(**row)} for row in found.contrasts),
        *(
            row | {"test": "{first} vs {second}, by {by} = {value}".format(**row)}
            for row in found.interactions
        ),
        *(row | {"test": row["term"]} for row in found.models if row["family"]),
    ]
    tests.sort(key=lambda row: (row["analysis"], row["family"]))
    return frame(f"family test p p_adjusted adjustment family_size {SCOPE} reason", tests)


def _conclude(row: Cells) -> Cells:
    if "p" not in row:
        return row | {"conclusion": "not_estimable"}
    if "p_adjusted" not in row:  # not a declared test
        return row
    return row | {"conclusion": "differs" if row["p_adjusted"] <= ALPHA else "unresolved"}


def _describe(analysis: Analysis, contrast: Contrast, tested: Cells) -> Cells:
    paired = analysis.pair(contrast)
    differences = paired.differences
    row: Cells = tested | {
        "n_tasks": len(differences),
        "dropped_tasks": paired.dropped_tasks,
        "concurrent": _concurrent(analysis, contrast),
    }
    if "p" not in row:
        return row | {"conclusion": "not_estimable"}
    extremes, seed = analysis.extremes(contrast), analysis.seed
    defaults = list(map(intervals.default_interval, extremes))
    interval = defaults[0]
    row |= {
        "difference": differences.mean,
        "first_mean": paired.first.mean,
        "second_mean": paired.second.mean,
        "ci_method": None if isinstance(interval, NotEstimable) else interval.method,
        **widest("ci", defaults),
        **widest("guarded", map(intervals.guarded_interval, extremes)),
        **widest("bootstrap", (intervals.bootstrap_interval(each, seed) for each in extremes)),
        **widest("normal", map(intervals.normal_interval, extremes)),
    }
    if extremes[1:]:
        row |= {"difference_at_least": extremes[0].mean, "difference_at_most": extremes[1].mean}
    if len(differences) <= _MOST_TASKS_TO_INVERT:
        row |= widest("sign_flip", (sign_flip_interval(each, seed) for each in extremes))
    more_is_better = contrast.measure not in ("cost", "time")
    if row["p_adjusted"] <= ALPHA:
        return row | {
            "conclusion": "better" if (differences.mean > 0) == more_is_better else "worse"
        }
    p_equivalent = row.get("p_equivalent_adjusted")
    if p_equivalent is not None and p_equivalent <= ALPHA:
        return row | {"conclusion": "equivalent"}
    alpha = ALPHA / row["family_size"]
    return (
        row
        | {"conclusion": "unresolved"}
        | _what_is_known(extremes, alpha, contrast, more_is_better)
    )


def _what_is_known(
    extremes: tuple[Sample, ...], alpha: float, contrast: Contrast, more_is_better: bool
) -> Cells:
    """At the family's level, so that these bounds hold for all of its contrasts at once."""
    differences = min(extremes, key=lambda each: abs(each.mean))
    interval = intervals.cautious_interval if differences.bounded else intervals.t_interval
    cells: Cells = {}
    if bounds := widest("ci", (interval(each, 1 - alpha) for each in extremes)):
        below, above = max(0.0, -bounds["ci_low"]), max(0.0, bounds["ci_high"])
        worse, better = (below, above) if more_is_better else (above, below)
        cells = {"worse_by_at_most": worse, "better_by_at_most": better}
    if extremes[0].mean < 0 < extremes[-1].mean:
        return cells | {"reason": "calls of unknown cost could turn it either way"}
    settled = tasks_to_settle(differences, alpha, contrast.margin)
    if isinstance(settled, NotEstimable):
        return cells | {"reason": settled.reason}
    return cells | {"more_tasks": settled.n_tasks - len(differences)}


def _concurrent(analysis: Analysis, contrast: Contrast) -> str:
    """Only runs that shared their blocks are safe from a model or a service that drifts."""
    cohorts = analysis.keep("cohorts", lambda: _cohorts(analysis.record))
    first, second = (cohorts.get(cell) for cell in contrast.cells)
    voided = analysis.keep("voided", lambda: {row.cell for row in analysis.rows if row.voided})
    if voided.intersection(contrast.cells):  # some of its runs were made again, later
        return "no"
    if first != second or contrast.first.phases != contrast.second.phases:
        return "no"
    return "yes" if isinstance(first, int) else "unknown"


def _cohorts(record: Record) -> dict[str, int | str]:
    """For an own cell, the attempts made before it joined; for another study's, its import."""
    cohorts: dict[str, int | str] = {}
    starts = [attempt.seq for attempt in record.state.runs()]
    joined = [0, *(amendment.seq for amendment in record.state.amendments)]
    for seq, plan in zip(joined, record.plan_history, strict=True):
        cells, earlier = plan.design.cells, bisect(starts, seq)
        cohorts = {cell: cohorts.get(cell, earlier) for cell in cells}
    cohorts |= {name: f"cell {name}" for name, cell in cells.items() if cell.predictions}
    for name, imported in record.plan.design.imports.items():
        if "not concurrent" in imported.labels:
            cohorts |= {series.cell: name for series in imported.series}
    return cohorts
