"""The dialect of Gemini's generateContent API. The path names the model, and whether to stream."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from assay.gateway.dialects.base import Dialect, HttpRequest, Prompt, ResponseState, Route
from assay.gateway.dialects.messages import (
    Json,
    Message,
    StreamedMessage,
    ToolCall,
    ToolResult,
    objects_at,
    render,
    render_call,
    render_fields,
    text_or_none,
    tool_call,
)

_PATH = re.compile(r"(?:/v1(?:alpha|beta)?)?(/models/(.+):(\w+))")
_TIER_PREFIX = re.compile(r"\A(ON_DEMAND|TRAFFIC_TYPE|SERVICE_TIER)_")
_METHODS = ("generateContent", "streamGenerateContent", "countTokens")
_LOCAL_TOOLS = ("functionDeclarations", "function_declarations")
_REFUSALS = frozenset(
    {"SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "ESCALATION"}
    | {"IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION", "MODEL_ARMOR"}
)
_CAMEL_CASE = {
    "function_call": "functionCall",
    "function_response": "functionResponse",
    "inline_data": "inlineData",
}
"""Google takes either spelling of these parts, and LiteLLM sends the first."""
_ACCOUNT_DISABLED = "PUP_LIMITED_DISABLED"
"""Google has limited or disabled the account, under its Prohibited Use Policy."""


class Gemini(Dialect):
    name = "gemini"
    api = "gemini"
    key_header = "x-goog-api-key"
    refusal_status = 400
    ping = b"\n"  # Google's own clients fail on a comment.
    conversation_field = "contents"
    system_fields = ("systemInstruction", "system_instruction")
    forbidden_fields = ("cachedContent", "cached_content", "cacheControl", "cache_control")
    free_form = frozenset(
        {"parameters", "parametersJsonSchema", "parameters_json_schema", "args", "response"}
        | {"responseSchema", "response_schema", "responseJsonSchema", "response_json_schema"}
    )

    def route(self, path: str) -> Route | None:
        if not (found := _PATH.fullmatch(path)) or found[3] not in _METHODS:
            return None
        query = {"alt": "sse"} if found[3] == "streamGenerateContent" else {}
        return Route(found[1], found[3] == "countTokens", found[2], query)

    def output_limit(self, request: Json) -> tuple[list[Any], Any]:
        config = _field(request, "generation_config") or {}
        return [_field(config, "max_output_tokens")], _field(config, "candidate_count")

    def effort(self, request: Json) -> object:
        thinking = _field(_field(request, "generation_config") or {}, "thinking_config") or {}
        level = _field(thinking, "thinking_level")
        return level and str(level).lower()

    def remote_tool(self, tool: Json) -> str | None:
        return next((kind for kind in tool if kind not in _LOCAL_TOOLS), None)

    def track_body(self, body: Json, state: ResponseState) -> None:
        state.model = body.get("modelVersion") or state.model
        state.error = body.get("error")
        blocked = (body.get("promptFeedback") or {}).get("blockReason")
        if blocked and not blocked.endswith("_UNSPECIFIED"):
            state.may_end, state.fault, state.stop_reason = True, "content_policy", blocked
        for candidate in body.get("candidates") or ():
            parts = (candidate.get("content") or {}).get("parts") or ()
            state.has_output |= bool(parts)
            if reason := candidate.get("finishReason"):
                state.may_end, state.stop_reason = True, reason
            if reason in _REFUSALS:
                state.fault = "content_policy"
            state.tool_calls += sum("functionCall" in part for part in parts)
        if state.stop_reason == _ACCOUNT_DISABLED:
            message = f"Google has limited or disabled the account ({_ACCOUNT_DISABLED})."
            state.error = {"code": 403, "message": message}
        state.usage = body.get("usageMetadata") or state.usage
        if isinstance(usage := body.get("usageMetadata"), dict):
            # Vertex AI names the tier as a kind of traffic, such as ON_DEMAND_PRIORITY.
            tier = str(usage.get("serviceTier") or usage.get("trafficType") or "")
            state.service_tier = _TIER_PREFIX.sub("", tier) or state.service_tier

    def track_event(self, event: Json, state: ResponseState) -> None:
        """No event marks the end, and the usage is a running count until the model stops."""
        self.track_body(event, state)
        if not state.may_end:
            state.early_usage = state.usage or state.early_usage
            state.usage = None

    def read_message(self, message: Any) -> Message:
        if isinstance(message, dict) and isinstance(message.get("parts"), list):
            message = message | {"parts": list(map(_in_camel_case, message["parts"]))}
        return super().read_message(message)

    def implied_role(self, message: Any) -> str | None:
        match message:
            case {"parts": [{"functionResponse": _}, *_]}:
                return "tool"
            case {"role": "model"}:
                return "assistant"
        return None

    def render_special(self, part: Json) -> str | None:
        match part:
            case {"functionCall": {"name": name} as call}:
                return render_call(name, call.get("args", {}))
            case {"functionResponse": {"response": dict(result)}}:
                return render(result, self.render_special) or render_fields(result)
            case {"inlineData": _}:
                return "[image]"
        return None

    def answer_messages(self, body: Any) -> Iterable[Json]:
        return objects_at(body, "candidates", "content")

    def tool_calls(self, message: Any) -> Iterator[ToolCall]:
        for call in objects_at(message, "parts", "functionCall"):
            if isinstance(name := call.get("name"), str):
                yield tool_call(call.get("id"), name, call.get("args"))

    def tool_results(self, message: Any) -> Iterator[ToolResult]:
        for result in objects_at(message, "parts", "functionResponse"):
            text = self.render_special({"functionResponse": result}) or ""
            yield ToolResult(text_or_none(result.get("id")), text_or_none(result.get("name")), text)

    def read_streamed_answer(self, events: Iterable[Json]) -> Message:
        """Each event has the shape of a whole answer, and a tool call always comes in one piece."""
        answer = StreamedMessage()
        for event in events:
            contents = list(self.answer_messages(event))
            for part in objects_at(contents[:1], "parts"):
                text = render(part, self.render_special)
                if "functionCall" in part:
                    answer.add_text("calls", f"{text}\n")
                else:
                    answer.add_text("thought" if part.get("thought") else "text", text)
            for call in self.tool_calls(contents):
                answer.add_call(call)
        return answer.finish()

    def requests_for(self, prompt: Prompt) -> list[HttpRequest]:
        body = {
            "contents": [{"role": "user", "parts": [{"text": prompt.text}]}],
            "generationConfig": {"maxOutputTokens": prompt.max_output_tokens},
        }
        methods = ("generateContent", "streamGenerateContent?alt=sse")
        return [(f"/v1beta/models/{prompt.model}:{method}", body) for method in methods]


def _in_camel_case(part: Any) -> Any:
    if not isinstance(part, dict):
        return part
    return {_CAMEL_CASE.get(name, name): value for name, value in part.items()}


def _field(node: Json, name: str) -> Any:
    """Returns a field by its snake-case name. Google accepts that or its camel-case spelling."""
    return node.get(re.sub(r"_(\w)", lambda letter: letter[1].upper(), name), node.get(name))
