"""The platforms of Amazon Bedrock. The agent sees Anthropic's or OpenAI's own API."""

import base64
import re
from collections.abc import AsyncIterable, AsyncIterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import quote, urlsplit

import msgspec
from yarl import URL

from assay.gateway.credentials import Credential
from assay.gateway.dialects.base import Dialect
from assay.gateway.dialects.messages import Json
from assay.gateway.platforms.aws import sign, split_frames
from assay.gateway.platforms.base import Listing, OutgoingRequest, Platform, VettedRequest
from assay.gateway.platforms.betas import COMMON_BETAS, betas_for, without_anthropics_headers

_VERSION = "bedrock-2023-05-31"
_BETAS = (*COMMON_BETAS, "compact")
_ERRORS = {
    "validationexception": ("invalid_request_error", 400),
    "throttlingexception": ("rate_limit_error", 429),
    "servicequotaexceededexception": ("rate_limit_error", 429),
    "serviceunavailableexception": ("overloaded_error", 503),
}
_MODEL_ID = re.compile(r"(?:[\w-]+\.)?anthropic\.(.+?)(?:-v\d+(?::\d+)?)?")
_PROFILE_SCOPE = re.compile(r"\A[\w-]+\.(?=anthropic\.)")
"""Matches the start of an inference profile's id, such as `us.` or `global.`."""


class _Aws(Platform):
    @property
    def service(self) -> str:
        """The name that a request is signed for."""
        return "bedrock"

    def listing(self, seller: str, model: str) -> Listing:
        """Prices by deployment, since a regional profile costs more than a global one."""
        return Listing("bedrock", self.deployment(model))

    def key_header(self, dialect: Dialect, credential: Credential) -> str:
        return "authorization"

    def authorise(self, outgoing: OutgoingRequest, credential: Credential) -> dict[str, str]:
        if credential.aws is None:
            return super().authorise(outgoing, credential)
        region, now = self.provider.region or "", datetime.now(UTC)
        return sign(outgoing.url, outgoing.body, credential.aws, region, self.service, now)


class BedrockOpenAi(_Aws):
    """Responses and Chat Completions, at the Mantle endpoint or at the runtime one."""

    @property
    def service(self) -> str:
        return "bedrock" if "bedrock-runtime" in self.provider.base_url else "bedrock-mantle"

    def base_url(self) -> str:
        base = self.provider.base_url.rstrip("/")
        return base if urlsplit(base).path else f"{base}/openai/v1"

    def deployment(self, model: str) -> str:
        return self.provider.deployments.get(model) or _with_maker(model)

    def served_name(self, model: str) -> str:
        return _with_maker(model)

    def query(self, vetted: VettedRequest) -> dict[str, str]:
        return {}


class Bedrock(_Aws):
    """Anthropic's Messages, through InvokeModel."""

    stream_type = "application/vnd.amazon.eventstream"

    def served_name(self, model: str) -> str:
        return found[1] if (found := _MODEL_ID.fullmatch(model)) else model

    def address(self, vetted: VettedRequest) -> OutgoingRequest:
        dropped = ("model", "stream", "service_tier", "anthropic_beta")
        fields = {name: value for name, value in vetted.fields.items() if name not in dropped}
        fields["anthropic_version"] = _VERSION
        if betas := betas_for(self.provider, vetted.headers, _BETAS):
            fields["anthropic_beta"] = betas
        action = "invoke-with-response-stream" if vetted.request.get("stream") else "invoke"
        deployment = self.deployment(vetted.model)
        if vetted.route.free:
            # It counts only for a model, not a profile, and only a request that it could serve.
            deployment = _PROFILE_SCOPE.sub("", deployment)
            thinking = (vetted.request.get("thinking") or {}).get("budget_tokens") or 0
            whole = msgspec.json.encode({"max_tokens": thinking + 1024} | fields)
            action, fields = "count-tokens", {"input": {"invokeModel": {"body": whole}}}
        base = URL(self.provider.base_url.rstrip("/"))
        path = f"/model/{quote(deployment, safe='')}/{action}"
        headers = without_anthropics_headers(vetted.headers) | {"accept": "application/json"}
        url = URL(f"{base}{path}", encoded=True)
        return OutgoingRequest(vetted.dialect, url, headers, msgspec.json.encode(fields))

    async def events(self, chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
        async for headers, payload in split_frames(chunks):
            if headers.get(":message-type") != "event":
                name = headers.get(":exception-type") or headers.get(":error-code", "")
                event = _error(name, headers.get(":error-message", "").encode() or payload)
            elif headers.get(":event-type") == "chunk":
                data = base64.b64decode(msgspec.json.decode(payload)["bytes"])
                event = msgspec.json.decode(data, type=Json)
            else:
                continue
            yield b"event: %b\ndata: %b\n\n" % (event["type"].encode(), msgspec.json.encode(event))

    def translate_body(
        self, status: int, headers: Mapping[str, str], body: bytes, *, free: bool
    ) -> bytes:
        if status != 200:
            name = headers.get("x-amzn-errortype", "").partition(":")[0]
            return msgspec.json.encode(_error(name, body, status))
        if free:
            return msgspec.json.encode({"input_tokens": msgspec.json.decode(body)["inputTokens"]})
        return body


def _with_maker(model: str) -> str:
    """Returns Bedrock's name for an OpenAI model, such as `openai.gpt-5.5` for `gpt-5.5`."""
    return f"openai.{model}" if model.startswith("gpt-") else model


def _error(name: str, payload: bytes, status: int | None = None) -> Json:
    """Returns one of Bedrock's errors in the shape of Anthropic's."""
    message = payload.decode(errors="replace")
    with suppress(msgspec.DecodeError):
        fields = msgspec.json.decode(payload, type=Json)
        message = fields.get("message") or fields.get("Message") or message
    kind, usual_status = _ERRORS.get(name.lower(), ("api_error", 500))
    error = {"type": kind, "code": status or usual_status, "message": f"{name}: {message}"}
    return {"type": "error", "error": error}
