"""The worker's end of the connections that a job opens to its door."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress

from assay.sandboxes import relay

Endpoint = Callable[[], asyncio.Protocol]

MAX_UNREAD_BYTES = 256 << 20


class Connections:
    def __init__(self, door: Endpoint | None, to_relay: asyncio.StreamWriter) -> None:
        self._door = door
        self._to_relay = to_relay
        self._open: dict[int, tuple[asyncio.StreamWriter, asyncio.Task[None]]] = {}

    async def pass_in(self, number: int, payload: bytes) -> None:
        """Never waits for the door to read: one slow call would hold up all others, and the exit.

        Instead, a connection is dropped if the door is too far behind.
        """
        if self._door is None:
            self.send(relay.CLOSE, number)
            return
        if number not in self._open:
            near, far = socket.socketpair()
            await asyncio.get_running_loop().connect_accepted_socket(self._door, far)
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
        if not self._to_relay.is_closing():
            self._to_relay.write(relay.HEADER.pack(kind, number, len(payload)) + payload)
