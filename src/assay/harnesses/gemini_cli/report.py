"""Reads the usage and the tools' output from what Gemini CLI prints, and from its chat logs."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from assay.costs.usage import total_usage
from assay.harnesses.parsing import Count, events, records_as
from assay.record.entries import Usage
from assay.record.reports import Report, ToolOutput

LOGS = (".gemini/tmp/*/chats/*.jsonl", ".gemini/tmp/*/chats/*/*.jsonl")


class _Tokens(Struct):
    input: Count
    """This includes what was cached."""
    cached: Count
    total: Count

    def __post_init__(self) -> None:
        if not self.cached <= self.input <= self.total:
            raise ValueError

    def usage(self) -> Usage:
        """Convert the counts. Its own count of output leaves out thoughts, which the total has."""
        return Usage(self.input - self.cached, self.cached, 0, 0, self.total - self.input)


class _Stats(_Tokens, rename={"input": "input_tokens", "total": "total_tokens"}):
    input: Count
    total: Count


class _Result(Struct):
    type: Literal["result"]
    stats: _Stats


class _Message(Struct):
    id: str
    tokens: _Tokens


class _ToolResult(Struct):
    type: Literal["tool_result"]
    tool_id: str
    output: str = ""

    def whole(self) -> ToolOutput:
        """Return the shell's output. For any other tool it prints only a summary for a person."""
        tool, _, call_id = self.tool_id.partition("__")
        if tool != "run_shell_command":
            return ToolOutput(call_id)
        return ToolOutput(call_id, self.output, len(self.output))


def read_report(stdout: bytes, logs: dict[str, bytes]) -> Report:
    printed = list(events(stdout))
    counts: Sequence[_Tokens] = [result.stats for result in records_as(_Result, printed)][-1:]
    if not counts:
        # A message is written again whenever one of its tool calls moves on.
        messages = (each for log in logs.values() for each in records_as(_Message, events(log)))
        counts = list({message.id: message.tokens for message in messages}.values())
    usages = [tokens.usage() for tokens in counts if tokens.total]
    outputs = tuple(result.whole() for result in records_as(_ToolResult, printed))
    return Report(total_usage(usages) if usages else None, None, outputs)
