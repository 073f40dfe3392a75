"""What Gemini CLI says of an attempt."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from assay.costs.usage import total_usage
from assay.harnesses.parsing import Count, events, shaped
from assay.record.entries import Usage
from assay.record.reports import Report, ToolOutput

LOGS = (".gemini/tmp/*/chats/*.jsonl", ".gemini/tmp/*/chats/*/*.jsonl")


class _Tokens(Struct):
    input: Count
    """Includes what was cached."""
    cached: Count
    total: Count

    def __post_init__(self) -> None:
        if not self.cached <= self.input <= self.total:
            raise ValueError

    def usage(self) -> Usage:
        """Its own count of output leaves out thoughts, which only the total has."""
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
        """Of any tool but the shell, it prints only a summary for a person to read."""
        tool, _, call_id = self.tool_id.partition("__")
        if tool != "run_shell_command":
            return ToolOutput(call_id)
        return ToolOutput(call_id, self.output, len(self.output))


def read_report(stdout: bytes, logs: dict[str, bytes]) -> Report:
    said = list(events(stdout))
    counts: Sequence[_Tokens] = [result.stats for result in shaped(_Result, said)][-1:]
    if not counts:
        # A message is written again whenever one of its tool calls moves on.
        messages = (each for log in logs.values() for each in shaped(_Message, events(log)))
        counts = list({message.id: message.tokens for message in messages}.values())
    usages = [tokens.usage() for tokens in counts if tokens.total]
    outputs = tuple(result.whole() for result in shaped(_ToolResult, said))
    return Report(total_usage(usages) if usages else None, None, outputs)
