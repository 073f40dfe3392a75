"""What the gateway must know of an API."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, Literal

from msgspec.structs import replace

from assay.costs.calls import Call
from assay.costs.usage import RawUsage
from assay.study.providers import Api

Json = dict[str, Any]

_ASSUMED_OUTPUT_TOKENS = 128_000
"""Of a request that sets no limit."""
_MOST_OUTPUT_TOKENS = 400_000
"""More than any model writes. A limit above it must not reserve the study's whole budget."""


@dataclass
class Reading:
    """What a response has said so far."""

    model: str | None = None
    backend: str | None = None
    usage: RawUsage | None = None
    early_usage: RawUsage | None = None
    """What a stream said of its input before the model had stopped."""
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
        """A sentence about `fault`, for the attempt's note."""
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
    path: str
    """After the API's version."""
    free: bool = False
    """Forwarded, but not billed by the provider."""
    model: str | None = None
    """Where the path names it."""
    query: dict[str, str] = field(default_factory=dict)
    """What the agent must have asked for."""


class Dialect(ABC):
    name: str
    api: Api
    key_header = "authorization"
    paths: tuple[str, ...] = ()
    free_paths: tuple[str, ...] = ()
    refusal_status: int
    """The one that this API's clients do not retry."""
    ping = b": ping\n\n"
    """What keeps a silent stream open, and means nothing to this API's clients."""
    output_limits: tuple[str, ...] = ()
    forbidden_fields: tuple[str, ...]
    """They reach the internet or another model, or are billed outside the plan's prices."""
    memory_fields: tuple[str, ...] = ()
    """They stand for earlier turns that the provider holds."""
    free_form = frozenset(
        {"parameters", "input_schema", "output_schema", "schema", "input_examples", "arguments"}
        | {"metadata", "client_metadata", "annotations", "citations"}
    )
    """Any key may appear within these, and means nothing to the provider."""

    def route(self, path: str) -> Route | None:
        path = path.removeprefix("/v1")
        return (
            Route(path, path in self.free_paths) if path in self.paths + self.free_paths else None
        )

    def default_headers(self) -> dict[str, str]:
        return {}

    def output_limit(self, request: Json) -> tuple[list[Any], Any]:
        """The limits that it may set on one answer, and how many answers it asks for."""
        return [request.get(name) for name in self.output_limits], request.get("n")

    def most_output_tokens(self, request: Json) -> int:
        limits, answers = self.output_limit(request)
        most = max((n for n in limits if type(n) is int and n > 0), default=_ASSUMED_OUTPUT_TOKENS)
        return min(most, _MOST_OUTPUT_TOKENS) * max(1, int(answers or 1)) * self.passes(request)

    def passes(self, request: Json) -> int:
        """How many times the model may read the input, and write, for this one request."""
        return 1

    def amendments(self, request: Json) -> Json:
        """Fields to change, if the request as it is would get no usage back."""
        return {}

    def hides(self, request: Json, event: Json) -> bool:
        """Whether an event comes only from those amendments."""
        return False

    @abstractmethod
    def effort(self, request: Json) -> object: ...

    @abstractmethod
    def remote_tool(self, tool: Json) -> str | None:
        """Its kind, unless it runs in the sandbox."""

    @abstractmethod
    def read_body(self, body: Json, reading: Reading) -> None: ...

    @abstractmethod
    def read_event(self, event: Json, reading: Reading) -> None: ...
