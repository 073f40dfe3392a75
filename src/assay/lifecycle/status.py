"""How far a study has got, what it has spent and what it has lost, as frozen data.

A status never holds a score. `assay.messages.status` puts it into words.
"""

from collections import Counter
from dataclasses import dataclass
from decimal import ROUND_CEILING, Decimal
from typing import Literal

from assay.costs.calls import total_spend
from assay.costs.prices import is_free
from assay.execution.budget import allowance
from assay.gateway.journal import Journal
from assay.lifecycle.validation import StudyState
from assay.record.checks import emissions
from assay.record.configurations import mixed_cells
from assay.record.entries import Outcome, blob_of
from assay.record.facts import Attempt
from assay.record.imports import last_attempts
from assay.record.store import Record
from assay.study.keys import Key

_PROVIDER_ERRORS = ("request_rejected", "context_overflow", "content_policy")

Stage = Literal[
    "imported",  # It has only imported results, and nothing to run.
    "not_frozen",
    "edited",  # Its files differ from its frozen plan.
    "to_run",
    "halted",  # It has runs left, which its stop-loss does not allow.
    "to_grade",
    "complete",
    "closed",  # It was ended early, and is graded.
]


@dataclass(frozen=True)
class AttemptCount:
    """The number of a cell's attempts that ended in one way."""

    outcome: Outcome | Literal["unfinished", "voided"]
    """An `unfinished` attempt is still running, or was killed and is not yet recovered."""
    cause: str | None
    attempts: int


@dataclass(frozen=True)
class CellProgress:
    """A cell's runs. A run is final once its last attempt has ended."""

    name: str
    planned_runs: int
    final_runs: int
    attempts: tuple[AttemptCount, ...]
    """The commonest ending comes first."""


@dataclass(frozen=True)
class PhaseProgress:
    """A phase's runs, and whether their outputs are sealed."""

    name: str
    planned_runs: int
    final_runs: int
    sealed: bool


@dataclass(frozen=True)
class Spending:
    """What a study has spent on runs and checks, including running attempts but not imports."""

    cost_usd: Decimal = Decimal(0)
    """The part of the cost that is known."""
    cost_usd_at_most: Decimal = Decimal(0)
    """What counts against the stop-loss: the cost, with each unknown call at its worst."""
    stop_loss_usd: Decimal | None = None
    unknown_calls: int = 0
    provider_states_more: bool = False
    """True if a provider has stated a higher cost than the plan's prices give."""
    prices_amended: bool = False
    """If true, these figures use the prices of their time, and the tables use the new ones."""
    includes_scripted: bool = False
    """True if some of the dollars are those of scripted models, which nobody pays."""


@dataclass(frozen=True)
class Halt:
    """Where the stop-loss halted a study, and what it takes to go on."""

    planned_blocks: int
    finished_blocks: int
    reserve_usd: Decimal
    """What the next block must reserve."""
    needed_stop_loss_usd: Decimal
    """The lowest stop-loss, in whole dollars, under which the next block can start."""


@dataclass(frozen=True)
class Failure:
    """An attempt that left a note of what went wrong."""

    key: str
    note: str
    """It may quote an agent or a provider, so escape it before you show it."""


@dataclass(frozen=True)
class LostRuns:
    """The number of a cell's runs that were lost to one cause."""

    cell: str
    cause: str | None
    runs: int


@dataclass(frozen=True)
class Losses:
    """What the results leave out, or lost to a provider's error. Only finished blocks count."""

    unqualified_tasks: int = 0
    """The number of tasks that were dropped because they did not qualify."""
    out_of_retries: tuple[LostRuns, ...] = ()
    """Runs that were dropped with no score, after every retry failed."""
    unscored_imports: tuple[LostRuns, ...] = ()
    provider_errors: tuple[LostRuns, ...] = ()
    """Runs that a provider's error ended. They are graded as they stood."""


@dataclass(frozen=True)
class CanaryEmission:
    """A model completed a canary of these tasks, so it was probably trained on them."""

    model: str
    tasks: tuple[str, ...]


@dataclass(frozen=True)
class Status:
    """A study at one moment. Its progress is that of the frozen plan, so it has none before."""

    study: str
    stage: Stage
    spending: Spending
    cells: tuple[CellProgress, ...] = ()
    phases: tuple[PhaseProgress, ...] = ()
    """Empty for a study that has only the default phase."""
    halt: Halt | None = None
    latest_failure: Failure | None = None
    """The last failure of the latest invocation."""
    losses: Losses = Losses()
    edits: tuple[str, ...] = ()
    """How the study's files differ from its frozen plan."""
    imported_cells: tuple[str, ...] = ()
    mixed_cells: tuple[str, ...] = ()
    """The cells that have runs from an earlier configuration."""
    canary_emissions: tuple[CanaryEmission, ...] = ()

    @property
    def planned_runs(self) -> int:
        return sum(cell.planned_runs for cell in self.cells)

    @property
    def final_runs(self) -> int:
        return sum(cell.final_runs for cell in self.cells)


def read_status(study_state: StudyState) -> Status:
    record, declared = study_state.record, study_state.declaration
    stage, stop_loss = _stage(study_state), declared.operations.stop_loss_usd
    imported = tuple(
        name for name in declared.design.cell_names() if name not in declared.design.cells
    )
    if not record.frozen:
        spending = Spending(stop_loss_usd=stop_loss)
        return Status(record.study.name, stage, spending, imported_cells=imported)
    design, state = record.plan.design, record.state
    keys = [key for key in design.all_keys() if state.needs(design, key)]
    return Status(
        study=record.study.name,
        stage=stage,
        spending=read_spending(record, stop_loss),
        cells=_cells(record, keys),
        phases=_phases(record, keys),
        halt=read_halt(record) if stage == "halted" else None,
        latest_failure=_latest_failure(record),
        losses=read_losses(record),
        edits=tuple(study_state.edits),
        imported_cells=imported,
        mixed_cells=tuple(mixed_cells(record)),
        canary_emissions=tuple(
            CanaryEmission(model, tuple(tasks)) for model, tasks in emissions(record).items()
        ),
    )


