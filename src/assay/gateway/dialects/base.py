"""The interface of a dialect, which is all that the gateway knows of one model API.

A dialect has four jobs: to route and vet a request, to track a response as it arrives, to read
stored requests and answers into `Message`, and to build the request for a one-off prompt.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from msgspec.structs import replace

from assay.costs.calls import Call
from assay.costs.usage import RawUsage
from assay.gateway.dialects.messages import Json, Message, ToolCall, ToolResult, render
from assay.study.providers import Api

HttpRequest = tuple[str, Json]
"""The path and the body of a POST."""

_ASSUMED_OUTPUT_TOKENS = 128_000
"""The output that is assumed of a request that sets no limit."""
_MOST_OUTPUT_TOKENS = 400_000
"""More than any model writes. A limit above it must not reserve the study's whole budget."""


@dataclass
class ResponseState:
    """What a response has said so far of its model, its usage and its ending."""

    model: str | None = None
    backend: str | None = None
    usage: RawUsage | None = None
    early_usage: RawUsage | None = None
    """What a stream said of its input tokens before the model had stopped."""
    service_tier: str | None = None
    region: str | None = None
    tool_calls: int = 0
    has_output: bool = False
    """Whether it has got past the opening events, which carry nothing of the model's."""
    may_end: bool = False
    """Whether the model has stopped, so that any usage that follows is final."""
    complete: bool = False
    fault: Literal["context_overflow", "content_policy"] | None = None
    """Why an answer that came with no error is of no use: the context was full, or it refuses."""
    stop_reason: str | None = None
    refusal_category: str | None = None
    waived: bool | None = False
    """See `Call.waived`."""
    error: Any = None

    @property
    def explanation(self) -> str | None:
        """A sentence that explains `fault`, for the attempt's note."""
        if self.fault is None:
            return None
        what = "refused" if self.fault == "content_policy" else "ran out of context"
        why = ", ".join(filter(None, map(label, (self.stop_reason, self.refusal_category))))
        return f"The model {what} ({why})." if why else f"The model {what}."

    @property
    def tiers(self) -> list[str | None]:
        """The service tier and the region, spelled as the record and the plan spell them."""
        return [label(str(name or "").lower()) for name in (self.service_tier, self.region)]

    def annotate(self, call: Call) -> Call:
        """Returns the call with what the response has said about its usage and its ending."""
        service_tier, region = self.tiers
        return replace(
            call,
            usage=self.usage if isinstance(self.usage, dict) else None,
            tool_calls=self.tool_calls,
            stop_reason=label(self.stop_reason),
            refusal_category=label(self.refusal_category),
            waived=self.waived,
            service_tier=service_tier,
            region=region,
        )


def label(value: object) -> str | None:
    """Returns the value if it is a short code. Calls are published, so they hold no free text."""
    return value if isinstance(value, str) and re.fullmatch(r"[\w.-]{1,64}", value) else None


@dataclass(frozen=True)
class Route:
    """An endpoint of an API that agents may call."""

    path: str
    """The path without the API's version."""
    free: bool = False
    """Whether the provider serves it free of charge, as it does a count of tokens."""
    model: str | None = None
    """The model, if the path names it."""
    query: dict[str, str] = field(default_factory=dict)
    """The query parameters that the agent's request must have."""


@dataclass(frozen=True)
class Prompt:
    """One user message that Assay itself sends to a model, as in a check."""

    model: str
    text: str
    max_output_tokens: int
    openai_reasoning: bool = False
    """Whether the model may be one of OpenAI's reasoning models, which refuse older fields."""


