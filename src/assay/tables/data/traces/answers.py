"""The tool calls in a model's answer, whole or streamed, in any dialect."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from assay.gateway.events import BLANK_LINE, parse_event


@dataclass
class Asked:
    id: str | None
    name: str
    arguments: Any


def tools_asked(body: str) -> list[Asked]:
    try:
        asked = list(_whole(msgspec.json.decode(body)))
    except msgspec.DecodeError:
        asked = _streamed(body)
    return [Asked(each.id, each.name, _decoded(each.arguments)) for each in asked]


def _whole(value: Any) -> Iterator[Asked]:
    match value:
        case list():
            for each in value:
                yield from _whole(each)
        case {"type": "tool_use", "id": str(given), "name": str(name)}:
            yield Asked(given, name, value.get("input"))
        case {"type": str(kind), "call_id": str(given)} if kind.endswith("_call"):
            fields = (value.get(name) for name in ("arguments", "input", "action", "operation"))
            yield Asked(given, str(value.get("name", kind)), next(filter(None, fields), None))
        case {"function": {"name": str(name)} as call} | {"custom": {"name": str(name)} as call}:
            yield Asked(
                text_or_none(value.get("id")), name, call.get("arguments", call.get("input"))
            )
        case {"functionCall": {"name": str(name)} as call}:
            yield Asked(text_or_none(call.get("id")), name, call.get("args"))
        case dict():
            for name in ("choices", "message", "tool_calls", "candidates", "content", "parts"):
                yield from _whole(value.get(name))
            yield from _whole(value.get("output"))


def _streamed(body: str) -> list[Asked]:
    asked: list[Asked] = []
    growing: dict[str, Asked] = {}

    def grow(index: object, begun: Asked | None, more: object) -> None:
        so_far = growing.get(str(index))
        # Some servers give every call the same index.
        if begun and not (so_far and begun.id in (None, so_far.id)):
            asked.append(begun)
            so_far = growing[str(index)] = begun
        if so_far and more and isinstance(more, str):
            so_far.arguments = (text_or_none(so_far.arguments) or "") + more

    for event in _events(body):
        match event:
            case {"index": index, "content_block": block}:
                grow(index, next(_whole(block), None), None)
            case {"index": index, "delta": {"partial_json": more}}:
                grow(index, None, more)
            case {"type": "response.output_item.done", "item": item}:
                asked += _whole(item)
            case {"response": {"output": list(output)}} if output:
                asked[:] = _whole(output)
            case {"candidates": candidates}:
                asked += _whole(candidates)
            case {"choices": [{"delta": {"tool_calls": list(calls)}}, *_]}:
                for call in calls:
                    match call:
                        case {"function": dict(function)}:
                            name, given = text_or_none(function.get("name")), call.get("id")
                            begun = Asked(text_or_none(given), name, "") if name else None
                            grow(call.get("index"), begun, function.get("arguments"))
    return asked


def _events(body: str) -> Iterator[Any]:
    for event in BLANK_LINE.split(body.encode()):
        with suppress(msgspec.DecodeError):  # a stream can be cut anywhere
            yield parse_event(event)


def _decoded(arguments: Any) -> Any:
    """A free-form tool's, and any that are not well formed, stay text."""
    if isinstance(arguments, str):
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(arguments, type=dict[str, Any])
    return arguments


def text_or_none(value: object) -> str | None:
    return value if isinstance(value, str) and value else None
