"""Reads the usage, the cost and the tools' output from grok's events and its terminal logs."""

from decimal import Decimal
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from assay.costs.usage import total_usage
from assay.harnesses.parsing import Count, events, records_as
from assay.record.entries import Usage
from assay.record.reports import Report, ToolOutput

LOGS = (".grok/sessions/*/*/terminal/*.log",)
_TICKS_PER_USD = 10**10


class _Tokens(Struct):
    input_tokens: Count
    """This leaves out anything cached."""
    output_tokens: Count
    cache_read_input_tokens: Count = 0
    cache_creation_input_tokens: Count = 0

    def usage(self) -> Usage:
        read, written = self.cache_read_input_tokens, self.cache_creation_input_tokens
        return Usage(self.input_tokens, read, written, 0, self.output_tokens)


class _Total(Struct):
    """The usage of the whole run, subagents included."""

    type: Literal["end", "error"]
    usage: _Tokens
    total_cost_usd_ticks: Annotated[int, Meta(gt=0, lt=10**16)] | None = None
    usage_is_incomplete: bool = False


class _Call(Struct):
    """The usage of one model call, by the agent or by a subagent."""

    type: Literal["usage"]
    usage: _Tokens


class _ShellResult(Struct):
    type: Literal["Bash"]
    output_file: str
    total_bytes: Count


class _ToolResult(Struct, rename="camel"):
    type: Literal["tool_call_update"]
    status: Literal["completed", "failed"]
    tool_call_id: str
    raw_output: Any = None

    def output(self, saved: dict[str, bytes]) -> ToolOutput:
        """Return the tool's output. Only a shell command's is kept as it was before any cut."""
        for result in records_as(_ShellResult, [self.raw_output]):
            whole = saved.get(_session_file(result.output_file), b"")
            if len(whole) < result.total_bytes:
                return ToolOutput(self.tool_call_id, None, result.total_bytes)
            text = whole.decode(errors="replace")
            return ToolOutput(self.tool_call_id, text, len(text))
        return ToolOutput(self.tool_call_id)


def read_report(stdout: bytes, logs: dict[str, bytes]) -> Report:
    printed = list(events(stdout))
    saved = {_session_file(path): content for path, content in logs.items()}
    outputs = tuple(result.output(saved) for result in records_as(_ToolResult, printed))
    for total in records_as(_Total, reversed(printed)):
        if not total.usage_is_incomplete:
            ticks = total.total_cost_usd_ticks
            usd = Decimal(ticks) / _TICKS_PER_USD if ticks else None
            return Report(total.usage.usage(), usd, outputs)
    usages = [call.usage.usage() for call in records_as(_Call, printed)]
    return Report(total_usage(usages) if usages else None, None, outputs)


def _session_file(path: str) -> str:
    return "/".join(PurePosixPath(path).parts[-3:])
