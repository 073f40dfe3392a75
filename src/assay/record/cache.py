"""Keeps the record that the gate has read, so that jobs forked from it need not read it again."""

from assay.record.store import Record
from assay.study.layout import Study

_records: dict[Study, Record] = {}


def cache_record(record: Record) -> None:
    _records[record.study] = record


def open_record(study: Study) -> Record:
    """Open a study's record. If it is cached, only its new entries are read.

    The gate does not use this, since it must verify every entry.
    """
    if record := _records.get(study):
        record.ledger.refresh()
    return record or Record(study)
