"""The dialect of OpenAI's Chat Completions API, which many other servers also speak."""

from collections.abc import Iterable, Iterator
from typing import Any

from assay.gateway.dialects.base import Dialect, HttpRequest, Prompt, ResponseState
from assay.gateway.dialects.messages import (
    TEXT_FIELDS,
    Json,
    Message,
    StreamedMessage,
    ToolCall,
    ToolResult,
    objects_at,
    render,
    text_or_none,
    tool_call,
)

DONE: Json = {"type": "[DONE]"}
"""The event that stands for the stream's last line, which is not JSON."""
_BROKEN_OFF = ("error", "abort", "aborted", "insufficient_system_resource", "network_error")
"""How OpenRouter, vLLM, DeepSeek and Z.ai end an answer that they could not finish."""
_REFUSALS = frozenset({"content_filter", "refusal", "sensitive"})


class Chat(Dialect):
    name = "chat"
    api = "openai"
    paths = ("/chat/completions",)
    refusal_status = 400
    output_limits = ("max_completion_tokens", "max_tokens")
    forbidden_fields = ("web_search_options", "data_sources", "deferred", "audio")

    def effort(self, request: Json) -> object:
        """OpenRouter's own clients put it under `reasoning`."""
        return request.get("reasoning_effort") or (request.get("reasoning") or {}).get("effort")

    def remote_tool(self, tool: Json) -> str | None:
        return None if tool.get("type") in ("function", "custom") else tool.get("type")

    def amendments(self, request: Json) -> Json:
        options = request.get("stream_options") or {}
        if request.get("stream") and not options.get("include_usage"):
            return {"stream_options": options | {"include_usage": True}}
        return {}

    def hides(self, request: Json, event: Json) -> bool:
        return bool(event.get("usage") and not event.get("choices") and self.amendments(request))

    def track_body(self, body: Json, state: ResponseState) -> None:
        state.model = body.get("model") or state.model
        state.usage = body.get("usage") or state.usage
        state.service_tier = body.get("service_tier") or state.service_tier
        state.error = body.get("error") or state.error
        for choice in body.get("choices") or ():
            message = choice.get("message") or choice.get("delta") or {}
            state.has_output |= any(value for name, value in message.items() if name != "role")
            # Google puts a category after the reason, as in "content_filter: SAFETY".
            reason, _, category = (choice.get("finish_reason") or "").partition(": ")
            state.may_end |= bool(reason)
            state.stop_reason = reason or state.stop_reason
            reasons = {reason, choice.get("native_finish_reason")}
            if message.get("refusal") or reasons & _REFUSALS:
                state.fault, state.refusal_category = "content_policy", category or None
            elif "model_context_window_exceeded" in reasons:
                state.fault = "context_overflow"
            state.error = choice.get("error") or state.error
            if reason in _BROKEN_OFF and not state.error:
                state.error = {"code": 503, "message": f"The answer ended with {reason}."}
            # In a stream, only the first piece of a call has its id.
            state.tool_calls += sum(
                bool(call.get("id")) for call in message.get("tool_calls") or ()
            )

    def track_event(self, event: Json, state: ResponseState) -> None:
        self.track_body(event, state)
        state.complete = event is DONE

    def answer_messages(self, body: Any) -> Iterable[Json]:
        return objects_at(body, "choices", "message")

    def tool_calls(self, message: Any) -> Iterator[ToolCall]:
        for call in objects_at(message, "tool_calls"):
            match call:
                case {"function": {"name": str()} as tool} | {"custom": {"name": str()} as tool}:
                    arguments = tool.get("arguments", tool.get("input"))
                    yield tool_call(call.get("id"), tool["name"], arguments)

    def tool_results(self, message: Any) -> Iterator[ToolResult]:
        match message:
            case {"tool_call_id": str(call_id)}:
                yield ToolResult(call_id, None, render(message.get("content")))

    def read_streamed_answer(self, events: Iterable[Json]) -> Message:
        answer = StreamedMessage()
        for name in TEXT_FIELDS:  # This fixes their order, whichever of them arrives first.
            answer.add_text(name, "")
        for event in events:
            match event:
                case {"choices": [{"delta": dict(delta)}, *_]}:
                    for name, value in delta.items():
                        if name in TEXT_FIELDS:
                            answer.add_text(name, render(value))
                        elif name == "tool_calls":
                            _add_call_fragments(answer, value)
        return answer.finish()

    def requests_for(self, prompt: Prompt) -> list[HttpRequest]:
        # OpenAI's reasoning models refuse max_tokens, and other servers may ignore its successor.
        limit = "max_completion_tokens" if prompt.openai_reasoning else "max_tokens"
        messages = [{"role": "user", "content": prompt.text}]
        body = {"model": prompt.model, "messages": messages, limit: prompt.max_output_tokens}
        return [("/v1/chat/completions", body)]


def _add_call_fragments(answer: StreamedMessage, calls: Any) -> None:
    for call in objects_at(calls):
        if isinstance(function := call.get("function"), dict):
            index, arguments = call.get("index"), function.get("arguments")
            if name := text_or_none(function.get("name")):
                answer.open_call(index, tool_call(call.get("id"), name, ""))
            answer.add_text(index, render(arguments), name)
            answer.add_arguments(index, arguments)
