"""Compares what each harness and provider says with what the gateway counted."""

from collections.abc import Iterator
from decimal import Decimal

from msgspec.structs import astuple

from assay.costs.components import KINDS
from assay.costs.usage import input_tokens, total_usage
from assay.tables.columns import check_row
from assay.tables.columns.costs import ReconciliationRow
from assay.tables.data.analysis import Analysis
from assay.tables.data.observations import HARNESS_ONLY, Row
from assay.tables.definitions.common import share

_DIFFERENCES = [f"{kind}_difference" for kind in KINDS]


def reconciliation(analysis: Analysis) -> Iterator[ReconciliationRow]:
    for cell, paid in analysis.paid_by_cell.items():
        for source in dict.fromkeys(row.usage_source for row in paid):
            rows = [row for row in paid if row.usage_source == source]
            yield {
                "cell": cell,
                "usage_source": source,
                **_reconcile(rows, source),
                **_stated(rows),
            }


def _reconcile(rows: list[Row], source: str) -> ReconciliationRow:
    reporting = [row for row in rows if row.reported_usage or row.reported_cost_usd]
    cells: ReconciliationRow = {"n_attempts": len(rows), "n_reporting": len(reporting)}
    if source == HARNESS_ONLY:
        return cells | {"reason": "with a login, there is only the harness's word"}
    if not reporting:
        return cells | {"reason": "the harness reported nothing"}
    return cells | _tokens(reporting) | _dollars(reporting)


def _stated(rows: list[Row]) -> ReconciliationRow:
    """Compare the provider's own cost with the plan's, over the calls whose answers state one."""
    found = [row.repriced.stated for row in rows if row.repriced and row.repriced.stated]
    if not found:
        return {}
    stated = sum((each.stated_usd for each in found), Decimal(0))
    priced = sum((each.priced_usd for each in found), Decimal(0))
    return {
        "stated_calls": sum(each.calls for each in found),
        "stated_usd": stated,
        "priced_usd": priced,
        "stated_difference_share": share(stated - priced, priced),
    }


def _tokens(rows: list[Row]) -> ReconciliationRow:
    pairs = [(row.usage, row.reported_usage) for row in rows if row.usage and row.reported_usage]
    if not pairs:
        return {"n_compared": 0}
    counted, reported = map(total_usage, zip(*pairs, strict=True))
    kinds = zip(_DIFFERENCES, astuple(reported), astuple(counted), strict=True)
    return {
        "n_compared": len(pairs),
        "exact_matches": sum(ours == theirs for ours, theirs in pairs),
        "input_tokens": input_tokens(counted),
        "reported_input_tokens": input_tokens(reported),
        **check_row(ReconciliationRow, {name: theirs - ours for name, theirs, ours in kinds}),
    }


def _dollars(rows: list[Row]) -> ReconciliationRow:
    pairs = [
        (row.cost_usd, row.reported_cost_usd)
        for row in rows
        if row.cost_usd is not None and row.reported_cost_usd is not None
    ]
    if not pairs:
        return {"n_cost_compared": 0}
    counted, reported = (sum(column, Decimal(0)) for column in zip(*pairs, strict=True))
    return {
        "n_cost_compared": len(pairs),
        "cost_usd": counted,
        "reported_cost_usd": reported,
        "cost_difference_usd": reported - counted,
        "cost_difference_share": share(reported - counted, counted),
    }
