"""The worker's end of the connections that a job opens through the relay."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress

from assay.sandboxes import relay

Endpoint = Callable[[], asyncio.Protocol]
"""Makes the protocol that answers one connection from a sandbox, as the gateway's server does."""

MAX_UNREAD_BYTES = 256 << 20


class Connections:
    """Joins each of a job's connections to the endpoint, through a socket pair."""

    def __init__(self, endpoint: Endpoint | None, to_relay: asyncio.StreamWriter) -> None:
        self._endpoint = endpoint
        self._to_relay = to_relay
        self._open: dict[int, tuple[asyncio.StreamWriter, asyncio.Task[None]]] = {}

    async def pass_in(self, number: int, payload: bytes) -> None:
        """Give the endpoint bytes that the job sent on connection `number`.

        This never waits for the endpoint to read, since one slow call would hold up all others, and
        the job's exit. Instead, a connection is dropped if the endpoint is too far behind.
        """
        if self._endpoint is None:
            self.send(relay.CLOSE, number)
            return
        if number not in self._open:
            near, far = socket.socketpair()
            await asyncio.get_running_loop().connect_accepted_socket(self._endpoint, far)
            reader, writer = await asyncio.open_connection(sock=near)
            self._open[number] = writer, asyncio.create_task(self._pass_out(number, reader))
        writer, _ = self._open[number]
        if writer.is_closing():
            return
        writer.write(payload)
        unread = sum(each.transport.get_write_buffer_size() for each, _ in self._open.values())
        if unread > MAX_UNREAD_BYTES:
            writer.transport.abort()

    def close(self, number: int) -> None:
        if number in self._open:
            writer, answering = self._open.pop(number)
            answering.cancel()
            writer.transport.abort()

    def close_all(self) -> None:
        for number in list(self._open):
            self.close(number)

    async def _pass_out(self, number: int, reader: asyncio.StreamReader) -> None:
        with suppress(ConnectionError):
            while data := await reader.read(relay.CHUNK):
                self.send(relay.DATA, number, data)
                await self._to_relay.drain()
        self.send(relay.CLOSE, number)

    def send(self, kind: int, number: int, payload: bytes = b"") -> None:
        """Write one frame to the relay, unless its input has closed."""
        if not self._to_relay.is_closing():
            self._to_relay.write(relay.HEADER.pack(kind, number, len(payload)) + payload)
