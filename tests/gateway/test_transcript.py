import json

import msgspec
from hypothesis import given
from hypothesis import strategies as st
from support.provider import USAGE_USD

from assay.gateway.transcript import Deltas, ResponseLine, encode_pieces, expand_transcript

VALUES = st.recursive(
    st.sampled_from([None, True, 1, 1.0, 0, False, "a", "\n"]),
    lambda inner: st.lists(inner, max_size=7) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=12,
)


def read(lines):
    return [getattr(item, "fields", item) for item in expand_transcript(lines)]


def write(requests):
    deltas = Deltas()
    asked = [
        deltas.encode(number, "/", encode_pieces(each)) for number, each in enumerate(requests, 1)
    ]
    return msgspec.json.Encoder().encode_lines(asked)


def turn(name, number):
    return {"role": "user", "content": f"{name} {number} " + "x" * 1000}


@given(st.lists(st.dictionaries(st.sampled_from("abc"), VALUES), max_size=8))
def test_any_requests_come_back_exactly(requests):
    assert json.dumps(read(write(requests))) == json.dumps(requests)


def test_line_torn_by_a_crash_is_left_out():
    assert read(write([{"a": 1}, {"a": 2}])[:-3]) == [{"a": 1}]


def test_many_interleaved_subagents_store_each_turn_once():
    requests = [
        {"system": "s" * 5000, "messages": [turn(agent, each) for each in range(length)]}
        for length in range(1, 21)
        for agent in range(20)
    ]
    lines = write(requests)
    assert read(lines) == requests
    assert len(lines) < 400 * 1250


def test_rewriting_the_first_turn_does_not_store_the_rest_again():
    requests = [
        {"messages": [f"step {length}", *(turn("a", each) for each in range(length))]}
        for length in range(100)
    ]
    assert len(write(requests)) < 100 * 1400


def test_1738_calls_are_all_counted_and_the_transcript_stays_linear(open_door):
    door, sizes = open_door(), {}
    for count in range(1, 1739):
        assert door.ask(messages=list(range(count)))[0] == 200
        if count % 869 == 0:
            sizes[count] = len(door.journal.transcript())
    assert (door.spend.calls, door.spend.cost_usd) == (1738, 1738 * USAGE_USD)
    assert sizes[1738] < 2.05 * sizes[869]
    items = read(door.journal.transcript())
    assert all(each["messages"] == list(range(n)) for n, each in enumerate(items[::2], 1))
    assert [each.call for each in items if isinstance(each, ResponseLine)] == list(range(1, 1739))
