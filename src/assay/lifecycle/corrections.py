"""Voids and regrades finished runs. Each is one more entry, and erases nothing from the record."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from fnmatch import fnmatchcase
from pathlib import Path

from assay.costs.prices import dollars
from assay.errors import AssayError, NotFound
from assay.execution.jobs import no_invocation
from assay.execution.recovery import require_quiet
from assay.lifecycle.validation import validate_study
from assay.record.entries import Regrade, Void, blob_of
from assay.record.facts import Attempt
from assay.record.integrity import anchor, check_anchors
from assay.record.store import Record
from assay.study.keys import Key
from assay.study.parts import output_of
from assay.study.yaml.file import suggest


@dataclass(frozen=True)
class RunFilter:
    """Chooses finished runs. A run must match one value of each field that is not empty."""

    keys: tuple[str, ...] = ()
    """Patterns for `matches_key`."""
    phases: tuple[str, ...] = ()
    tasks: tuple[str, ...] = ()
    cells: tuple[str, ...] = ()
    outcomes: tuple[str, ...] = ()
    """Each is an outcome or a cause."""

    def select(self, attempts: list[Attempt]) -> list[Attempt]:
        """Return the attempts that match. A value that matches none is a mistake, and raises."""
        for pattern in self.keys:
            if not any(matches_key(pattern, each.start.key) for each in attempts):
                example = f" One is {attempts[0].start.key}." if attempts else ""
                raise NotFound(f"No finished run matches {pattern!r}.{example}")
        chosen = [
            each
            for each in attempts
            if not self.keys or any(matches_key(pattern, each.start.key) for pattern in self.keys)
        ]
        conditions = {
            "phase": self.phases,
            "task": self.tasks,
            "cell": self.cells,
            "outcome": self.outcomes,
        }
        for kind, wanted in conditions.items():
            known = sorted({value for each in attempts for value in _values(each, kind)})
            if unknown := set(wanted).difference(known):
                value = min(unknown)
                raise NotFound(f"No finished run has the {kind} {value!r}; {suggest(value, known)}")
            chosen = [each for each in chosen if not wanted or _values(each, kind) & set(wanted)]
        if not chosen:
            raise NotFound("No finished run meets all of those conditions. Nothing was changed.")
        return chosen


def matches_key(pattern: str, key: Key) -> bool:
    """Match `phase/task/cell/repeat`, or the start of that. Each part may be a shell pattern."""
    wanted, parts = pattern.strip("/").split("/"), str(key).split("/")
    return len(wanted) <= len(parts) and all(map(fnmatchcase, parts, wanted))


def _values(attempt: Attempt, kind: str) -> set[str]:
    assert attempt.finish
    if kind == "outcome":
        return {attempt.finish.outcome, attempt.finish.cause or attempt.finish.outcome}
    return {getattr(attempt.start.key, kind)}


def void(root: Path, run_filter: RunFilter, reason: str, *, dry_run: bool) -> str:
    """Void the chosen runs, so that they are bought again. Return what to tell the user."""
    if run_filter == RunFilter():
        raise AssayError(
            "Name the runs to void, by key or with --cell, --task, --phase, --outcome."
        )
    with _idle_record(root) as record:
        chosen = run_filter.select(_final_attempts(record))
        if locked := [each.start.key for each in chosen if record.state.is_locked(each)]:
            raise AssayError(
                f"{locked[0]} cannot be voided: {output_of(locked[0])} has its one "
                "primary synthesis, which locks it and its packets. Nothing was changed."
            )
        cost = sum((each.finish.spend.cost_usd for each in chosen if each.finish), Decimal(0))
        lines = [f"{'Would void' if dry_run else 'Voided'} {_count(chosen)}."]
        lines.append(f"They keep their cost, {dollars(cost)}, and leave the rates.")
        if record.state.closed:
            lines.append("The study is closed, so their whole blocks leave the analysis.")
        else:
            lines.append("The next `assay run` buys each of them again.")
        seen = record.state.scored.intersection(record.plan.design.phases_through_main())
        if any(each.start.key.phase in seen and each.bears_on_a_score for each in chosen):
            lines.append("Scores exist, so the analysis becomes post hoc.")
        if not dry_run:
            _append(record, Void(tuple(each.seq for each in chosen)), reason)
    return "\n".join(lines)


def regrade(root: Path, run_filter: RunFilter, reason: str, *, dry_run: bool) -> str:
    """Set aside the chosen runs' verdicts, to be graded again. Return what to tell the user."""
    with _idle_record(root) as record:
        if record.plan.design.has_packets:
            raise AssayError(
                "Evidence is scored by a fixed rule, so a regrade would change nothing. If a key "
                "is wrong, correct its gold.json, and `assay amend -m WHY`."
            )
        graded = [each for each in _final_attempts(record) if each.grade]
        if not graded:
            raise AssayError("No run has a verdict to question. `assay run` grades them.")
        # The same bytes must keep the same verdict.
        patches = {_patch(each) for each in run_filter.select(graded)}
        chosen = [each for each in graded if _patch(each) in patches]
        if not dry_run:
            _append(record, Regrade(tuple(each.seq for each in chosen)), reason)
    return (
        f"{'Would set' if dry_run else 'Set'} aside the verdicts of {_count(chosen)}, counting "
        "any with the same patch as one that you named.\n"
        "The next `assay run` tests those patches again, and buys nothing for it."
    )


def _patch(attempt: Attempt) -> tuple[str, object]:
    return attempt.start.key.task, blob_of(attempt.files, "patch") or attempt.seq


@contextmanager
def _idle_record(root: Path) -> Iterator[Record]:
    """Open the record of a study that has runs, and keep the study from running meanwhile."""
    record = validate_study(root).record
    if not record.state.has_runs:
        raise AssayError("The study has no runs of its own yet.")
    with no_invocation(record.study):
        require_quiet(record)
        yield record


def _final_attempts(record: Record) -> list[Attempt]:
    final = record.state.final
    return [final[key] for key in record.plan.design.all_keys() if key in final]


def _append(record: Record, body: Void | Regrade, reason: str) -> None:
    check_anchors(record, record.plan.design.witnesses)
    record.ledger.append(body, record.blobs.put("reason", reason.encode()))
    anchor(record)


def _count(attempts: list[Attempt]) -> str:
    cells = Counter(attempt.start.key.cell for attempt in attempts)
    return f"{len(attempts)} run(s): " + ", ".join(
        f"{cells[cell]} of {cell}" for cell in sorted(cells)
    )
