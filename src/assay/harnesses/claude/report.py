"""Reads what Claude Code prints, alone or through its SDK, and the session files in its home."""

import re
from decimal import Decimal
from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import astuple

from assay.costs.usage import read_usage, total_usage
from assay.harnesses.parsing import Count, Dollars, lines_as
from assay.record.entries import Usage
from assay.record.reports import Report, ToolOutput
from assay.sandboxes.jobs import HOME

_SESSION = ".claude/projects/*/*"
LOGS = (
    f"{_SESSION}.jsonl",
    f"{_SESSION}/subagents/*.jsonl",
    f"{_SESSION}/subagents/workflows/*/*.jsonl",
    f"{_SESSION}/tool-results/*",
)
_SAVED = re.compile(rf"<persisted-output>\n.*? saved to: {HOME}/(\S+)")
_FAILED = re.compile(r"Exit code \d+\n")
_SURELY_WHOLE = 3900
"""A failed command's output is not saved, and is cut with no sign at a cap of 4000 or more."""


class _Text(Struct):
    text: str = ""


class _Block(Struct):
    tool_use_id: str | None = None
    content: str | list[_Text] | None = None


class _Message(Struct):
    content: str | list[_Block] = ""
    id: str = ""
    stop_reason: str | None = None
    usage: dict[str, Any] | None = None

    @property
    def tool_results(self) -> list[_Block]:
        blocks = [] if isinstance(self.content, str) else self.content
        return [block for block in blocks if block.tool_use_id]


class _Line(Struct):
    message: _Message
    timestamp: str = ""


class _ModelUsage(Struct, rename="camel"):
    input_tokens: Count
    output_tokens: Count
    cache_read_input_tokens: Count
    cache_creation_input_tokens: Count
    hourly: Count | None = field(default=None, name="cacheCreationEphemeral1hInputTokens")
    cost_basis: str = "list"


class Result(Struct):
    """The summary that Claude Code prints at its end, and before it waits for background work."""

    is_error: bool
    subtype: str = ""
    total_cost_usd: Dollars | None = None
    usage: dict[str, Any] | None = None
    by_model: dict[str, _ModelUsage] | None = field(default=None, name="modelUsage")
    by_model_in_sdk: dict[str, _ModelUsage] | None = field(default=None, name="model_usage")
    permission_denials: list[_Block] | None = None

    @property
    def models(self) -> list[_ModelUsage]:
        """The usage by model.

        Unlike `usage`, it counts subagents, and survives a stop at a limit.
        """
        return list((self.by_model or self.by_model_in_sdk or {}).values())


class _Server(Struct):
    name: str
    status: str
    source: str = ""


class _Init(Struct):
    subtype: Literal["init"]
    mcp_servers: list[_Server] = []
    data: "_Init | None" = None
    """The SDK puts the message's content here."""


def last_result(stdout: bytes) -> Result | None:
    return next(reversed(list(lines_as(Result, stdout))), None)


def denied_every_tool(stdout: bytes, result: Result) -> bool:
    """Return whether every tool call was refused permission, so that the agent could do nothing."""
    if not result.permission_denials:
        return False
    messages = [*(line.message for line in lines_as(_Line, stdout)), *lines_as(_Message, stdout)]
    called = {block.tool_use_id for message in messages for block in message.tool_results}
    return called <= {denial.tool_use_id for denial in result.permission_denials}


def failed_mcp_servers(stdout: bytes) -> list[str]:
    """List the cell's MCP servers that failed to start.

    Those that a task's repository names are left out, since they may need a network.
    """
    init = next(lines_as(_Init, stdout), None)  # the agent could write a later one
    servers = (init.data or init).mcp_servers if init else []
    return [each.name for each in servers if (each.status, each.source) == ("failed", "dynamic")]


def read_report(stdout: bytes, logs: dict[str, bytes]) -> Report:
    """Read the usage, the cost and the tools' output."""
    sessions = [
        list(lines_as(_Line, text)) for name, text in logs.items() if name.endswith(".jsonl")
    ]
    lines = sorted((line for each in sessions for line in each), key=lambda line: line.timestamp)
    results = {block.tool_use_id: block for line in lines for block in line.message.tool_results}
    outputs = tuple(_tool_output(block, logs) for block in results.values())
    logged, result = _logged_usage(sessions), last_result(stdout)
    stated = result and _stated_usage(result, logged)
    # The result also counts calls that no session holds, but a kill can leave it out of date.
    if not result or not stated or (logged and sum(astuple(logged)) > sum(astuple(stated))):
        return Report(logged, None, outputs)
    # It makes up a price for a model that it does not know.
    priced = all(model.cost_basis != "unknown" for model in result.models)
    cost = result.total_cost_usd if priced else None
    return Report(stated, None if cost is None else Decimal(str(round(cost, 9))), outputs)


def _logged_usage(sessions: list[list[_Line]]) -> Usage | None:
    """Sum the usage in the session files, or return None if a call's is missing.

    A message is repeated for each of its blocks, and a fork repeats its parent's messages.
    """
    finished: dict[str, Usage] = {}
    passed: set[str] = set()
    for session in sessions:
        begun = []
        for message in (line.message for line in session):
            if usage := read_usage("anthropic", message.usage):
                begun.append(message.id)
                if message.stop_reason:  # until then, the output count is a placeholder
                    finished[message.id] = usage
        passed |= set(begun) - set(begun[-1:])  # the last may have been in flight
    return total_usage(finished.values()) if finished and passed <= finished.keys() else None


def _stated_usage(result: Result, logged: Usage | None) -> Usage | None:
    """Sum the usage that the result states."""
    models = result.models
    written = sum(model.cache_creation_input_tokens for model in models)
    hourly = sum(model.hourly or 0 for model in models)
    if any(model.hourly is None for model in models):  # older versions split them only elsewhere
        others = (logged, read_usage("anthropic", result.usage))
        hourly = max((usage.cache_write_1h_tokens for usage in others if usage), default=0)
    counts = {
        "input_tokens": sum(model.input_tokens for model in models),
        "output_tokens": sum(model.output_tokens for model in models),
        "cache_read_input_tokens": sum(model.cache_read_input_tokens for model in models),
        "cache_creation_input_tokens": written,
        "cache_creation": {"ephemeral_1h_input_tokens": hourly},
    }
    return read_usage("anthropic", counts)


def _tool_output(result: _Block, logs: dict[str, bytes]) -> ToolOutput:
    """Return a tool's whole output, from the file that it was saved to if it was long."""
    call_id, content = result.tool_use_id or "", result.content or ""
    text = content if isinstance(content, str) else "".join(part.text for part in content)
    if saved := _SAVED.match(text):
        if saved[1] not in logs:
            return ToolOutput(call_id)
        text = logs[saved[1]].decode(errors="replace")
    elif _FAILED.match(text) and len(text) > _SURELY_WHOLE:
        return ToolOutput(call_id)
    return ToolOutput(call_id, text, len(text))
