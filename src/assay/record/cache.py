"""The record that the gate has already read, for the jobs that are forked from it."""

from assay.record.store import Record
from assay.study.layout import Study

_records: dict[Study, Record] = {}


def cache_record(record: Record) -> None:
    _records[record.study] = record


def open_record(study: Study) -> Record:
    """Reads only the entries that are new, if it can. The gate itself always reads them all."""
    if record := _records.get(study):
        record.ledger.refresh()
    return record or Record(study)
