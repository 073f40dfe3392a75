"""Keeps an amendment from undoing what has been run of an evidence task."""

from collections.abc import Mapping

import msgspec

from assay.errors import AssayError
from assay.record.entries import Blob
from assay.record.store import Record
from assay.study.design import Design
from assay.study.parts import SYNTHESIS, output_of
from assay.study.plan import Plan
from assay.tasks.evidence.task import Commitments

_AFRESH = "or start afresh under a new `study` name."


def keep_syntheses(record: Record, design: Design) -> None:
    """Refuse a design that leaves out an output which has been synthesized.

    Under another name, the same worker on the same task would get a second synthesis.
    """
    planned = set(design.parts.all_outputs() if design.synthesizes else ())
    if lost := record.state.synthesized - planned:
        raise AssayError(
            f"{min(lost)} has its one primary {SYNTHESIS}, so no amendment may take it out of the "
            f"results. Keep its task, decomposition, cell and repeat, and `{SYNTHESIS}:`; {_AFRESH}"
        )


def keep_decompositions(record: Record, plan: Plan, new_tests: Mapping[str, bytes]) -> None:
    """Refuse a plan that changes the prompts of a decomposition which has runs."""
    outputs = {output_of(each.start.key) for each in record.state.runs() if each.start.key.part}
    for task, name in sorted({(output.task, output.part) for output in outputs}):
        if (stored := new_tests.get(plan.tests.get(task, ""))) is None:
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
