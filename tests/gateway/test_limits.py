import http.client
import json
import threading
from contextlib import suppress
from itertools import chain, count, repeat
from pathlib import Path
from tempfile import mkdtemp

import pytest
from support.capped import capped
from support.provider import USAGE_USD, Answer, FakeProvider, doors, event, failure, reply

from assay.gateway import exchange, memory_limit, requests, upstream

MEGABYTE = b"x" * (1 << 20)


def drain(connection):
    """Whether the answer came to a tidy end."""
    with suppress(http.client.IncompleteRead):
        response = connection.getresponse()
        while response.read(1 << 20):
            pass
        return True
    return False


@capped(300)
def test_huge_requests_are_refused_before_they_are_decoded(tmp_path):
    with FakeProvider() as provider, doors(tmp_path, provider) as open_door:
        door = open_door()
        # It promises a terabyte. The answer is there once the limit is passed.
        promise = {"content-length": str(1 << 40)}
        response = door.send(headers=promise, body=repeat(MEGABYTE, 65)).getresponse()
        assert response.status == 413 and b"The limit is 64 MB" in response.read()
        response.close()
        status, said = door.ask(body=b'{"model":"m","messages":[%b[]]}' % (b"[]," * 7_000_000))
        assert status == 413 and b"values" in said
        status, said = door.ask(body=b'{"model":"m","messages":%b}' % (b"[" * 100_000))
        assert status == 400 and b"malformed" in said
        status, said = door.ask(messages=[0] * 300_000)
        assert status == 413 and b"200,000 messages" in said
        ended = door.conclude()
        assert (ended.outcome, ended.cause) == ("agent_error", "context_overflow")
        assert not provider.requests and not door.results


def test_open_requests_share_one_limit(open_door, provider, monkeypatch):
    monkeypatch.setattr(memory_limit, "MAX_LOAD_BYTES", 100_000)
    door, arrived, may_answer = open_door(), threading.Event(), threading.Event()
    provider.will(reply(edit=lambda parts: arrived.set() or [may_answer, *parts]))
    first = door.send(system="x" * 60_000)
    assert arrived.wait(60)
    assert door.ask(system="x" * 60_000)[0] == 429
    assert door.ask(messages=[[]] * 200)[0] == 429  # short, but not once it is decoded
    may_answer.set()
    assert drain(first)
    first.close()
    assert door.ask(system="x" * 60_000)[0] == 200


@capped(900)
def test_model_that_never_stops_writing_is_the_agents_failure_and_is_charged(tmp_path):
    more = event(type="content_block_delta", index=0, delta={"text": MEGABYTE.decode()})
    endless = reply(edit=lambda parts: chain(parts[:2], repeat(more)))
    with FakeProvider(reply(), endless) as provider, doors(tmp_path, provider) as open_door:
        door = open_door(retry_seconds=60)
        assert door.ask()[0] == 200
        assert not drain(door.send(stream=True))
        ended = door.conclude(exit_code=0)
        assert (ended.outcome, ended.cause) == ("agent_error", "answer_too_large")
        assert "128 MB" in ended.note and door.results == ["served", "cut"]
        assert (door.spend.cost_usd, door.spend.unknown_calls) == (USAGE_USD, 1)
        assert door.spend.charged_usd == USAGE_USD + door.journal.calls()[1].worst_case_usd


@capped(300)
def test_endless_answer_with_no_output_is_the_providers_failure(tmp_path):
    upstream.MAX_ANSWER_BYTES = 8 << 20
    for status, kind, result in [
        (200, "text/event-stream", "cut"),  # one event with no end
        (200, "application/json", "cut"),
        (500, "text/plain", "rejected"),
    ]:
        endless = Answer(repeat(MEGABYTE), status, kind)
        with (
            FakeProvider(lambda *_, answer=endless: answer) as provider,
            doors(Path(mkdtemp(dir=tmp_path)), provider) as open_door,
        ):
            door = open_door()
            assert door.ask()[0] == 402
            ended = door.conclude()
            assert (ended.outcome, ended.cause, door.results) == ("infra", "provider", [result])


def test_answer_nested_too_deep_to_read_is_the_providers_failure(open_door, provider):
    provider.will(lambda *_: Answer([b'{"a":' * 100_000], content_type="application/json"))
    door = open_door()
    door.ask()
    assert (door.conclude().cause, door.results) == ("provider", ["cut"])


@capped(300)
def test_transcript_that_grows_without_end_stops_the_run_and_keeps_its_spend(tmp_path):
    requests.MAX_TRANSCRIPT_BYTES, requests.MAX_PIECES = 8 << 20, 50_000
    growths = {
        "8 MB": lambda n: [f"{n} {MEGABYTE.decode()}"],
        "50,000 distinct": lambda n: list(range(n * 7_000, (n + 1) * 7_000)),
    }
    for limit, messages in growths.items():
        with FakeProvider() as provider, doors(Path(mkdtemp(dir=tmp_path)), provider) as open_door:
            door = open_door()
            served = next(n for n in count() if door.ask(messages=messages(n))[0] != 200)
            ended = door.conclude(exit_code=0)
            assert (ended.outcome, ended.cause) == ("agent_error", "transcript_too_large")
            assert limit in ended.note and door.stopping.is_set() and not ended.interrupted
            assert served == len(provider.requests) == door.spend.calls == 8
            assert door.spend.cost_usd == served * USAGE_USD


def test_long_error_is_still_understood(open_door, provider):
    provider.will(failure(400, "prompt is too long " + "x" * (3 << 20)))
    door = open_door()
    assert door.ask()[0] == 400
    assert door.conclude().cause == "context_overflow"


@pytest.mark.parametrize("dialect", ["anthropic", "responses", "chat", "gemini"])
def test_each_event_reaches_the_agent_before_the_next_is_sent(
    open_door, provider, dialect, monkeypatch
):
    monkeypatch.setattr(exchange, "HOLD_SECONDS", float("inf"))
    opening, delta = {
        "anthropic": (2, {"type": "content_block_delta", "index": 0, "delta": {"text": "@"}}),
        "responses": (1, {"type": "response.output_text.delta", "delta": "@"}),
        "chat": (0, {"choices": [{"index": 0, "delta": {"content": "@"}}]}),
        "gemini": (0, {"candidates": [{"content": {"parts": [{"text": "@"}]}}]}),
    }[dialect]
    seen, stalled = [threading.Event() for _ in range(5)], []

    def in_step(parts):
        yield from parts[:opening]
        for number, arrival in enumerate(seen):
            yield event(**json.loads(json.dumps(delta).replace("@", f"word {number}")))
            if not arrival.wait(60):
                stalled.append(number)
                return
        yield from parts[opening:]

    provider.will(reply(edit=in_step))
    door = open_door(dialect)
    response = door.send(stream=True).getresponse()
    for number, arrival in enumerate(seen):
        assert any(b"word %d" % number in line for line in response)
        arrival.set()
    response.read()
    response.close()
    assert not stalled and door.results == ["served"]
