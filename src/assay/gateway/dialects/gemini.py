"""Gemini's generateContent. The model and the choice to stream are in the path."""

import re
from typing import Any

from assay.gateway.dialects.base import Dialect, Json, Reading, Route

_PATH = re.compile(r"(?:/v1(?:alpha|beta)?)?(/models/(.+):(\w+))")
_TIER_PREFIX = re.compile(r"\A(ON_DEMAND|TRAFFIC_TYPE|SERVICE_TIER)_")
_METHODS = ("generateContent", "streamGenerateContent", "countTokens")
_LOCAL_TOOLS = ("functionDeclarations", "function_declarations")
_REFUSALS = frozenset(
    {"SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "ESCALATION"}
    | {"IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION", "MODEL_ARMOR"}
)
_ACCOUNT_DISABLED = "PUP_LIMITED_DISABLED"
"""Google has limited or disabled the account, under its Prohibited Use Policy."""


class Gemini(Dialect):
    name = "gemini"
    api = "gemini"
    key_header = "x-goog-api-key"
    refusal_status = 400
    ping = b"\n"  # Google's own clients fail on a comment.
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

    def read_body(self, body: Json, reading: Reading) -> None:
        reading.model = body.get("modelVersion") or reading.model
        reading.error = body.get("error")
        blocked = (body.get("promptFeedback") or {}).get("blockReason")
        if blocked and not blocked.endswith("_UNSPECIFIED"):
            reading.may_end, reading.fault, reading.stop_reason = True, "content_policy", blocked
        for candidate in body.get("candidates") or ():
            parts = (candidate.get("content") or {}).get("parts") or ()
            reading.has_output |= bool(parts)
            if reason := candidate.get("finishReason"):
                reading.may_end, reading.stop_reason = True, reason
            if reason in _REFUSALS:
                reading.fault = "content_policy"
            reading.tool_calls += sum("functionCall" in part for part in parts)
        if reading.stop_reason == _ACCOUNT_DISABLED:
            message = f"Google has limited or disabled the account ({_ACCOUNT_DISABLED})."
            reading.error = {"code": 403, "message": message}
        reading.usage = body.get("usageMetadata") or reading.usage
        if isinstance(usage := body.get("usageMetadata"), dict):
            # Vertex AI names the tier as a kind of traffic, such as ON_DEMAND_PRIORITY.
            tier = str(usage.get("serviceTier") or usage.get("trafficType") or "")
            reading.service_tier = _TIER_PREFIX.sub("", tier) or reading.service_tier

    def read_event(self, event: Json, reading: Reading) -> None:
        """No event marks the end, and the usage is a running count until the model stops."""
        self.read_body(event, reading)
        if not reading.may_end:
            reading.early_usage = reading.usage or reading.early_usage
            reading.usage = None


def _field(node: Json, name: str) -> Any:
    """Google reads each name in either spelling."""
    return node.get(re.sub(r"_(\w)", lambda letter: letter[1].upper(), name), node.get(name))
