"""What the runs that are left will cost, going by those so far.

A plan in words: what it will buy, what it can detect and what it needs.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from math import sqrt
from statistics import variance

from assay.costs.prices import costs_money, dollars
from assay.harnesses import load_harness
from assay.lifecycle import machine
from assay.lifecycle.pricing import is_paid, settle_prices
from assay.lifecycle.validation import StudyState, list_edits
from assay.record.replay import State
from assay.sandboxes.host import host_provision
from assay.study.analysis import ALPHA, ASSUMED_DEVIATION
from assay.study.cells import Cell
from assay.study.design import Design
from assay.study.keys import MAIN, Block, Key
from assay.study.prices import Price

_Z = 1.96


@dataclass(frozen=True)
class Projection:
    runs: int
    """That are left to buy."""
    basis: int
    """The finished runs that it goes by."""
    expected_usd: Decimal
    margin_usd: Decimal | None
    """For 95% of outcomes, by the normal approximation. None with one run to go by."""


def project(state: State, left: Counter[str]) -> dict[str, Projection]:
    """For each cell that has both. A run costs what is known of all its attempts."""
    spent: dict[Key, Decimal] = defaultdict(Decimal)
    for attempt in state.runs() if +left else ():
        if attempt.finish and not attempt.voided and attempt.start.key in state.final:
            spent[attempt.start.key] += attempt.finish.spend.cost_usd
    by_cell = defaultdict(list)
    for key, usd in spent.items():
        if state.final[key].gradable:  # a run that never got going says nothing of the price
            by_cell[key.cell].append(usd)
    return {name: _project(by_cell[name], left[name]) for name in +left if by_cell[name]}


def _project(costs: list[Decimal], runs: int) -> Projection:
    margin = None
    if len(costs) > 1:
        # The runs to come vary, and their mean is itself only an estimate.
        margin = Decimal(_Z * sqrt(variance(map(float, costs)) * (runs + runs**2 / len(costs))))
    return Projection(runs, len(costs), runs * sum(costs) / Decimal(len(costs)), margin)


def describe_plan(study_state: StudyState) -> str:
    design, state = study_state.declaration.design, study_state.record.state
    if not design.cells:
        return (
            f"Study {design.study}: {len(design.cell_names())} imported cells, and nothing to run."
        )
    prices = _prices(study_state)
    keys = [key for block in study_state.to_run for key in design.keys(block)]
    keys = [key for key in keys if state.awaits(design, key)]
    left = Counter(key.cell for key in keys)

    def paying(cell: Cell) -> bool:
        return costs_money(design, cell, prices)

    width = max(map(len, design.cells))
    projections = project(study_state.record.state, left)
    lines = [
        f"Study {design.study}: {len(design.tasks)} tasks, {len(design.compared_cells)} cells, "
        f"{design.count_keys()} runs; {left.total()} to run, in {len(study_state.to_run)} blocks.",
        *(
            f"  {name:{width}}  {left[name]} runs of "
            + _describe_cell(cell, prices if paying(cell) else {}, projections.get(name))
            for name, cell in design.cells.items()
        ),
        *(_describe_phase(design, name) for name in design.phases),
        *_describe_decompositions(design),
    ]
    if design.refusals:
        fate = "are dropped" if design.unqualified == "drop" else "stay in the denominator"
        lines.append(f"{len(design.refusals)} of the tasks do not qualify, and {fate}.")
    bought = [key for key in keys if paying(design.cells[key.cell])]
    if not any(map(paying, design.cells.values())):
        lines.append(
            "Cost: nothing." + " Scripted models' dollars are made up." * bool(design.scripted)
        )
    elif bought:
        lines += (
            _describe_cost(study_state, bought),
            *_describe_projection(study_state, bought, projections),
        )
    else:
        lines.append("Nothing is left to buy.")
    return "\n".join([*lines, _describe_commitment(study_state, is_paid(design, prices))])


def _describe_cell(cell: Cell, prices: dict[str, Price], projection: Projection | None) -> str:
    """`prices` is empty for a cell that costs nothing."""
    if not cell.model:
        return cell.harness
    text = f"{cell.harness} on {cell.model}" + f" by the login {cell.login}" * bool(cell.login)
    if (price := prices.get(cell.model)) and cell.limits.run_usd:
        text += f" ({dollars(price.input)} in, {dollars(price.output)} out per million tokens)"
        text += f", capped at {dollars(cell.limits.run_usd)} a run"
        if projection:
            each = dollars(projection.expected_usd / projection.runs)
            text += f"; {each} a run so far, over {projection.basis}"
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
        again = sum(output.part == name for output in design.parts.variance_subset)
        yield f"Decomposition {name}: {len(counts)} task(s), {sum(counts)} packets." + (
            f" {again} of its outputs get {design.variance.calls} more syntheses, for variance."
        ) * bool(again)


def _describe_cost(study_state: StudyState, bought: list[Key]) -> str:
    design, stop_loss = (
        study_state.declaration.design,
        study_state.declaration.operations.stop_loss_usd,
    )
    assert stop_loss
    caps: dict[Block, Decimal] = defaultdict(Decimal)
    for key in bought:
        caps[key.block] += design.cell_of(key).limits.run_usd or 0
    return (
        f"Cost of these runs: from $0 to about {dollars(sum(caps.values(), Decimal(0)))}, if each "
        f"reaches its cap. The study halts before its total passes {dollars(stop_loss)}."
    ) + " That is too little to start a block, which reserves twice its caps." * (
        stop_loss < 2 * max(caps.values())
    )


def _describe_projection(
    study_state: StudyState, bought: list[Key], projections: dict[str, Projection]
) -> Iterator[str]:
    cells = dict.fromkeys(key.cell for key in bought)
    if not (known := [projections[cell] for cell in cells if cell in projections]):
        return
    expected = sum((each.expected_usd for each in known), Decimal(0))
    basis, margins = sum(each.basis for each in known), [each.margin_usd for each in known]
    text = f"Projected from {basis} finished run(s): {dollars(expected)} more"
    if None not in margins:
        # Added in full, because a hard task is dear in every cell.
        text += f", give or take {dollars(sum(filter(None, margins), Decimal(0)))}"
    total = study_state.record.state.charged_usd + expected
    text += f", for {dollars(total)} against the stop-loss."
    if unknown := sorted(cells.keys() - projections.keys()):
        text += f" That leaves out {', '.join(unknown)}, with no finished run to go by."
    if total > (study_state.declaration.operations.stop_loss_usd or total):
        text += " The stop-loss would halt the study first."
    yield text


def _describe_commitment(study_state: StudyState, paid: bool) -> str:
    record = study_state.record
    if study_state.committed:
        return f"Frozen as plan {record.plan_hash}, in the sandbox {record.plan.sandbox}."
    edits = f" as it now stands ({list_edits(study_state.edits)})" if study_state.edits else ""
    if record.state.has_runs:
        return f"Not frozen{edits}; record that with `assay amend -m WHY`."
    step = "`assay freeze` allows spending" if paid else "it is free, so a run freezes it"
    return f"Not frozen{edits}; {step}."


def describe_power(design: Design) -> str:
    from assay.stats.power import can_reject, detectable_effect  # workers never import scipy

    size, n_tasks = design.largest_family(), len(design.tasks_of(MAIN))
    if not size:
        return "There are no contrasts to test."
    alpha, family = ALPHA / size, f"{n_tasks} tasks and {size} contrast(s)"
    if not can_reject(n_tasks, alpha):
        return f"Detectable effect: none. With {family}, no result can be significant; add tasks."
    points = 100 * detectable_effect(n_tasks, ASSUMED_DEVIATION, alpha)
    return (
        f"Detectable effect: about {points:.0f} points with {family}, at 80% power, "
        f"if per-task differences have a standard deviation of {ASSUMED_DEVIATION}."
    )


def describe_machine(study_state: StudyState) -> str:
    design = study_state.declaration.design
    missing = machine.missing_credentials(study_state.declaration)
    names = [study_state.record.plan.sandbox] if study_state.committed else design.sandbox
    obstacles = {name: machine.sandbox_obstacle(name, design) for name in names}
    usable = next((name for name, obstacle in obstacles.items() if obstacle is None), None)
    if usable is None:
        missing += [f"Sandbox {name}: {obstacle}." for name, obstacle in obstacles.items()]
    for cell in design.cells.values():
        harness = load_harness(cell.harness)
        if version := cell.version or harness.version:
            missing += filter(
                None, [harness.package(version, host_provision().platform).obstacle()]
            )
    if missing:
        return "\n  ".join(["Missing on this machine:", *dict.fromkeys(missing)])
    return f"This machine can run it, in the sandbox {usable}."


def _prices(study_state: StudyState) -> dict[str, Price]:
    earlier = (
        study_state.record.plan
        if study_state.record.state.has_runs or study_state.committed
        else None
    )
    return settle_prices(study_state.declaration, earlier).prices
