"""What a plan has left to buy, what that may cost, and what it can detect, as frozen data.

`assay.messages.plan` puts it into words.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from decimal import Decimal
from math import sqrt
from statistics import variance

from assay.costs.prices import costs_money
from assay.lifecycle.pricing import settle_prices
from assay.lifecycle.validation import StudyState
from assay.record.replay import State
from assay.study.analysis import ALPHA, ASSUMED_DEVIATION
from assay.study.design import Design
from assay.study.keys import MAIN, Block, Key
from assay.study.prices import Price

_Z_95 = 1.96


@dataclass(frozen=True)
class Projection:
    """The expected cost of some runs that are left, going by those that have finished."""

    finished_runs: int
    """The number of runs that the estimate rests on."""
    expected_usd: Decimal
    margin_usd: Decimal | None
    """Half of a 95% interval, by the normal approximation. One finished run gives none."""


@dataclass(frozen=True)
class CellOverview:
    """What one cell has left to run."""

    name: str
    runs_left: int
    paid: bool
    price: Price | None
    """The price of its model, if the cell costs money."""
    projection: Projection | None


@dataclass(frozen=True)
class CostOverview:
    """What the paid runs that are left may cost."""

    caps_usd: Decimal
    """The sum of their caps."""
    largest_block_usd: Decimal
    """The highest sum of caps in one block."""
    stop_loss_usd: Decimal
    charged_usd: Decimal
    """What already counts against the stop-loss."""
    projection: Projection | None
    unprojected_cells: tuple[str, ...]
    """The cells that the projection leaves out, since they have no finished run."""


@dataclass(frozen=True)
class Overview:
    """A study's plan as its files now stand, and what is left of it."""

    design: Design
    blocks_left: int
    cells: tuple[CellOverview, ...]
    cost: CostOverview | None
    """It is None if nothing is left to buy."""
    plan_hash: str | None
    sandbox: str | None
    """This and `plan_hash` are None unless the plan is frozen as it now stands."""
    edits: tuple[str, ...]
    has_runs: bool

    @property
    def paid(self) -> bool:
        return any(cell.paid for cell in self.cells)


@dataclass(frozen=True)
class Power:
    """The smallest difference that the plan's largest family of contrasts can detect."""

    tasks: int
    contrasts: int
    detectable_effect: float | None
    """The difference in rate at 80% power. It is None if no result can be significant."""


def read_overview(study_state: StudyState) -> Overview:
    record, design = study_state.record, study_state.declaration.design
    committed, state = study_state.committed, record.state
    earlier = record.plan if state.has_runs or committed else None
    prices = settle_prices(study_state.declaration, earlier).prices
    keys = [
        key
        for block in study_state.to_run
        for key in design.keys(block)
        if state.awaits(design, key)
    ]
    left = Counter(key.cell for key in keys)
    projections = _project_cells(state, left)
    paid = {name for name, cell in design.cells.items() if costs_money(design, cell, prices)}
    to_buy = [key for key in keys if key.cell in paid]
    return Overview(
        design=design,
        blocks_left=len(study_state.to_run),
        cells=tuple(
            CellOverview(
                name,
                left[name],
                name in paid,
                prices.get(cell.model) if cell.model and name in paid else None,
                projections.get(name),
            )
            for name, cell in design.cells.items()
        ),
        cost=_cost(study_state, to_buy, projections) if to_buy else None,
        plan_hash=record.plan_hash if committed else None,
        sandbox=record.plan.sandbox if committed else None,
        edits=tuple(study_state.edits),
        has_runs=state.has_runs,
    )


def estimate_power(design: Design) -> Power | None:
    """Return None for a plan with no contrasts. This imports scipy, so no worker may call it."""
    from assay.stats.power import can_reject, detectable_effect

    contrasts, tasks = design.largest_family(), len(design.tasks_of(MAIN))
    if not contrasts:
        return None
    alpha = ALPHA / contrasts
    if not can_reject(tasks, alpha):
        return Power(tasks, contrasts, None)
    return Power(tasks, contrasts, detectable_effect(tasks, ASSUMED_DEVIATION, alpha))


def _project_cells(state: State, left: Counter[str]) -> dict[str, Projection]:
    """Project each cell that has both finished runs and runs left.

    A run's cost is the known cost of all its attempts.
    """
    if not left:
        return {}
    spent: dict[Key, Decimal] = defaultdict(Decimal)
    for attempt in state.runs():
        if attempt.finish and not attempt.voided and attempt.start.key in state.final:
            spent[attempt.start.key] += attempt.finish.spend.cost_usd
    by_cell = defaultdict(list)
    for key, usd in spent.items():
        if state.final[key].gradable:  # A run that never got going says nothing of the price.
            by_cell[key.cell].append(usd)
    return {name: _project(by_cell[name], left[name]) for name in left if by_cell[name]}


def _project(costs: list[Decimal], runs: int) -> Projection:
    margin = None
    if len(costs) > 1:
        # The runs to come vary, and their mean is itself only an estimate.
        margin = Decimal(_Z_95 * sqrt(variance(map(float, costs)) * (runs + runs**2 / len(costs))))
    return Projection(len(costs), runs * sum(costs) / Decimal(len(costs)), margin)


def _cost(
    study_state: StudyState, to_buy: list[Key], projections: dict[str, Projection]
) -> CostOverview:
    declaration = study_state.declaration
    assert declaration.operations.stop_loss_usd
    caps: dict[Block, Decimal] = defaultdict(Decimal)
    for key in to_buy:
        caps[key.block] += declaration.design.cell_of(key).limits.run_usd or 0
    cells = dict.fromkeys(key.cell for key in to_buy)
    known = [projections[cell] for cell in cells if cell in projections]
    return CostOverview(
        caps_usd=sum(caps.values(), Decimal(0)),
        largest_block_usd=max(caps.values()),
        stop_loss_usd=declaration.operations.stop_loss_usd,
        charged_usd=study_state.record.state.charged_usd,
        projection=_add(known) if known else None,
        unprojected_cells=tuple(sorted(cells.keys() - projections.keys())),
    )


def _add(projections: list[Projection]) -> Projection:
    """Sum the cells' projections. Margins add in full, since a hard task is costly in each cell."""
    margins = [each.margin_usd for each in projections if each.margin_usd is not None]
    return Projection(
        sum(each.finished_runs for each in projections),
        sum((each.expected_usd for each in projections), Decimal(0)),
        sum(margins, Decimal(0)) if len(margins) == len(projections) else None,
    )
