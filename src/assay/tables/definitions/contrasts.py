"""Computes the tables that say which cell is better.

A conclusion follows the adjusted test, never an interval.
"""

from bisect import bisect
from collections.abc import Iterator

from assay.record.store import Record
from assay.stats import intervals
from assay.stats.power import tasks_to_settle
from assay.stats.results import NotEstimable
from assay.stats.sample import Sample
from assay.stats.sign_flip import sign_flip_interval
from assay.study.analysis import ALPHA, Contrast
from assay.tables.columns import project
from assay.tables.columns.scores import (
    AttenuationRow,
    ContrastsRow,
    FamiliesRow,
    InteractionsRow,
    ModelsRow,
)
from assay.tables.data.analysis import Analysis
from assay.tables.definitions.common import widest
from assay.tables.definitions.findings import findings

_MOST_TASKS_TO_INVERT = 16


def contrasts(analysis: Analysis) -> Iterator[ContrastsRow]:
    for item, row in zip(analysis.contrasts, findings(analysis).contrasts, strict=True):
        if item.spec.measure != "attenuation":
            yield _describe(analysis, item.spec, row)


def attenuation(analysis: Analysis) -> Iterator[AttenuationRow]:
    for item, tested in zip(analysis.contrasts, findings(analysis).contrasts, strict=True):
        contrast = item.spec
        if contrast.measure != "attenuation":
            continue
        row, tasks = _describe(analysis, contrast, tested), analysis.pair(contrast).tasks
        sides = (
            analysis.both_outputs(side, contrast.decomposition, contrast.convention)
            for side in (contrast.first, contrast.second)
        )
        gap_a, gap_b = (
            (first.means[tasks] - second.means[tasks]).mean if tasks.any() else None
            for first, second in zip(*sides, strict=True)
        )
        yield {
            **project(row, ContrastsRow, AttenuationRow),
            "difference_a": gap_a,
            "difference_b": gap_b,
            "attenuation": row.get("difference"),
        }


def interactions(analysis: Analysis) -> Iterator[InteractionsRow]:
    return (row | {"conclusion": _conclusion(row)} for row in findings(analysis).interactions)


def models(analysis: Analysis) -> Iterator[ModelsRow]:
    return (row | {"conclusion": _conclusion(row)} for row in findings(analysis).models)


def families(analysis: Analysis) -> Iterator[FamiliesRow]:
    found = findings(analysis)
    tests: list[FamiliesRow] = []
    for pair in found.contrasts:
        test = f"{pair['first']} vs {pair['second']}"
        tests.append(project(pair, ContrastsRow, FamiliesRow) | {"test": test})
    for split in found.interactions:
        test = f"{split['first']} vs {split['second']}, by {split['by']} = {split['value']}"
        tests.append(project(split, InteractionsRow, FamiliesRow) | {"test": test})
    for term in found.models:
        if term["family"]:
            tests.append(project(term, ModelsRow, FamiliesRow) | {"test": term["term"]})
    yield from sorted(tests, key=lambda row: (row["analysis"], row["family"]))


def _conclusion(row: InteractionsRow | ModelsRow) -> str:
    if row.get("p") is None:
        return "not_estimable"
    if (p_adjusted := row.get("p_adjusted")) is None:  # This term is not a declared test.
        return ""
    return "differs" if p_adjusted <= ALPHA else "unresolved"


def _describe(analysis: Analysis, contrast: Contrast, tested: ContrastsRow) -> ContrastsRow:
    """Add the estimate, its intervals and the conclusion to a tested contrast."""
    paired = analysis.pair(contrast)
    differences = paired.differences
    row = tested | {
        "n_tasks": len(differences),
        "dropped_tasks": paired.dropped_tasks,
        "concurrent": _concurrent(analysis, contrast),
    }
    if row.get("p") is None:
        return row | {"conclusion": "not_estimable"}
    extremes, seed = analysis.extremes(contrast), analysis.seed
    defaults = list(map(intervals.default_interval, extremes))
    interval = defaults[0]
    row |= {
        "difference": differences.mean,
        "first_mean": paired.first.mean,
        "second_mean": paired.second.mean,
        "ci_method": None if isinstance(interval, NotEstimable) else interval.method,
    }
    row["ci_low"], row["ci_high"] = widest(defaults)
    row["guarded_low"], row["guarded_high"] = widest(map(intervals.guarded_interval, extremes))
    row["normal_low"], row["normal_high"] = widest(map(intervals.normal_interval, extremes))
    row["bootstrap_low"], row["bootstrap_high"] = widest(
        intervals.bootstrap_interval(each, seed) for each in extremes
    )
    if extremes[1:]:
        row |= {"difference_at_least": extremes[0].mean, "difference_at_most": extremes[1].mean}
    if len(differences) <= _MOST_TASKS_TO_INVERT:
        row["sign_flip_low"], row["sign_flip_high"] = widest(
            sign_flip_interval(each, seed) for each in extremes
        )
    more_is_better = contrast.measure not in ("cost", "time")
    p_adjusted, family_size = row["p_adjusted"], row["family_size"]
    assert p_adjusted is not None and family_size
    if p_adjusted <= ALPHA:
        better = (differences.mean > 0) == more_is_better
        return row | {"conclusion": "better" if better else "worse"}
    p_equivalent = row.get("p_equivalent_adjusted")
    if p_equivalent is not None and p_equivalent <= ALPHA:
        return row | {"conclusion": "equivalent"}
    bounds = _what_is_known(extremes, ALPHA / family_size, contrast, more_is_better)
    return {**row, "conclusion": "unresolved", **bounds}


def _what_is_known(
    extremes: tuple[Sample, ...], alpha: float, contrast: Contrast, more_is_better: bool
) -> ContrastsRow:
    """Bound an unresolved difference, and estimate the tasks that would settle it.

    `alpha` is the family's level, so the bounds hold for all of its contrasts at once.
    """
    differences = min(extremes, key=lambda each: abs(each.mean))
    interval = intervals.cautious_interval if differences.bounded else intervals.t_interval
    cells: ContrastsRow = {}
    low, high = widest(interval(each, 1 - alpha) for each in extremes)
    if low is not None and high is not None:
        below, above = max(0.0, -low), max(0.0, high)
        worse, better = (below, above) if more_is_better else (above, below)
        cells = {"worse_by_at_most": worse, "better_by_at_most": better}
    if extremes[0].mean < 0 < extremes[-1].mean:
        return cells | {"reason": "calls of unknown cost could turn it either way"}
    settled = tasks_to_settle(differences, alpha, contrast.margin)
    if isinstance(settled, NotEstimable):
        return cells | {"reason": settled.reason}
    return cells | {"more_tasks": settled.n_tasks - len(differences)}


def _concurrent(analysis: Analysis, contrast: Contrast) -> str:
    """Say whether both sides ran in the same blocks, which guards against a drifting model."""
    cohorts = analysis.cached("cohorts", lambda: _cohorts(analysis.record))
    first, second = (cohorts.get(cell) for cell in contrast.cells)
    voided = analysis.cached("voided", lambda: {row.cell for row in analysis.rows if row.voided})
    if voided.intersection(contrast.cells):  # some of its runs were made again, later
        return "no"
    if first != second or contrast.first.phases != contrast.second.phases:
        return "no"
    return "yes" if isinstance(first, int) else "unknown"


def _cohorts(record: Record) -> dict[str, int | str]:
    """Give cells that ran together the same value.

    For one of the study's own cells, it is the number of attempts made before the cell joined. For
    another study's, it is the import's name.
    """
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
