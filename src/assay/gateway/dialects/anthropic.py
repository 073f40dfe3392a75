"""Anthropic Messages."""

from assay.gateway.dialects.base import Dialect, Json, Reading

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
    output_limits = ("max_tokens",)
    forbidden_fields = ("mcp_servers", "container", "fallbacks", "speed", "inference_geo")
    memory_fields = ("thread",)

    def default_headers(self) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01"}

    def effort(self, request: Json) -> object:
        return (request.get("output_config") or {}).get("effort")

    def passes(self, request: Json) -> int:
        """A compaction is a pass of its own, before the one that answers."""
        edits = (request.get("context_management") or {}).get("edits") or ()
        return 1 + any(edit["type"].startswith("compact") for edit in edits)

    def remote_tool(self, tool: Json) -> str | None:
        kind = str(tool.get("type") or "custom")
        return None if kind.startswith(_LOCAL_TOOLS) else kind

    def read_body(self, body: Json, reading: Reading) -> None:
        reading.model, reading.usage = body.get("model"), body.get("usage")
        reading.error = body.get("error")
        _read_tier(reading)
        _read_ending(body, reading, has_content=bool(body.get("content")))
        reading.tool_calls = sum(block["type"] == "tool_use" for block in body.get("content") or ())

    def read_event(self, event: Json, reading: Reading) -> None:
        match event.get("type"):
            case "message_start":
                self.read_body(event["message"], reading)
                reading.early_usage = (reading.usage or {}) | {"output_tokens": 0}
                # Its output count is a placeholder. If no delta follows, the usage is unknown.
                reading.usage = (reading.usage or {}) | {"output_tokens": None}
            case "content_block_start":
                reading.has_output = True
                reading.tool_calls += event["content_block"]["type"] == "tool_use"
            case "message_delta":
                reading.usage = _updated(reading.usage or {}, event.get("usage") or {})
                _read_tier(reading)
                _read_ending(event.get("delta") or {}, reading, has_content=reading.has_output)
                reading.has_output = reading.may_end = True
            case "message_stop":
                reading.complete = True
            case "error":
                reading.error = event.get("error") or event


def _updated(usage: Json, delta: Json) -> Json:
    """A delta's counts are cumulative. One with nothing new is null or, from some servers, zero."""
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


def _read_tier(reading: Reading) -> None:
    if isinstance(usage := reading.usage, dict):
        fast = usage.get("speed") == "fast"
        reading.service_tier = "fast" if fast else usage.get("service_tier")
        reading.region = usage.get("inference_geo")


def _read_ending(ending: Json, reading: Reading, *, has_content: bool) -> None:
    reading.stop_reason = ending.get("stop_reason") or reading.stop_reason
    match ending.get("stop_reason"):
        case "model_context_window_exceeded":
            reading.fault = "context_overflow"
        case "refusal":
            details = ending.get("stop_details")
            reading.fault = "content_policy"
            category = reading.refusal_category = details.get("category") if details else None
            if not has_content:
                # Without details, or with output that is counted but not shown, no rule applies.
                ruled = details and not (reading.usage or {}).get("output_tokens")
                reading.waived = _WAIVED_BY_CATEGORY.get(category) if ruled else None
