"""What each cell cost. Retries and interruptions are part of it, and unknown is never zero."""

from collections.abc import Iterator
from decimal import Decimal
from math import isfinite

import numpy as np
import pandas as pd
from msgspec.structs import asdict

from assay.costs.usage import total_usage
from assay.record.entries import Usage
from assay.study.accounting import RECORDED
from assay.tables.data.analysis import Analysis
from assay.tables.data.matrices import ScoreMatrix
from assay.tables.data.observations import HARNESS_ONLY, Row
from assay.tables.data.preregistration import POST_HOC
from assay.tables.frames import Cells, frame, share

_BOUNDS = """cost_per_solve_at_least cost_per_solve_at_most cost_per_run_at_least
    cost_per_run_at_most"""
_COLUMNS = f"""cost_usd cost_per_solve coverage cost_usd_at_most cost_per_run n_attempts solves
    calls unknown_calls {" ".join(Usage.__struct_fields__)} checks_usd n_checks voided_usd
    n_voided login_usd {_BOUNDS}"""


def costs(analysis: Analysis) -> pd.DataFrame:
    return frame(f"cell {_COLUMNS}", _by_cell(analysis))


def costs_by_phase(analysis: Analysis) -> pd.DataFrame:
    rows = (
        {"cell": cell, "phase": phase} | totals(rows) | _per_solve(analysis, cell, phase)
        for (cell, phase), rows in analysis.paid_by_phase.items()
    )
    return frame(f"cell phase {_COLUMNS}", rows)


def repriced_costs(analysis: Analysis) -> pd.DataFrame:
    """Each cell at the plan's prices, and then under each price table."""

    def rows() -> Iterator[Cells]:
        recorded = list(_by_cell(analysis))
        yield from (row | {"basis": RECORDED} for row in recorded)
        for name in analysis.design.accounting.price_tables:
            late = {} if analysis.planned_price_table(name) else {"analysis": POST_HOC}
            for row, was in zip(_by_cell(analysis.under(name)), recorded, strict=True):
                alike = row["coverage"] == was["coverage"]
                ratio = share(row["cost_usd"], was["cost_usd"]) if alike else None
                yield row | late | {"basis": name, "over_recorded": ratio}

    columns = f"""basis cell cost_usd over_recorded cost_per_solve cost_per_run coverage n_attempts
        solves {_BOUNDS}"""
    return frame(columns, rows())


def _by_cell(analysis: Analysis) -> Iterator[Cells]:
    for cell, rows in analysis.paid_by_cell.items():
        yield {"cell": cell} | totals(rows) | _per_solve(analysis, cell, analysis.phase)


def totals(rows: list[Row]) -> Cells:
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
        **(asdict(total_usage(usages)) if usages else {}),
        "checks_usd": _known_usd(checks),
        "n_checks": len(checks),
        "voided_usd": _known_usd(voided),
        "n_voided": len(voided),
        "login_usd": _known_usd([row for row in rows if row.usage_source == HARNESS_ONLY]),
    }


def known_usage(row: Row) -> Usage | None:
    """The tokens of those of an attempt's calls that reported them. None if none did."""
    if row.usage or not row.repriced:
        return row.usage
    return usage if (usage := row.repriced.spend.usage) != Usage() else None


def _known_usd(rows: list[Row]) -> Decimal | None:
    known = sum((row.known_usd for row in rows if row.known_usd), Decimal(0))
    return known if known or all(row.cost_usd is not None for row in rows) else None


def _per_solve(analysis: Analysis, cell: str, phase: str) -> Cells:
    """Every run counts. Leaving out those with an unknown call would leave out the longest."""
    sheets = [
        sheet
        for series, sheet in analysis.book.sheets.items()
        if (series.cell, series.phase) == (cell, phase)
    ]
    if not sheets:
        return {}
    sheet = ScoreMatrix.pooled(sheets)
    solves, graded = int((sheet.score == 1).sum()), int(np.isfinite(sheet.score).sum())
    known, most = float(np.nansum(sheet.cost[sheet.ran])), float(sheet.most_cost[sheet.ran].sum())
    least = known if known or most == 0 else None
    bounded = isfinite(most)
    totals_usd = {
        "": least if bounded else None,
        "_at_least": least,
        "_at_most": most if bounded else None,
    }
    return {"solves": solves} | {
        f"cost_per_{unit}{end}": usd / count if count and usd is not None else None
        for unit, count in (("solve", solves), ("run", graded))
        for end, usd in totals_usd.items()
    }
