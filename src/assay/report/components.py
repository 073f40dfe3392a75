"""Groups each cell's dollars into the components that the figure shows."""

from collections import defaultdict
from decimal import Decimal

from assay.tables.columns.costs import CostComponentsRow

UNITEMISED = "not itemised"
COMPONENTS = ("uncached input", "cache reads", "cache writes", "output", UNITEMISED)

Parts = dict[str, Decimal]


def components_by_cell(table: list[CostComponentsRow]) -> dict[str, Parts]:
    """Add up each cell's dollars by component, over all phases."""
    cells: dict[str, Parts] = defaultdict(lambda: defaultdict(Decimal))
    for row in table:
        writes = (row["cache_write_usd"] or 0) + (row["cache_write_1h_usd"] or 0)
        parts = (
            row["uncached_input_usd"],
            row["cache_read_usd"],
            writes,
            row["output_usd"],
            row["unitemised_usd"],
        )
        for name, usd in zip(COMPONENTS, parts, strict=True):
            cells[row["cell"]][name] += usd or 0
    return cells
