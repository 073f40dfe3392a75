"""OpenAI Chat Completions."""

from assay.gateway.dialects.base import Dialect, Json, Reading

DONE: Json = {"type": "[DONE]"}
"""Stands for the stream's last line, which is not JSON."""
_BROKEN_OFF = ("error", "abort", "aborted", "insufficient_system_resource")
"""How OpenRouter, vLLM and DeepSeek end an answer that they could not finish."""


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

    def read_body(self, body: Json, reading: Reading) -> None:
        reading.model = body.get("model") or reading.model
        reading.usage = body.get("usage") or reading.usage
        reading.service_tier = body.get("service_tier") or reading.service_tier
        reading.error = body.get("error") or reading.error
        for choice in body.get("choices") or ():
            message = choice.get("message") or choice.get("delta") or {}
            reading.has_output |= any(value for name, value in message.items() if name != "role")
            # Google puts a category after the reason, as in "content_filter: SAFETY".
            reason, _, category = (choice.get("finish_reason") or "").partition(": ")
            reading.may_end |= bool(reason)
            reading.stop_reason = reason or reading.stop_reason
            reasons = {reason, choice.get("native_finish_reason")}
            if message.get("refusal") or reasons & {"content_filter", "refusal"}:
                reading.fault, reading.refusal_category = "content_policy", category or None
            reading.error = choice.get("error") or reading.error
            if reason in _BROKEN_OFF and not reading.error:
                reading.error = {"code": 503, "message": f"The answer ended with {reason}."}
            # In a stream, only the first piece of a call has its id.
            reading.tool_calls += sum(
                bool(call.get("id")) for call in message.get("tool_calls") or ()
            )

    def read_event(self, event: Json, reading: Reading) -> None:
        self.read_body(event, reading)
        reading.complete = event is DONE
