"""Divides each cell's dollars by kind of token, and by the model that was called."""

from collections.abc import Iterator
from decimal import Decimal
from statistics import median

from assay.costs.components import KINDS, Charge, total_parts
from assay.costs.usage import input_tokens, total_usage
from assay.record.entries import Usage
from assay.tables.columns import check_row
from assay.tables.columns.costs import CostComponentsRow, CostsByModelRow
from assay.tables.data.analysis import Analysis
from assay.tables.data.observations import Row
from assay.tables.data.repricing import token_columns
from assay.tables.definitions.common import share
from assay.tables.definitions.costs import known_usage, totals


def cost_components(analysis: Analysis) -> Iterator[CostComponentsRow]:
    for (cell, phase), rows in analysis.paid_by_phase.items():
        yield {"cell": cell, "phase": phase, **_dollars(rows), **_tokens(rows)}


def costs_by_model(analysis: Analysis) -> Iterator[CostsByModelRow]:
    for cell, paid in analysis.paid_by_cell.items():
        by_model: dict[str, list[Charge]] = {}
        for charge in (charge for row in paid for charge in row.charges):
            by_model.setdefault(charge.model, []).append(charge)
        of_cell = sum(row.known_usd or 0 for row in paid)
        for model, charges in sorted(by_model.items()):
            spends = [charge.spend for charge in charges]
            known = sum((spend.cost_usd for spend in spends), Decimal(0))
            at_most = sum((spend.charged_usd for spend in spends), Decimal(0))
            usage = total_usage(spend.usage for spend in spends)
            cost = known if known or not at_most else None
            yield {
                "cell": cell,
                "model": model,
                "n_attempts": len(spends),
                "calls": sum(spend.calls for spend in spends),
                "unknown_calls": sum(spend.unknown_calls for spend in spends),
                "cost_usd": cost,
                "cost_usd_at_most": at_most,
                "share_of_cell": share(cost, of_cell),
                **token_columns(CostsByModelRow, usage if usage != Usage() else None),
            }


def _dollars(rows: list[Row]) -> CostComponentsRow:
    total = totals(rows)
    cells: CostComponentsRow = {
        "n_attempts": total["n_attempts"],
        "cost_usd": total["cost_usd"],
        "coverage": total["coverage"],
    }
    if (cost := total["cost_usd"]) is None:
        return cells
    parts = total_parts(charge.parts_usd for row in rows for charge in row.charges)
    if any(row.repriced for row in rows):  # an import has a total, and no calls to price
        for kind, usd in zip(KINDS, parts, strict=True):
            cells |= check_row(
                CostComponentsRow, {f"{kind}_usd": usd, f"{kind}_cost_share": share(usd, cost)}
            )
    return cells | {"unitemised_usd": cost - sum(parts)}


def _tokens(rows: list[Row]) -> CostComponentsRow:
    """Count the tokens of every call whose usage is known, as the dollars do."""
    whole = [row for row in rows if row.usage]
    runs = [input_tokens(usage) for row in rows if row.counted and (usage := known_usage(row))]
    cells: CostComponentsRow = {
        "median_input_tokens": float(median(runs)) if runs else None,
        "n_input_tokens": len(runs),
        "usage_coverage": len(whole) / len(rows),
    }
    usage = total_usage(filter(None, map(known_usage, rows)))
    if usage == Usage() and len(whole) < len(rows):
        return cells
    inclusive = input_tokens(usage)
    cache_share = share(usage.cache_read_tokens, inclusive)
    return {
        **cells,
        **token_columns(CostComponentsRow, usage),
        "input_tokens": inclusive,
        "cache_share": cache_share,
    }
