"""The default platform, which is an API as its own vendor and most other servers offer it."""

import re
from collections.abc import AsyncIterable, AsyncIterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from urllib.parse import quote, urlsplit

import msgspec
from yarl import URL

from assay.gateway.credentials import Credential
from assay.gateway.dialects.base import Dialect, Route
from assay.gateway.dialects.messages import Json
from assay.gateway.events import split_events
from assay.study.providers import Provider


@dataclass(frozen=True)
class VettedRequest:
    """A request that has passed vetting, still in its dialect's own terms."""

    dialect: Dialect
    route: Route
    query: dict[str, str]
    headers: dict[str, str]
    model: str
    request: Json
    """The body as the agent sent it, but with only the new turns in its conversation."""
    fields: Json
    """The body as it is to be sent. Most of its values are already encoded."""


@dataclass(frozen=True)
class OutgoingRequest:
    """A request that is ready to send, but for its credential."""

    dialect: Dialect
    url: URL
    headers: dict[str, str]
    body: bytes


@dataclass(frozen=True)
class Listing:
    """Where the price list has a model, and what the provider charges as a multiple of that."""

    seller: str
    model: str
    multiplier: Decimal = Decimal(1)


class Platform:
    """Translates between a dialect and its host. Subclasses override what differs."""

    stream_type = "text/event-stream"

    def __init__(self, provider: Provider) -> None:
        self.provider = provider

    def base_url(self) -> str:
        """Returns the base URL with its API version, as each vendor's own client would read it.

        Users of Anthropic's and Google's clients leave the version out.
        """
        base, api = self.provider.base_url.rstrip("/"), self.provider.api
        path = urlsplit(base).path
        if api == "gemini":
            return base if re.search(r"/v1(alpha|beta)?\d*(/|$)", path) else f"{base}/v1beta"
        has_version = path.endswith("/v1") if api == "anthropic" else path
        return base if has_version else f"{base}/v1"

    def deployment(self, model: str) -> str:
        """Returns what requests to this provider must call the model."""
        return self.provider.deployments.get(model, model)

    def served_name(self, model: str) -> str:
        """Returns what this provider's answers call the model."""
        return model

    def listing(self, seller: str, model: str) -> Listing:
        """Returns where the price list has a model. `seller` is the provider's name."""
        return Listing(self.provider.platform or seller, model)

    def address(self, vetted: VettedRequest) -> OutgoingRequest:
        """Builds the URL, the headers and the body to send."""
        deployment = self.deployment(vetted.model)
        url = URL(self.base_url() + self.path(vetted, quote(deployment, safe="")))
        body = msgspec.json.encode(self.body(vetted, deployment))
        return OutgoingRequest(
            vetted.dialect, url.with_query(self.query(vetted)), vetted.headers, body
        )

    def body(self, vetted: VettedRequest, deployment: str) -> Json:
        return vetted.fields | ({"model": deployment} if "model" in vetted.fields else {})

    def path(self, vetted: VettedRequest, deployment: str) -> str:
        return vetted.route.path.replace(f"/models/{vetted.model}:", f"/models/{deployment}:")

    def query(self, vetted: VettedRequest) -> dict[str, str]:
        return vetted.query

    def key_header(self, dialect: Dialect, credential: Credential) -> str:
        return dialect.key_header

    def authorise(self, outgoing: OutgoingRequest, credential: Credential) -> dict[str, str]:
        """Returns the headers that carry the credential."""
        if not credential.key:
            return {}
        name = (self.provider.key_header or self.key_header(outgoing.dialect, credential)).lower()
        return {name: f"Bearer {credential.key}" if name == "authorization" else credential.key}

    def events(self, chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
        """Turns a stream's bytes into the dialect's server-sent events."""
        return split_events(chunks)

    def translate_body(
        self, status: int, headers: Mapping[str, str], body: bytes, *, free: bool
    ) -> bytes:
        """Returns an answer that is not a stream in the dialect's own terms."""
        return body
