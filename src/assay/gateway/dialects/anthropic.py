"""Anthropic Messages."""

from assay.gateway.dialects.base import Dialect, Json, Reading

_LOCAL_TOOLS = ("custom", "bash_", "text_editor_", "computer_", "memory_", "tool_search_tool_")
_WAIVED_BY_CATEGORY = {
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

    def remote_tool(self, tool: Json) -> str | None:
        kind = str(tool.get("type") or "custom")
        return None if kind.startswith(_LOCAL_TOOLS) else kind

    def read_body(self, body: Json, reading: Reading) -> None:
        reading.model, reading.usage = body.get("model"), body.get("usage")
        reading.error = body.get("error")
        _read_ending(body, reading, has_content=bool(body.get("content")))
        reading.tool_calls = sum(block["type"] == "tool_use" for block in body.get("content") or ())

    def read_event(self, event: Json, reading: Reading) -> None:
        match event.get("type"):
            case "message_start":
                self.read_body(event["message"], reading)
                # Its output count is a placeholder. If no delta follows, the usage is unknown.
                reading.usage = (reading.usage or {}) | {"output_tokens": None}
            case "content_block_start":
                reading.has_output = True
                reading.tool_calls += event["content_block"]["type"] == "tool_use"
            case "message_delta":
                # Cumulative. Where it has nothing new it is null or, from some servers, zero.
                usage = reading.usage = reading.usage or {}
                for name, value in (event.get("usage") or {}).items():
                    usage[name] = value if value or usage.get(name) is None else usage[name]
                _read_ending(event.get("delta") or {}, reading, has_content=reading.has_output)
                reading.has_output = reading.may_end = True
            case "message_stop":
                reading.complete = True
            case "error":
                reading.error = event.get("error") or event


def _read_ending(ending: Json, reading: Reading, *, has_content: bool) -> None:
    reading.stop_reason = ending.get("stop_reason") or reading.stop_reason
    match ending.get("stop_reason"):
        case "model_context_window_exceeded":
            reading.fault = "context_overflow"
        case "refusal":
            details = ending.get("stop_details")
            reading.fault = "content_policy"
            reading.refusal_category = details and details.get("category")
            if not has_content:
                # Without details, or with output that is counted but not shown, no rule applies.
                ruled = details and not (reading.usage or {}).get("output_tokens")
                reading.waived = _WAIVED_BY_CATEGORY.get(details.get("category")) if ruled else None
