"""Checks, before an invocation buys a run, that each model and back end is the planned one."""

import calendar
import re
from collections.abc import Iterator
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import partial

from assay.common.terminal import say
from assay.costs.calls import Call, read_calls
from assay.costs.prices import dollars, is_free
from assay.costs.stated import compare_stated
from assay.errors import AssayError, printable
from assay.execution.jobs import Interrupts
from assay.execution.model_probe import Answer, Query, ask
from assay.gateway.drift import snapshots
from assay.lifecycle.pricing import current_list_price
from assay.record.checks import DRIFT, Finding
from assay.record.entries import blob_of
from assay.record.store import Record
from assay.study.contamination import Contamination
from assay.study.prices import Price

# The limits leave a reasoning model room to think, which it does before it says a word.
_GREETING = "Reply with the one word OK.", 512
_CUTOFF = "In which month does your training data end? Reply with only YYYY-MM.", 1024
_MONTHS = [name.lower() for name in calendar.month_abbr]
_MONTH = re.compile(
    rf"\b(20\d\d)[-/](0[1-9]|1[0-2])\b|\b({'|'.join(_MONTHS[1:])})[a-z]*\.?,? (20\d\d)\b", re.ASCII
)


def models_with_work(record: Record) -> dict[tuple[str, str | None], str]:
    """Map each real model and back end that has runs left to one cell that uses it."""
    design, state = record.plan.design, record.state
    keys = (key for block in state.blocks_to_run(design) for key in design.keys(block))
    waiting = {key.cell for key in keys if state.awaits(design, key)}
    cells: dict[tuple[str, str | None], str] = {}
    for name, cell in design.cells.items():
        if name in waiting and cell.model not in design.scripted and not cell.login:
            for model in cell.models:
                cells.setdefault((model, cell.backend), name)
    return cells


async def pass_drift_gate(record: Record, interrupts: Interrupts) -> None:
    """Make one small call to each model, and pause the study if any check fails.

    An inconclusive check stops nothing, since the gateway checks every call of a run too.
    """
    contamination = record.plan.design.contamination
    failures = []
    for (model, _), cell in models_with_work(record).items():
        query = Query(DRIFT, cell, model, *(_CUTOFF if contamination.declared else _GREETING))
        answer, finding = await ask(
            record, query, partial(_judge, model, contamination), interrupts
        )
        if finding.result == "failed":
            failures.append(f"\n  {model}, of cell {cell}: {answer.result.note}")
        elif finding.result == "inconclusive":
            why = answer.result.note or "Its answer names no model."
            say(printable(f"The drift gate could not check {model}, and goes on. {why}"))
        if finding.advice:
            say(f"{model}: {finding.advice}")
        if finding.result == "passed" and answer.call:
            for warning in _warnings(record, answer.call):
                say(printable(warning))
    if failures:
        raise AssayError(
            "The drift gate paused the study before it bought a run, and no retry was used."
            f"{''.join(failures)}\nPut that right, and run the same command to go on."
        )


def said_month(text: str) -> date | None:
    """Return the last month that a text names, since reasoning comes before the answer."""
    if not (found := _MONTH.findall(text.lower())):
        return None
    year, number, name, year_after = found[-1]
    return date(int(year or year_after), int(number or _MONTHS.index(name)), 1)


def _warnings(record: Record, call: Call) -> Iterator[str]:
    """Yield what the call shows that is no reason to pause, but changes what results mean."""
    model, price = call.model, record.plan.prices[call.model]
    if len(names := snapshots(_served_in_checks(record, model))) > 1:
        yield (
            f"{model} is now served as {call.served_model}, and the study has had "
            f"{' and '.join(names)}. To keep to one snapshot, stop, name it as the cell's model, "
            "and amend."
        )
    if call.special_tiers and price.multipliers is None and not is_free(price):
        yield (
            f"{model} is served as `{' and '.join(call.special_tiers)}`, but the plan prices every "
            "service tier and region alike, so the bill may pass the stop-loss. To price it, give "
            "the model's rates and multipliers under prices:, and amend."
        )
    if (stated := compare_stated([call], record.plan.prices)) and stated.differs:
        yield (
            f"The provider says that a call to {model} cost ${stated.stated_usd.normalize():f}, "
            f"but the plan's price gives ${stated.priced_usd.normalize():f}. The higher counts "
            "against the limits. To correct the price, add it under prices:, and amend."
        )
    provider = record.operations.providers.get(model.partition("/")[0])
    if listed := current_list_price(record.plan, model, provider):
        then, now = (_highest_rates_today(each, call.started) for each in (price, listed))
        if then != now:
            yield (
                f"The list price of {model} is now {_rates(now)}, but the plan has {_rates(then)}. "
                "Costs and limits go by the plan's. To change it, add it under prices:, and amend."
            )


def _served_in_checks(record: Record, model: str) -> Iterator[str]:
    for attempt in record.state.attempts.values():
        if attempt.start.key.phase == DRIFT and (blob := blob_of(attempt.files, "calls")):
            for call in read_calls(record.blobs.get(blob)):
                if call.model == model and call.served_model and not call.drifted:
                    yield call.served_model


def _highest_rates_today(price: Price, now: float) -> tuple[Decimal, Decimal]:
    """Return the rates of input and output at today's most expensive hour."""
    today = datetime.fromtimestamp(now, UTC).date()
    begun = [timed for timed in price.schedule if timed.since and timed.since <= today]
    latest = [timed for timed in begun if timed.since == begun[-1].since]
    highest = max(latest, key=lambda timed: timed.output) if latest else price
    return highest.input, highest.output


def _rates(rates: tuple[Decimal, Decimal]) -> str:
    return "{} in and {} out per million tokens".format(*map(dollars, rates))


def _judge(model: str, contamination: Contamination, answer: Answer) -> Finding:
    if answer.result.outcome == "infra":
        return Finding("failed" if answer.stops_the_invocation else "inconclusive", model)
    said = said_month(answer.text) if contamination.declared else None
    known, advice = contamination.cutoffs.get(model), ""
    if said and known and said > known.last_day:
        advice = (
            f"It gives {said:%Y-%m} as its cutoff, later than the registry's {known.last_day}. "
            "Models are often wrong about this; check the maker's documentation."
        )
    named = answer.call and answer.call.served_model
    return Finding("passed" if named else "inconclusive", model, said, advice)
