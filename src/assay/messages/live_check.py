"""Puts the findings of `assay plan --live` into words."""

from assay.costs.calls import price_call, read_calls
from assay.costs.prices import dollars
from assay.errors import printable
from assay.lifecycle.checks.live import LiveCheck
from assay.messages.status import describe_outcome, describe_spend
from assay.record.checks import finding_of, note_of
from assay.record.entries import blob_of
from assay.record.facts import Attempt
from assay.record.store import Record


def describe_live_check(check: LiveCheck) -> str:
    if not check.attempts:
        return "No cell has a model, so there is nothing to try."
    record, cells = check.record, check.record.plan.design.cells
    width = max(map(len, cells))
    lines = [
        "Live check: one tool call by each cell, on a built-in task.",
        *(f"  {name:{width}}  {_describe(record, check.attempts.get(name))}" for name in cells),
        describe_spend(record, record.operations.stop_loss_usd),
    ]
    return printable("\n".join(lines))


def _describe(record: Record, attempt: Attempt | None) -> str:
    if attempt is None:
        return "not tried: it has no model"
    finish, result = attempt.finish, finding_of(record, attempt).result
    assert finish
    blob = blob_of(attempt.files, "calls")
    calls = read_calls(record.blobs.get(blob)) if blob else []
    names = (" by ".join(filter(None, (call.served_model, call.backend))) for call in calls)
    served = ", ".join(dict.fromkeys(filter(None, names)))[:200] or "unknown"
    design = record.plan.design
    if design.cell_of(attempt.start.key).model in design.scripted:
        served += " (scripted)"
    cost = "cost unknown" if finish.spend.unknown_calls else dollars(finish.spend.cost_usd)
    text = f"{result}, served {served}, {finish.wall_seconds or 0:.1f} s, {cost}"
    if result != "passed":
        outcome = describe_outcome(finish.outcome, finish.cause)
        return f"{text}: {outcome}. {note_of(record, attempt)}".strip()
    prices = record.plan.prices
    if any(call.tokens and price_call(call, prices[call.model])[0] is None for call in calls):
        text += " (is a rate for cached tokens missing from its price?)"
    return text
