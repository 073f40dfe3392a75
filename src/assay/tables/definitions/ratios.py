"""Divides one cell's cost per solve by another's, on each basis of cost."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from assay.stats.cost import (
    Spend,
    cost_per_solve,
    cost_ratio,
    cost_ratio_bounds,
    cost_ratio_interval,
)
from assay.stats.results import NotEstimable
from assay.study.accounting import RECORDED, REPORTED
from assay.study.analysis import Contrast
from assay.tables.columns.costs import CostRatiosRow
from assay.tables.columns.shared import Scope
from assay.tables.data.analysis import Analysis
from assay.tables.data.matrices import ScoreMatrix
from assay.tables.data.preregistration import POST_HOC, Item
from assay.tables.definitions.common import ends, identify, value


def cost_ratios(analysis: Analysis) -> Iterator[CostRatiosRow]:
    for item in compared(analysis):
        row = identify(CostRatiosRow, item)
        for basis, first, second in spends(analysis, item.spec):
            yield {**row, "basis": basis, **_ratio(first, second, analysis.seed)}
        for name in analysis.design.accounting.price_tables:
            status = item.analysis if analysis.planned_price_table(name) else POST_HOC
            for basis, first, second in spends(analysis.under(name), item.spec):
                if basis == RECORDED:
                    ratio = _ratio(first, second, analysis.seed)
                    yield {**row, "basis": name, "analysis": status, **ratio}


def compared(analysis: Analysis) -> Iterator[Item[Contrast]]:
    """Yield one contrast on score or cost for each pair of cells and set of tasks."""
    seen = set()
    for item in analysis.contrasts:
        row = identify(Scope, item)
        scope = row["first"], row["second"], row["decomposition"], row["where"]
        if item.spec.measure in ("score", "cost") and scope not in seen:
            seen.add(scope)
            yield item


def spends(analysis: Analysis, contrast: Contrast) -> Iterator[tuple[str, Spend, Spend]]:
    """Yield each basis of cost, with what both sides spent on the tasks that both ran.

    The bases are the recorded cost and, where a harness gives one, its own figure.
    """
    recorded = [
        analysis.matrix(side, contrast.decomposition) for side in (contrast.first, contrast.second)
    ]
    tasks = analysis.select(contrast.where)
    for matrix in recorded:
        tasks &= matrix.ran.any(axis=1)
    bases = {RECORDED: recorded}
    if any(np.isfinite(matrix.reported_cost).any() for matrix in recorded):
        bases[REPORTED] = list(map(_as_reported, recorded))
    for basis, sides in bases.items():
        if all(np.isfinite(matrix.cost).any() for matrix in sides):
            first, second = (
                Spend(
                    np.nansum(matrix.cost[tasks], axis=1),
                    (matrix.score[tasks] == 1).sum(axis=1, dtype=float),
                    np.where(matrix.ran, matrix.most_cost, 0)[tasks].sum(axis=1),
                )
                for matrix in sides
            )
            yield basis, first, second


def _as_reported(matrix: ScoreMatrix) -> ScoreMatrix:
    """Put the harness's own costs in place of the recorded ones.

    A harness that is killed at a limit reports nothing, so such a run keeps its recorded cost.
    """
    silent = np.isnan(matrix.reported_cost)
    return replace(
        matrix,
        cost=np.where(silent, matrix.cost, matrix.reported_cost),
        most_cost=np.where(silent, matrix.most_cost, matrix.reported_cost),
    )


def _ratio(first: Spend, second: Spend, seed: int) -> CostRatiosRow:
    interval = cost_ratio_interval(first, second, seed)
    least, most = cost_ratio_bounds(first, second)
    row: CostRatiosRow = {
        "n_tasks": len(first.solves),
        "ratio": value(cost_ratio(first, second)),
        "ratio_at_least": value(least),
        "ratio_at_most": value(most),
        "first_cost_per_solve": value(cost_per_solve(first)),
        "second_cost_per_solve": value(cost_per_solve(second)),
    }
    if isinstance(interval, NotEstimable):
        return row | {"reason": interval.reason}
    row["ci_low"], row["ci_high"] = ends(interval)
    return row | {"share_not_finite": interval.share_not_finite}
