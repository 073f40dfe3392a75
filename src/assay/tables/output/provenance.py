"""Describes what the results were made from. They are rebuilt whenever that description changes."""

import msgspec
from msgspec import Struct

from assay.common.files import remove_tree, write_atomically
from assay.errors import AssayError
from assay.record.anchors.trust import claimed_label
from assay.record.cache import open_record
from assay.record.checks import contamination_label
from assay.record.configurations import mixed_cells
from assay.record.entries import Void, blob_of
from assay.record.facts import Attempt
from assay.record.store import Record
from assay.study.layout import PROVENANCE, Study
from assay.study.parts import SYNTHESIS, is_synthesis
from assay.study.pins import Pins
from assay.tables.data.preregistration import overall
from assay.tables.output.receipts import altered_results, forget_results, write_result

PLAN = "results/plan.json"
_PROJECTIONS = (
    "tables",
    "costs",
    "runs",
    "traces",
    "diffs",
    "verdicts",
    "answers",
    "pools",
    "figures",
    "report.html",
    "preregistration.md",
)
_ENCODER = msgspec.json.Encoder(decimal_format="number")


class Amended(Struct, frozen=True):
    timing: str
    reason: str


class Provenance(Struct, frozen=True):
    """The contents of `results/provenance.json`."""

    study: str
    label: str
    analysis: str
    plan_hash: str
    ledger_entries: int
    ledger_head: str
    witnesses: list[str]
    amendments: list[Amended]
    code_at_freeze: Pins
    analysis_code: str
    recorded_analysis_code: str
    """The analysis code that the ledger names. It differs if a change was not recorded."""

    def stamps(self) -> dict[str, str]:
        """Return the values that every table row and run file is stamped with."""
        return {"label": self.label, "plan_hash": self.plan_hash, "ledger_head": self.ledger_head}


def own_labels(record: Record) -> list[str]:
    """Return the labels that must go with the study's own runs, wherever they are shown."""
    state, design = record.state, record.plan.design
    fate = "dropped" if design.unqualified == "drop" else "kept"
    restarted = SYNTHESIS in state.started and any(
        is_synthesis(key) and _restarted(tried) for key, tried in state.by_key.items()
    )
    conditions = {
        "scripted": design.scripted,
        "subscription": any(cell.login for cell in design.cells.values()),
        f"{len(design.refusals)} unqualified {fate}": design.refusals,
        "with outside patches": any(cell.predictions for cell in design.cells.values()),
        "halted": state.closed,
        "with voids": any(isinstance(each.body, Void) for each in state.interventions),
        "with restarted syntheses": restarted,
        "mixed configurations": mixed_cells(record),
    }
    earned = (label for label, holds in conditions.items() if holds)
    return list(filter(None, [design.label, *earned, contamination_label(record)]))


def _restarted(attempts: list[Attempt]) -> bool:
    """Return whether an earlier attempt could have shown an answer.

    One that never started cannot.
    """
    earlier = (each.finish for each in attempts[:-1] if each.finish)
    return any(finish.cause != "setup" or finish.spend.calls for finish in earlier)


def provenance(record: Record) -> Provenance:
    state, design = record.state, record.plan.design
    assert state.freeze
    labels = [
        *own_labels(record),
        *(label for each in design.imports.values() for label in each.labels),
    ]
    if design.imports:
        labels += ["with imports", "not concurrent"] if design.cells else ["imported"]
    if design.cells:  # A signature on imported results says nothing of how they were made.
        labels.append(claimed_label(record))
    amendments = [
        Amended(each.timing if design.cells else "after scores", record.blobs.get(reason).decode())
        for each in state.amendments
        if (reason := blob_of(each.files, "reason"))
    ]
    return Provenance(
        study=design.study,
        label=", ".join(dict.fromkeys(filter(None, labels))),
        analysis=overall(record),
        plan_hash=record.plan_hash,
        ledger_entries=record.ledger.size,
        ledger_head=record.ledger.head,
        witnesses=[witness.name for witness in design.witnesses],
        amendments=amendments,
        code_at_freeze=state.freeze.code,
        analysis_code=record.analysis_code,
        recorded_analysis_code=state.analysis_code.analysis,
    )


def to_json(value: object) -> bytes:
    return msgspec.json.format(_ENCODER.encode(value)) + b"\n"


def results_are_current(record: Record) -> bool:
    """Return whether results/ was made from this record and code, and is unedited."""
    path = record.study.root / PROVENANCE
    same = record.frozen and path.exists() and path.read_bytes() == to_json(provenance(record))
    return same and not altered_results(record.study)


def write_provenance(record: Record) -> None:
    write_atomically(record.study.root / PROVENANCE, to_json(provenance(record)))


def start_results(record: Record) -> None:
    """Delete the earlier results, so that no stale file can pass for a fresh one."""
    results = record.study.root / "results"
    forget_results(record.study)
    (record.study.root / PROVENANCE).unlink(missing_ok=True)
    for name in _PROJECTIONS:
        remove_tree(results / name)
    write_result(record.study, PLAN, to_json(record.plan.without_salts()))


def open_checked(study: Study) -> Record:
    """Open the record, and refuse if it has changed since its checksum was written."""
    record = open_record(study)
    if not results_are_current(record):
        raise AssayError("The record has changed since its checksum. Run the same command.")
    return record
