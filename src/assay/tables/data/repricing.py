"""Prices every call again from its raw usage, under the plan in force and its price tables."""

from bisect import bisect
from collections.abc import Iterator
from datetime import UTC, datetime

import msgspec
from msgspec import Raw, Struct, field
from msgspec.structs import asdict

from assay.costs.calls import Call, price_call, read_calls, total_spend
from assay.costs.components import Charge, charges
from assay.costs.price_tables import Quote, quote
from assay.costs.stated import Stated, compare_stated
from assay.record.entries import Spend, Usage, blob_of
from assay.record.facts import Attempt
from assay.record.store import Record
from assay.study.prices import Price
from assay.tables.columns import R, check_row
from assay.tables.columns.costs import CallsRow
from assay.tables.data.traces.summaries import Summaries, Summary
from assay.tables.data.traces.timing import TimeSplit, split_time
from assay.tables.output.provenance import results_are_current

SPEND = "results/costs/attempts.json"
"""Caches each attempt's `Repriced`, so that the jobs which build tables need not read its blobs."""

_CHARGES = msgspec.json.Decoder(tuple[Charge, ...])


class Repriced(Struct, frozen=True, omit_defaults=True, gc=False):
    """What one attempt's calls cost, and all else that the tables need from its blobs."""

    spend: Spend
    tool_calls: int | None
    """This is None if the attempt made no model call."""
    packed_charges: Raw = field(default=Raw(b"[]"), name="charges")
    """The charges, left encoded. They are half of the cache, and few tables need them."""
    quotes: dict[str, Quote] = {}
    """The attempt's cost under each price table."""
    time: TimeSplit = TimeSplit()
    summary: Summary = Summary()
    login: bool = False
    """Whether it ran on a login, in which case its usage is the harness's own report."""
    stated: Stated | None = None
    served: dict[str, dict[str, int]] = {}
    """For each model that was asked for, how many calls each name answered."""

    @property
    def charges(self) -> tuple[Charge, ...]:
        return _CHARGES.decode(self.packed_charges)


def calls_of(record: Record, attempt: Attempt) -> list[Call]:
    blob = blob_of(attempt.files, "calls")
    return read_calls(record.blobs.get(blob)) if blob else []


def had_login(record: Record, attempt: Attempt) -> bool:
    """Return whether an attempt's cell had a login, under the plan of its time."""
    amended = bisect(record.state.amendments, attempt.seq, key=lambda amendment: amendment.seq)
    cell = record.plan_history[amended].design.cells.get(attempt.start.key.cell)
    return bool(cell and cell.login)


def reprice_attempt(
    record: Record, attempt: Attempt, calls: list[Call], summary: Summary
) -> Repriced:
    """Price one attempt's calls, and gather all else that the tables need from its blobs."""
    assert attempt.finish
    prices, login = record.plan.prices, had_login(record, attempt)
    tables = record.plan.design.accounting.price_tables.items()
    by_model = charges(calls, prices)
    return Repriced(
        spend=by_model[0].spend if len(by_model) == 1 else total_spend(calls, prices),
        tool_calls=sum(call.tool_calls for call in calls) if calls else None,
        packed_charges=Raw(msgspec.json.encode(by_model)),
        quotes={name: quote(calls, prices, table) for name, table in tables},
        time=split_time([] if login else calls, attempt.finish),
        summary=summary,
        login=login,
        stated=compare_stated(calls, prices),
        served={} if login else _served(calls),
    )


def _served(calls: list[Call]) -> dict[str, dict[str, int]]:
    served: dict[str, dict[str, int]] = {}
    for call in calls:
        if call.served_model:
            names = served.setdefault(call.model, {})
            names[call.served_model] = names.get(call.served_model, 0) + 1
    return served


def call_cells(call: Call, prices: dict[str, Price]) -> CallsRow:
    """Return the columns of `calls.csv` that describe the call itself. Traces show them too."""
    cost, most = price_call(call, prices[call.model])
    return {
        "call": call.number,
        "started": datetime.fromtimestamp(call.started, UTC).isoformat(timespec="milliseconds"),
        "dialect": call.dialect,
        "model": call.model,
        "served_model": call.served_model,
        "result": call.result,
        "status": call.status,
        "seconds": call.seconds,
        "tool_calls": call.tool_calls,
        "credential": call.credential,
        "backend": call.backend,
        "drifted": call.drifted,
        "refused_model": call.refused_model,
        "stop_reason": call.stop_reason,
        "refusal_category": call.refusal_category,
        "service_tier": call.service_tier,
        "region": call.region,
        "stated_usd": call.stated_usd,
        **token_columns(CallsRow, call.tokens),
        "cost_usd": cost,
        "cost_usd_at_most": most,
    }


def token_columns(row_type: type[R], usage: Usage | None) -> R:
    """Return the five counts of tokens, which are all unknown if there is no usage."""
    return check_row(row_type, asdict(usage) if usage else dict.fromkeys(Usage.__struct_fields__))


def read_repriced(record: Record) -> dict[int, Repriced]:
    """Return each finished attempt's `Repriced` by its `seq`, from the cache if that is current."""
    path = record.study.root / SPEND
    if results_are_current(record) and path.exists():
        return msgspec.json.decode(path.read_bytes(), type=dict[int, Repriced])
    return {attempt.seq: repriced for attempt, _, repriced in reprice_all(record)}


def reprice_all(record: Record) -> Iterator[tuple[Attempt, list[Call], Repriced]]:
    """Yield each finished attempt with its calls, priced from the record."""
    summaries = Summaries(record)
    for attempt in (each for each in record.state.attempts.values() if each.finish):
        calls = calls_of(record, attempt)
        yield attempt, calls, reprice_attempt(record, attempt, calls, summaries.of(attempt, calls))
    summaries.save()
