"""Voids and regrades. Each is one more entry, and what it sets aside stays in the record."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from fnmatch import fnmatchcase
from pathlib import Path

from assay.costs.prices import dollars
from assay.errors import AssayError
from assay.execution.jobs import no_invocation
from assay.execution.recovery import require_quiet
from assay.lifecycle.validation import validate_study
from assay.record.entries import Regrade, Void, blob_of
from assay.record.integrity import anchor, check_anchors
from assay.record.replay import Attempt
from assay.record.store import Record
from assay.study.parts import output_of
from assay.study.yaml.file import suggest


@dataclass(frozen=True)
class Choice:
    """Finished runs that match one of each kind of condition that is given."""

    keys: tuple[str, ...] = ()
    """As `phase/task/cell/repeat`, or the start of that. Each part may be a shell pattern."""
    phases: tuple[str, ...] = ()
    tasks: tuple[str, ...] = ()
    cells: tuple[str, ...] = ()
    outcomes: tuple[str, ...] = ()
    """Or causes."""

    def among(self, attempts: list[Attempt]) -> list[Attempt]:
        """A condition that matches nothing is a mistake, and must not pass unseen among others."""
        for pattern in self.keys:
            if not any(_matches(pattern, each) for each in attempts):
                example = f" One is {attempts[0].start.key}." if attempts else ""
                raise AssayError(f"No finished run matches {pattern!r}.{example}")
        chosen = [
            each
            for each in attempts
            if not self.keys or any(_matches(pattern, each) for pattern in self.keys)
        ]
        conditions = {
            "phase": self.phases,
            "task": self.tasks,
            "cell": self.cells,
            "outcome": self.outcomes,
        }
        for kind, wanted in conditions.items():
            known = sorted({value for each in attempts for value in _values(each, kind)})
            for value in set(wanted).difference(known):
                raise AssayError(
                    f"No finished run has the {kind} {value!r}; {suggest(value, known)}"
                )
            chosen = [each for each in chosen if not wanted or _values(each, kind) & set(wanted)]
        if not chosen:
            raise AssayError("No finished run meets all of those conditions. Nothing was changed.")
        return chosen


def _matches(pattern: str, attempt: Attempt) -> bool:
    wanted, parts = pattern.strip("/").split("/"), str(attempt.start.key).split("/")
    return len(wanted) <= len(parts) and all(map(fnmatchcase, parts, wanted))


def _values(attempt: Attempt, kind: str) -> set[str]:
    assert attempt.finish
    if kind == "outcome":
        return {attempt.finish.outcome, attempt.finish.cause or attempt.finish.outcome}
    return {getattr(attempt.start.key, kind)}


def void(root: Path, choice: Choice, reason: str, *, dry_run: bool) -> str:
    if choice == Choice():
        raise AssayError(
            "Name the runs to void, by key or with --cell, --task, --phase, --outcome."
        )
    with _at_rest(root) as record:
        chosen = choice.among(_planned_finals(record))
        for attempt in filter(record.state.is_locked, chosen):
            raise AssayError(
                f"{attempt.start.key} cannot be voided: {output_of(attempt.start.key)} has its one "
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


def regrade(root: Path, choice: Choice, reason: str, *, dry_run: bool) -> str:
    with _at_rest(root) as record:
        if record.plan.design.has_packets:
            raise AssayError(
                "Evidence is scored by a fixed rule, so a regrade would change nothing. If a key "
                "is wrong, correct its gold.json, and `assay amend -m WHY`."
            )
        graded = [each for each in _planned_finals(record) if each.grade]
        if not graded:
            raise AssayError("No run has a verdict to question. `assay run` grades them.")
        # The same bytes must keep the same verdict.
        patches = {_patch(each) for each in choice.among(graded)}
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
def _at_rest(root: Path) -> Iterator[Record]:
    record = validate_study(root).record
    if not record.state.has_runs:
        raise AssayError("The study has no runs of its own yet.")
    with no_invocation(record.study):
        require_quiet(record)
        yield record


def _planned_finals(record: Record) -> list[Attempt]:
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
