import asyncio
import json
import os
import re
import resource
import threading
from decimal import Decimal

import pytest
from support.provider import USAGE, USAGE_USD, Answer, event, reply
from support.study import wait_until

from assay.costs.calls import Call
from assay.gateway import server
from assay.gateway.journal import Journal
from assay.record.entries import Spend, Usage


def test_call_is_metered_exactly(open_door, provider, dialect, stream):
    usage, cost = Usage(101, 10_000, 400, 0, 62), Decimal("0.009555")
    if dialect == "gemini":  # it has no cache writes
        usage, cost = Usage(501, 10_000, 0, 0, 62), Decimal("0.009055")
    provider.will(reply(usage, "shell", {"command": "ls"}))
    door = open_door(dialect)
    assert door.ask(stream=stream)[0] == 200
    assert door.spend == Spend(1, 0, usage, cost, cost)
    (call,) = door.journal.calls()
    assert (call.dialect, call.served_model, call.tool_calls) == (dialect, "m", 1)


def test_reference_calls_cost_what_claude_code_reported(open_door, provider, stream):
    served = (101, 0, 3000, 7000, 51), (202, 10_000, 400, 0, 62), (303, 10_400, 0, 5000, 73)
    provider.will(*(reply(Usage(*counts)) for counts in served))
    door = open_door()
    for _ in served:
        door.ask(stream=stream)
    assert door.spend.usage == Usage(606, 20_400, 3400, 12_000, 186)
    assert door.spend.cost_usd == Decimal("0.15913")


def test_answer_reaches_the_agent_byte_for_byte(open_door, provider, dialect, stream):
    door = open_door(dialect)
    _, body = door.ask(stream=stream, stream_options={"include_usage": True})
    assert body == b"".join(reply()(provider.requests[0], 1).parts)


def test_events_may_be_split_anywhere_and_end_in_crlf(open_door, provider, dialect):
    def crumble(parts):
        text = b": keep-alive\n\n" + b"".join(parts).replace(b"\r", b"")
        return [bytes([byte]) for byte in text.replace(b"\n", b"\r\n")]

    provider.will(reply(edit=crumble))
    door = open_door(dialect)
    door.ask(stream=True)
    assert door.spend.usage == USAGE


def test_call_is_synced_before_it_leaves_and_before_its_end_is_seen(
    open_door, provider, dialect, stream, monkeypatch
):
    door, synced, before, fsync = open_door(dialect), [], [], os.fsync

    def slow_fsync(descriptor):
        threading.Event().wait(0.02)  # an agent that could see the end early now would
        fsync(descriptor)
        synced.append(door.results)

    monkeypatch.setattr(os, "fsync", slow_fsync)
    provider.will(reply(edit=lambda parts: before.append(synced[-1]) or parts))
    response = door.send(stream=stream).getresponse()
    for line in response:
        if re.search(rb"message_stop|response.completed|\[DONE\]|STOP", line):
            break
    assert (before, synced[-1]) == ([["sent"]], ["served"])


def test_output_is_passed_on_while_the_provider_still_writes(open_door, provider, dialect):
    rest = threading.Event()
    provider.will(reply(edit=lambda parts: [*parts[:-2], rest, *parts[-2:]]))
    door = open_door(dialect)
    response = door.send(stream=True).getresponse()
    assert any(b"Done." in line for line in response)
    assert door.results == ["sent"]
    rest.set()
    response.read()
    assert door.results == ["served"]


@pytest.mark.parametrize("dialect", ["anthropic", "responses", "chat"])  # those that mark an end
def test_stream_that_lingers_after_its_end_holds_nobody_up(open_door, provider, dialect):
    provider.will(reply(edit=lambda parts: [*parts, threading.Event()]))
    door = open_door(dialect)
    assert door.ask(stream=True)[0] == 200
    assert door.spend.cost_usd == USAGE_USD


def test_chat_stream_is_metered_without_showing_usage_that_was_not_asked_for(open_door, provider):
    door = open_door("chat")
    _, body = door.ask(stream=True, stream_options={"include_obfuscation": False})
    options = {"include_obfuscation": False, "include_usage": True}
    assert provider.requests[0].body["stream_options"] == options
    assert b"prompt_tokens" not in body and body.endswith(b"data: [DONE]\n\n")
    assert door.spend.usage == USAGE


def test_chat_stream_may_end_without_its_last_line(open_door, provider):
    provider.will(reply(edit=lambda parts: parts[:-1]))
    door = open_door("chat")
    door.ask(stream=True)
    assert door.spend.cost_usd == USAGE_USD


@pytest.mark.parametrize("nothing", [None, 0])
def test_blank_counts_in_a_delta_do_not_erase_the_input(open_door, provider, nothing):
    usage = {"input_tokens": nothing, "cache_read_input_tokens": nothing, "output_tokens": 40}
    delta = event(type="message_delta", delta={}, usage=usage)
    provider.will(reply(edit=lambda parts: [*parts[:-2], delta, parts[-1]]))
    door = open_door()
    door.ask(stream=True)
    assert door.spend.usage == USAGE


