"""Warns where one table casts doubt on the others, at the end of a run and in the report."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from assay.costs.prices import dollars
from assay.costs.stated import Stated
from assay.tables.columns.costs import ReconciliationRow
from assay.tables.columns.history import ServedModelsRow
from assay.tables.output.reading import is_written, known, read_rows
from assay.tables.output.text import plural

_MOST_OF_A_KIND = 5


def cautions(results: Path) -> list[str]:
    """Return a sentence for each cell that mixes model snapshots, or whose provider states other
    costs.
    """
    sentences = []
    for table, describe in (("served_models", _mixed_snapshots), ("reconciliation", _stated_costs)):
        if is_written(results, table):
            found = list(describe(results))
            sentences += found[:_MOST_OF_A_KIND]
            if rest := found[_MOST_OF_A_KIND:]:
                sentences.append(f"The table {table} has {len(rest):,} more such cases.")
    return sentences


def _mixed_snapshots(results: Path) -> Iterator[str]:
    mixed = defaultdict(list)
    for row in read_rows(results, ServedModelsRow):
        if row["snapshots"] > 1:
            runs = plural(row["n_attempts"], "run")
            mixed[row["cell"], row["model"]].append(f"{row['served_model']} in {runs}")
    for (cell, model), names in mixed.items():
        yield f"Cell {cell} mixes snapshots of {model}: {', and '.join(names)}."


def _stated_costs(results: Path) -> Iterator[str]:
    for row in read_rows(results, ReconciliationRow):
        if row["stated_calls"] is not None:
            stated, priced = known(row["stated_usd"]), known(row["priced_usd"])
            if Stated(row["stated_calls"], stated, priced).differs:
                yield (
                    f"The provider says that cell {row['cell']} cost {dollars(stated)}, where the "
                    f"plan's prices give {dollars(priced)}. See the table reconciliation."
                )
