"""Gives every attempt in one form, whether the study made it or imported it."""

from collections.abc import Iterator
from decimal import Decimal
from operator import attrgetter

from msgspec.structs import astuple, replace

from assay.costs.components import Charge
from assay.costs.price_tables import price_total
from assay.record.causes import FREE_RETRIES
from assay.record.configurations import superseded_attempts
from assay.record.entries import Usage
from assay.record.facts import Attempt
from assay.record.imports import Run, last_attempts
from assay.record.store import Record
from assay.study.accounting import Override
from assay.study.parts import output_of
from assay.tables.columns.runs import RunsRow
from assay.tables.data.repricing import Repriced, read_repriced, token_columns
from assay.tables.data.traces.timing import TimeSplit

HARNESS_ONLY = "harness only"

_UNKNOWN_TIME = TimeSplit()
_ORDER = attrgetter("phase", "task", "decomposition", "cell", "repeat", "part", "attempt")


class Row(Run, frozen=True, gc=False):
    """One finished attempt, with what the tables need beyond the fields that an import has."""

    known_usd: Decimal | None = None
    """The part of its cost that is known."""
    at_most_usd: Decimal | None = None
    calls: int | None = None
    unknown_calls: int | None = None
    config_hash: str | None = None
    in_analysis: bool = True
    """This is false outside the plan's finished blocks, since part of one would break pairs."""
    final: bool = True
    """This is true of the attempt that stands for its run."""
    is_check: bool = False
    repriced: Repriced | None = None
    """What its calls and other blobs show. It is None for an attempt that was made elsewhere."""
    part: str = ""
    """The packet or synthesis, if it is one. Those have no score of their own."""
    sandbox_seconds: float | None = None
    superseded: bool = False
    """This is true if its run was voided and made again under other conditions."""

    @property
    def charges(self) -> tuple[Charge, ...]:
        return self.repriced.charges if self.repriced else ()

    @property
    def time(self) -> TimeSplit:
        return self.repriced.time if self.repriced else _UNKNOWN_TIME

    @property
    def reported_usage(self) -> Usage | None:
        return self.repriced.summary.reported_usage if self.repriced else None

    @property
    def usage_source(self) -> str:
        if self.repriced is None:
            return "import"
        return HARNESS_ONLY if self.repriced.login else "gateway"

    @property
    def counted(self) -> bool:
        """Whether the attempt is in the rates."""
        judged = self.outcome != "infra" if self.part else self.score is not None
        return self.final and self.in_analysis and judged


def load_rows(record: Record) -> list[Row]:
    """Return every finished attempt, checks and imports included, in the order of `runs`."""
    rows = [*_own(record), *_imported(record)]
    return sorted(rows, key=_ORDER)


def at_other_prices(row: Row, name: str, table: dict[str, Override]) -> Row:
    """Return a row with its cost under a price table.

    An imported cell that the table does not name keeps its cost.
    """
    if row.repriced:
        quote = row.repriced.quotes[name]
        cost = quote.known_usd if quote.complete else None
        return replace(row, cost_usd=cost, known_usd=quote.known_usd, at_most_usd=quote.at_most_usd)
    if row.cell in table:
        cost = price_total(row.usage, table[row.cell])
        return replace(row, cost_usd=cost, known_usd=cost, at_most_usd=cost)
    return row


