"""How an attempt ended, and the entry that says so."""

from dataclasses import dataclass, field
from decimal import Decimal

import msgspec

from assay.costs.calls import total_spend
from assay.gateway.journal import Journal
from assay.record.causes import CAUSES, FREE_RETRIES, Cause
from assay.record.entries import Finish, Outcome
from assay.record.store import Record


@dataclass(frozen=True)
class Conclusion:
    """How an attempt ended. One that has a cause is made with `of`, which looks up the rest."""

    outcome: Outcome
    cause: Cause | None = None
    note: str = ""
    """For the user. It is free text, so it goes in a blob."""

    @classmethod
    def of(cls, cause: Cause, note: str = "") -> "Conclusion":
        return cls(CAUSES[cause].outcome, cause, note)

    @property
    def interrupted(self) -> bool:
        """Whether it is an `infra` outcome that uses no retry."""
        return self.cause in FREE_RETRIES

    @property
    def pauses(self) -> bool:
        return self.cause is not None and CAUSES[self.cause].pauses


@dataclass
class Remains:
    """What an attempt left, as far as it got."""

    exit_code: int | None = None
    wall_seconds: float | None = None
    largest_call_usd: Decimal = Decimal(0)
    files: dict[str, bytes] = field(default_factory=dict)
    waiting_seconds: float | None = None
    sandbox_seconds: float | None = None
    elsewhere: bool = False


def name_outcome(finish: Finish | None) -> str:
    if finish is None:
        return "unfinished"
    return f"{finish.outcome} ({finish.cause})" if finish.cause else finish.outcome


def finish_attempt(
    record: Record, start_seq: int, conclusion: Conclusion, remains: Remains | None = None
) -> None:
    remains = remains or Remains()
    journal = Journal(record.journal_path(start_seq))
    calls = journal.calls()
    contents = remains.files | {
        "calls": msgspec.json.Encoder().encode_lines(calls),
        "transcript": journal.transcript(),
        "corpus_requests": journal.requests(),
        "note": conclusion.note.encode(errors="replace"),
    }
    # An empty patch says that nothing changed. No patch says that none could be taken.
    files = [
        record.blobs.put(kind, data) for kind, data in contents.items() if data or kind == "patch"
    ]
    finish = Finish(
        start=start_seq,
        outcome=conclusion.outcome,
        spend=total_spend(calls, record.plan.prices),
        cause=conclusion.cause,
        interrupted=conclusion.interrupted,
        exit_code=remains.exit_code,
        wall_seconds=remains.wall_seconds,
        largest_call_usd=remains.largest_call_usd,
        waiting_seconds=remains.waiting_seconds,
        sandbox_seconds=remains.sandbox_seconds,
        elsewhere=remains.elsewhere,
    )
    record.ledger.append(finish, *files)
    journal.remove()
