"""Reads what a study's checks found: those for model drift, for canaries and for live agents.

`Finding` is stored in the record. Add fields with defaults; never rename or reinterpret one.
"""

from collections.abc import Iterator
from datetime import date
from typing import Literal

from msgspec import Struct

from assay.record.entries import blob_of
from assay.record.facts import Attempt
from assay.record.store import Record
from assay.study.design import Design

DRIFT, CANARY, LIVE = "_drift", "_canary", "_live"
"""The phase of each kind of check."""
NO_TASK = "-"
PROOF = "proof.txt"
"""The file that a live check asks the agent to make."""

Result = Literal["passed", "failed", "inconclusive"]


class Probed(Struct, frozen=True):
    """The result of asking a model to finish one canary."""

    canary: str
    """The commitment to the canary, which does not give its text away."""
    tasks: tuple[str, ...]
    """The tasks whose content holds the canary."""
    emitted: bool


class Finding(Struct, frozen=True):
    """What one check found. It is stored as a `finding` blob."""

    result: Result
    model: str | None = None
    """The model that was checked, as `provider/name`."""
    said_cutoff: date | None = None
    """The first day of the month that the model gave as its own cutoff."""
    advice: str = ""
    canaries: tuple[Probed, ...] = ()
    """The canaries that need not be put to this model again."""


def finding_of(record: Record, attempt: Attempt) -> Finding:
    """Return what a check found. One that was killed or interrupted is inconclusive."""
    if blob := blob_of(attempt.files, "finding"):
        return record.decode(blob, Finding)
    finish = attempt.finish
    if attempt.start.key.phase != LIVE or not finish or finish.cause in ("killed", "interrupted"):
        return Finding("inconclusive")
    patch = blob_of(attempt.files, "patch")
    made = patch and f"diff --git a/{PROOF} ".encode() in record.blobs.get(patch)
    # The limits on money and turns are the check's or the cell's own, and no sign of a fault.
    sound = finish.outcome in ("completed", "ceiling_budget", "ceiling_tool_calls")
    return Finding("passed" if made and sound else "failed")


def note_of(record: Record, attempt: Attempt) -> str:
    """Return a check's explanation on one line, or an empty string."""
    blob, finish = blob_of(attempt.files, "note"), attempt.finish
    if finish and finish.outcome == "completed" and attempt.start.key.phase == LIVE:
        failed = finding_of(record, attempt).result == "failed"
        return f"The agent finished, but no tool call made {PROOF}." if failed else ""
    return " ".join(record.blobs.get(blob).decode().split()) if blob else ""


def probes(record: Record) -> Iterator[tuple[Finding, Probed]]:
    """Yield each canary that was put to a model, with the finding that holds it."""
    for attempt in record.state.checks:
        if attempt.start.key.phase == CANARY:
            finding = finding_of(record, attempt)
            yield from ((finding, probed) for probed in finding.canaries)


def tasks_of(probed: Probed, design: Design) -> list[str]:
    """Return the tasks that hold a canary, or that held it when it was checked.

    To stop declaring a canary, or to rename its task, does not undo what was found.
    """
    return [
        name
        for name, task in design.tasks.items()
        if name in probed.tasks or probed.canary in task.canaries
    ]


def emissions(record: Record) -> dict[str, list[str]]:
    """Map each model that the study still has to the tasks whose canary it finished."""
    design = record.plan.design
    models = {model for cell in design.cells.values() for model in cell.models}
    found: dict[str, set[str]] = {}
    for finding, probed in probes(record):
        if probed.emitted and finding.model in models:
            tasks = tasks_of(probed, design)
            if tasks or probed.canary in design.contamination.canaries:
                found.setdefault(finding.model, set()).update(tasks or probed.tasks)
    return {model: sorted(tasks) for model, tasks in found.items()}


def contamination_label(record: Record) -> str:
    """Return the label that every result must carry if a canary was emitted, or else ""."""
    return "canary emitted" if emissions(record) else ""
