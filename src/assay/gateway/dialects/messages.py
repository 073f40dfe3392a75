"""The one model of a message, which every dialect reads its requests and answers into.

An agent writes its own requests, so nothing here fails on JSON of an unexpected shape.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

Json = dict[str, Any]

TEXT_FIELDS = (
    *("thinking", "reasoning", "reasoning_content", "summary"),
    *("text", "content", "output", "refusal", "parts"),
)
"""The fields that hold text, in reading order. Servers borrow these names from each other."""
_NESTING_FIELDS = (*TEXT_FIELDS, "tool_calls", "choices", "candidates")


class ToolCall(Struct, frozen=True):
    """A model's request to run a tool."""

    id: str | None
    name: str
    arguments: Any
    """A dict, unless the tool takes free text or the model wrote malformed JSON."""


class ToolResult(Struct, frozen=True):
    """What a harness showed the model as the result of a tool call."""

    id: str | None
    name: str | None
    """The tool's name, in the dialects that may match results by name and not by id."""
    text: str


class Message(Struct, frozen=True):
    """One message of a conversation, in any dialect."""

    role: str
    """Usually `system`, `user`, `assistant` or `tool`. An error's is `provider` or `gateway`."""
    text: str
    """The whole message as a person would read it, with reasoning, tool calls and results."""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_results: tuple[ToolResult, ...] = ()


def tool_call(call_id: object, name: str, arguments: Any) -> ToolCall:
    """Builds a tool call, and decodes its arguments if they are a JSON object in a string."""
    return ToolCall(text_or_none(call_id), name, _decoded(arguments))


def text_or_none(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def objects_at(value: Any, *path: str) -> Iterator[Json]:
    """Yields the JSON objects at a path of fields, going into every item of a list on the way."""
    if isinstance(value, list):
        for item in value:
            yield from objects_at(item, *path)
    elif isinstance(value, dict) and path:
        yield from objects_at(value.get(path[0]), *path[1:])
    elif isinstance(value, dict):
        yield value


def render(value: Any, special: Callable[[Json], str | None] | None = None) -> str:
    """Returns a message, or any part of one, as plain text.

    This knows the shapes that APIs and other tools' logs have in common. `special` renders a part
    that only one dialect has, and returns None for any other.
    """
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return "\n".join(filter(None, [render(item, special) for item in value if item]))
    if not isinstance(value, dict):
        return ""
    match value:
        case {"function": str(name), "arguments": arguments}:
            return render_call(name, arguments)
        case {"function_name": name, "arguments": arguments}:
            return render_call(name, arguments)
        case {"function": inner} | {"custom": inner} | {"message": inner} | {"delta": inner}:
            return render(inner, special)
        case {"name": name, "arguments": arguments} | {"name": name, "input": arguments}:
            return render_call(name, arguments)
        case {"type": name, "action": arguments}:
            return render_call(name, arguments)
        case {"type": "image" | "input_image" | "image_url"}:
            return "[image]"
    if special and (text := special(value)) is not None:
        return text
    return render([value[name] for name in _NESTING_FIELDS if name in value], special)


def render_call(name: object, arguments: Any) -> str:
    return f"▸ {name}\n{render_fields(arguments)}"


def render_fields(fields: Any) -> str:
    """Puts each field on a line. A command or a file reads better with its own line breaks."""
    if not isinstance(fields := _decoded(fields), dict):
        return str(fields)
    return "\n".join(
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in fields.items()
    )


def _decoded(arguments: Any) -> Any:
    if isinstance(arguments, str):
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(arguments, type=Json)
    return arguments


class StreamedMessage:
    """Puts an answer together from the fragments that a stream sends. It may be cut anywhere."""

    def __init__(self) -> None:
        self._texts: dict[str, list[str]] = {}
        self._tool_names: dict[str, str] = {}
        self._calls: list[tuple[ToolCall, list[str]]] = []
        self._open_calls: dict[str, tuple[ToolCall, list[str]]] = {}

    def add_text(self, part: object, text: str, tool_name: str | None = None) -> None:
        """Extends one part of the text. A part that names a tool is shown as a call to it."""
        self._texts.setdefault(str(part), []).append(text)
        if tool_name:
            self._tool_names[str(part)] = tool_name

    def add_call(self, call: ToolCall) -> None:
        """Adds a tool call that came whole."""
        self._calls.append((call, []))

    def open_call(self, index: object, call: ToolCall) -> None:
        """Adds a call whose arguments follow. Some servers give every call the same index."""
        current = self._open_calls.get(str(index))
        if not (current and call.id in (None, current[0].id)):
            self.add_call(call)
            self._open_calls[str(index)] = self._calls[-1]

    def add_arguments(self, index: object, fragment: object) -> None:
        if (current := self._open_calls.get(str(index))) and (text := text_or_none(fragment)):
            current[1].append(text)

    def finish(self) -> Message:
        texts = [
            render_call(self._tool_names[part], "".join(fragments))
            if part in self._tool_names
            else "".join(fragments).removesuffix("\n")
            for part, fragments in self._texts.items()
        ]
        calls = tuple(
            tool_call(call.id, call.name, "".join(fragments)) if fragments else call
            for call, fragments in self._calls
        )
        return Message("assistant", render(texts), calls)
