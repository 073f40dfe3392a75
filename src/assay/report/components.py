"""What each cell's dollars bought, as the figure shows it."""

from collections import defaultdict
from decimal import Decimal

from assay.tables.output.summary import Row

UNITEMISED = "not itemised"
COMPONENTS = {
    "uncached input": ("uncached_input_usd",),
    "cache reads": ("cache_read_usd",),
    "cache writes": ("cache_write_usd", "cache_write_1h_usd"),
    "output": ("output_usd",),
    UNITEMISED: ("unitemised_usd",),
}
"""The columns of `cost_components` that make up each."""

Parts = dict[str, Decimal]


def components_by_cell(table: list[Row]) -> dict[str, Parts]:
    cells: dict[str, Parts] = defaultdict(lambda: defaultdict(Decimal))
    for row in table:
        for name, columns in COMPONENTS.items():
            cells[row["cell"]][name] += sum(Decimal(row[column] or 0) for column in columns)
    return cells
