"""Merges an evidence worker's packets into one row, which the tables of scores read as a run."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import TypeVar

from assay.costs.usage import total_usage
from assay.record.entries import Outcome
from assay.record.outputs import pool_status
from assay.record.store import Record
from assay.study.keys import MAIN, Key
from assay.study.parts import output_key
from assay.tables.data.observations import Row

_Number = TypeVar("_Number", int, float, Decimal)


def scored_rows(record: Record, rows: list[Row]) -> list[Row]:
    """Return `rows` with each output in place of its packets.

    Syntheses are left out, since their cost is not a worker's.
    """
    return [*(row for row in rows if not row.part), *output_rows(record, rows)]


def output_rows(record: Record, rows: Iterable[Row]) -> Iterator[Row]:
    """Yield a row for each planned output that has an attempt at any of its packets."""
    tried: dict[Key, list[Row]] = defaultdict(list)
    for row in rows:
        if row.part and row.phase == MAIN:
            tried[output_key(row.task, row.cell, row.repeat, row.decomposition)].append(row)
    for output in sorted(tried.keys() & record.plan.design.parts.all_outputs()):
        yield _merge(record, output, tried[output])


def _merge(record: Record, output: Key, rows: list[Row]) -> Row:
    design, state = record.plan.design, record.state
    counted, final = state.is_finished(design, output.block), [row for row in rows if row.final]
    scored = state.scores.get(output) if counted else None
    usages = [row.usage for row in rows if row.usage]
    return Row(
        task=output.task,
        cell=output.cell,
        repeat=output.repeat,
        decomposition=output.part,
        outcome=_outcome(list(map(state.outcome_of, design.parts.packets(output)))),
        cause=scored.score.zero_a if scored else None,
        score=scored.score.f1_a if scored else None,
        score_b=scored.score.f1_b if scored else None,
        cost_usd=_total([row.cost_usd for row in rows]),
        reported_cost_usd=_total([row.reported_cost_usd for row in rows]),
        usage=total_usage(usages) if len(usages) == len(rows) else None,
        wall_seconds=_total([row.wall_seconds for row in final]),
        tool_calls=_total([row.tool_calls for row in final]),
        files=scored.files if scored else (),
        known_usd=_total([row.known_usd for row in rows]),
        at_most_usd=_total([row.at_most_usd for row in rows]),
        in_analysis=counted,
    )


def _outcome(outcomes: list[Outcome | None]) -> Outcome | None:
    """Return `completed` if any packet survives, or else the way that most of them ended."""
    status = pool_status(outcomes)
    if status == "missing":
        return "infra" if "infra" in outcomes else None
    return "completed" if status == "pooled" else Counter(outcomes).most_common(1)[0][0]


def _total(values: Sequence[_Number | None]) -> _Number | None:
    """Return the sum, or None if there is no value or any is unknown."""
    known = [value for value in values if value is not None]
    return sum(known[1:], known[0]) if known and len(known) == len(values) else None
