"""How far a study has got, and what it has spent. Never a score."""

from collections import Counter
from decimal import ROUND_CEILING, Decimal

from assay.costs.calls import total_spend
from assay.costs.prices import dollars, is_free
from assay.errors import printable
from assay.execution.budget import HALTED, allowance
from assay.execution.result import name_outcome
from assay.gateway.journal import Journal
from assay.lifecycle.checks.canaries import describe_emissions
from assay.lifecycle.overview import describe_plan
from assay.lifecycle.validation import StudyState, list_edits
from assay.record.configurations import mixed_cells
from assay.record.entries import blob_of
from assay.record.store import Record


def describe_status(study_state: StudyState) -> str:
    record, state = study_state.record, study_state.record.state
    if not study_state.declaration.design.cells:
        return describe_plan(study_state)
    if not record.frozen:
        return f"Study {record.study.name} is not frozen, and nothing has run. See `assay plan`."
    design = record.plan.design
    keys = [key for key in design.all_keys() if state.needs(design, key)]
    planned = Counter(key.cell for key in keys)
    final = Counter(key.cell for key in keys if key in state.final)
    outcomes: dict[str, Counter[str]] = {name: Counter() for name in design.cells}
    for attempt in state.runs():
        named = "voided" if attempt.voided else name_outcome(attempt.finish)
        outcomes.setdefault(attempt.start.key.cell, Counter())[named] += 1
    progress = f"{final.total()} of {len(keys)} runs are final"
    lines = [f"Study {design.study}: {progress}. {_stage(study_state)}"]
    width = max(map(len, outcomes))
    for name, counts in outcomes.items():
        attempts = ", ".join(f"{count} {outcome}" for outcome, count in counts.most_common())
        lines.append(f"  {name:{width}}  {final[name]}/{planned[name]}  {attempts}".rstrip())
    for phase in design.schedule if design.synthesizes else design.phases:
        done = [key in state.final for key in keys if key.phase == phase]
        sealed = ", sealed" * (phase in state.sealed)
        lines.append(f"Phase {phase}: {sum(done)} of {len(done)} runs are final{sealed}.")
    if mixed := mixed_cells(record):
        lines.append(f"Some runs of {', '.join(mixed)} were made under an earlier configuration.")
    lines.append(describe_spend(record, study_state.declaration.operations.stop_loss_usd))
    lines += filter(None, [describe_emissions(record)])
    for attempt in reversed(state.attempts.values()):
        if attempt.seq < state.invocation_seq:  # an earlier leg's trouble is past
            break
        if note := blob_of(attempt.files, "note"):
            text = " ".join(record.blobs.get(note).decode().split())
            lines.append(f"Latest failure, {attempt.start.key}: {printable(text)}")
            break
    return "\n".join(lines)


def describe_spend(record: Record, stop_loss: Decimal | None) -> str:
    spends = [
        attempt.finish.spend
        if attempt.finish
        else total_spend(Journal(record.journal_path(attempt.seq)).calls(), record.plan.prices)
        for attempt in record.state.attempts.values()
    ]
    cost = sum((spend.cost_usd for spend in spends), Decimal(0))
    text = f"Spent {dollars(cost)}"
    if stop_loss:
        text += f" of the {dollars(stop_loss)} stop-loss"
    if most := sum((spend.charged_usd for spend in spends), Decimal(0)) - cost:
        unknown = sum(spend.unknown_calls for spend in spends)
        reasons = [f"on {unknown} call(s) of unknown cost"] * bool(unknown)
        if any(spend.charged_usd > spend.cost_usd and not spend.unknown_calls for spend in spends):
            reasons.append("by the provider's own figures")
        text += f", and at most {dollars(most)} more {' and '.join(reasons)}"
    earlier = (plan.prices.items() for plan in record.plan_history[:-1])
    if any(record.plan.prices.get(model) != price for each in earlier for model, price in each):
        text += ", at the prices of the time; the tables use the amended ones"
    if any(not is_free(record.plan.prices[model]) for model in record.plan.design.scripted):
        text += " (scripted models' dollars are made up)"
    return f"{text}."


def describe_halt(record: Record) -> str:
    state, design = record.state, record.plan.design
    assert state.halt
    blocks = len(design.blocks())
    finished = blocks - len(state.blocks_to_run(design))
    # Blocks that were under way at the halt may have shown since that calls can be dearer.
    keys = [key for key in design.keys(state.halt.block) if state.awaits(design, key)]
    needed = max(state.halt.needed_usd, allowance(record, *keys))
    enough = (state.charged_usd + needed).to_integral_value(ROUND_CEILING)
    return (
        f"{HALTED} {finished} of {blocks} blocks are finished, and kept.\n"
        f"{describe_spend(record, record.operations.stop_loss_usd)} The next block must reserve "
        f"{dollars(needed)}: each run's cap, and one more call at its worst.\n"
        f"To go on, raise limits.stop_loss_usd (to {enough} at least) and run the same command."
    ) + " To stop here, run `assay close -m WHY`." * bool(finished)


def _stage(study_state: StudyState) -> str:
    state = study_state.record.state
    if study_state.edits:
        return f"Its files differ from its plan: {list_edits(study_state.edits)}."
    if study_state.complete:
        return "It is closed early, and graded." if state.closed else "It is sealed and graded."
    if not study_state.to_run:
        return "`assay run` will seal and grade it."
    logged = study_state.record.operations.stop_loss_usd if state.halt else None
    halted = state.halt and logged == study_state.declaration.operations.stop_loss_usd
    return HALTED if halted else "`assay run` goes on with the rest."
