"""The platforms of Google's Vertex AI. The agent sees Anthropic's or the Gemini API."""

import re
from decimal import Decimal
from urllib.parse import quote, urlsplit

import msgspec
from yarl import URL

from assay.gateway.credentials import COMMAND, Credential
from assay.gateway.dialects.base import Dialect
from assay.gateway.dialects.messages import Json
from assay.gateway.platforms.base import Listing, OutgoingRequest, Platform, VettedRequest
from assay.gateway.platforms.betas import (
    BETA_HEADER,
    COMMON_BETAS,
    betas_for,
    without_anthropics_headers,
)

_CLAUDE_VERSION = "vertex-2023-10-16"
_BETAS = (
    *COMMON_BETAS,
    *("claude-code", "compact-2026-01-12", "inline-tools", "mid-conversation-system-clear-at"),
    *("model-context-window-exceeded", "structured-outputs", "task-budgets"),
    "thinking-token-count",
)
_REGIONAL_SURCHARGE = Decimal("1.1")
_SAME_PRICE_EVERYWHERE = re.compile(
    r"claude-(3|(opus|sonnet)-4(-[01])?(\Z|[-@]20))|gemini-([12]\.|.*-preview)"
)
"""Matches Claude before 4.5, Gemini before 3, and Gemini's previews."""
_NO_CALL_IDS = re.compile(r"gemini-[12]\.")
_ACCESS_TOKEN_PREFIX = "ya29."


class _Vertex(Platform):
    api_version: str
    publisher: str

    def base_url(self) -> str:
        base, provider = self.provider.base_url.rstrip("/"), self.provider
        versioned = base if urlsplit(base).path else f"{base}/{self.api_version}"
        place = f"projects/{provider.project}/locations/{provider.region}"
        return f"{versioned}/{place}/publishers/{self.publisher}"

    def listing(self, seller: str, model: str) -> Listing:
        """Adds any regional surcharge, since the price list has the global endpoint's prices."""
        plain = self.provider.region == "global" or _SAME_PRICE_EVERYWHERE.match(model)
        return Listing("google", model, Decimal(1) if plain else _REGIONAL_SURCHARGE)

    def key_header(self, dialect: Dialect, credential: Credential) -> str:
        return "authorization"


class VertexClaude(_Vertex):
    api_version, publisher = "v1", "anthropic"

    def deployment(self, model: str) -> str:
        """Vertex AI puts an @ before a snapshot's date."""
        return self.provider.deployments.get(model) or re.sub(r"-(?=20\d{6}\Z)", "@", model)

    def served_name(self, model: str) -> str:
        return model.removesuffix("@default").replace("@", "-")

    def address(self, vetted: VettedRequest) -> OutgoingRequest:
        deployment = self.deployment(vetted.model)
        headers = without_anthropics_headers(vetted.headers)
        dropped = ("model", "service_tier")
        fields = {name: value for name, value in vetted.fields.items() if name not in dropped}
        fields["anthropic_version"] = _CLAUDE_VERSION
        if vetted.route.free:  # Here it rejects betas that it takes for a call.
            target, fields["model"] = "count-tokens:rawPredict", deployment
        else:
            method = "streamRawPredict" if vetted.request.get("stream") else "rawPredict"
            target = f"{quote(deployment, safe='@')}:{method}"
            if betas := betas_for(self.provider, vetted.headers, _BETAS):
                headers[BETA_HEADER] = ",".join(betas)
        url = URL(f"{self.base_url()}/models/{target}")
        return OutgoingRequest(vetted.dialect, url, headers, msgspec.json.encode(fields))


class VertexGemini(_Vertex):
    api_version, publisher = "v1beta1", "google"

    def body(self, vetted: VettedRequest, deployment: str) -> Json:
        """Leaves out the fields that only the Gemini API has, since Vertex AI rejects them."""
        fields = dict(vetted.fields)
        if vetted.route.free and (wrapped := vetted.request.get("generateContentRequest")):
            counted = ("contents", "systemInstruction", "tools", "generationConfig")
            fields = {name: wrapped[name] for name in counted if name in wrapped}
        fields.pop("model", None)
        if _NO_CALL_IDS.match(vetted.model) and "contents" in fields:
            turns = msgspec.json.decode(msgspec.json.encode(fields["contents"]))
            fields["contents"] = list(map(_without_call_ids, turns))
        return fields

    def key_header(self, dialect: Dialect, credential: Credential) -> str:
        """A variable may hold an access token or an API key."""
        token = credential.name == COMMAND or str(credential.key).startswith(_ACCESS_TOKEN_PREFIX)
        return "authorization" if token else dialect.key_header


def _without_call_ids(turn: Json) -> Json:
    for part in turn.get("parts") or ():
        for name in ("functionCall", "function_call", "functionResponse", "function_response"):
            (part.get(name) or {}).pop("id", None)
    return turn
