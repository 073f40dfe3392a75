"""An API as its own vendor serves it, and as most other servers do."""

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
class Draft:
    """A vetted request, in its dialect's own terms."""

    dialect: Dialect
    route: Route
    query: dict[str, str]
    headers: dict[str, str]
    model: str
    request: Json
    """As the agent sent it, but its conversation holds only the new turns."""
    fields: Json
    """As it is to be sent. Most are already encoded."""


@dataclass(frozen=True)
class Outgoing:
    """Ready but for a credential."""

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
    stream_type = "text/event-stream"

    def __init__(self, provider: Provider) -> None:
        self.provider = provider

    def base_url(self) -> str:
        """As each vendor's own client reads it: Anthropic's and Google's leave out the version."""
        base, api = self.provider.base_url.rstrip("/"), self.provider.api
        path = urlsplit(base).path
        if api == "gemini":
            return base if re.search(r"/v1(alpha|beta)?\d*(/|$)", path) else f"{base}/v1beta"
        has_version = path.endswith("/v1") if api == "anthropic" else path
        return base if has_version else f"{base}/v1"

    def deployment(self, model: str) -> str:
        return self.provider.deployments.get(model, model)

    def served_name(self, model: str) -> str:
        """What its answers call the model."""
        return model

    def listing(self, seller: str, model: str) -> Listing:
        """`seller` is the provider's name."""
        return Listing(self.provider.platform or seller, model)

    def address(self, draft: Draft) -> Outgoing:
        deployment = self.deployment(draft.model)
        url = URL(self.base_url() + self.path(draft, quote(deployment, safe="")))
        body = msgspec.json.encode(self.body(draft, deployment))
        return Outgoing(draft.dialect, url.with_query(self.query(draft)), draft.headers, body)

    def body(self, draft: Draft, deployment: str) -> Json:
        return draft.fields | ({"model": deployment} if "model" in draft.fields else {})

    def path(self, draft: Draft, deployment: str) -> str:
        return draft.route.path.replace(f"/models/{draft.model}:", f"/models/{deployment}:")

    def query(self, draft: Draft) -> dict[str, str]:
        return draft.query

    def key_header(self, dialect: Dialect, credential: Credential) -> str:
        return dialect.key_header

    def authorise(self, outgoing: Outgoing, credential: Credential) -> dict[str, str]:
        if not credential.key:
            return {}
        name = (self.provider.key_header or self.key_header(outgoing.dialect, credential)).lower()
        return {name: f"Bearer {credential.key}" if name == "authorization" else credential.key}

    def events(self, chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
        """Server-sent events of the dialect."""
        return split_events(chunks)

    def whole(self, status: int, headers: Mapping[str, str], body: bytes, *, free: bool) -> bytes:
        """An answer that is not a stream, in the dialect's own terms."""
        return body
