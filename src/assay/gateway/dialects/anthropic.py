"""The dialect of Anthropic's Messages API."""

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
    text_or_none,
    tool_call,
)

_LOCAL_TOOLS = ("custom", "bash_", "text_editor_", "computer_", "memory_", "tool_search_tool_")
_CACHE_COUNTS = ("cache_read_input_tokens", "cache_creation_input_tokens")
_WAIVED_BY_CATEGORY: dict[str | None, bool] = {
    **dict.fromkeys((None, "cyber", "cryptanalysis", "general_harms"), True),
    **dict.fromkeys(("bio", "frontier_llm", "reasoning_extraction"), False),
}
"""Whether Anthropic waives the charge for a refusal that comes before any output."""


class Anthropic(Dialect):
    name = "anthropic"
    api = "anthropic"
    key_header = "x-api-key"
    paths = ("/messages",)
    free_paths = ("/messages/count_tokens",)
    refusal_status = 402
    ping = b'event: ping\ndata: {"type": "ping"}\n\n'
    system_fields = ("system",)
    output_limits = ("max_tokens",)
    forbidden_fields = ("mcp_servers", "container", "fallbacks", "speed", "inference_geo")
    memory_fields = ("thread",)

    def default_headers(self) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01"}

    def effort(self, request: Json) -> object:
        return (request.get("output_config") or {}).get("effort")

    def passes(self, request: Json) -> int:
        """Counts a compaction as a pass of its own, before the one that answers."""
        edits = (request.get("context_management") or {}).get("edits") or ()
        return 1 + any(edit["type"].startswith("compact") for edit in edits)

    def remote_tool(self, tool: Json) -> str | None:
        kind = str(tool.get("type") or "custom")
        return None if kind.startswith(_LOCAL_TOOLS) else kind

    def track_body(self, body: Json, state: ResponseState) -> None:
        state.model, state.usage = body.get("model"), body.get("usage")
        state.error = body.get("error")
        _track_tier(state)
        state.has_output |= bool(body.get("content"))
        _track_ending(body, state, has_content=state.has_output)
        state.tool_calls = sum(block["type"] == "tool_use" for block in body.get("content") or ())

    def track_event(self, event: Json, state: ResponseState) -> None:
        match event.get("type"):
            case "message_start":
                self.track_body(event["message"], state)
                state.early_usage = (state.usage or {}) | {"output_tokens": 0}
                # Its output count is a placeholder. If no delta follows, the usage is unknown.
                state.usage = (state.usage or {}) | {"output_tokens": None}
            case "content_block_start":
                state.has_output = True
                state.tool_calls += event["content_block"]["type"] == "tool_use"
            case "message_delta":
                state.usage = _updated(state.usage or {}, event.get("usage") or {})
                _track_tier(state)
                _track_ending(event.get("delta") or {}, state, has_content=state.has_output)
                state.has_output = state.may_end = True
            case "message_stop":
                state.complete = True
            case "error":
                state.error = event.get("error") or event

    def implied_role(self, message: Any) -> str | None:
        match message:
            case {"content": [{"type": "tool_result"}, *_]}:
                return "tool"
        return None

    def answer_messages(self, body: Any) -> Iterable[Json]:
        return objects_at(body)

    def tool_calls(self, message: Any) -> Iterator[ToolCall]:
        return filter(None, map(_tool_call, objects_at(message, "content")))

    def tool_results(self, message: Any) -> Iterator[ToolResult]:
        for block in objects_at(message, "content"):
            if call_id := text_or_none(block.get("tool_use_id")):
                yield ToolResult(call_id, None, render(block.get("content")))

    def read_streamed_answer(self, events: Iterable[Json]) -> Message:
        answer = StreamedMessage()
        for event in events:
            match event:
                case {"index": index, "content_block": dict(block)}:
                    answer.add_text(index, render(block.get("text")), block.get("name"))
                    if call := _tool_call(block):
                        answer.open_call(index, call)
                case {"index": index, "delta": dict(delta)}:
                    if arguments := delta.get("partial_json"):
                        answer.add_arguments(index, arguments)
                    text = arguments or delta.get("text") or delta.get("thinking") or delta
                    answer.add_text(index, render(text))
        return answer.finish()

    def requests_for(self, prompt: Prompt) -> list[HttpRequest]:
        messages = [{"role": "user", "content": prompt.text}]
        body = {"model": prompt.model, "messages": messages, "max_tokens": prompt.max_output_tokens}
        return [("/v1/messages", body)]


def _tool_call(block: Json) -> ToolCall | None:
    match block:
        case {"type": "tool_use", "id": str(call_id), "name": str(name)}:
            return tool_call(call_id, name, block.get("input"))
    return None


def _updated(usage: Json, delta: Json) -> Json:
    """Applies a delta's cumulative counts. One with no news is null or, from some servers, zero."""
    given = {name: value for name, value in delta.items() if value is not None}
    if delta.get("iterations"):
        # The opening had the first pass's input. Now the counts are the last's, zeros and all.
        return {name: it for name, it in usage.items() if name != "cache_creation"} | given
    updated = usage | {name: it for name, it in given.items() if it or usage.get(name) is None}
    cached = sum(delta.get(name) or 0 for name in _CACHE_COUNTS)
    was_cached = any(usage.get(name) for name in _CACHE_COUNTS)
    if cached and not was_cached and not delta.get("input_tokens"):
        # Some servers open with the whole prompt, and say only at the end what was cached. If the
        # opening count is the larger, nothing shows whether it includes the cache: it is unknown.
        opened_with = usage.get("input_tokens") or 0
        if opened_with >= cached:
            updated["input_tokens"] = 0 if opened_with == cached else None
    return updated


def _track_tier(state: ResponseState) -> None:
    if isinstance(usage := state.usage, dict):
        fast = usage.get("speed") == "fast"
        state.service_tier = "fast" if fast else usage.get("service_tier")
        state.region = usage.get("inference_geo")


def _track_ending(ending: Json, state: ResponseState, *, has_content: bool) -> None:
    state.stop_reason = ending.get("stop_reason") or state.stop_reason
    match ending.get("stop_reason"):
        case "model_context_window_exceeded":
            state.fault = "context_overflow"
        case "refusal":
            details = ending.get("stop_details")
            state.fault = "content_policy"
            category = state.refusal_category = details.get("category") if details else None
            if not has_content:
                # Without details, or with output that is counted but not shown, no rule applies.
                ruled = details and not (state.usage or {}).get("output_tokens")
                state.waived = _WAIVED_BY_CATEGORY.get(category) if ruled else None
