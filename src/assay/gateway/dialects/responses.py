"""OpenAI Responses."""

from assay.gateway.dialects.base import Dialect, Json, Reading

_LOCAL_TOOLS = ("function", "custom", "namespace", "local_shell", "apply_patch", "tool_search")
_OPENING = ("response.created", "response.queued", "response.in_progress")


class Responses(Dialect):
    name = "responses"
    api = "openai"
    paths = ("/responses", "/responses/compact")
    free_paths = ("/responses/input_tokens",)
    refusal_status = 400
    output_limits = ("max_output_tokens",)
    forbidden_fields = ("background", "prompt", "multi_agent")
    memory_fields = ("previous_response_id", "conversation")

    def effort(self, request: Json) -> object:
        return (request.get("reasoning") or {}).get("effort")

    def remote_tool(self, tool: Json) -> str | None:
        kind, environment = tool.get("type"), tool.get("environment")
        local_shell = kind == "shell" and (environment is None or environment["type"] == "local")
        return None if local_shell or kind in _LOCAL_TOOLS else kind

    def read_body(self, body: Json, reading: Reading) -> None:
        reading.model, reading.usage = body.get("model"), body.get("usage")
        reading.error, reading.may_end = body.get("error"), True
        reading.service_tier = body.get("service_tier") or reading.service_tier
        reading.tool_calls = 0
        for item in body.get("output") or ():
            _read_item(item, reading)
        unfinished = (body.get("incomplete_details") or {}).get("reason")
        if unfinished == "content_filter":
            reading.fault = "content_policy"
        reading.stop_reason = unfinished or ("refusal" if reading.fault else body.get("status"))

    def read_event(self, event: Json, reading: Reading) -> None:
        match kind := event.get("type") or "":
            case _ if kind in _OPENING:
                reading.model = event["response"].get("model")
            case "response.completed" | "response.incomplete" | "response.failed":
                # The last event need not repeat what the stream has said.
                model, tool_calls = reading.model, reading.tool_calls
                self.read_body(event["response"], reading)
                reading.model = reading.model or model
                reading.tool_calls = max(reading.tool_calls, tool_calls)
                reading.complete = kind != "response.failed"
                reading.error = reading.error or (None if reading.complete else kind)
            case "error":
                reading.error = event.get("error") or event
            case _ if kind.startswith("response."):
                reading.has_output = True
                if kind == "response.output_item.done":
                    _read_item(event["item"], reading)


def _read_item(item: Json, reading: Reading) -> None:
    reading.tool_calls += item["type"].endswith("_call")
    parts = item.get("content") if item["type"] == "message" else None
    if isinstance(parts, list) and any(part.get("type") == "refusal" for part in parts):
        reading.fault = "content_policy"
