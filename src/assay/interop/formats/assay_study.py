"""Reads another Assay study, from its verified record alone. Nothing in its folder is changed."""

from decimal import Decimal

from msgspec import to_builtins
from msgspec.structs import astuple, replace

from assay.costs.prices import dollars
from assay.errors import AssayError
from assay.gateway.conversation import turns_of
from assay.interop.dialogue import encode_turns
from assay.interop.reading import SourceReading, model_settings
from assay.interop.settings import EVERY_TASK, Variant, stated
from assay.interop.source import Source
from assay.record import integrity
from assay.record.entries import blob_of
from assay.record.imports import Run
from assay.record.store import Record
from assay.study.cells import Cell
from assay.study.config.reader import Config
from assay.study.keys import Key
from assay.study.layout import CONFIG
from assay.study.plan import Plan
from assay.tables.data.observations import Row, load_rows
from assay.tables.data.outputs import output_rows
from assay.tables.output.provenance import own_labels


def read(source: Source) -> SourceReading | None:
    if not (source.path / CONFIG).is_file():
        return None
    try:
        record = Record(Config(source.path).study)
        integrity.verify(record)
        if not _is_graded(record):
            raise AssayError("It is not finished and graded. `assay run` it first.")
    except AssayError as error:
        raise AssayError(f"The study {source.path}: {error}") from None
    design = record.plan.design
    reading = SourceReading(
        "assay", task_labels=design.task_labels(), tasks=design.tasks, metered=True
    )
    reading.labels = ["not concurrent", *own_labels(record)]
    rows = load_rows(record)
    planned = {replace(key, part="") for key in design.all_keys()}
    own, left_usd = [], Decimal(0)
    for row in rows:
        if Key(row.phase, row.task, row.cell, row.repeat) in planned:
            own.append(row)
        elif row.repriced and row.known_usd:
            left_usd += row.known_usd
    if design.has_packets:
        reading.runs += map(_as_run, output_rows(record, rows))
    else:
        own.sort(key=lambda row: list(design.cells).index(row.cell))
        reading.runs += (_run(record, row, reading) for row in own)
    if left_usd:
        reading.notes.append(f"Left out: {dollars(left_usd)} for checks and unplanned runs.")
    for name, cell in design.cells.items():
        reading.variants[name] = _variant(name, cell, record.plan).without(source.choices.pool)
    for imported in record.imports:
        for name, stored in (imported.cells or {}).items():
            variant = Variant(name, stored.settings).without(source.choices.pool)
            reading.variants[name] = reading.variants.get(name, variant).joined(variant)
        for run in imported.runs:
            files = (reading.attach(blob.kind, record.blobs.get(blob)) for blob in run.files)
            reading.runs.append(replace(run, files=sum(files, ())))
        reading.labels += imported.labels
    return reading


def _variant(name: str, cell: Cell, plan: Plan) -> Variant:
    program = plan.programs.get(name)
    settings = {
        "harness": cell.harness,
        **to_builtins(cell.chosen()),
        **model_settings(cell.model),
        "version": program.version if program else cell.version,
        "limits": to_builtins(cell.limits),
        "script": to_builtins(plan.design.scripted.get(cell.model or "")),
    }
    return Variant(name, {EVERY_TASK: stated(settings)})


def _is_graded(record: Record) -> bool:
    if not record.frozen:
        return False
    design = record.plan.design
    return (
        not record.state.running
        and not record.state.blocks_to_run(design)
        and not any(map(record.lacks_scores, design.blocks()))
    )


def _run(record: Record, row: Row, reading: SourceReading) -> Run:
    def content(kind: str) -> bytes | None:
        blob = blob_of(row.files, kind)
        return record.blobs.get(blob) if blob else None

    files = (
        reading.attach("patch", content("patch"))
        + reading.attach("test_log", content("test_log"))
        + reading.attach("dialogue", encode_turns(turns_of(content("transcript") or b"")))
    )
    return replace(_as_run(row), files=files)


def _as_run(row: Row) -> Run:
    return replace(Run(*astuple(row)[: len(Run.__struct_fields__)]), files=())
