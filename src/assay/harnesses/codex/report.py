"""Reads the rollout files that Codex keeps in its home, one for each agent and subagent."""

import re
from collections import defaultdict
from typing import Any

from msgspec import Struct

from assay.costs.usage import read_usage, total_usage
from assay.harnesses.parsing import lines_as
from assay.record.entries import Usage
from assay.record.reports import Report, ToolOutput

LOGS = (".codex/sessions/*/*/*/rollout-*.jsonl",)
# A rollout keeps 64 KiB of a command's output, and the printed events 1 MiB.
_CUT_IN_ROLLOUT = "\n... command output truncated for persistence ...\n"
_CUT_IN_EVENTS = re.compile(r"\n\.\.\. (\d{1,15}) bytes omitted \.\.\.\n")


class _Item(Struct):
    type: str
    id: str = ""
    aggregated_output: str | None = None


class _Counts(Struct):
    total_token_usage: dict[str, Any]


class _Payload(Struct):
    type: str = ""
    call_id: str | None = None
    item: _Item | None = None
    info: _Counts | None = None
    response_id: str | None = None
    usage: dict[str, Any] | None = None
    thread_token_usage: dict[str, Any] | None = None


class _Line(Struct):
    type: str
    payload: _Payload
    timestamp: str = ""


def read_report(logs: dict[str, bytes], printed: list[str]) -> Report:
    """Read the usage and the commands' output. `printed` has that output as the events did."""
    rollouts = [list(lines_as(_Line, text)) for text in logs.values()]
    return Report(_usage(rollouts), None, _tool_outputs(rollouts, printed))


def _usage(rollouts: list[list[_Line]]) -> Usage | None:
    """Sum the rollouts' usage.

    Codex's own total leaves out subagents, and a failed run has none.
    """
    lines = [line for rollout in rollouts for line in rollout]
    # A fork may repeat its parent's records, and a server may give all its answers one id.
    calls = {
        (line.payload.response_id, str(line.payload.thread_token_usage)): line.payload.usage
        for line in lines
        if line.type == "token_usage_record"
    }
    if not calls and len(rollouts) == 1:  # older versions keep only a running total
        totals = (line.payload.info.total_token_usage for line in lines[::-1] if line.payload.info)
        return next(filter(None, map(usage_of, totals)), None)
    usages = [usage for usage in map(usage_of, calls.values()) if usage]
    return total_usage(usages) if usages and len(usages) == len(calls) else None


def usage_of(counts: dict[str, Any] | None) -> Usage | None:
    """Convert Codex's token counts, which are the provider's own under other names."""
    counts = counts or {}
    cached = {
        "cached_tokens": counts.get("cached_input_tokens"),
        "cache_write_tokens": counts.get("cache_write_input_tokens"),
    }
    return read_usage("responses", counts | {"input_tokens_details": cached})


def _tool_outputs(rollouts: list[list[_Line]], printed: list[str]) -> tuple[ToolOutput, ...]:
    """Return the output of the commands that each of the model's calls ran, in order."""
    commands: dict[str, tuple[str, str, str]] = {}
    for rollout in rollouts:
        script = ""
        for line in rollout:
            item = line.payload.item
            if line.payload.type == "custom_tool_call":
                script = line.payload.call_id or ""
            elif item and item.type == "CommandExecution":
                # In code mode, the model's call is a script that may run several commands.
                call_id = script if item.id.startswith("exec-") else item.id
                commands.setdefault(
                    item.id, (line.timestamp, call_id, item.aggregated_output or "")
                )
    longer = [text for text in printed if len(text.encode()) > 1 << 16]
    by_call = defaultdict(list)
    for _, call_id, text in sorted(commands.values(), key=lambda command: command[0]):
        by_call[call_id].append(_restore(text, longer))
    return tuple(_join(call_id, texts) for call_id, texts in by_call.items())


def _restore(text: str, longer: list[str]) -> str | None:
    """Replace an output that the rollout cut with the printed one, or return None.

    The printed events number their items afresh, so only the two ends can match them up.
    """
    start, cut, end = text.partition(_CUT_IN_ROLLOUT)
    if not cut:
        return text
    for at, whole in enumerate(longer):
        if whole.startswith(start) and whole.endswith(end):
            return longer.pop(at)
    return None


def _join(call_id: str, texts: list[str | None]) -> ToolOutput:
    """Join the outputs of one call's commands. If bytes were omitted, only the length is kept."""
    if None in texts:
        return ToolOutput(call_id)
    text = "".join(filter(None, texts))
    omitted = sum(map(int, _CUT_IN_EVENTS.findall(text)))
    if not omitted:
        return ToolOutput(call_id, text, len(text))
    kept = _CUT_IN_EVENTS.sub("", text)
    return ToolOutput(call_id, None, len(kept) + omitted if kept.isascii() else None)
