"""Decides which analyses were planned. One that was stays in the tables, whatever comes later."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from msgspec.structs import replace

from assay.common.files import fingerprint
from assay.record.entries import Void
from assay.record.replay import State
from assay.record.store import Record
from assay.study.analysis import Spec
from assay.study.design import Design
from assay.study.keys import MAIN
from assay.study.parts import is_synthesis
from assay.study.phases import Phase
from assay.study.plan import Plan

T = TypeVar("T", bound=Spec)

PLANNED, POST_HOC = "planned", "post hoc"


@dataclass(frozen=True)
class Item(Generic[T]):
    """A declared analysis, such as a contrast, and whether it was planned."""

    spec: T
    design: Design
    """The design that declared it."""
    analysis: str
    """Either `planned` or `post hoc`."""


def planned_design(record: Record) -> Design | None:
    """Return the design as it was when the first score of `main` was made.

    Return None if scores came before the plan, as imported ones do, or if the data were changed
    once scores were known.
    """
    then, now = _plan_before_scores(record, {MAIN}), record.plan
    so_far = {*now.design.phases_through_main()}
    kept = (
        (then.design.cells, now.design.cells),
        (then.design.imports, now.design.imports),
        (then.prices, now.prices),
    )
    same_data = (
        all(after.get(name) == value for before, after in kept for name, value in before.items())
        and (then.design.tasks, then.design.limits) == (now.design.tasks, now.design.limits)
        and (then.design.seed, then.environments) == (now.design.seed, now.environments)
        and then.design.refusals == now.design.refusals
        and _same_labels(then.design, now.design)
        and _same_phase(then.design.schedule[MAIN], now.design.schedule[MAIN])
        and _task_choice(_plan_before_scores(record, so_far).design) == _task_choice(now.design)
        and not any(_corrected_after_scores(record.state, phase) for phase in so_far)
    )
    return then.design if then.design.cells and same_data else None


def _plan_before_scores(record: Record, phases: set[str]) -> Plan:
    late = sum(bool(phases & amendment.scored) for amendment in record.state.amendments)
    return record.plan_history[-1 - late]


def _task_choice(design: Design) -> object:
    """Return every setting that could pick tasks by hand for `main`. A pool's size cannot."""
    main = design.schedule[MAIN]
    return design.tasks.keys(), main.tasks, main.where, design.refusals


def itemise(
    planned: Design | None, current: Design, listing: Callable[[Design], Iterable[T]]
) -> list[Item[T]]:
    """List the analyses of the planned design, and then those added since, as post hoc."""
    if planned is None:
        return [Item(spec, current, POST_HOC) for spec in listing(current)]
    # Imported scores were known before any plan.
    items = [
        Item(spec, planned, PLANNED if planned.cells.keys() & spec.cells else POST_HOC)
        for spec in listing(planned)
    ]
    if planned is current:
        return items
    known = {_identity(item.spec, planned) for item in items}
    added = (spec for spec in listing(current) if _identity(spec, current) not in known)
    return items + [Item(spec, current, POST_HOC) for spec in added]


def _identity(spec: Spec, design: Design) -> str:
    """Fingerprint an analysis. The same test under another adjustment is another analysis."""
    return fingerprint(spec, [design.analysis.adjustment(family) for family in spec.families])


def _same_phase(then: Phase, now: Phase) -> bool:
    """Return whether a phase is unchanged, but for cells that have joined it."""
    return {*then.cells} <= {*now.cells} and replace(then, cells=now.cells) == now


def _corrected_after_scores(state: State, phase: str) -> bool:
    """Return whether a scored run was voided, or a regrade changed a verdict."""
    if not state.interventions:
        return False
    late = (each.body for each in state.interventions if phase in each.scored)
    named = (state.attempts[seq] for body in late if isinstance(body, Void) for seq in body.starts)
    voided = [attempt for attempt in named if attempt.bears_on_a_score]
    changed = [
        attempt
        for attempt in state.final.values()
        if attempt.set_aside
        and attempt.grade
        and attempt.grade.verdict != attempt.set_aside[0].verdict
    ]
    keys = (attempt.start.key for attempt in (*voided, *changed))
    return any(key.phase == phase or is_synthesis(key) for key in keys)


def _same_labels(then: Design, now: Design) -> bool:
    """Return whether the tasks have kept their labels.

    A later import could relabel them, and so choose which ones a planned test is about.
    """
    before, after = then.task_labels(), now.task_labels()
    names = then.label_values().keys()
    return all(
        before.get(task, {}).get(name) == after.get(task, {}).get(name)
        for task in {*then.tasks, *before}
        for name in names
    )


def overall(record: Record) -> str:
    """Say whether the study's analysis is planned, post hoc, or planned with additions."""
    planned = planned_design(record)
    if planned is None:
        return POST_HOC
    now = record.plan.design  # A balance can only be read afterwards, and tests nothing.
    then = replace(planned, accounting=now.accounting, witnesses=now.witnesses)
    wholly = then == now and not planned.imports
    return PLANNED if wholly else f"{PLANNED}, with {POST_HOC} additions"
