"""Writes every model call with its price, and each attempt's totals for the tables to read."""

import csv
import io

import msgspec

from assay.record.store import Record
from assay.tables.columns import check_row, columns_of
from assay.tables.columns.costs import CallsRow
from assay.tables.data.repricing import (
    SPEND,
    Repriced,
    call_cells,
    reprice_all,
)
from assay.tables.output.provenance import provenance
from assay.tables.output.receipts import write_result
from assay.tables.output.text import csv_cell

CALLS = "results/costs/calls.csv"


def write_calls(record: Record) -> None:
    prices, label = record.plan.prices, provenance(record).label
    columns = [column.name for column in columns_of(CallsRow)]
    spends: dict[int, Repriced] = {}
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(columns)
    for attempt, calls, repriced in reprice_all(record):
        key, spends[attempt.seq] = attempt.start.key, repriced
        for call in calls:
            row: CallsRow = {
                "phase": key.phase,
                "task": key.task,
                "cell": key.cell,
                "repeat": key.repeat,
                "attempt": attempt.start.attempt,
                "label": label,
                "part": key.part,
                **call_cells(call, prices),
            }
            table.writerow(map(csv_cell, map(check_row(CallsRow, row).get, columns)))
    write_result(record.study, CALLS, text.getvalue().encode())
    write_result(record.study, SPEND, msgspec.json.encode(spends))
