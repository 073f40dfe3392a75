"""The result of an attempt, and the `finish` entry that records it."""

from dataclasses import dataclass, field, replace
from decimal import Decimal

import msgspec

from assay.costs.calls import total_spend
from assay.gateway.journal import Journal
from assay.record.causes import CAUSES, FREE_RETRIES, Cause
from assay.record.entries import Finish, Outcome
from assay.record.store import Record


@dataclass(frozen=True)
class AttemptResult:
    """How an attempt ended and what it left, as far as it got. Its calls are in its journal.

    `Finish` describes the measurements, which it stores under the same names.
    """

    outcome: Outcome
    cause: Cause | None = None
    note: str = ""
    """An explanation for the user. It is free text, so it is stored as a blob."""
    files: dict[str, bytes] = field(default_factory=dict)
    """The contents to store, by kind of blob."""
    exit_code: int | None = None
    wall_seconds: float | None = None
    waiting_seconds: float | None = None
    sandbox_seconds: float | None = None
    largest_call_usd: Decimal = Decimal(0)
    elsewhere: bool = False

    @classmethod
    def of(cls, cause: Cause, note: str = "") -> "AttemptResult":
        """Returns a result with this cause, and the outcome that the table of causes gives it."""
        return cls(CAUSES[cause].outcome, cause, note)

    def with_cause(self, cause: Cause, note: str | None = None) -> "AttemptResult":
        """Returns the same measurements and files under another cause."""
        note = self.note if note is None else note
        return replace(self, outcome=CAUSES[cause].outcome, cause=cause, note=note)

    def with_files(self, **files: bytes) -> "AttemptResult":
        return replace(self, files=self.files | files)

    @property
    def interrupted(self) -> bool:
        """Whether it is an `infra` outcome that uses no retry."""
        return self.cause in FREE_RETRIES

    @property
    def pauses(self) -> bool:
        """Whether the study must stop until the user has put something right."""
        return self.cause is not None and CAUSES[self.cause].pauses


def name_outcome(finish: Finish | None) -> str:
    """Returns the outcome and its cause as the terminal shows them, such as "infra (provider)"."""
    if finish is None:
        return "unfinished"
    return f"{finish.outcome} ({finish.cause})" if finish.cause else finish.outcome


def finish_attempt(record: Record, start_seq: int, result: AttemptResult) -> None:
    """Stores the result and the journal's calls, appends the `finish`, and removes the journal."""
    journal = Journal(record.journal_path(start_seq))
    calls = journal.calls()
    contents = result.files | {
        "calls": msgspec.json.Encoder().encode_lines(calls),
        "transcript": journal.transcript(),
        "corpus_requests": journal.requests(),
        "note": result.note.encode(errors="replace"),
    }
    # An empty patch says that nothing changed. No patch says that none could be taken.
    files = [
        record.blobs.put(kind, data) for kind, data in contents.items() if data or kind == "patch"
    ]
    finish = Finish(
        start=start_seq,
        outcome=result.outcome,
        spend=total_spend(calls, record.plan.prices),
        cause=result.cause,
        interrupted=result.interrupted,
        exit_code=result.exit_code,
        wall_seconds=result.wall_seconds,
        largest_call_usd=result.largest_call_usd,
        waiting_seconds=result.waiting_seconds,
        sandbox_seconds=result.sandbox_seconds,
        elsewhere=result.elsewhere,
    )
    record.ledger.append(finish, *files)
    journal.remove()
