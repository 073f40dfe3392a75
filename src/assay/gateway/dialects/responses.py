"""The dialect of OpenAI's Responses API."""

from collections.abc import Iterable, Iterator
from typing import Any

from assay.gateway.dialects.base import Dialect, HttpRequest, Prompt, ResponseState
from assay.gateway.dialects.messages import (
    Json,
    Message,
    StreamedMessage,
    ToolCall,
    ToolResult,
    objects_at,
    render,
    tool_call,
)

_LOCAL_TOOLS = ("function", "custom", "namespace", "local_shell", "apply_patch", "tool_search")
_ARGUMENT_FIELDS = ("arguments", "input", "action", "operation")
_OPENING = ("response.created", "response.queued", "response.in_progress")


class Responses(Dialect):
    name = "responses"
    api = "openai"
    paths = ("/responses", "/responses/compact")
    free_paths = ("/responses/input_tokens",)
    refusal_status = 400
    conversation_field = "input"
    system_fields = ("instructions",)
    output_limits = ("max_output_tokens",)
    forbidden_fields = ("background", "prompt", "multi_agent")
    memory_fields = ("previous_response_id", "conversation")

    def effort(self, request: Json) -> object:
        return (request.get("reasoning") or {}).get("effort")

    def remote_tool(self, tool: Json) -> str | None:
        kind, environment = tool.get("type"), tool.get("environment")
        local_shell = kind == "shell" and (environment is None or environment["type"] == "local")
        return None if local_shell or kind in _LOCAL_TOOLS else kind

    def track_body(self, body: Json, state: ResponseState) -> None:
        state.model, state.usage = body.get("model"), body.get("usage")
        state.error, state.may_end = body.get("error"), True
        state.service_tier = body.get("service_tier") or state.service_tier
        state.tool_calls = 0
        for item in body.get("output") or ():
            _track_item(item, state)
        unfinished = (body.get("incomplete_details") or {}).get("reason")
        if unfinished == "content_filter":
            state.fault = "content_policy"
        state.stop_reason = unfinished or ("refusal" if state.fault else body.get("status"))

    def track_event(self, event: Json, state: ResponseState) -> None:
        match kind := event.get("type") or "":
            case _ if kind in _OPENING:
                state.model = event["response"].get("model")
            case "response.completed" | "response.incomplete" | "response.failed":
                # The last event need not repeat what the stream has said.
                model, tool_calls = state.model, state.tool_calls
                self.track_body(event["response"], state)
                state.model = state.model or model
                state.tool_calls = max(state.tool_calls, tool_calls)
                state.complete = kind != "response.failed"
                state.error = state.error or (None if state.complete else kind)
            case "error":
                state.error = event.get("error") or event
            case _ if kind.startswith("response."):
                state.has_output = True
                if kind == "response.output_item.done":
                    _track_item(event["item"], state)

    def implied_role(self, message: Any) -> str | None:
        match message:
            case {"type": str(kind)} if not isinstance(message.get("role"), str):
                return "tool" if kind.endswith("_output") else "assistant"
        return None

    def answer_messages(self, body: Any) -> Iterable[Json]:
        return objects_at(body, "output")

    def tool_calls(self, message: Any) -> Iterator[ToolCall]:
        match message:
            case {"type": str(kind), "call_id": str(call_id)} if kind.endswith("_call"):
                arguments = next(filter(None, map(message.get, _ARGUMENT_FIELDS)), None)
                yield tool_call(call_id, str(message.get("name", kind)), arguments)

    def tool_results(self, message: Any) -> Iterator[ToolResult]:
        match message:
            case {"type": str(kind), "call_id": str(call_id)} if kind.endswith("_output"):
                yield ToolResult(call_id, None, render(message.get("output")))

    def read_streamed_answer(self, events: Iterable[Json]) -> Message:
        """The last event usually repeats the whole answer. If not, its finished items are used."""
        answer = StreamedMessage()
        for event in events:
            match event:
                case {"type": "response.output_item.done", "item": item}:
                    answer.add_text(event.get("output_index"), render(item))
                    for call in self.tool_calls(item):
                        answer.add_call(call)
                case {"response": {"output": list(output)}} if output:
                    return self.read_answer({"output": output})
        return answer.finish()

    def requests_for(self, prompt: Prompt) -> list[HttpRequest]:
        body = {
            "model": prompt.model,
            "input": [{"role": "user", "content": prompt.text}],
            "max_output_tokens": prompt.max_output_tokens,
            "store": False,
        }
        return [("/v1/responses", body)]


def _track_item(item: Json, state: ResponseState) -> None:
    state.tool_calls += item["type"].endswith("_call")
    parts = item.get("content") if item["type"] == "message" else None
    if isinstance(parts, list) and any(part.get("type") == "refusal" for part in parts):
        state.fault = "content_policy"
