"""Computes what each cell cost. Retries and interruptions count, and unknown is never zero."""

from collections.abc import Iterator
from decimal import Decimal
from math import isfinite

import numpy as np

from assay.costs.usage import total_usage
from assay.record.entries import Usage
from assay.study.accounting import RECORDED
from assay.tables.columns import project
from assay.tables.columns.costs import CostsByPhaseRow, CostsRow, CostTotals, RepricedCostsRow
from assay.tables.data.analysis import Analysis
from assay.tables.data.matrices import ScoreMatrix
from assay.tables.data.observations import HARNESS_ONLY, Row
from assay.tables.data.preregistration import POST_HOC
from assay.tables.data.repricing import token_columns
from assay.tables.definitions.common import share


def costs(analysis: Analysis) -> Iterator[CostsRow]:
    for cell, rows in analysis.paid_by_cell.items():
        yield {"cell": cell, **totals(rows), **_per_solve(analysis, cell, analysis.phase)}


def costs_by_phase(analysis: Analysis) -> Iterator[CostsByPhaseRow]:
    for (cell, phase), rows in analysis.paid_by_phase.items():
        yield {"cell": cell, "phase": phase, **totals(rows), **_per_solve(analysis, cell, phase)}


def repriced_costs(analysis: Analysis) -> Iterator[RepricedCostsRow]:
    recorded = list(costs(analysis))
    for row in recorded:
        yield project(row, CostsRow, RepricedCostsRow) | {"basis": RECORDED}
    for name in analysis.design.accounting.price_tables:
        for row, was in zip(costs(analysis.under(name)), recorded, strict=True):
            repriced = project(row, CostsRow, RepricedCostsRow) | {"basis": name}
            if row["coverage"] == was["coverage"]:
                repriced["over_recorded"] = share(row["cost_usd"], was["cost_usd"])
            if not analysis.planned_price_table(name):
                repriced["analysis"] = POST_HOC
            yield repriced


def totals(rows: list[Row]) -> CostTotals:
    """Add up the dollars, calls and tokens of these attempts."""
    checks, voided = [row for row in rows if row.is_check], [row for row in rows if row.voided]
    complete = sum(row.cost_usd is not None for row in rows)
    bounds = [row.at_most_usd for row in rows if row.at_most_usd is not None]
    usages = [usage for row in rows if (usage := known_usage(row))]
    metered = [row for row in rows if row.calls is not None]
    return {
        "cost_usd": _known_usd(rows),
        "coverage": complete / len(rows) if rows else None,
        "cost_usd_at_most": sum(bounds, Decimal(0)) if len(bounds) == len(rows) else None,
        "n_attempts": len(rows),
        "calls": sum(row.calls or 0 for row in metered) if metered else None,
        "unknown_calls": sum(row.unknown_calls or 0 for row in metered) if metered else None,
        **token_columns(CostTotals, total_usage(usages) if usages else None),
        "checks_usd": _known_usd(checks),
        "n_checks": len(checks),
        "voided_usd": _known_usd(voided),
        "n_voided": len(voided),
        "login_usd": _known_usd([row for row in rows if row.usage_source == HARNESS_ONLY]),
    }


def known_usage(row: Row) -> Usage | None:
    """Return the tokens of those of an attempt's calls that reported any, or None if none did."""
    if row.usage or not row.repriced:
        return row.usage
    return usage if (usage := row.repriced.spend.usage) != Usage() else None


def _known_usd(rows: list[Row]) -> Decimal | None:
    """Add up the known costs.

    The sum is None, not zero, if nothing is known but some is unknown.
    """
    known = sum((row.known_usd for row in rows if row.known_usd), Decimal(0))
    return known if known or all(row.cost_usd is not None for row in rows) else None


def _per_solve(analysis: Analysis, cell: str, phase: str) -> CostTotals:
    """Divide a cell's cost in one phase by its solves, and by its graded runs.

    An unknown call counts as nothing in `cost_per_solve` and `_at_least`, and at its worst in
    `_at_most`. If that worst has no bound, as for an imported run, only `_at_least` is given.
    A run with an unknown call is not left out, since such runs tend to be the longest.
    """
    parts = [
        matrix
        for series, matrix in analysis.matrices.by_series.items()
        if (series.cell, series.phase) == (cell, phase)
    ]
    if not parts:
        return {}
    matrix = ScoreMatrix.pooled(parts)
    solves, graded = int((matrix.score == 1).sum()), int(np.isfinite(matrix.score).sum())
    known, most = (
        float(np.nansum(matrix.cost[matrix.ran])),
        float(matrix.most_cost[matrix.ran].sum()),
    )
    least = known if known or most == 0 else None
    at_most = most if isfinite(most) else None
    estimate = None if at_most is None else least

    def per(usd: float | None, count: int) -> float | None:
        return usd / count if count and usd is not None else None

    return {
        "solves": solves,
        "cost_per_solve": per(estimate, solves),
        "cost_per_solve_at_least": per(least, solves),
        "cost_per_solve_at_most": per(at_most, solves),
        "cost_per_run": per(estimate, graded),
        "cost_per_run_at_least": per(least, graded),
        "cost_per_run_at_most": per(at_most, graded),
    }
