"""Sentences for the end of a run and the top of the report, where a table casts doubt on others."""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

from assay.costs.prices import dollars
from assay.costs.stated import Stated
from assay.tables.output.summary import Row, read_table
from assay.tables.output.text import plural

_MOST_OF_A_KIND = 5


def cautions(results: Path) -> list[str]:
    sentences = []
    for table, describe in (("served_models", _mixed_snapshots), ("reconciliation", _other_bills)):
        if (results / f"tables/{table}.csv").exists():
            found = list(describe(read_table(results, table)))
            sentences += found[:_MOST_OF_A_KIND]
            if rest := found[_MOST_OF_A_KIND:]:
                sentences.append(f"The table {table} has {len(rest):,} more such cases.")
    return sentences


def _mixed_snapshots(rows: list[Row]) -> Iterator[str]:
    mixed = defaultdict(list)
    for row in rows:
        if int(row["snapshots"]) > 1:
            runs = plural(int(row["n_attempts"]), "run")
            mixed[row["cell"], row["model"]].append(f"{row['served_model']} in {runs}")
    for (cell, model), names in mixed.items():
        yield f"Cell {cell} mixes snapshots of {model}: {', and '.join(names)}."


def _other_bills(rows: list[Row]) -> Iterator[str]:
    for row in rows:
        if row.get("stated_calls"):
            stated, priced = Decimal(row["stated_usd"]), Decimal(row["priced_usd"])
            if Stated(int(row["stated_calls"]), stated, priced).differs:
                yield (
                    f"The provider says that cell {row['cell']} cost {dollars(stated)}, where the "
                    f"plan's prices give {dollars(priced)}. See the table reconciliation."
                )
