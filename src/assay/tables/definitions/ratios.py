"""One cell's cost per solve over another's, on each basis of cost."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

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
from assay.tables.data.analysis import Analysis
from assay.tables.data.matrices import ScoreMatrix
from assay.tables.data.preregistration import POST_HOC, Item
from assay.tables.frames import Cells, ends, frame, identify, value


def cost_ratios(analysis: Analysis) -> pd.DataFrame:
    """The first cell's cost per solve over the second's, on every task that both of them ran."""

    def rows() -> Iterator[Cells]:
        for item in compared(analysis):
            row = identify(item)
            for basis, first, second in spends(analysis, item.spec):
                yield row | {"basis": basis} | _ratio(first, second, analysis.seed)
            for name in analysis.design.accounting.price_tables:
                late = {} if analysis.planned_price_table(name) else {"analysis": POST_HOC}
                for basis, first, second in spends(analysis.under(name), item.spec):
                    if basis == RECORDED:
                        yield row | late | {"basis": name} | _ratio(first, second, analysis.seed)

    columns = """first second n_tasks ratio ci_low ci_high first_cost_per_solve
        second_cost_per_solve share_not_finite basis decomposition where reason ratio_at_least
        ratio_at_most"""
    return frame(columns, rows())


def compared(analysis: Analysis) -> Iterator[Item[Contrast]]:
    """Each pair and scope of a contrast on score or cost, once."""
    seen = set()
    for item in analysis.contrasts:
        row = identify(item)
        scope = tuple(row[name] for name in ("first", "second", "decomposition", "where"))
        if item.spec.measure in ("score", "cost") and scope not in seen:
            seen.add(scope)
            yield item


def spends(analysis: Analysis, contrast: Contrast) -> Iterator[tuple[str, Spend, Spend]]:
    """At the recorded cost; and again at the harness's own figure, for each run that has one."""
    sheets = [
        analysis.sheet(side, contrast.decomposition) for side in (contrast.first, contrast.second)
    ]
    tasks = analysis.select(contrast.where)
    for sheet in sheets:
        tasks &= sheet.ran.any(axis=1)
    bases = {RECORDED: sheets}
    if any(np.isfinite(sheet.reported_cost).any() for sheet in sheets):
        bases[REPORTED] = list(map(_as_reported, sheets))
    for basis, sides in bases.items():
        if all(np.isfinite(sheet.cost).any() for sheet in sides):
            first, second = (
                Spend(
                    np.nansum(sheet.cost[tasks], axis=1),
                    (sheet.score[tasks] == 1).sum(axis=1, dtype=float),
                    np.where(sheet.ran, sheet.most_cost, 0)[tasks].sum(axis=1),
                )
                for sheet in sides
            )
            yield basis, first, second


def _as_reported(sheet: ScoreMatrix) -> ScoreMatrix:
    """A harness that is killed at a limit reports nothing. Such a run keeps its recorded cost."""
    silent = np.isnan(sheet.reported_cost)
    return replace(
        sheet,
        cost=np.where(silent, sheet.cost, sheet.reported_cost),
        most_cost=np.where(silent, sheet.most_cost, sheet.reported_cost),
    )


def _ratio(first: Spend, second: Spend, seed: int) -> Cells:
    interval = cost_ratio_interval(first, second, seed)
    least, most = cost_ratio_bounds(first, second)
    return {
        "n_tasks": len(first.solves),
        "ratio": value(cost_ratio(first, second)),
        "ratio_at_least": value(least),
        "ratio_at_most": value(most),
        "first_cost_per_solve": value(cost_per_solve(first)),
        "second_cost_per_solve": value(cost_per_solve(second)),
        **ends("ci", interval),
        **(
            {"reason": interval.reason}
            if isinstance(interval, NotEstimable)
            else {"share_not_finite": interval.share_not_finite}
        ),
    }
