"""Writes every model call with its price, and each attempt's totals for the tables to read."""

import csv
import io

import msgspec

from assay.record.entries import Usage
from assay.record.store import Record
from assay.tables.data.repricing import (
    _ANSWER,
    _CALL,
    _ORIGIN,
    SPEND,
    Repriced,
    call_cells,
    reprice_all,
)
from assay.tables.output.provenance import provenance
from assay.tables.output.receipts import write_result
from assay.tables.output.text import csv_cell

CALLS = "results/costs/calls.csv"

_KEY = ("phase", "task", "cell", "repeat", "attempt")
_COLUMNS = (
    *(*_KEY, "call", *_CALL, *Usage.__struct_fields__, "cost_usd", "cost_usd_at_most", "label"),
    *("started", *_ORIGIN, "part", *_ANSWER),
)


def write_calls(record: Record) -> None:
    prices, label = record.plan.prices, provenance(record).label
    spends: dict[int, Repriced] = {}
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(_COLUMNS)
    for attempt, calls, repriced in reprice_all(record):
        key, spends[attempt.seq] = attempt.start.key, repriced
        place = key.phase, key.task, key.cell, key.repeat, attempt.start.attempt
        shared = dict(zip(_KEY, place, strict=True), label=label, part=key.part)
        for call in calls:
            cells = shared | call_cells(call, prices)
            table.writerow([csv_cell(cells[column]) for column in _COLUMNS])
    write_result(record.study, CALLS, text.getvalue().encode())
    write_result(record.study, SPEND, msgspec.json.encode(spends))