def own_row(attempt: Attempt, repriced: Repriced, *, in_analysis: bool, final: bool) -> Row:
    """Return the row of an attempt in the study's own ledger."""
    key, finish, spend = attempt.start.key, attempt.finish, repriced.spend
    assert finish
    grade = attempt.grade if in_analysis and not attempt.voided else None
    known = spend.cost_usd == spend.charged_usd or not spend.unknown_calls
    row = Row(
        task=key.task,
        cell=key.cell,
        repeat=key.repeat,
        phase=key.phase,
        decomposition=output_of(key).part if key.part else "",
        attempt=attempt.start.attempt,
        outcome=finish.outcome,
        cause=finish.cause,
        verdict=grade.verdict if grade else None,
        score=grade.score if grade else None,
        cost_usd=spend.cost_usd if known else None,
        reported_cost_usd=repriced.summary.reported_cost_usd,
        usage=None if spend.unknown_calls else spend.usage,
        wall_seconds=finish.wall_seconds,
        tool_calls=repriced.tool_calls,
        files=(*attempt.files, *attempt.grade_files),
        known_usd=spend.cost_usd,
        at_most_usd=spend.charged_usd,
        calls=spend.calls,
        unknown_calls=spend.unknown_calls,
        config_hash=attempt.start.config_hash,
        interrupted=finish.interrupted,
        voided=attempt.voided,
        in_analysis=in_analysis,
        final=final,
        is_check=key.is_check,
        repriced=repriced,
        part=key.part,
        sandbox_seconds=finish.sandbox_seconds,
    )
    unknown = (
        "cost_usd",
        "known_usd",
        "at_most_usd",
        "usage",
        "calls",
        "unknown_calls",
        "repriced",
    )
    return replace(row, **dict.fromkeys(unknown)) if finish.elsewhere else row


def _own(record: Record) -> Iterator[Row]:
    state, design, repriced = record.state, record.plan.design, read_repriced(record)
    counted = set(state.counted_keys(design))
    finished = [attempt for attempt in state.attempts.values() if attempt.finish]
    superseded = {attempt.seq for attempt in superseded_attempts(record)}
    reporting = {
        attempt.start.key.cell
        for attempt in finished
        if repriced[attempt.seq].summary.reported_cost_usd is not None
    }
    for attempt in finished:
        key, seq = attempt.start.key, attempt.seq
        final = state.final.get(key) is attempt
        row = own_row(attempt, repriced[seq], in_analysis=key in counted, final=final)
        row = replace(row, superseded=True) if seq in superseded else row
        # An attempt that bought nothing has nothing to report, and must not hide its retry's word.
        idle = key.cell in reporting and not row.calls and row.reported_cost_usd is None
        yield replace(row, reported_cost_usd=Decimal(0)) if idle else row


def _imported(record: Record) -> Iterator[Row]:
    for imported in record.imports:
        last = last_attempts(imported.runs)
        for run in imported.runs:
            cost, final = run.cost_usd, last[run.identity] is run
            # A CSV has only the cause to go by, and so has an import that was stored without it.
            free = run.outcome == "infra" and run.cause in FREE_RETRIES
            run = replace(run, interrupted=run.interrupted or free)
            yield Row(*astuple(run), known_usd=cost, at_most_usd=cost, final=final)  # type: ignore[misc]


def run_row(row: Row) -> RunsRow:
    """Return an attempt as `runs` and the files under `results/runs` show it."""
    time = row.time
    comparable = row.usage and row.reported_usage and row.usage_source != HARNESS_ONLY
    return {
        "phase": row.phase,
        "task": row.task,
        "decomposition": row.decomposition,
        "cell": row.cell,
        "repeat": row.repeat,
        "attempt": row.attempt,
        "outcome": row.outcome,
        "cause": row.cause,
        "verdict": row.verdict,
        "score": row.score,
        "counted": row.counted,
        "cost_usd": row.cost_usd,
        "cost_usd_at_most": row.at_most_usd,
        "calls": row.calls,
        "unknown_calls": row.unknown_calls,
        **token_columns(RunsRow, row.usage),
        "wall_seconds": row.wall_seconds,
        "tool_calls": row.tool_calls,
        "config_hash": row.config_hash,
        "voided": row.voided,
        "model_seconds": time.model_seconds,
        "tool_seconds": time.tool_seconds,
        "waiting_seconds": time.waiting_seconds,
        "reported_cost_usd": row.reported_cost_usd,
        "report_matches": row.usage == row.reported_usage if comparable else None,
        "part": row.part,
        "sandbox_seconds": row.sandbox_seconds,
    }