def read_spending(record: Record, stop_loss_usd: Decimal | None) -> Spending:
    prices = record.plan.prices
    spends = [
        attempt.finish.spend
        if attempt.finish
        else total_spend(Journal(record.journal_path(attempt.seq)).calls(), prices)
        for attempt in record.state.attempts.values()
    ]
    return Spending(
        cost_usd=sum((spend.cost_usd for spend in spends), Decimal(0)),
        cost_usd_at_most=sum((spend.charged_usd for spend in spends), Decimal(0)),
        stop_loss_usd=stop_loss_usd,
        unknown_calls=sum(spend.unknown_calls for spend in spends),
        provider_states_more=any(
            spend.charged_usd > spend.cost_usd and not spend.unknown_calls for spend in spends
        ),
        prices_amended=any(
            prices.get(model) != price
            for plan in record.plan_history[:-1]
            for model, price in plan.prices.items()
        ),
        includes_scripted=any(not is_free(prices[model]) for model in record.plan.design.scripted),
    )


def read_halt(record: Record) -> Halt:
    """Describe the halt of the latest invocation, which must have had one."""
    state, design = record.state, record.plan.design
    assert state.halt
    blocks = len(design.blocks())
    # Blocks that were under way at the halt may have shown since that calls can cost more.
    keys = [key for key in design.keys(state.halt.block) if state.awaits(design, key)]
    reserve = max(state.halt.needed_usd, allowance(record, *keys))
    return Halt(
        planned_blocks=blocks,
        finished_blocks=blocks - len(state.blocks_to_run(design)),
        reserve_usd=reserve,
        needed_stop_loss_usd=(state.charged_usd + reserve).to_integral_value(ROUND_CEILING),
    )


def read_losses(record: Record) -> Losses:
    design, state = record.plan.design, record.state
    out_of_retries, provider_errors = Counter[_Loss](), Counter[_Loss]()
    lost = {
        key: finish
        for key, attempt in state.final.items()
        if (finish := attempt.finish)
        and (finish.outcome == "infra" or finish.cause in _PROVIDER_ERRORS)
    }
    # To list the finished blocks of a large study is slow, and most studies lose nothing.
    for key in lost.keys() & state.counted_keys(design) if lost else ():
        counter = out_of_retries if lost[key].outcome == "infra" else provider_errors
        counter[key.cell, lost[key].cause] += 1
    unscored_imports = Counter[_Loss](
        (run.cell, None)
        for imported in record.imports
        for run in last_attempts(imported.runs).values()
        if run.score is None
    )
    return Losses(
        len(design.refusals) if design.unqualified == "drop" else 0,
        *map(_lost_runs, (out_of_retries, unscored_imports, provider_errors)),
    )


_Loss = tuple[str, str | None]
"""A cell and a cause."""


def _lost_runs(counts: Counter[_Loss]) -> tuple[LostRuns, ...]:
    lost = (LostRuns(cell, cause, runs) for (cell, cause), runs in counts.items())
    return tuple(sorted(lost, key=lambda each: (each.cell, each.cause or "")))


def _stage(study_state: StudyState) -> Stage:
    record, declared = study_state.record, study_state.declaration
    if not declared.design.cells:
        return "imported"
    if not record.frozen:
        return "not_frozen"
    if study_state.edits:
        return "edited"
    if study_state.complete:
        return "closed" if record.state.closed else "complete"
    if not study_state.to_run:
        return "to_grade"
    # A halt no longer holds once the user has changed the stop-loss.
    if record.state.halt and record.operations.stop_loss_usd == declared.operations.stop_loss_usd:
        return "halted"
    return "to_run"


def _cells(record: Record, keys: list[Key]) -> tuple[CellProgress, ...]:
    """List the plan's cells, and then any that an amendment removed after they had run."""
    planned = Counter(key.cell for key in keys)
    final = Counter(key.cell for key in keys if key in record.state.final)
    endings = {name: Counter[_Ending]() for name in record.plan.design.cells}
    for attempt in record.state.runs():
        endings.setdefault(attempt.start.key.cell, Counter())[_ending(attempt)] += 1
    return tuple(
        CellProgress(
            name,
            planned[name],
            final[name],
            tuple(AttemptCount(*ending, count) for ending, count in counts.most_common()),
        )
        for name, counts in endings.items()
    )


_Ending = tuple[Outcome | Literal["unfinished", "voided"], str | None]


def _ending(attempt: Attempt) -> _Ending:
    if attempt.voided:
        return "voided", None
    if attempt.finish is None:
        return "unfinished", None
    return attempt.finish.outcome, attempt.finish.cause


def _phases(record: Record, keys: list[Key]) -> tuple[PhaseProgress, ...]:
    design, state = record.plan.design, record.state
    phases = []
    for name in design.schedule if design.synthesizes else design.phases:
        final = [key in state.final for key in keys if key.phase == name]
        phases.append(PhaseProgress(name, len(final), sum(final), name in state.sealed))
    return tuple(phases)


def _latest_failure(record: Record) -> Failure | None:
    for attempt in reversed(record.state.attempts.values()):
        if attempt.seq < record.state.invocation_seq:
            break
        if note := blob_of(attempt.files, "note"):
            return Failure(str(attempt.start.key), record.blobs.get(note).decode())
    return None
