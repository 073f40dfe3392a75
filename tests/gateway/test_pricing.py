"""What the gateway charges for: odd usage, service tiers, cut streams and parallel calls."""

import json
import threading
from contextlib import closing, suppress
from decimal import Decimal
from http.client import IncompleteRead

import pytest
from msgspec.structs import replace
from support.provider import HANG_UP, PRICE, USAGE_USD, Answer, event, reply
from support.study import wait_until

from assay.costs.components import charges
from assay.record.entries import Usage

WITH_TIERS = replace(PRICE, multipliers={"priority": Decimal(2), "us": Decimal("1.1")})
LONG = [{"role": "user", "content": "x" * 600_000}]


def claude_stream(opening, ending):
    message = {"model": "m", "content": [], "usage": opening | {"output_tokens": 1}}
    parts = [
        event(type="message_start", message=message),
        event(type="message_delta", delta={"stop_reason": "end_turn"}, usage=ending),
        event(type="message_stop"),
    ]
    return lambda *_: Answer(parts)


def chat_answer(usage):
    body = {"model": "m", "choices": [{"message": {}, "finish_reason": "stop"}], "usage": usage}
    return lambda *_: Answer([json.dumps(body).encode()], content_type="application/json")


def served_in(tier, dialect):
    before, added = {
        "anthropic": (b'"input_tokens"', f'"service_tier": "{tier}"'),
        "responses": (b'"model"', f'"service_tier": "{tier}"'),
        "chat": (b'"model"', f'"service_tier": "{tier}"'),
        "gemini": (b'"promptTokenCount"', f'"trafficType": "ON_DEMAND_{tier.upper()}"'),
    }[dialect]
    return adding(before, added)


def adding(before, added):
    new = f"{added}, ".encode() + before
    return reply(edit=lambda parts: [part.replace(before, new) for part in parts])


@pytest.mark.parametrize("said", [{}, {"input_tokens": 0}])
def test_prompt_that_turns_out_to_be_cached_is_not_paid_for_twice(open_door, provider, said):
    ending = said | {"cache_read_input_tokens": 9000, "output_tokens": 100}
    provider.will(claude_stream({"input_tokens": 9000}, ending))
    door = open_door()
    door.ask(stream=True)
    assert door.spend.usage == Usage(0, 9000, 0, 0, 100)


def test_late_cache_count_that_may_or_may_not_be_in_the_input_is_unknown(open_door, provider):
    ending = {"cache_read_input_tokens": 9000, "output_tokens": 100}
    provider.will(claude_stream({"input_tokens": 10_000}, ending))
    door = open_door()
    door.ask(stream=True)
    assert (door.spend.unknown_calls, door.spend.charged_usd) == (1, Decimal("0.1025"))


