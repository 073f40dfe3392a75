"""Vets a request: it may use only the cell's models, at the plan's prices, and not the internet."""

from dataclasses import dataclass
from typing import Any

from assay.gateway.dialects.base import Dialect, Route
from assay.gateway.dialects.messages import Json

_STANDARD_TIERS = (None, "auto", "default", "standard_only", "standard", "unspecified")
_UNSET: tuple[object, ...] = (None, False, [], "standard", "global")
_EXTENSIONS = ("plugins", "models", "preset", "search_parameters")
"""OpenRouter and xAI take these in any dialect. They add web search, or other models."""
_ADDRESSES = ("url", "file_data", "file_id", "fileUri", "file_uri")


@dataclass
class Refusal(Exception):
    """Raised to answer the agent with an HTTP error. The attempt goes on."""

    status: int
    message: str
    model: str | None = None
    """The model that was asked for, if that is why the request was refused."""


def vet(dialect: Dialect, route: Route, request: Json, models: tuple[str, ...]) -> str:
    """Returns the one of `models` that the request asks for, or raises Refusal."""
    model: str = route.model or request["model"]
    if model not in models:
        asked = str(model)[:200]
        message = f"This cell may call only the model {' or '.join(models)}, not {asked}."
        raise Refusal(400, message, asked)
    if str(request.get("model", model)).removeprefix("models/") != model.removeprefix("models/"):
        raise _forbid("one model in the path and another in the body")
    for name in ("service_tier", "serviceTier"):
        if request.get(name) not in _STANDARD_TIERS:
            raise _forbid(f"the {name} {request[name]}")
    for name in (*dialect.forbidden_fields, *_EXTENSIONS):
        if request.get(name) not in _UNSET:
            raise _forbid(name)
    # With no type, the request cannot pass for a tool call, whose input is not searched.
    _search(dialect, request | {"type": None})
    return model


def _search(dialect: Dialect, node: Json) -> None:
    """Looks for tools and addresses everywhere, since APIs keep adding places for them."""
    for name, value in node.items():
        kind = type(value)
        if kind is str:
            if name.endswith((*_ADDRESSES, "ttl")):
                _check_text(name, value)
        elif (kind is dict or kind is list) and name not in dialect.free_form:
            if name == "input" and node.get("type") == "tool_use":
                continue
            if name in ("tools", "definition"):
                _check_tools(dialect, name, value)
            for inner in value if kind is list else (value,):
                if type(inner) is dict:
                    _search(dialect, inner)


def _check_text(name: str, text: str) -> None:
    if name == "ttl":
        if text not in ("5m", "30m", "1h"):
            raise _forbid(f"a cache lifetime of {text}, which has no price")
    elif name == "file_id":
        raise _forbid("files that the provider holds")
    elif not text.startswith("data:") and (name != "file_data" or ":" in text):
        raise _forbid(f"an address for the provider to fetch ({name}); send the data itself")


def _check_tools(dialect: Dialect, name: str, value: Any) -> None:
    if isinstance(value, list):
        tools = value
    elif name == "definition" or dialect.api == "gemini":  # Gemini takes an item for a list.
        tools = [value]
    else:  # This is a change to the tools, which holds lists of them.
        tools = [tool for each in value.values() if isinstance(each, list) for tool in each]
    for tool in tools:
        if isinstance(tool, dict) and (kind := dialect.remote_tool(tool)):
            raise _forbid(f"the provider-side tool {kind}")


def _forbid(what: str) -> Refusal:
    return Refusal(400, f"Assay does not allow {what}.")
