"""Reads opencode's usage, cost and tools' output from its events and its database.

The events leave out subagents, which the database has.
"""

import sqlite3
import tempfile
from contextlib import closing, suppress
from decimal import Decimal
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from msgspec import Struct, field

from assay.costs.usage import total_usage
from assay.harnesses.parsing import Count, Dollars, events, records_as
from assay.record.entries import Usage
from assay.record.reports import Report, ToolOutput

_DATA = ".local/share/opencode"
_DATABASE_FILES = ("opencode.db", "opencode.db-wal")
LOGS = tuple(f"{_DATA}/{name}" for name in (*_DATABASE_FILES, "tool-output/*"))
_MAX_INSTRUCTIONS = 10**7


class _Event(Struct):
    part: dict[str, Any]


class _Cache(Struct):
    read: Count
    write: Count


class _Tokens(Struct):
    input: Count
    """This leaves out anything cached."""
    output: Count
    """This leaves out reasoning."""
    reasoning: Count
    cache: _Cache

    def usage(self) -> Usage:
        return Usage(self.input, self.cache.read, self.cache.write, 0, self.output + self.reasoning)


class _Step(Struct):
    type: Literal["step-finish"]
    tokens: _Tokens
    cost: Dollars


class _Cut(Struct, rename="camel"):
    output_path: str | None = None


class _Result(Struct):
    status: Literal["completed", "error"]
    output: str = ""
    error: str = ""
    metadata: _Cut = field(default_factory=_Cut)


class _ToolCall(Struct, rename={"call_id": "callID"}):
    call_id: str
    state: _Result

    def output(self, logs: dict[str, bytes]) -> ToolOutput:
        text = self.state.output or self.state.error
        if path := self.state.metadata.output_path:
            saved = logs.get(f"{_DATA}/tool-output/{PurePosixPath(path).name}")
            if saved is None:
                return ToolOutput(self.call_id)
            text = saved.decode(errors="replace")
        return ToolOutput(self.call_id, text, len(text))


def read_report(stdout: bytes, logs: dict[str, bytes]) -> Report:
    printed = {
        str(event.part.get("id")): event.part for event in records_as(_Event, events(stdout))
    }
    # Ids rise with time.
    parts = [part for _, part in sorted((_stored_parts(logs) | printed).items())]
    steps = list(records_as(_Step, parts))
    # It writes zeros for a call that broke off, and for a model whose price it does not know.
    counted = [step for step in steps if step.tokens.usage() != Usage()]
    priced = counted and all(step.cost for step in counted)
    return Report(
        total_usage(step.tokens.usage() for step in counted) if counted else None,
        sum((Decimal(str(step.cost)) for step in counted), Decimal()) if priced else None,
        tuple(call.output(logs) for call in records_as(_ToolCall, parts)),
    )


def _stored_parts(logs: dict[str, bytes]) -> dict[str, dict[str, Any]]:
    """Read the parts of messages from the database, by id.

    The agent could have written the database, so only one plain table is read, within a limit.
    """
    parts, bytes_left = {}, sum(map(len, logs.values()))
    with tempfile.TemporaryDirectory() as folder:
        for name in _DATABASE_FILES:
            Path(folder, name).write_bytes(logs.get(f"{_DATA}/{name}", b""))
        connection = sqlite3.connect(Path(folder, _DATABASE_FILES[0]))
        with closing(connection), suppress(sqlite3.Error, UnicodeDecodeError):
            connection.execute("PRAGMA trusted_schema = OFF")
            connection.execute("PRAGMA cell_size_check = ON")
            connection.set_progress_handler(lambda: 1, _MAX_INSTRUCTIONS)
            connection.set_authorizer(_allow_plain_reads)
            connection.text_factory = bytes
            if any(hidden for *_, hidden in connection.execute("PRAGMA table_xinfo(part)")):
                return {}  # a computed column is a program
            for key, data in connection.execute("SELECT id, data FROM part"):
                if isinstance(key, bytes) and isinstance(data, bytes):
                    bytes_left -= len(key) + len(data)
                    if bytes_left < 0:  # its rows share pages
                        return {}
                    parts.update({key.decode(): part for part in events(data)})
    return parts


def _allow_plain_reads(action: int, *details: str | None) -> int:
    plain = action in (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_PRAGMA)
    view = details[-1]
    return sqlite3.SQLITE_OK if plain and view is None else sqlite3.SQLITE_DENY
