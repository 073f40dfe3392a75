"""The proxy policy of a sandbox that holds a login: TLS to the vendor's hosts, and nothing else.

The bytes are passed on unread. Only their sizes show where a request begins, which is enough to
hold each request until its cost has been allowed for.
"""

import time
from collections.abc import Collection
from typing import Protocol

from msgspec import Struct

from assay.common.network import proxy_for
from assay.common.proxy import Proxy, ProxyRequest, Watcher

_MOST_REFUSALS = 100
_ANSWER_BYTES = 100
"""A chunk this large is an answer. HTTP/2 sends less to ask for the rest of a request."""
_REQUEST_BYTES = 200
"""A chunk this large is a request. The end of a handshake, or a ping, is smaller."""
_PROMPT_BYTES = 4096
_TICKET_BYTES = 2048
"""The room left for TLS session tickets, which can arrive in the middle of a first request."""
_RECORD_HEAD_BYTES, _FULL_RECORD_BYTES = 5, 1 << 14


class Flow(Struct):
    """The traffic to and from one host."""

    connections: int = 0
    sent_bytes: int = 0
    received_bytes: int = 0


class TunnelLog(Struct):
    """What passed through an attempt's tunnels. It is stored, so add fields with defaults."""

    hosts: dict[str, Flow] = {}
    refused: dict[str, int] = {}
    """How often each thing was asked for and refused."""


class Supervisor(Protocol):
    """Decides for a tunnel when requests go out, and how long to try to connect."""

    async def admit(self) -> bool:
        """Returns whether a request may go out. The request waits meanwhile."""

    async def try_again(self, since: float, said: str) -> bool:
        """Returns whether to try again, after a try at connecting that began at `since` failed."""


class Tunnel(Proxy):
    """Allows TLS on port 443 to the given hosts, and asks its supervisor before each request."""

    checks_tls_name = True

    def __init__(self, hosts: Collection[str], supervisor: Supervisor, log: TunnelLog) -> None:
        super().__init__()
        for host in hosts:
            proxy_for(f"https://{host}")  # An unusable proxy is reported before the agent starts.
        self.sent_bytes = 0
        self._targets = {f"{host}:443" for host in hosts}
        self._supervisor = supervisor
        self._log = log
        self._bytes_before_request = 0
        self._last_byte = time.monotonic()

    @property
    def sent_a_prompt(self) -> bool:
        """Whether the last request was long enough to be a call to a model."""
        return self.sent_bytes - self._bytes_before_request >= _PROMPT_BYTES

    @property
    def quiet_seconds(self) -> float:
        return time.monotonic() - self._last_byte

    def allows(self, request: ProxyRequest) -> bool:
        return request.is_tunnel and request.target.lower() in self._targets

    def note_refusal(self, asked: str) -> None:
        refused = self._log.refused
        name = asked[:200] if len(refused) < _MOST_REFUSALS else "others"
        refused[name] = refused.get(name, 0) + 1

    async def connection_failed(
        self, request: ProxyRequest, error: Exception, began: float
    ) -> bool:
        said = f"{request.host}: {str(error) or 'no answer'}"
        return await self._supervisor.try_again(began, said)

    def watch(self, request: ProxyRequest) -> Watcher:
        flow = self._log.hosts.setdefault(request.host, Flow())
        flow.connections += 1
        return _RequestWatcher(self, flow)

    async def begin_request(self) -> bool:
        """Returns whether a request that has just been seen to begin may go out."""
        if admitted := await self._supervisor.admit():
            self._bytes_before_request = self.sent_bytes
        return admitted

    def note_activity(self, sent_bytes: int = 0) -> None:
        self.sent_bytes += sent_bytes
        self._last_byte = time.monotonic()


class _RequestWatcher(Watcher):
    """Finds where requests begin on one TLS connection: at a large chunk after an answer."""

    def __init__(self, tunnel: Tunnel, flow: Flow) -> None:
        self._tunnel = tunnel
        self._flow = flow
        self._answered = False
        self._ticket_room = _TICKET_BYTES
        self._partial_record = bytearray()
        self._last_record_was_full = False

    async def may_send(self, data: bytes) -> bool:
        if self._answered and len(data) >= _REQUEST_BYTES:
            if not await self._tunnel.begin_request():
                return False
            self._answered = False
        self._follow_records(data)
        self._flow.sent_bytes += len(data)
        self._tunnel.note_activity(len(data))
        return True

    async def may_receive(self, data: bytes) -> bool:
        still_sending = self._partial_record or self._last_record_was_full
        if still_sending and len(data) <= self._ticket_room:
            self._ticket_room -= len(data)
        elif len(data) >= _ANSWER_BYTES:
            self._answered = True
        self._flow.received_bytes += len(data)
        self._tunnel.note_activity()
        return True

    def _follow_records(self, data: bytes) -> None:
        """Reads the lengths of the client's TLS records, which show whether more is to come."""
        pending = self._partial_record
        pending += data
        while len(pending) >= _RECORD_HEAD_BYTES + (size := int.from_bytes(pending[3:5])):
            self._last_record_was_full = size >= _FULL_RECORD_BYTES
            del pending[: _RECORD_HEAD_BYTES + size]
