"""Builds the trace of one run: its model calls, tool calls and time, ready to write as JSON."""

from msgspec.structs import asdict

from assay.record.facts import Attempt
from assay.record.store import Record
from assay.study.keys import Key
from assay.tables.data.repricing import call_cells, calls_of, had_login
from assay.tables.data.traces.summaries import read_attempt
from assay.tables.data.traces.timing import split_time


def trace(record: Record, key: Key) -> dict[str, object] | None:
    """Returns the trace of a key's last attempt, if any, with the earlier ones inside it."""
    traces = [_attempt(record, attempt) for attempt in record.state.by_key.get(key, ())]
    if not traces:
        return None
    place = {name: getattr(key, name) for name in ("phase", "task", "cell", "repeat", "part")}
    return place | traces[-1] | {"earlier_attempts": traces[:-1]}


def _attempt(record: Record, attempt: Attempt) -> dict[str, object]:
    calls, finish = calls_of(record, attempt), attempt.finish
    assert finish
    report, use = read_attempt(record, attempt, calls)
    return {
        "attempt": attempt.start.attempt,
        "outcome": finish.outcome,
        "cause": finish.cause,
        "voided": attempt.voided,
        "wall_seconds": finish.wall_seconds,
        **asdict(split_time([] if had_login(record, attempt) else calls, finish)),
        "reported_usage": report.usage,
        "reported_cost_usd": report.cost_usd,
        "transcript_readable": use.readable,
        "model_calls": [
            call_cells(call, record.plan.prices) | {"answer": use.answers.get(call.number)}
            for call in calls
        ],
        "tool_calls": use.tool_calls,
        "unmatched_outputs": use.unmatched,
    }
