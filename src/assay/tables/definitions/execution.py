"""Compares the plan with what was done. It reads no private text, so a bundle can rebuild it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from assay.record import entries
from assay.record.history import head_at
from assay.record.store import Record
from assay.study.analysis import Spec
from assay.study.design import Design
from assay.study.pins import Pins
from assay.tables.columns.history import ExecutionRow
from assay.tables.data.analysis import Analysis
from assay.tables.data.preregistration import PLANNED, POST_HOC, overall
from assay.tables.data.registration import Registration, registration
from assay.tables.output.text import plural

_DECLARED: dict[str, Callable[[Design], Iterable[Spec]]] = {
    "contrasts": Design.contrasts,
    "interactions": lambda design: design.analysis.interactions,
    "models": lambda design: design.analysis.models,
}


def execution(analysis: Analysis) -> Iterator[ExecutionRow]:
    record = analysis.record
    registered = registration(record)
    topics = {
        "plan": _plans(record, registered),
        "runs": _runs(record, registered.plan.design),
        "head": _heads(record),
        "set aside": _set_aside(record),
        "analysis": _analyses(analysis, registered.plan.design),
        "code": _code(record, registered),
    }
    return (row | {"topic": topic} for topic, rows in topics.items() for row in rows)


def _row(
    item: str,
    planned: str | int | None,
    actual: str | int | None,
    *,
    entry: int | None = None,
    timing: str | None = None,
    detail: str | None = None,
) -> ExecutionRow:
    return {
        "item": item,
        "planned": planned,
        "actual": actual,
        "as_planned": None if planned is None else planned == actual,
        "entry": entry,
        "timing": timing,
        "detail": detail,
    }


def _plans(record: Record, registered: Registration) -> Iterator[ExecutionRow]:
    state, own = record.state, bool(record.plan.design.cells)
    if (first_hash := state.plans[0].sha256) != registered.plan_hash:
        yield _row("at the first run", first_hash, registered.plan_hash, timing="before runs")
    yield _row("in force", registered.plan_hash, record.plan_hash)
    first = "before runs" if own else "after scores"
    yield _row("freeze", None, state.plans[0].sha256, entry=0, timing=first)
    for each, plan in zip(state.amendments, state.plans[1:], strict=True):
        timing = each.timing if own else "after scores"
        yield _row("amendment", None, plan.sha256, entry=each.seq, timing=timing)


def _runs(record: Record, registered: Design) -> Iterator[ExecutionRow]:
    """Compare planned with counted runs. A pool is planned at the most tasks that it could hold."""
    state = record.state
    planned = Counter((key.phase, key.cell) for key in registered.all_keys())
    counted = Counter(
        (key.phase, key.cell)
        for key in state.counted_keys(record.plan.design)
        if state.final[key].gradable
    )
    attempts = Counter((each.start.key.phase, each.start.key.cell) for each in state.runs())
    for place in dict.fromkeys([*planned, *sorted(attempts)]):
        detail = plural(attempts[place], "attempt")
        yield _row("/".join(place), planned[place], counted[place], detail=detail)
    for name, imported in zip(record.plan.design.imports, record.imports, strict=True):
        yield _row(f"imports/{name}", None, len(imported.runs), timing="made elsewhere")


def _heads(record: Record) -> Iterator[ExecutionRow]:
    for event in record.state.events:
        if isinstance(event.body, entries.Seal | entries.Pool | entries.Close):
            phase = getattr(event.body, "phase", "")
            item = f"{event.body.tag} {phase}".strip()
            detail = f"{event.seq + 1} entries"
            yield _row(item, None, head_at(record, event.seq + 1), entry=event.seq, detail=detail)
    size, head = record.ledger.size, record.ledger.head
    yield _row("analysed", None, head, entry=size - 1, detail=f"{size} entries")


def _set_aside(record: Record) -> Iterator[ExecutionRow]:
    """Count voids and regrades by cell, since the choice of what to set aside can favour one."""
    found: dict[tuple[str, str], list[str]] = {
        (action, cell): [] for action in ("void", "regrade") for cell in record.plan.design.cells
    }
    for each in record.state.interventions:
        for seq in () if isinstance(each.body, entries.Amend) else each.body.starts:
            key, action = record.state.attempts[seq].start.key, each.body.tag
            found.setdefault((action, key.cell), []).append(each.timing_for(key.phase))
    for (action, cell), timings in found.items():
        timing = ", ".join(sorted({*timings})) or None
        yield _row(f"{action}s of {cell}", 0, len(timings), timing=timing)


def _analyses(analysis: Analysis, registered: Design) -> Iterator[ExecutionRow]:
    own = bool(registered.cells)
    yield _row("standing", PLANNED if own else None, overall(analysis.record))
    yield _row("convention", registered.analysis.convention if own else None, analysis.convention)
    for name, listing in _DECLARED.items():
        statuses = Counter(item.analysis for item in analysis.items(listing))
        if (planned := len(list(listing(registered)))) or statuses:
            yield _row(f"{PLANNED} {name}", planned if own else None, statuses[PLANNED])
            yield _row(f"{POST_HOC} {name}", 0 if own else None, statuses[POST_HOC])


def _code(record: Record, registered: Registration) -> Iterator[ExecutionRow]:
    """Compare the registered code pins with those that ran, graded and analysed."""
    state, planned = record.state, registered.code
    invocations = [
        (it.seq, it.body.code) for it in state.events if isinstance(it.body, entries.Invocation)
    ]
    ran: Counter[str] = Counter()
    code, waiting = planned, invocations[::-1]
    for attempt in state.runs():
        while waiting and waiting[-1][0] < attempt.seq:
            code = waiting.pop()[1]
        ran[code.execution] += 1
    graded = Counter(each.grade.code for each in state.final.values() if each.grade)
    graded.update(each.score.code for each in state.scores.values())
    known = [planned, *(code for _, code in invocations)]
    for pin, counts, noun in (("execution", ran, "attempt"), ("grading", graded, "score")):
        for digest, count in counts.items():
            versions = _versions(each for each in known if getattr(each, pin) == digest)
            detail = ", ".join([plural(count, noun), *versions])
            yield _row(pin, getattr(planned, pin), digest, detail=detail)
    assert state.freeze
    changes = [(each.seq, each.code, each.timing) for each in state.reanalyses]
    unused = sum(each.timing == "before runs" for each in state.reanalyses)
    for seq, code, timing in [(0, state.freeze.code, None), *changes][unused:]:
        detail = ", ".join(_versions([code]))
        yield _row(
            "analysis", planned.analysis, code.analysis, entry=seq, timing=timing, detail=detail
        )


def _versions(codes: Iterable[Pins]) -> list[str]:
    return list(dict.fromkeys(f"Assay {each.version}" for each in codes if each.version))
