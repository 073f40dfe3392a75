"""Computes the tables of checks: which models answered, and what they could have seen."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from assay.costs.calls import total_spend
from assay.gateway.drift import snapshots
from assay.record.checks import Finding, Probed, finding_of, note_of, probes, tasks_of
from assay.record.entries import blob_of
from assay.record.facts import Attempt
from assay.record.store import Record
from assay.tables.columns.history import ChecksRow, EligibilityRow, ServedModelsRow
from assay.tables.data.analysis import Analysis
from assay.tables.data.repricing import calls_of


def checks(analysis: Analysis) -> Iterator[ChecksRow]:
    record = analysis.record
    for attempt in record.state.attempts.values():
        key, finish = attempt.start.key, attempt.finish
        if not (key.is_check and finish):
            continue
        finding, calls = _finding(record, attempt), calls_of(record, attempt)
        spend = total_spend(calls, record.plan.prices)
        yield {
            "entry": attempt.seq,
            "kind": key.phase.removeprefix("_"),
            "cell": key.cell,
            "model": finding.model or _model_then(record, attempt.seq, key.cell),
            "served_model": _listed(call.served_model for call in calls),
            "backend": _listed(call.backend for call in calls),
            "result": finding.result,
            "cause": finish.cause,
            "said_cutoff": f"{finding.said_cutoff:%Y-%m}" if finding.said_cutoff else None,
            "advice": finding.advice or None,
            "seconds": finish.wall_seconds,
            "cost_usd": None if spend.unknown_calls else spend.cost_usd,
            "cost_usd_at_most": spend.charged_usd,
            "note": _note(record, attempt) or None,
        }


def served_models(analysis: Analysis) -> Iterator[ServedModelsRow]:
    calls: Counter[tuple[str, str, str]] = Counter()
    attempts: Counter[tuple[str, str, str]] = Counter()
    names: dict[tuple[str, str], list[str]] = defaultdict(list)
    for row in analysis.rows:
        if row.repriced and row.counted:
            for model, answered in row.repriced.served.items():
                for name, count in answered.items():
                    if (row.cell, model, name) not in calls:
                        names[row.cell, model].append(name)
                    calls[row.cell, model, name] += count
                    attempts[row.cell, model, name] += 1
    return (
        {
            "cell": cell,
            "model": model,
            "served_model": name,
            "n_attempts": attempts[cell, model, name],
            "calls": count,
            "snapshots": len(snapshots(names[cell, model])),
        }
        for (cell, model, name), count in sorted(calls.items())
    )


def eligibility(analysis: Analysis) -> Iterator[EligibilityRow]:
    design = analysis.design
    contamination, rule = design.contamination, design.contamination.eligibility
    found: dict[str, list[tuple[Finding, Probed]]] = defaultdict(list)
    for finding, probed in probes(analysis.record):
        for name in tasks_of(probed, design):
            found[name].append((finding, probed))
    models = {model for cell in design.cells.values() for model in cell.models}
    for name, task in design.tasks.items():
        row: EligibilityRow = {
            "task": name,
            "published": str(task.published) if task.published else None,
            "canary": _canary(task.canaries, found[name], models),
        }
        if rule and rule.covers(task.labels):
            row["eligibility_date"] = str(contamination.eligibility_date)
            row["binding_model"] = contamination.binding_model
            row["eligible"] = contamination.is_eligible(task.published)
        yield row


def _finding(record: Record, attempt: Attempt) -> Finding:
    """Return what a check found. A live check's finding is read from its patch."""
    patch = blob_of(attempt.files, "patch")
    return record.extract(
        f"check {attempt.seq}", [patch], Finding, lambda: finding_of(record, attempt)
    )


def _note(record: Record, attempt: Attempt) -> str:
    patch, note = (blob_of(attempt.files, kind) for kind in ("patch", "note"))
    if all(map(record.holds, filter(None, (patch, note)))):
        return note_of(record, attempt)
    return "withheld" if note else ""


def _canary(
    own: tuple[str, ...], found: list[tuple[Finding, Probed]], models: set[str]
) -> str | None:
    """Describe a task's canaries. It is clear only if every model was asked about each of them."""
    if emitters := models & {finding.model for finding, probed in found if probed.emitted}:
        return f"emitted by {_listed(sorted(emitters))}"
    canaries = {*own, *(probed.canary for _, probed in found)}
    if not canaries:
        return None
    clear = {
        (finding.model, probed.canary)
        for finding, probed in found
        if finding.result != "inconclusive"
    }
    unknown = (model for model in models if any((model, each) not in clear for each in canaries))
    return f"unknown for {names}" if (names := _listed(sorted(unknown))) else "not emitted"


def _model_then(record: Record, seq: int, cell: str) -> str | None:
    """Return the model that a cell had at ledger entry `seq`.

    An amendment may have changed or removed the cell since.
    """
    amended = sum(amendment.seq < seq for amendment in record.state.amendments)
    return record.plan_history[amended].design.cells[cell].model


def _listed(names: Iterable[str | None]) -> str | None:
    return " ".join(dict.fromkeys(filter(None, names))) or None
