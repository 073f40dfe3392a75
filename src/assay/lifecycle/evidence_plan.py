"""Commits to evidence tasks, and keeps an amendment from undoing what has been run of them."""

from collections.abc import Collection

import msgspec

from assay.common.terminal import say
from assay.errors import AssayError
from assay.record.entries import Blob
from assay.record.store import Record
from assay.study.design import Design
from assay.study.parts import SYNTHESIS, output_of
from assay.study.plan import Plan
from assay.tasks.evidence.task import Commitments, EvidenceTask
from assay.tasks.suite import Suite

_AFRESH = "or start afresh under a new `study` name."


def qualify_evidence(suite: Suite, tasks: Collection[str]) -> dict[str, bytes]:
    """The commitments of each, as stored. Names every bad task, not just the first."""
    if tasks:
        say(f"Qualifying {len(tasks)} task(s): a verbatim excerpt must be able to earn each pair.")
    stored, bad = {}, []
    for task in tasks:
        try:
            stored[task] = msgspec.json.encode(EvidenceTask(suite, task).qualify())
            suite.prepared(task)  # a setup that fails must do so before any run
        except AssayError as error:
            bad.append(f"\n  {task}:" + "".join(f"\n    {line}" for line in str(error).split("\n")))
    if bad:
        raise AssayError(
            f"Nothing was spent. Fix or remove the tasks that do not qualify:{''.join(bad)}"
        )
    return stored


def require_decompositions(design: Design) -> None:
    """A plan may be frozen without them, so that the planner's calls have a record to go in."""
    bare = [name for name, task in design.tasks.items() if not task.decompositions]
    if design.has_packets and bare:
        raise AssayError(
            f"{len(bare)} task(s), such as {bare[0]}, have no decomposition. Nothing was spent. "
            "Write `decompositions:` in task.yaml, or draft them with `assay decompose`."
        )


def keep_syntheses(record: Record, design: Design) -> None:
    """Under another name, the same worker on the same task would get a second synthesis."""
    planned = set(design.parts.all_outputs() if design.synthesizes else ())
    for output in sorted(record.state.synthesized - planned):
        raise AssayError(
            f"{output} has its one primary {SYNTHESIS}, so no amendment may take it out of the "
            f"results. Keep its task, decomposition, cell and repeat, and `{SYNTHESIS}:`; {_AFRESH}"
        )


def keep_decompositions(record: Record, plan: Plan, new_blobs: dict[str, bytes]) -> None:
    """`new_blobs` are by digest. One that has runs must be what it was when they were made."""
    outputs = {output_of(each.start.key) for each in record.state.runs() if each.start.key.part}
    for task, name in sorted({(output.task, output.part) for output in outputs}):
        if (stored := new_blobs.get(plan.tests.get(task, ""))) is None:
            continue
        now = msgspec.json.decode(stored, type=Commitments).decompositions.get(name)
        was = next(
            record.decode(Blob("tests", each.tests[task]), Commitments).decompositions[name]
            for each in reversed(record.plan_history)
            if task in each.design.tasks and name in each.design.tasks[task].decompositions
        )
        if now not in (None, was):
            raise AssayError(
                f"Decomposition {name} of task {task} has runs, so its prompts cannot be amended. "
                f"Add one under another name, {_AFRESH}"
            )
