"""Tells a provider's outage from one key's trouble, by sending the model a small probe.

An outage that ends between an attempt's last failure and the probe costs that key one retry.
"""

from collections.abc import Iterator
from functools import partial

from assay.common.files import locked
from assay.common.terminal import say
from assay.costs.calls import total_spend
from assay.errors import AssayError
from assay.execution.budget import Budget
from assay.execution.jobs import Interrupts
from assay.execution.model_probe import Answer, Query, ask
from assay.gateway.journal import Journal
from assay.record.checks import Finding, finding_of
from assay.record.facts import Attempt
from assay.record.store import Record
from assay.sandboxes.suspensions import awake_time
from assay.study.keys import Key

OUTAGE = "_outage"
"""The phase under which the record holds these probes."""
PATIENCE = 15
"""How many times its `retry_seconds` a study waits for a provider, before it pauses."""
_QUESTION = "Reply with the one word OK.", 512
"""The probe's prompt, and its cap on output tokens."""
_DOWN = ("provider", "unreachable", "rate_limit")
_POLL_SECONDS = 0.2


async def met_an_outage(record: Record, seq: int, budget: Budget, interrupts: Interrupts) -> bool:
    """Whether the provider that failed this attempt has also failed a probe since it began."""
    key = record.state.attempts[seq].start.key
    if not _can_probe(record, key):
        return False
    try:
        spend = total_spend(Journal(record.journal_path(seq)).calls(), record.plan.prices)
        budget.give_back(key, spend.charged_usd)
        await _probe(record, key, seq, "failed", interrupts)
    except (AssayError, OSError):  # Nothing shows that the key is to blame.
        return True
    return any(result != "passed" for result in _results(record, key, seq))


async def wait_out(record: Record, key: Key, interrupts: Interrupts) -> bool:
    """Probes the key's provider until it answers, and returns whether it did so in time."""
    name = record.plan.design.cell_of(key).provider
    seconds = record.operations.providers[name].retry_seconds
    give_up, since = awake_time() + PATIENCE * seconds, record.ledger.size - 1
    if seconds:
        say(f"Provider {name} is down. {key} is waiting for it, and has used no retry.")
    while awake_time() < give_up:
        await _probe(record, key, since, "passed", interrupts)
        if "passed" in _results(record, key, since):
            return True
        next_question = awake_time() + seconds
        while awake_time() < next_question:
            await interrupts.sleep(_POLL_SECONDS)
    return False


async def _probe(record: Record, key: Key, since: int, sought: str, interrupts: Interrupts) -> None:
    """Probes once, unless another worker's probe has had the result `sought` since `since`."""
    model = record.plan.design.cell_of(key).model
    assert model
    while True:
        with locked(record.study.record / "locks" / OUTAGE, wait=False) as my_turn:
            record.ledger.refresh()
            if sought in _results(record, key, since):
                return
            if my_turn:
                query = Query(OUTAGE, key.cell, model, *_QUESTION)
                await ask(record, query, partial(_judge, model), interrupts)
                return
        await interrupts.sleep(_POLL_SECONDS)


def _judge(model: str, answer: Answer) -> Finding:
    """Passes a probe that is answered or refused at its first try: the server is working."""
    cause, retried = answer.result.cause, answer.call and answer.call.number > 1
    if cause in _DOWN or retried:
        return Finding("failed", model)
    return Finding("inconclusive" if cause == "stop_loss" else "passed", model)


def _results(record: Record, key: Key, since: int) -> list[str]:
    attempts = _of_model(record, key)
    asked = (each for each in attempts if each.seq > since and each.start.key.phase == OUTAGE)
    return [finding_of(record, each).result for each in asked]


def _can_probe(record: Record, key: Key) -> bool:
    """Whether a failed probe would show an outage.

    Some servers answer only agents, and would fail every probe. So a model that has served runs is
    probed only if it has also answered a check.
    """
    cell = record.plan.design.cell_of(key)
    if key.is_check or cell.login or cell.provider not in record.operations.providers:
        return False
    ended = [each.start.key for each in _of_model(record, key) if _was_served(each)]
    return not ended or any(each.is_check for each in ended)


def _was_served(attempt: Attempt) -> bool:
    return bool(attempt.finish and attempt.finish.outcome != "infra")


def _of_model(record: Record, key: Key) -> Iterator[Attempt]:
    """Yields the finished attempts and checks of any cell that has the key's model."""
    cells = record.plan.design.cells
    alike = {name for name, cell in cells.items() if cell.model == cells[key.cell].model}
    attempts = record.state.attempts.values()
    return (each for each in attempts if each.finish and each.start.key.cell in alike)
