"""Each tool call of an attempt: what the model asked for, what it was shown, and what there was."""

from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import msgspec
from msgspec import Struct

from assay.costs.calls import Call
from assay.gateway.conversation import role_of, text_of
from assay.gateway.transcript import Answered, Json, read_transcript
from assay.record.reports import ToolOutput
from assay.tables.data.traces.answers import text_or_none, tools_asked
from assay.tables.data.traces.cuts import was_cut

UNREADABLE = (msgspec.DecodeError, LookupError, RecursionError)
"""A power cut can spoil a transcript, and an agent can nest a request without end."""


class ToolCall(Struct):
    call: int | None = None
    """The number of the model call that asked for it."""
    id: str | None = None
    name: str | None = None
    arguments: Any = None
    shown: str | None = None
    """In the first request that held it. None if none did."""
    shown_chars: int | None = None
    output: str | None = None
    raw_chars: int | None = None
    cut: bool | None = None
    """For these three, None means that the harness does not say."""


class Toolwork(Struct):
    tool_calls: list[ToolCall] = []
    answers: dict[int, Answered] = {}
    """By the number of their call."""
    unmatched: list[ToolOutput] = []
    """Outputs in the harness's report that belong to no call in the transcript."""
    readable: bool = True


def follow_tools(transcript: bytes, calls: list[Call], outputs: tuple[ToolOutput, ...]) -> Toolwork:
    work = Toolwork()
    try:
        _read(transcript, work)
    except UNREADABLE:
        work.readable = False
    # An answer that failed was mostly never passed on, and its tools never ran.
    served = {call.number for call in calls if call.result == "served"}
    work.tool_calls = [
        each for each in work.tool_calls if each.call in served or each.shown is not None
    ]
    if not transcript:  # as with a login, whose calls the gateway cannot read
        work.tool_calls = [ToolCall(id=output.call_id or None) for output in outputs]
    _add_outputs(work, outputs)
    return work


def _read(transcript: bytes, work: Toolwork) -> None:
    waiting: list[ToolCall] = []
    for item in read_transcript(transcript):
        if not isinstance(item, Answered):
            _show_by_id(item, waiting)
            _show_by_name(item, waiting)
            waiting = [each for each in waiting if each.shown is None]
        elif item.call is not None:
            work.answers[item.call] = item
            for asked in tools_asked(item.body) if item.status == 200 else ():
                # A call whose id comes again was never answered.
                waiting = [each for each in waiting if not asked.id or each.id != asked.id]
                waiting.append(ToolCall(item.call, asked.id, asked.name, asked.arguments))
                work.tool_calls.append(waiting[-1])


def _show_by_id(request: Json, waiting: list[ToolCall]) -> None:
    """From the end, because some servers use the same ids in every turn."""
    wanted = {each.id: each for each in waiting if each.id}
    for message in reversed(_messages(request)):
        if not wanted:
            return
        for given, result in _results(message):
            if given in wanted:
                _show(wanted.pop(given), result)


def _results(message: Any) -> Iterator[tuple[str, Any]]:
    match message:
        case {"tool_call_id": str(given)} | {"tool_use_id": str(given)}:
            yield given, message.get("content")
        case {"type": str(kind), "call_id": str(given)} if kind.endswith("_output"):
            yield given, message.get("output")
        case {"functionResponse": {"id": str(given)}}:
            yield given, message
        case {"content": list(parts)} | {"parts": list(parts)}:
            for part in parts:
                yield from _results(part)


def _show_by_name(request: Json, waiting: list[ToolCall]) -> None:
    """Gemini's calls need have no id. Its results follow them in order."""
    messages = _messages(request)[::-1]
    latest = list(takewhile(lambda message: role_of(message) != "assistant", messages))
    echoed = _parts(messages[len(latest) : len(latest) + 1], "functionCall")
    given = [call.get("args") for call in echoed]
    for result in _parts(latest[::-1], "functionResponse"):
        result_id = text_or_none(result.get("id"))
        alike = [
            each
            for each in waiting
            if each.shown is None
            and each.name == result.get("name")
            and not (each.id and result_id)
        ]
        # Subagents can be waiting on the same tool, and their arguments tell them apart.
        if alike:
            tool_call = min(
                alike, key=lambda each: (each.arguments not in given, -(each.call or 0))
            )
            tool_call.id = tool_call.id or result_id
            _show(tool_call, {"functionResponse": result})


def _messages(request: Json) -> list[Any]:
    messages = request.get("messages") or request.get("input") or request.get("contents")
    return messages if isinstance(messages, list) else []


def _parts(messages: list[Any], kind: str) -> Iterator[Json]:
    for message in messages:
        match message:
            case {"parts": list(parts)}:
                found = (part.get(kind) for part in parts if isinstance(part, dict))
                yield from (each for each in found if isinstance(each, dict))


def _show(tool_call: ToolCall, result: Any) -> None:
    tool_call.shown = text_of(result)
    tool_call.shown_chars = len(tool_call.shown)


def _add_outputs(work: Toolwork, outputs: tuple[ToolOutput, ...]) -> None:
    """By id. A report that has none is trusted for its order only if it has every call."""
    by_id: dict[str | None, deque[ToolCall]] = defaultdict(deque)
    nameless = not any(output.call_id for output in outputs)
    if not nameless:
        for each in work.tool_calls:
            by_id[each.id].append(each)
    elif len(outputs) == len(work.tool_calls):
        by_id[None].extend(work.tool_calls)
    for output in outputs:
        queue = by_id[None if nameless else output.call_id]
        if not queue:
            work.unmatched.append(output)
            continue
        each = queue.popleft()
        each.output = output.text
        each.raw_chars = output.raw_chars if output.text is None else len(output.text)
        each.cut = was_cut(each.shown, each.output, each.raw_chars)