def test_missing_usage_counts_at_its_worst_against_the_cap(open_door, provider, dialect, stream):
    provider.will(reply(edit=lambda parts: [each.replace(b'"usage', b'"x') for each in parts]))
    door = open_door(dialect, cap="0.02")
    limit = "max_output_tokens" if dialect == "responses" else "max_tokens"
    assert door.ask(stream=stream, **{limit: 100})[0] == 200
    size = int(provider.requests[0].headers["content-length"])
    worst = Decimal((size + 2000) * 10 + 100 * 25) / 10**6
    assert door.spend == Spend(1, 1, Usage(), Decimal(0), worst)
    door.ask()
    assert door.conclude().outcome == "ceiling_budget"


def test_placeholder_output_count_is_not_taken_for_the_real_one(open_door, provider):
    provider.will(reply(edit=lambda parts: [*parts[:-2], parts[-1]]))
    door = open_door()
    door.ask(stream=True)
    assert door.spend.unknown_calls == 1


def test_absurd_output_limit_does_not_reserve_the_whole_study(open_door):
    door = open_door(cover=lambda usd: usd < 11)
    assert door.ask(max_tokens=10**12)[0] == 200


def test_no_call_leaves_once_the_run_cap_is_reached(open_door, provider, dialect):
    door = open_door(dialect, cap="0.005")
    statuses = [door.ask()[0] for _ in range(4)]
    assert statuses == [200, 200, 200, 402 if dialect == "anthropic" else 400]
    assert len(provider.requests) == 3 and door.stopping.is_set()
    assert door.spend.cost_usd == 3 * USAGE_USD
    assert door.conclude(limit="stopped").outcome == "ceiling_budget"


def test_agent_that_finishes_on_the_call_that_passes_the_cap_has_completed(open_door):
    door = open_door(cap="0.001")
    door.ask()
    assert door.conclude(exit_code=0).outcome == "completed"


def test_no_call_leaves_that_the_stop_loss_cannot_cover(open_door, provider):
    door = open_door(cover=lambda usd: False)
    door.ask()
    conclusion = door.conclude(limit="stopped")
    assert (conclusion.cause, conclusion.interrupted, provider.requests) == ("stop_loss", True, [])


def test_call_that_waits_for_room_is_not_bought_for_a_dead_agent(open_door, provider):
    rest, asked = threading.Event(), []
    provider.will(reply(edit=lambda parts: [rest, *parts]))
    door = open_door(cover=lambda usd: asked.append(usd) or usd < Decimal("0.03"))
    connections = [door.send(), door.send()]
    wait_until(lambda: provider.requests and max(asked) > Decimal("0.03"))
    closing = door.close()
    door.run(asyncio.sleep(0)).result()  # by now the gateway knows
    rest.set()
    closing.result(60)
    assert door.results == ["served"]
    for connection in connections:
        connection.close()


def test_call_in_flight_is_counted_after_its_agent_is_killed(open_door, provider, dialect, stream):
    rest = threading.Event()
    provider.will(reply(edit=lambda parts: [*parts[:-2], rest, *parts[-2:]]))
    door = open_door(dialect)
    connection = door.send(stream=stream)
    wait_until(lambda: provider.requests)
    connection.close()
    door.close()
    threading.Timer(0.05, rest.set).start()
    assert door.conclude(limit="time").outcome == "ceiling_wallclock"
    assert door.spend == Spend(1, 0, USAGE, USAGE_USD, USAGE_USD)


@pytest.mark.parametrize("limit", ["time", None])
def test_call_that_is_never_answered_is_infra_at_its_worst_case(
    open_door, provider, limit, monkeypatch
):
    monkeypatch.setattr(server, "DRAIN_SECONDS", 0.05)
    provider.will(lambda *_: Answer([threading.Event()]))
    door = open_door()
    connection = door.send(stream=True)
    wait_until(lambda: provider.requests)
    conclusion = door.conclude(limit=limit, wall_seconds=0.0001)
    connection.close()
    assert (conclusion.outcome, conclusion.cause) == ("infra", "provider")
    assert door.spend.unknown_calls == 1 and door.spend.charged_usd > Decimal("0.02")


def test_counting_tokens_is_free(open_door, provider):
    provider.will(lambda *_: Answer([b'{"input_tokens": 7}'], content_type="application/json"))
    door = open_door()
    assert json.loads(door.ask("/v1/messages/count_tokens")[1]) == {"input_tokens": 7}
    assert door.spend == Spend()


def test_call_that_cannot_be_recorded_is_not_made(open_door, provider, tmp_path):
    door = open_door()
    (tmp_path / "journal0/local/calls").mkdir(parents=True)
    door.ask()
    conclusion = door.conclude(limit="stopped")
    assert (conclusion.cause, conclusion.interrupted, provider.requests) == ("gateway", True, [])


def test_write_cut_short_by_a_full_disk_spoils_no_later_line(tmp_path):
    journal, limits = Journal(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    first, second, third = (Call(number, "chat", "m", 0, Decimal(1)) for number in (1, 2, 3))
    journal.write_call(first)
    resource.setrlimit(resource.RLIMIT_FSIZE, ((tmp_path / "calls").stat().st_size + 9, limits[1]))
    try:
        with pytest.raises(OSError):
            journal.write_call(second)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    journal.write_call(third)
    assert journal.calls() == [first, third]
