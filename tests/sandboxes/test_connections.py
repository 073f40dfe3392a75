"""Traffic through the door."""

import asyncio

from assay.sandboxes import connections
from assay.sandboxes.relay import GATEWAY

CLIENT = """
import os, socket
from concurrent.futures import ThreadPoolExecutor

def connect():
    return socket.create_connection(("127.0.0.1", int(os.environ["DOOR"].split(":")[2])), 60)

def echoes(size):
    data = os.urandom(size)
    with connect() as door:
        door.sendall(b"%d\\n" % size + data)
        return door.makefile("rb").read() == data
"""


async def echo(reader, writer):
    writer.write(await reader.readexactly(int(await reader.readline())))
    writer.close()


async def deaf(reader, writer):
    await asyncio.Event().wait()


def talk(run, source, *handlers):
    """Connections meet each handler in turn, and then the last one again and again."""
    waiting = list(handlers)

    def door():
        handler = waiting.pop(0) if len(waiting) > 1 else waiting[0]
        return asyncio.StreamReaderProtocol(asyncio.StreamReader(), handler)

    return run.python(CLIENT + source, env={"DOOR": GATEWAY}, endpoint=door if handlers else None)


def test_large_and_parallel_calls_arrive_whole(run):
    source = "print(sum(ThreadPoolExecutor(80).map(echoes, [8 << 20] * 2 + [50_000] * 100)))"
    assert talk(run, source, echo) == "102\n"


def test_a_call_that_is_not_being_read_holds_up_neither_others_nor_the_exit(run):
    source = "stuck = connect(); stuck.sendall(bytes(20 << 20)); print(echoes(10))"
    assert talk(run, source, deaf, echo) == "True\n"


def test_a_job_cannot_fill_the_workers_memory_through_the_door(run, monkeypatch):
    monkeypatch.setattr(connections, "MAX_UNREAD_BYTES", 1 << 20)
    source = """
try:
    with connect() as door:
        for _ in range(200):
            door.sendall(bytes(1 << 20))
except ConnectionError:
    print("dropped", echoes(10))
"""
    assert talk(run, source, deaf, echo) == "dropped True\n"


def test_the_door_learns_when_a_caller_hangs_up(run):
    hung_up = asyncio.Event()

    async def listen(reader, writer):
        writer.write(await reader.read(1))
        await reader.read()
        hung_up.set()
        writer.close()

    async def tell(reader, writer):
        await hung_up.wait()
        await echo(reader, writer)

    source = "door = connect(); door.sendall(b'x'); door.recv(1); door.close(); print(echoes(10))"
    assert talk(run, source, listen, tell) == "True\n"


def test_a_job_without_a_door_is_hung_up_on(run):
    assert talk(run, "door = connect(); door.sendall(b'x'); print(door.recv(1))") == "b''\n"
