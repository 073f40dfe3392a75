"""Puts a study's status into words: its progress, spending, halt and losses."""

from collections import Counter
from collections.abc import Iterator
from decimal import Decimal

from assay.costs.prices import dollars
from assay.errors import Halted, printable
from assay.lifecycle.checks.canaries import describe_emission
from assay.lifecycle.status import (
    CellProgress,
    LostRuns,
    Spending,
    Stage,
    Status,
    read_halt,
    read_losses,
    read_spending,
)
from assay.lifecycle.validation import list_edits
from assay.record.store import Record

_CELLS_SHOWN = 8
_NEXT_STEPS: dict[Stage, str] = {
    "to_run": "`assay run` goes on with the rest.",
    "halted": str(Halted()),
    "to_grade": "`assay run` will seal and grade it.",
    "complete": "It is sealed and graded.",
    "closed": "It is closed early, and graded.",
}


def describe_status(status: Status) -> str:
    """Return all that `assay status` prints."""
    if status.stage == "imported":
        return describe_imports(status.study, len(status.imported_cells))
    if status.stage == "not_frozen":
        return f"Study {status.study} is not frozen, and nothing has run. See `assay plan`."
    return "\n".join(_status_lines(status))


def describe_imports(study: str, cells: int) -> str:
    return f"Study {study}: {cells} imported cells, and nothing to run."


def describe_outcome(outcome: str, cause: str | None) -> str:
    return f"{outcome} ({cause})" if cause else outcome


def describe_spend(record: Record, stop_loss_usd: Decimal | None) -> str:
    """Say what the study has spent so far, and out of what stop-loss if one is given."""
    return _describe_spending(read_spending(record, stop_loss_usd))


def describe_halt(record: Record) -> str:
    """Say where the stop-loss halted the latest invocation, and how to go on or stop."""
    halt = read_halt(record)
    text = (
        f"{Halted()} {halt.finished_blocks} of {halt.planned_blocks} blocks are finished, "
        "and kept.\n"
        f"{describe_spend(record, record.operations.stop_loss_usd)} The next block must reserve "
        f"{dollars(halt.reserve_usd)}: each run's cap, and one more call at its worst.\n"
        f"To go on, raise limits.stop_loss_usd (to {halt.needed_stop_loss_usd} at least) "
        "and run the same command."
    )
    if halt.finished_blocks:
        text += " To stop here, run `assay close -m WHY`."
    return text


def describe_losses(record: Record) -> list[str]:
    """Return one sentence for each kind of loss that the study has had."""
    losses, lines = read_losses(record), []
    if losses.unqualified_tasks:
        lines.append(f"Dropped, because they did not qualify: {losses.unqualified_tasks} task(s).")
    if lost := losses.out_of_retries:
        advice = "To buy them again, use `assay void -m WHY --outcome infra`."
        lines.append(f"Dropped with no score, after every retry failed: {_count(lost)} {advice}")
    if lost := losses.unscored_imports:
        lines.append(f"Dropped, because they were imported with no score: {_count(lost)}")
    if lost := losses.provider_errors:
        lines.append(f"Ended by a provider's error, and graded as they stood: {_count(lost)}")
    return lines


def _status_lines(status: Status) -> Iterator[str]:
    if status.stage == "edited":
        next_step = f"Its files differ from its plan: {list_edits(status.edits)}."
    else:
        next_step = _NEXT_STEPS[status.stage]
    progress = f"{status.final_runs} of {status.planned_runs} runs are final"
    yield f"Study {status.study}: {progress}. {next_step}"
    width = max((len(cell.name) for cell in status.cells), default=0)
    for cell in status.cells:
        yield f"  {cell.name:{width}}  {_describe_cell(cell)}".rstrip()
    for phase in status.phases:
        progress = f"{phase.final_runs} of {phase.planned_runs} runs are final"
        yield f"Phase {phase.name}: {progress}{', sealed' if phase.sealed else ''}."
    if mixed := ", ".join(status.mixed_cells):
        yield f"Some runs of {mixed} were made under an earlier configuration."
    yield _describe_spending(status.spending)
    for emission in status.canary_emissions:
        yield describe_emission(emission.model, emission.tasks)
    if failure := status.latest_failure:
        yield f"Latest failure, {failure.key}: {printable(' '.join(failure.note.split()))}"


def _describe_cell(cell: CellProgress) -> str:
    attempts = (
        f"{each.attempts} {describe_outcome(each.outcome, each.cause)}" for each in cell.attempts
    )
    return f"{cell.final_runs}/{cell.planned_runs}  {', '.join(attempts)}"


def _describe_spending(spending: Spending) -> str:
    text = f"Spent {dollars(spending.cost_usd)}"
    if spending.stop_loss_usd:
        text += f" of the {dollars(spending.stop_loss_usd)} stop-loss"
    if more := spending.cost_usd_at_most - spending.cost_usd:
        reasons = []
        if spending.unknown_calls:
            reasons.append(f"on {spending.unknown_calls} call(s) of unknown cost")
        if spending.provider_states_more:
            reasons.append("by the provider's own figures")
        text += f", and at most {dollars(more)} more {' and '.join(reasons)}"
    if spending.prices_amended:
        text += ", at the prices of the time; the tables use the amended ones"
    if spending.includes_scripted:
        text += " (scripted models' dollars are made up)"
    return f"{text}."


def _count(lost: tuple[LostRuns, ...]) -> str:
    """Count runs by cell, as in "3 run(s); 2 of cell a (provider), 1 of cell b (sandbox)."."""
    runs = Counter[str]()
    for each in lost:
        runs[each.cell] += each.runs
    parts = []
    for cell, count in runs.most_common(_CELLS_SHOWN):
        causes = ", ".join(each.cause for each in lost if each.cell == cell and each.cause)
        parts.append(f"{count} of cell {cell} ({causes})" if causes else f"{count} of cell {cell}")
    if others := len(runs) - len(parts):
        parts.append(f"the rest of {others} other cell(s)")
    return f"{runs.total()} run(s); {', '.join(parts)}."
