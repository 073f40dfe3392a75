"""Connects to a provider. This is the only place where a credential is sent."""

import io
import socket
from collections.abc import AsyncIterator, Mapping

import aiohttp

from assay.common.network import proxy_for, trusted_roots
from assay.gateway.credentials import Credential, Keyring
from assay.gateway.dialects.base import Dialect
from assay.gateway.platforms import platform_of
from assay.gateway.platforms.base import OutgoingRequest
from assay.study.providers import Provider

MAX_ANSWER_BYTES = 128 << 20
"""The limit on one answer. A stream takes up to 300 bytes a token."""
MAX_ERROR_BYTES = 1 << 20
_SILENCE_SECONDS = 900
_KEEP_ALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 15, "TCP_KEEPCNT": 6}
"""The first two are Linux's and macOS's names for the idle seconds before the first probe."""
_PASSED_ON = (
    "accept",
    "anthropic-beta",
    "anthropic-version",
    "user-agent",
    "openai-beta",
    "originator",
    "session-id",
    "session_id",
    "x-app",
    "x-goog-api-client",
)
_PASSED_ON_PREFIXES = ("x-stainless-", "x-codex-", "x-claude-", "x-openai-")


class AnswerTooLarge(aiohttp.ClientError):
    pass


def probing_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    """Makes a socket with TCP keep-alive, since a NAT or a sleep can end a connection unseen."""
    made = socket.socket(*address[:3])
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in _KEEP_ALIVE.items():
        if option := getattr(socket, name, None):
            made.setsockopt(socket.IPPROTO_TCP, option, value)
    return made


class Upstream:
    """One attempt's HTTP client for its provider. All that it reads has secrets redacted."""

    def __init__(self, provider: Provider, keyring: Keyring, *, scripted: bool = False) -> None:
        self.provider = provider
        self.platform = platform_of(provider)
        self.keyring = keyring
        self.scripted = scripted
        self.redact = keyring.redactor.redact
        self._proxy = None if scripted else proxy_for(provider.base_url)
        keyring.redactor.add_logins(self._proxy)
        secure = any(url.startswith("https") for url in (provider.base_url, self._proxy or ""))
        self._session = aiohttp.ClientSession(
            # A connection that the server has dropped fails as a call of unknown cost.
            connector=aiohttp.TCPConnector(
                ssl=trusted_roots() if secure else True,
                keepalive_timeout=4,
                socket_factory=probing_socket,
            ),
            timeout=aiohttp.ClientTimeout(connect=30, sock_read=_SILENCE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    def headers_for(self, dialect: Dialect, agent_headers: Mapping[str, str]) -> dict[str, str]:
        """Returns a request's headers, but for secrets. The user's own override the agent's."""
        passed_on = {
            name.lower(): value
            for name, value in agent_headers.items()
            if name.lower() in _PASSED_ON or name.lower().startswith(_PASSED_ON_PREFIXES)
        }
        own = self.provider.headers | {"content-type": "application/json"}
        return dialect.default_headers() | passed_on | own

    async def post(
        self, outgoing: OutgoingRequest, credential: Credential
    ) -> aiohttp.ClientResponse:
        secret = self.keyring.headers | self.platform.authorise(outgoing, credential)
        return await self._session.post(
            outgoing.url,
            data=io.BytesIO(outgoing.body),
            headers=outgoing.headers | secret,
            proxy=self._proxy,
            allow_redirects=False,
        )

    async def read(self, response: aiohttp.ClientResponse, *, free: bool = False) -> bytes:
        """Reads a body that is not a stream. Only the start of a long error is read."""
        chunks, size = [], 0
        async for chunk in _chunks(response):
            chunks.append(chunk)
            if response.status != 200 and (size := size + len(chunk)) > MAX_ERROR_BYTES:
                break
        body = b"".join(chunks)
        return self.redact(
            self.platform.translate_body(response.status, response.headers, body, free=free)
        )

    async def events(self, response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
        """Yields a stream's events in the dialect's own form, whatever the platform's is."""
        async for event in self.platform.events(_chunks(response)):
            yield self.redact(event)

    async def close(self) -> None:
        await self._session.close()


async def _chunks(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in response.content.iter_any():
        if (size := size + len(chunk)) > MAX_ANSWER_BYTES:
            raise AnswerTooLarge(f"The answer passed the limit of {MAX_ANSWER_BYTES >> 20} MB.")
        yield chunk
