import subprocess
import sys
import threading
import time

from support.provider import reply
from support.study import wait_until

from assay.gateway import client

HOLDER = """
import sys
from pathlib import Path
from assay.common.files import locked
with locked(Path(sys.argv[1])):
    print(flush=True)
    sys.stdin.read()
"""


def tickets(folder):
    return len(list((folder / "queue").glob("[0-9]*")))


def held_until(gate):
    return reply(edit=lambda parts: [gate, *parts])


def test_workers_share_the_limit_and_are_served_in_order(open_door, provider, tmp_path):
    gates = [threading.Event() for _ in range(5)]
    provider.will(*map(held_until, gates))
    doors, connections = [open_door(max_concurrent_calls=2) for _ in gates], []
    for number, door in enumerate(doors):
        connections.append(door.send(number=number))
        wait_until(lambda: tickets(tmp_path) == len(connections))
        wait_until(lambda: len(provider.requests) >= min(2, len(connections)))
    # The first call stays open throughout, and the rest take turns in the other place.
    for done, gate in enumerate(gates[1:]):
        since = doors[-1].clock.refunded_seconds
        if done < 3:
            wait_until(lambda since=since: doors[-1].clock.refunded_seconds > since + 0.1)
        wait_until(lambda done=done: len(provider.requests) >= 2 + done)
        assert len(provider.requests) == 2 + done
        gate.set()
    gates[0].set()
    assert [connection.getresponse().status for connection in connections] == [200] * 5
    assert [request.body["number"] for request in provider.requests] == [0, 1, 2, 3, 4]
    wait_until(lambda: tickets(tmp_path) == 0)


def test_queue_is_off_the_clock_and_outside_the_call_and_a_dead_worker_frees_its_place(
    open_door, provider, tmp_path
):
    command = [sys.executable, "-c", HOLDER, tmp_path / "queue/1"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        worker.stdout.readline()
        door = open_door(max_concurrent_calls=1)
        connection = door.send()
        wait_until(lambda: door.clock.refunded_seconds > 0.3)
        assert provider.requests == door.results == []
        freed = time.time()
        worker.kill()
    assert connection.getresponse().status == 200
    (call,) = door.journal.calls()
    assert freed - 0.001 <= call.started <= call.started + call.seconds <= time.time() + 0.002


def queued(open_door, provider, gate):
    provider.will(held_until(gate))
    ahead = open_door(max_concurrent_calls=1).send()
    wait_until(lambda: provider.requests)
    door = open_door(max_concurrent_calls=1)
    connection = door.send()
    wait_until(lambda: door.clock.refunded_seconds > 0.1)
    connection.close()
    ahead.close()
    return door


def test_queued_call_is_not_a_silent_provider_and_is_not_bought(open_door, provider):
    door = queued(open_door, provider, gate := threading.Event())
    assert door.conclude(limit="time", wall_seconds=0.0001).outcome == "ceiling_wallclock"
    gate.set()
    assert door.results == [] and len(provider.requests) == 1


def test_agent_whose_own_timeout_ends_a_long_wait_is_not_blamed(open_door, provider, monkeypatch):
    monkeypatch.setattr(client, "LONG_QUEUE_SECONDS", 0.05)
    conclusion = queued(open_door, provider, gate := threading.Event()).conclude()
    gate.set()
    assert (conclusion.outcome, conclusion.cause, conclusion.interrupted) == (
        "infra",
        "queue",
        True,
    )
