"""Sums up an attempt's transcript and harness report in the few numbers that tables need.

The summaries are cached, because transcripts are large and slow to read.
"""

from contextlib import suppress
from decimal import Decimal

import msgspec
from msgspec import Struct

from assay.common.files import fingerprint, write_atomically
from assay.costs.calls import Call
from assay.record.entries import Usage, blob_of
from assay.record.facts import Attempt
from assay.record.reports import Report
from assay.record.store import Record
from assay.study.pins import current_pins
from assay.tables.data.traces.tools import ToolUse, follow_tools

_SOURCES = ("calls", "transcript", "report")


class Lengths(Struct, frozen=True, gc=False):
    """How many texts there were, and their total and greatest length in characters."""

    count: int = 0
    total: int = 0
    longest: int = 0


class Summary(Struct, frozen=True, omit_defaults=True, gc=False):
    """What the harness reported of an attempt, and how its tools' output reached the model."""

    reported_usage: Usage | None = None
    reported_cost_usd: Decimal | None = None
    tool_calls: int = 0
    shown: Lengths = Lengths()
    raw: Lengths = Lengths()
    cut: int = 0
    whole: int = 0
    never_shown: int = 0
    """How many results the model never saw, because the agent ended first."""
    readable: bool = True


def read_attempt(record: Record, attempt: Attempt, calls: list[Call]) -> tuple[Report, ToolUse]:
    """Reads an attempt's harness report and tool calls from its blobs."""
    transcript, stated = (
        record.blobs.get(blob) if (blob := blob_of(attempt.files, kind)) else b""
        for kind in ("transcript", "report")
    )
    report = msgspec.json.decode(stated or b"{}", type=Report)
    return report, follow_tools(transcript, calls, report.tool_outputs)


def summarise(report: Report, use: ToolUse) -> Summary:
    tools = use.tool_calls
    return Summary(
        report.usage,
        report.cost_usd,
        len(tools),
        _lengths([each.shown_chars for each in tools]),
        _lengths([each.raw_chars for each in tools]),
        sum(each.cut is True for each in tools),
        sum(each.cut is False for each in tools),
        sum(each.call is not None and each.shown is None for each in tools),
        use.readable,
    )


def _lengths(lengths: list[int | None]) -> Lengths:
    known = [length for length in lengths if length is not None]
    return Lengths(len(known), sum(known), max(known, default=0))


class Summaries:
    """A study's summaries, cached by the digests of their blobs and of the code that read them."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._path = record.study.cache / f"{record.study.name}.summaries.json"
        self._code = current_pins()
        self._known: dict[str, Summary] = {}
        self._seen: dict[str, Summary] = {}
        with suppress(FileNotFoundError, msgspec.DecodeError):
            self._known = msgspec.json.decode(self._path.read_bytes(), type=dict[str, Summary])

    def of(self, attempt: Attempt, calls: list[Call]) -> Summary:
        def read() -> Summary:
            return summarise(*read_attempt(self._record, attempt, calls))

        sources = [blob_of(attempt.files, kind) for kind in _SOURCES]
        key = fingerprint(self._code, sources)
        summary = self._known.get(key) or self._record.extract("tools", sources, Summary, read)
        self._seen[key] = summary
        return summary

    def save(self) -> None:
        if self._seen.keys() - self._known.keys():
            write_atomically(self._path, msgspec.json.encode(self._seen))
