"""Puts a plan into words: what it will buy, what it can detect and what it needs."""

from collections.abc import Iterator

from assay.costs.prices import dollars
from assay.lifecycle.machine import check_readiness
from assay.lifecycle.overview import (
    CellOverview,
    CostOverview,
    Overview,
    estimate_power,
    read_overview,
)
from assay.lifecycle.validation import StudyState, list_edits
from assay.messages.status import describe_imports
from assay.study.analysis import ASSUMED_DEVIATION
from assay.study.cells import Cell
from assay.study.design import Design


def describe_plan(study_state: StudyState) -> str:
    """Say what the study has left to run, what that may cost, and whether it is frozen."""
    design = study_state.declaration.design
    if not design.cells:
        return describe_imports(design.study, len(design.cell_names()))
    return "\n".join(_plan_lines(read_overview(study_state)))


def describe_power(design: Design) -> str:
    if (power := estimate_power(design)) is None:
        return "There are no contrasts to test."
    family = f"{power.tasks} tasks and {power.contrasts} contrast(s)"
    if power.detectable_effect is None:
        return f"Detectable effect: none. With {family}, no result can be significant; add tasks."
    return (
        f"Detectable effect: about {100 * power.detectable_effect:.0f} points with {family}, at "
        f"80% power, if per-task differences have a standard deviation of {ASSUMED_DEVIATION}."
    )


def describe_machine(study_state: StudyState) -> str:
    plan = study_state.record.plan if study_state.committed else None
    readiness = check_readiness(study_state.declaration, plan)
    if readiness.missing:
        return "\n  ".join(["Missing on this machine:", *readiness.missing])
    return f"This machine can run it, in the sandbox {readiness.sandbox}."


def _plan_lines(overview: Overview) -> Iterator[str]:
    design, left = overview.design, sum(cell.runs_left for cell in overview.cells)
    yield (
        f"Study {design.study}: {len(design.tasks)} tasks, {len(design.compared_cells)} cells, "
        f"{design.count_keys()} runs; {left} to run, in {overview.blocks_left} blocks."
    )
    width = max(map(len, design.cells))
    for cell in overview.cells:
        setup = _describe_cell(design.cells[cell.name], cell)
        yield f"  {cell.name:{width}}  {cell.runs_left} runs of {setup}"
    for phase in design.phases:
        yield _describe_phase(design, phase)
    yield from _describe_decompositions(design)
    if design.refusals:
        fate = "are dropped" if design.unqualified == "drop" else "stay in the denominator"
        yield f"{len(design.refusals)} of the tasks do not qualify, and {fate}."
    if overview.cost:
        yield from _describe_cost(overview.cost)
    elif overview.paid:
        yield "Nothing is left to buy."
    elif design.scripted:
        yield "Cost: nothing. Scripted models' dollars are made up."
    else:
        yield "Cost: nothing."
    yield _describe_freeze(overview)


def _describe_cell(cell: Cell, overview: CellOverview) -> str:
    if not cell.model:
        return cell.harness
    text = f"{cell.harness} on {cell.model}"
    if cell.login:
        text += f" by the login {cell.login}"
    if (price := overview.price) and cell.limits.run_usd:
        text += f" ({dollars(price.input)} in, {dollars(price.output)} out per million tokens)"
        text += f", capped at {dollars(cell.limits.run_usd)} a run"
        if projection := overview.projection:
            each = dollars(projection.expected_usd / overview.runs_left)
            text += f"; {each} a run so far, over {projection.finished_runs}"
    return text


def _describe_phase(design: Design, name: str) -> str:
    phase, tasks = design.phases[name], design.tasks_of(name)
    runs = len(tasks) * sum(cell.repeats for cell in design.cells_by_phase[name].values())
    known = all(task in design.tasks for task in tasks)
    origin = f" of {phase.source}'s" if phase.source else ""
    limits = "".join(f"; {limit} is {value:g} here" for limit, value in phase.limits.items())
    if phase.pool:
        origin = f" in a pool {'locked' if known else 'to be chosen'} from {phase.source}"
    return (
        f"Phase {name}: {'' if known else 'at most '}{runs} runs; {', '.join(phase.cells)} "
        f"on {len(tasks)} task(s){origin}{limits}."
    )


def _describe_decompositions(design: Design) -> Iterator[str]:
    for name in sorted({name for task in design.tasks.values() for name in task.decompositions}):
        counts = [
            count for task in design.tasks.values() if (count := task.decompositions.get(name))
        ]
        text = f"Decomposition {name}: {len(counts)} task(s), {sum(counts)} packets."
        if again := sum(output.part == name for output in design.parts.variance_subset):
            calls = design.variance.calls
            text += f" {again} of its outputs get {calls} more syntheses, for variance."
        yield text


def _describe_cost(cost: CostOverview) -> Iterator[str]:
    text = (
        f"Cost of these runs: from $0 to about {dollars(cost.caps_usd)}, if each reaches its cap. "
        f"The study halts before its total passes {dollars(cost.stop_loss_usd)}."
    )
    if cost.stop_loss_usd < 2 * cost.largest_block_usd:
        text += " That is too little to start a block, which reserves twice its caps."
    yield text
    if (projection := cost.projection) is None:
        return
    expected = projection.expected_usd
    text = f"Projected from {projection.finished_runs} finished run(s): {dollars(expected)} more"
    if projection.margin_usd is not None:
        text += f", give or take {dollars(projection.margin_usd)}"
    text += f", for {dollars(cost.charged_usd + expected)} against the stop-loss."
    if left_out := ", ".join(cost.unprojected_cells):
        text += f" That leaves out {left_out}, with no finished run to go by."
    if cost.charged_usd + expected > cost.stop_loss_usd:
        text += " The stop-loss would halt the study first."
    yield text


def _describe_freeze(overview: Overview) -> str:
    if overview.plan_hash:
        return f"Frozen as plan {overview.plan_hash}, in the sandbox {overview.sandbox}."
    edits = f" as it now stands ({list_edits(overview.edits)})" if overview.edits else ""
    if overview.has_runs:
        return f"Not frozen{edits}; record that with `assay amend -m WHY`."
    step = "`assay freeze` allows spending" if overview.paid else "it is free, so a run freezes it"
    return f"Not frozen{edits}; {step}."
