"""Follows each tool call of an attempt from the model's request to the result that it was shown.

The harness's own report adds the tool's full output, which tells whether the result was cut.
"""

import json
import re
from collections import defaultdict, deque
from typing import Any

from msgspec import Struct

from assay.costs.calls import Call
from assay.gateway.conversation import UNREADABLE, Request, read_transcript
from assay.gateway.dialects.messages import ToolResult
from assay.record.reports import ToolOutput

_INVISIBLE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\s\x00-\x1f]+")
"""Matches colours and white space, whose loss does not count as a cut."""
_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')


class TracedCall(Struct):
    """One tool call, as a trace shows it."""

    call: int | None = None
    """The number of the model call that asked for it."""
    id: str | None = None
    name: str | None = None
    arguments: Any = None
    shown: str | None = None
    """The result, from the first request that held it, or None if no request did."""
    shown_chars: int | None = None
    output: str | None = None
    """The tool's full output. This and the next two are None where the harness does not say."""
    raw_chars: int | None = None
    cut: bool | None = None


class ToolUse(Struct):
    """All the tool calls of one attempt."""

    tool_calls: list[TracedCall] = []
    answers: dict[int, str] = {}
    """The text of each model call's answer, by the call's number."""
    unmatched: list[ToolOutput] = []
    """The outputs in the harness's report that belong to no call in the transcript."""
    readable: bool = True
    """False if the transcript is spoilt. What came before the damage is still listed."""


def follow_tools(transcript: bytes, calls: list[Call], outputs: tuple[ToolOutput, ...]) -> ToolUse:
    """Matches a transcript's tool calls with their results, and with the harness's outputs."""
    use = ToolUse()
    try:
        _read(transcript, use)
    except UNREADABLE:
        use.readable = False
    # An answer that failed was usually never passed on, so its tools never ran.
    served = {call.number for call in calls if call.result == "served"}
    use.tool_calls = [
        each for each in use.tool_calls if each.call in served or each.shown is not None
    ]
    if not transcript:  # A login leaves none, since the gateway cannot read its calls.
        use.tool_calls = [TracedCall(id=output.call_id or None) for output in outputs]
    _add_outputs(use, outputs)
    return use


def _read(transcript: bytes, use: ToolUse) -> None:
    waiting: list[TracedCall] = []
    for item in read_transcript(transcript):
        if isinstance(item, Request):
            _match_by_id(item, waiting)
            _match_by_name(item, waiting)
            waiting = [each for each in waiting if each.shown is None]
        elif item.call is not None:
            use.answers[item.call] = item.message.text
            for asked in item.message.tool_calls:
                # A call whose id comes again was never answered.
                waiting = [each for each in waiting if not asked.id or each.id != asked.id]
                waiting.append(TracedCall(item.call, asked.id, asked.name, asked.arguments))
                use.tool_calls.append(waiting[-1])


def _match_by_id(request: Request, waiting: list[TracedCall]) -> None:
    """Searches from the end, because some servers use the same ids in every turn."""
    wanted = {each.id: each for each in waiting if each.id}
    for message in request.latest_first() if wanted else ():
        for result in message.tool_results:
            if result.id in wanted:
                _show(wanted.pop(result.id), result)
        if not wanted:
            return


def _match_by_name(request: Request, waiting: list[TracedCall]) -> None:
    """Matches the results that follow the model's last message with calls that have no id."""
    if all(each.shown is not None for each in waiting):
        return
    results: deque[ToolResult] = deque()
    echoed: list[Any] = []
    for message in request.latest_first():
        if message.role == "assistant":
            echoed = [call.arguments for call in message.tool_calls]
            break
        results.extendleft(reversed(message.tool_results))
    for result in results:
        candidates = [
            each
            for each in waiting
            if each.shown is None and each.name == result.name and not (each.id and result.id)
        ]
        # Subagents can be waiting on the same tool, and their arguments tell them apart.
        if candidates:
            call = min(candidates, key=lambda it: (it.arguments not in echoed, -(it.call or 0)))
            call.id = call.id or result.id
            _show(call, result)


def _show(call: TracedCall, result: ToolResult) -> None:
    call.shown, call.shown_chars = result.text, len(result.text)


def _add_outputs(use: ToolUse, outputs: tuple[ToolOutput, ...]) -> None:
    """Matches outputs by id. A report with no ids goes by order, but only if it has every call."""
    by_id: dict[str | None, deque[TracedCall]] = defaultdict(deque)
    no_ids = not any(output.call_id for output in outputs)
    if not no_ids:
        for each in use.tool_calls:
            by_id[each.id].append(each)
    elif len(outputs) == len(use.tool_calls):
        by_id[None].extend(use.tool_calls)
    for output in outputs:
        queue = by_id[None if no_ids else output.call_id]
        if not queue:
            use.unmatched.append(output)
            continue
        each = queue.popleft()
        each.output = output.text
        each.raw_chars = output.raw_chars if output.text is None else len(output.text)
        each.cut = was_cut(each.shown, each.output, each.raw_chars)


def was_cut(shown: str | None, output: str | None, raw_chars: int | None) -> bool | None:
    """Returns whether the model was shown less than the tool's output.

    Harnesses wrap, trim and escape output, and none of that is a cut. The answer is None if it
    cannot be told, as where the text differs but is no shorter.
    """
    if shown is None:
        return None
    if output is None:
        return True if raw_chars and raw_chars > len(shown) else None
    if output in shown:
        return False
    whole, unescaped = _INVISIBLE.sub("", output), _plain(shown)
    if whole in unescaped or whole in _INVISIBLE.sub("", shown):
        return False
    return True if len(unescaped) < len(_plain(output)) else None


def _plain(text: str) -> str:
    """Undoes JSON escapes, since some harnesses show output as a JSON string within other text."""
    return _INVISIBLE.sub("", _ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), text))
