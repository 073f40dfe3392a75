"""The rules that keep an amendment from misdescribing finished runs.

A cell's or task's identity cannot change once it has runs. A change to the other conditions of a
run makes it outdated, and the user must then choose to buy it again or, in some cases, to keep it.

`freezing.amend` makes the amendment, and calls these rules. `study/conditions.py` lists the
conditions.
"""

from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from typing import Literal

import msgspec

from assay.costs.prices import dollars
from assay.errors import AssayError
from assay.lifecycle.validation import list_edits
from assay.record.configurations import plan_index
from assay.record.entries import Blob
from assay.record.facts import Attempt
from assay.record.store import Record
from assay.study.conditions import conditions_of
from assay.study.design import Design
from assay.study.keys import Key
from assay.study.plan import Plan

_IDENTITY = ("harness", "command", "model", "predictions")


def refuse_changed_identity(record: Record, design: Design) -> None:
    """Refuse a design in which a phase, cell or task that has runs would mean something else."""
    if record.state.closed and set(design.all_keys()) - set(record.plan.design.all_keys()):
        raise AssayError("The study is closed, so no run can be added. Use a new `study` name.")
    designs = [plan.design for plan in record.plan_history]
    cells = {name: cell for each in designs for name, cell in each.cells.items()}
    tasks = {name: task for each in designs for name, task in each.tasks.items()}
    for name in record.state.started & design.schedule.keys():
        then = next(each.schedule[name] for each in reversed(designs) if name in each.schedule)
        planned = design.schedule[name]
        if (then.pool or planned.pool) and then.choice != planned.choice:
            raise AssayError(
                f"Phase {name} has runs, so the choice of its pool cannot be amended. "
                "Add a phase under another name, or start afresh under a new `study` name."
            )
    for attempt in record.state.runs():
        key = attempt.start.key
        if attempt.finish and attempt.finish.interrupted and not attempt.finish.spend.calls:
            continue
        was, now = cells[key.cell], design.cells.get(key.cell)
        if now and any(getattr(was, name) != getattr(now, name) for name in _IDENTITY):
            what = "predictions" if was.predictions else "harness, command and model"
            raise AssayError(
                f"Cell {key.cell} has runs, so its {what} cannot be amended. "
                "Add a cell under another name, or start afresh under a new `study` name."
            )
        task = design.tasks.get(key.task)
        if task and task.source != tasks[key.task].source:
            why = (
                "which read its old corpus"
                if key.part
                else "whose patches fit only the code they started from"
            )
            raise AssayError(
                f"Task {key.task} has runs, {why}. "
                "Rename the task's folder, or start afresh under a new `study` name."
            )
        if task and task.files["prompt.md"] != tasks[key.task].files["prompt.md"]:
            raise AssayError(
                f"Task {key.task} has runs, which answered its old prompt. "
                "Rename the task's folder, or start afresh under a new `study` name."
            )


Remedy = Literal["rerun", "keep"]
"""What the user has chosen for outdated runs: to void them and buy them again, or to keep them."""

_WORKSPACE = ("workspace",)


@dataclass(frozen=True)
class Outdated:
    """A finished run whose conditions differ from the new plan's, and the paths that differ."""

    attempt: Attempt
    differences: set[tuple[str, ...]]

    @property
    def may_stay(self) -> bool:
        """Tell whether only limits or the machine differ, so that the user may keep the run."""
        return all(path[0] in ("limits", "machine") for path in self.differences)


class _Base(msgspec.Struct):
    """The commit of a task's workspace, as its `tests` blob names it."""

    base: str | None = None


def settle_outdated(
    record: Record, plan: Plan, new_tests: dict[str, bytes], remedy: Remedy | None
) -> list[Attempt]:
    """Return the runs to void before the amendment, or refuse it if `remedy` does not cover them.

    `new_tests` holds the amendment's new `tests` blobs, by digest.
    """
    outdated = _find_outdated(record, plan, new_tests)
    scored = [each for each in outdated if each.attempt.gradable]
    obstacle = _obstacle_to_a_rerun(record, outdated)
    if remedy == "rerun" and not obstacle:
        return [each.attempt for each in outdated]
    may_stay = all(each.may_stay for each in scored)
    if not scored or (remedy == "keep" and may_stay):
        return []
    attempts = [each.attempt for each in scored]
    names = {".".join(path[1:] or path) for each in scored for path in each.differences}
    ways = [
        "to compare the two, undo the edit and add a cell or task under another name",
        obstacle or "to void these runs and buy them again, add --rerun",
    ]
    if may_stay:
        ways.append("to keep them, labelled `mixed configurations`, add --keep-runs")
    raise AssayError(
        f"Nothing was amended. {describe_runs(attempts)} were made before this change to "
        f"{list_edits(sorted(names))}, so their scores are not the new plan's:"
        + "".join(f"\n  {way}" for way in ways)
    )


def describe_runs(attempts: list[Attempt]) -> str:
    cells = Counter(attempt.start.key.cell for attempt in attempts)
    cost = sum((each.finish.spend.cost_usd for each in attempts if each.finish), Decimal(0))
    listed = ", ".join(f"{count} of cell {cell}" for cell, count in sorted(cells.items()))
    return f"{len(attempts)} finished run(s) ({listed}; {dollars(cost)})"


def _find_outdated(record: Record, plan: Plan, new_tests: dict[str, bytes]) -> list[Outdated]:
    """List the outdated runs. A difference that an earlier amendment accepted does not count."""
    history = record.plan_history

    @cache
    def planned(index: int) -> set[Key]:
        return set(history[index].design.all_keys())

    @cache
    def base(tests: str | None) -> str | None:
        if tests in new_tests:
            return msgspec.json.decode(new_tests[tests], type=_Base).base
        return record.decode(Blob("tests", tests), _Base).base if tests else None

    known: dict[tuple[int, str, str, str], set[tuple[str, ...]]] = {}

    def differences(index: int, key: Key) -> set[tuple[str, ...]]:
        if (kind := (index, key.phase, key.cell, key.task)) not in known:
            known[kind] = conditions_of(history[index], key).differences(conditions_of(plan, key))
            was, now = (base(each.tests.get(key.task)) for each in (history[index], plan))
            if was and now and was != now and not plan.design.cell_of(key).predictions:
                known[kind].add(_WORKSPACE)
        return known[kind]

    found = []
    for key in plan.design.all_keys():
        attempt = record.state.final.get(key)
        if attempt and (changed := differences(first := plan_index(record, attempt), key)):
            later = reversed(range(first, len(history)))
            last = next((index for index in later if key in planned(index)), first)
            if changed := changed & differences(last, key):
                found.append(Outdated(attempt, changed))
    return found


def _obstacle_to_a_rerun(record: Record, outdated: list[Outdated]) -> str | None:
    if record.state.closed:
        return "the study is closed, so they cannot be bought again"
    if any(record.state.is_locked(each.attempt) for each in outdated):
        return "a synthesis locks itself and its packets, so they cannot be bought again"
    return None