def test_streamed_compaction_counts_its_cache_once(open_door, provider):
    first = {"input_tokens": 100, "cache_read_input_tokens": 5000}
    first |= {
        "cache_creation_input_tokens": 70,
        "cache_creation": {"ephemeral_1h_input_tokens": 70},
    }
    last = {"input_tokens": 181, "cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}
    last |= {"output_tokens": 8}
    passes = [first | {"type": "compaction", "output_tokens": 83}, last | {"type": "message"}]
    provider.will(claude_stream(first, last | {"iterations": passes}))
    door = open_door()
    door.ask(stream=True)
    assert door.spend.usage == Usage(281, 5000, 0, 70, 91)


@pytest.mark.parametrize(
    ("more", "details", "usage"),
    [
        ({"cache_creation_input_tokens": 900}, {}, Usage(100, 0, 900, 0, 10)),
        ({"cache_read_input_tokens": 900}, {}, Usage(100, 900, 0, 0, 10)),
        (
            {},
            {
                "cache_creation_tokens": 900,
                "cache_creation_token_details": {"ephemeral_1h_input_tokens": 600},
            },
            Usage(100, 0, 300, 600, 10),
        ),
        ({}, {"cached_tokens": 1630}, Usage(1000, 1630, 0, 0, 10)),
    ],
)
def test_other_servers_cache_counts_are_read(open_door, provider, more, details, usage):
    counts = {"prompt_tokens": 1000, "completion_tokens": 10, "prompt_tokens_details": details}
    provider.will(chat_answer(counts | more))
    door = open_door("chat")
    door.ask()
    assert (door.spend.usage, door.spend.unknown_calls) == (usage, 0)


def test_tokens_that_are_both_written_and_read_cost_what_the_answer_states(open_door, provider):
    details = {"cached_tokens": 990, "cache_write_tokens": 990}
    counts = {"prompt_tokens": 1000, "completion_tokens": 10, "prompt_tokens_details": details}
    provider.will(chat_answer(counts | {"cost": 0.0005, "is_byok": False}))
    door = open_door("chat")
    door.ask()
    assert (door.spend.usage, door.spend.cost_usd) == (Usage(10, 0, 990, 0, 10), Decimal("0.0005"))


def test_service_tier_is_recorded_and_priced(open_door, provider, dialect, stream):
    provider.will(served_in("priority", dialect))
    door = open_door(dialect, price=WITH_TIERS)
    assert door.ask(stream=stream)[0] == 200
    (call,) = door.journal.calls()
    assert (call.service_tier, door.spend.cost_usd) == ("priority", 2 * USAGE_USD)
    assert sum(charges([call], door.prices)[0].parts_usd) == 2 * USAGE_USD


@pytest.mark.parametrize(("region", "factor"), [("us", "1.1"), ("global", "1")])
def test_region_is_recorded_and_priced(open_door, provider, stream, region, factor):
    provider.will(adding(b'"input_tokens"', f'"inference_geo": "{region}"'))
    door = open_door(price=WITH_TIERS)
    door.ask(stream=stream)
    assert door.journal.calls()[0].region == region
    assert door.spend.cost_usd == Decimal(factor) * USAGE_USD


def test_tier_that_one_worker_has_seen_is_reserved_for_by_the_next(open_door, provider):
    provider.will(served_in("priority", "chat"))
    first, second = [], []
    for asked in (first, second):
        open_door("chat", price=WITH_TIERS, cover=lambda usd, to=asked: not to.append(usd)).ask()
    assert second[0] == 2 * first[0]


def test_tier_with_no_price_pauses_the_study(open_door, provider, dialect):
    provider.will(served_in("scale", dialect))
    door = open_door(dialect, price=WITH_TIERS)
    door.ask()
    conclusion = door.conclude()
    assert (conclusion.cause, conclusion.interrupted) == ("drift", True)
    assert "multipliers: {scale: 2}" in conclusion.note
    assert door.spend.unknown_calls == 1 and door.spend.charged_usd >= 6 * USAGE_USD


def test_plan_with_no_multipliers_records_the_tier_and_keeps_its_price(open_door, provider):
    provider.will(served_in("priority", "chat"))
    door = open_door("chat")
    assert door.ask()[0] == 200
    assert (door.journal.calls()[0].service_tier, door.spend.cost_usd) == ("priority", USAGE_USD)


@pytest.mark.parametrize(
    ("dialect", "most"),
    # Gemini's first chunks do not say what was cached.
    [("anthropic", "0.0875"), ("gemini", "1.5125")],
)
def test_unknown_call_is_bounded_by_the_input_that_its_stream_stated(
    open_door, provider, dialect, most
):
    rest = threading.Event()
    provider.will(
        reply(Usage(1000, 150_000, 0, 0, 9), edit=lambda parts: [*parts[:2], rest, HANG_UP])
    )
    door = open_door(dialect)
    response = door.send(stream=True, messages=LONG).getresponse()
    # This much is on disk while the call is in flight, so it holds if the worker is killed.
    assert (door.results, door.spend.charged_usd) == (["sent"], Decimal(most))
    rest.set()
    with suppress(IncompleteRead):
        response.read()
    assert (door.results, door.spend.charged_usd) == (["cut"], Decimal(most))


@pytest.mark.parametrize(
    ("stated", "fields"),
    [(1, {}), (150_000, {"context_management": {"edits": [{"type": "compact_20260112"}]}})],
    ids=["placeholder", "compaction"],
)
def test_stated_input_that_may_not_be_all_bounds_nothing(open_door, provider, stated, fields):
    provider.will(reply(Usage(stated), edit=lambda parts: [*parts[:2], HANG_UP]))
    door = open_door()
    with suppress(IncompleteRead):
        door.ask(stream=True, messages=LONG, **fields)
    assert door.spend.charged_usd > 6


def at_once(door, count, **fields):
    connections = [door.send(**fields) for _ in range(count)]

    def statuses():
        """Of the calls that got an answer. Once a run is stopped, the rest are hung up on."""
        found = []
        for connection in connections:
            with closing(connection), suppress(ConnectionError):
                found.append(connection.getresponse().status)
        return found

    return statuses


@pytest.mark.parametrize("after_a_cheap_call", [False, True])
def test_parallel_calls_pass_the_cap_by_one_call_at_most(open_door, provider, after_a_cheap_call):
    door, rest = open_door(cap="0.25"), threading.Event()
    if after_a_cheap_call:
        door.ask()
    provider.will(reply(Usage(output_tokens=4000), edit=lambda parts: [rest, *parts]))
    statuses = at_once(door, 16, max_tokens=4000)
    wait_until(lambda: len(provider.requests) >= 3 and door.clock.refunded_seconds)
    rest.set()
    assert statuses().count(200) == 3
    assert door.spend.cost_usd == Decimal("0.3") + after_a_cheap_call * USAGE_USD
    assert door.conclude(limit="stopped").outcome == "ceiling_budget"


def test_agent_that_is_far_from_its_cap_is_not_made_to_wait(open_door, provider):
    door, rest = open_door(cap="5"), threading.Event()
    provider.will(reply(edit=lambda parts: [rest, *parts]))
    statuses = at_once(door, 16, max_tokens=4000)
    wait_until(lambda: len(provider.requests) == 16)
    rest.set()
    assert statuses() == [200] * 16


def test_small_call_goes_beside_one_that_could_pass_the_cap_alone(open_door, provider):
    door, rest = open_door(cap="1"), threading.Event()
    provider.will(reply(edit=lambda parts: [rest, *parts]), reply())
    large = at_once(door, 1, max_tokens=64_000)
    wait_until(lambda: provider.requests)
    assert door.ask()[0] == 200
    rest.set()
    assert large() == [200]


def test_calls_that_waited_go_once_the_others_turn_out_cheap(open_door, provider):
    door, rest = open_door(cap="1"), threading.Event()
    provider.will(reply(edit=lambda parts: [rest, *parts]))
    statuses = at_once(door, 4, max_tokens=64_000)
    wait_until(lambda: provider.requests and door.clock.refunded_seconds)
    assert len(provider.requests) == 1
    rest.set()
    assert statuses() == [200] * 4
