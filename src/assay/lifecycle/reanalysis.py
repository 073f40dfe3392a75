"""Puts a change of the analysis code on the record, with the figures that the old code showed.

Until the code changes, the figures are kept in secrets/, where deleting results/ does not lose
them. Appending them at once would move the head that every table is stamped with.
"""

import csv
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from assay.common.files import locked, write_atomically
from assay.common.terminal import say
from assay.errors import AssayError
from assay.record.entries import Reanalyse
from assay.record.history import head_at
from assay.record.integrity import anchor, check_anchors
from assay.record.store import Record
from assay.study.layout import PROVENANCE, Study
from assay.study.pins import analysis_pin, current_pins
from assay.study.secrets import SIGNING_KEY, read_secret
from assay.tables.output.headlines import HEADLINES, Figures, Headline, headlines
from assay.tables.output.reading import is_written, read_table


class _Stamp(Struct):
    """The fields that every release has written in results/provenance.json."""

    analysis_code: str
    ledger_entries: int
    ledger_head: str


def keep_figures(record: Record, names: Collection[str]) -> None:
    """Keep the headline figures of the tables `names`, which have just been written."""
    study, recorded = record.study, record.state.analysis_code.analysis
    if recorded != analysis_pin() or not (_is_author(study) and HEADLINES.keys() & names):
        return
    with locked(study.cache / "figures"), suppress(OSError):  # secrets may be mounted read-only
        size, head = record.ledger.size, record.ledger.head
        kept = _read_kept(study)
        earlier = kept.tables if kept and (kept.code, kept.head) == (recorded, head) else {}
        figures = Figures(recorded, size, head, earlier | _read_tables(study, names))
        write_atomically(_path(study), msgspec.json.encode(figures, order="sorted"))


def record_analysis_code(record: Record) -> None:
    """Append a `reanalyse` entry if the analysis code is not the one on the record.

    Only the study's author can do that. Anyone else is told that their results come from other
    code.
    """
    was, now = record.state.analysis_code.analysis, analysis_pin()
    if was == now:
        return
    news = f"The analysis code is {now}, and the record's is {was}."
    if obstacle := _obstacle(record):
        say(f"{news} These results are rebuilt with it, and that is not recorded. {obstacle}")
        return
    with record.ledger.writing() as state:
        if state.analysis_code.analysis != was:
            return
        figures = _last_shown(record, was)
        files = [record.blobs.put("figures", msgspec.json.encode(figures))] if figures else []
        record.ledger.append(Reanalyse(current_pins()), *files)
    anchor(record)
    shown = " The table `corrections` has its earlier figures beside the new." if figures else ""
    say(f"{news} The change is now recorded, and every run is kept.{shown}")


def _obstacle(record: Record) -> str | None:
    """Return why the change cannot be recorded now, or None if it can."""
    if not _is_author(record.study):
        return f"To record it takes {record.study.show(record.study.secrets)}."
    try:
        check_anchors(record, record.plan.design.witnesses)
    except AssayError as error:
        return f"Delete results/ and run again once this is put right: {error}"
    return None


def _last_shown(record: Record, code: str) -> Figures | None:
    """Return the figures that `code` last made from this ledger.

    If none were kept, as when secrets/ was read-only, they may still be in results/.
    """
    for figures in (_read_kept(record.study), _read_results(record.study)):
        if figures and figures.code == code and head_at(record, figures.entries) == figures.head:
            return figures
    return None


def _read_results(study: Study) -> Figures | None:
    with suppress(FileNotFoundError, ValueError, csv.Error, AttributeError):
        stamp = msgspec.json.decode((study.root / PROVENANCE).read_bytes(), type=_Stamp)
        if tables := _read_tables(study, HEADLINES):
            return Figures(stamp.analysis_code, stamp.ledger_entries, stamp.ledger_head, tables)
    return None


def _read_kept(study: Study) -> Figures | None:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode(_path(study).read_bytes(), type=Figures)
    return None


def _read_tables(study: Study, names: Collection[str]) -> dict[str, list[Headline]]:
    results = study.root / "results"
    return {
        name: headlines(name, read_table(results, name))
        for name in HEADLINES
        if name in names and is_written(results, name)
    }


def _is_author(study: Study) -> bool:
    return read_secret(study, SIGNING_KEY) is not None


def _path(study: Study) -> Path:
    return study.secrets / "last-figures.json"