class Dialect(ABC):
    """One model API, such as Anthropic Messages."""

    name: str
    api: Api
    key_header = "authorization"
    paths: tuple[str, ...] = ()
    free_paths: tuple[str, ...] = ()
    refusal_status: int
    """The HTTP status that this API's clients do not retry."""
    ping = b": ping\n\n"
    """The bytes that keep a silent stream open, and that this API's clients ignore."""
    conversation_field = "messages"
    system_fields: tuple[str, ...] = ()
    """The request's fields that may hold a system prompt."""
    output_limits: tuple[str, ...] = ()
    """The request's fields that limit the length of an answer."""
    forbidden_fields: tuple[str, ...]
    """The fields that reach the internet or another model, or are billed at unknown prices."""
    memory_fields: tuple[str, ...] = ()
    """The fields that stand for earlier turns that the provider holds."""
    free_form = frozenset(
        {"parameters", "input_schema", "output_schema", "schema", "input_examples", "arguments"}
        | {"metadata", "client_metadata", "annotations", "citations"}
    )
    """The fields that vetting skips, since keys within them mean nothing to the provider."""

    # Routing and vetting a request

    def route(self, path: str) -> Route | None:
        path = path.removeprefix("/v1")
        if path in self.free_paths:
            return Route(path, free=True)
        return Route(path) if path in self.paths else None

    def default_headers(self) -> dict[str, str]:
        return {}

    def output_limit(self, request: Json) -> tuple[list[Any], Any]:
        """Returns the request's limits on one answer, and how many answers it asks for."""
        return [request.get(name) for name in self.output_limits], request.get("n")

    def most_output_tokens(self, request: Json) -> int:
        """Returns an upper bound on the output tokens that the request can be billed for."""
        limits, answers = self.output_limit(request)
        most = max((n for n in limits if type(n) is int and n > 0), default=_ASSUMED_OUTPUT_TOKENS)
        return min(most, _MOST_OUTPUT_TOKENS) * max(1, int(answers or 1)) * self.passes(request)

    def passes(self, request: Json) -> int:
        """Returns how many times the model may read the input and answer, for one request."""
        return 1

    def amendments(self, request: Json) -> Json:
        """Returns the fields to change, if the request as it is would get no usage back."""
        return {}

    def hides(self, request: Json, event: Json) -> bool:
        """Returns whether an event comes only from those amendments. The agent never sees it."""
        return False

    @abstractmethod
    def effort(self, request: Json) -> object:
        """Returns the reasoning effort that the request asks for, if any."""

    @abstractmethod
    def remote_tool(self, tool: Json) -> str | None:
        """Returns the tool's kind if the provider would run it, and None if the agent would."""

    # Tracking a response as it arrives. Malformed JSON may raise.

    @abstractmethod
    def track_body(self, body: Json, state: ResponseState) -> None:
        """Updates `state` from a response that was not streamed."""

    @abstractmethod
    def track_event(self, event: Json, state: ResponseState) -> None:
        """Updates `state` from the next event of a stream."""

    # Reading a stored transcript. JSON of any shape must be accepted.

    def split_request(self, request: Json) -> tuple[Any, list[Any]]:
        """Returns a request's system prompt, or None, and its messages, as they were sent."""
        system = next(filter(None, map(request.get, self.system_fields)), None)
        messages = request.get(self.conversation_field) or []
        return system, messages if isinstance(messages, list) else [messages]

    def read_message(self, message: Any) -> Message:
        """Reads one message of a request."""
        return Message(
            self.implied_role(message) or self.stated_role(message),
            render(message, self.render_special),
            tuple(self.tool_calls(message)),
            tuple(self.tool_results(message)),
        )

    def read_answer(self, body: Any) -> Message:
        """Reads an answer that was not streamed."""
        calls = (call for each in self.answer_messages(body) for call in self.tool_calls(each))
        return Message("assistant", render(body, self.render_special), tuple(calls))

    @staticmethod
    def stated_role(message: Any) -> str:
        role = message.get("role") if isinstance(message, dict) else None
        return role if isinstance(role, str) else "user"

    def implied_role(self, message: Any) -> str | None:
        """Returns a message's role, where that is not what its `role` field says."""
        return None

    def render_special(self, part: Json) -> str | None:
        """Returns the text of a part that only this dialect has, and None for any other."""
        return None

    @abstractmethod
    def answer_messages(self, body: Any) -> Iterable[Json]:
        """Returns the messages within an answer, in the shape that a request would repeat them."""

    @abstractmethod
    def tool_calls(self, message: Any) -> Iterator[ToolCall]: ...

    @abstractmethod
    def tool_results(self, message: Any) -> Iterator[ToolResult]: ...

    @abstractmethod
    def read_streamed_answer(self, events: Iterable[Json]) -> Message:
        """Reads as much of an answer as its stream delivered."""

    # Building a request

    @abstractmethod
    def requests_for(self, prompt: Prompt) -> list[HttpRequest]:
        """Returns the ways to send a prompt, in the order in which to try them.

        They hold no setting that a reasoning model might refuse.
        """
