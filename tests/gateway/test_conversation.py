import json

import msgspec
import pytest
from support.provider import PATHS

from assay.gateway.conversation import messages_of, turns_of
from assay.gateway.dialects import DIALECTS, find_route
from assay.gateway.dialects.base import Prompt
from assay.gateway.scripted import wire
from assay.gateway.transcript import Deltas, ResponseLine
from assay.record.entries import Usage

ASK = {"role": "user", "content": "Fix it."}
RESULT = {"type": "tool_result", "content": [{"type": "text", "text": "a.py"}]}
REQUESTS = {
    "anthropic": lambda more: {
        "system": [{"type": "text", "text": "Be brief."}],
        "messages": [
            ASK,
            *[{"role": "assistant", "content": "ls"}, {"role": "user", "content": [RESULT]}] * more,
        ],
    },
    "chat": lambda more: {
        "messages": [
            {"role": "system", "content": "Be brief."},
            ASK,
            *[{"role": "assistant", "content": "ls"}, {"role": "tool", "content": "a.py"}] * more,
        ]
    },
    "gemini": lambda more: {
        "systemInstruction": {"role": "user", "parts": [{"text": "Be brief."}]},
        "contents": [
            {"role": "user", "parts": [{"text": "Fix it."}]},
            *[
                {"role": "model", "parts": [{"functionCall": {"name": "shell"}}]},
                {"role": "user", "parts": [{"functionResponse": {"response": {"output": "a.py"}}}]},
            ]
            * more,
        ],
    },
    "responses": lambda more: {
        "instructions": "Be brief.",
        "input": [
            ASK,
            *[
                {"type": "function_call", "name": "shell", "arguments": "{}"},
                {"type": "function_call_output", "output": "a.py"},
            ]
            * more,
        ],
    },
}


def transcript(dialect, *exchanges):
    deltas, lines = Deltas(), []
    for number, (request, status, body) in enumerate(exchanges):
        lines += [
            deltas.encode(number, PATHS[dialect].partition("?")[0], request),
            ResponseLine(number, number, status, body),
        ]
    return msgspec.json.Encoder().encode_lines(lines)


def turns(*exchanges, dialect="anthropic"):
    return [(turn.role, turn.text) for turn in turns_of(transcript(dialect, *exchanges))]


def body(dialect, streamed, *call):
    reply = wire.Reply(1, "m", Usage(1), *call)
    if not streamed:
        return json.dumps(getattr(wire, f"{dialect}_body")(reply))
    events = getattr(wire, f"{dialect}_events")(reply)
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("dialect", REQUESTS)
def test_each_turn_appears_once_with_the_last_reply(dialect, streamed):
    call = body(dialect, streamed, "shell", {"command": "ls\npwd"})
    replies = call, call, body(dialect, streamed)
    step = [("assistant", "▸ shell\ncommand: ls\npwd"), ("tool", "a.py")]
    exchanges = [(REQUESTS[dialect](n), 200, reply) for n, reply in enumerate(replies)]
    assert turns(*exchanges, dialect=dialect) == [
        ("system", "Be brief."),
        ("user", "Fix it."),
        *step * 2,
        ("assistant", wire.DONE_TEXT),
    ]


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: dialect.name)
def test_a_dialect_reads_back_its_own_prompt_and_the_tool_call_that_answers_it(dialect, streamed):
    for path, request in dialect.requests_for(Prompt("m", "Fix it.", 7)):
        assert find_route(path.partition("?")[0])[0] is dialect
        assert dialect.most_output_tokens(request) == 7
        reply = body(dialect.name, streamed, "shell", {"command": "ls"})
        asked, answer = messages_of(transcript(dialect.name, (request, 200, reply)))
        assert (asked.role, asked.text) == ("user", "Fix it.")
        (call,) = answer.tool_calls
        assert (answer.role, call.name, call.arguments) == ("assistant", "shell", {"command": "ls"})


def test_a_retry_with_a_moved_cache_mark_repeats_nothing():
    marked = {"role": "user", "content": [{"type": "text", "text": "Fix it.", "cache_control": {}}]}
    assert turns(({"messages": [ASK]}, 529, "Busy"), ({"messages": [marked]}, None, "")) == [
        ("user", "Fix it."),
        ("provider", "529: Busy"),
        ("provider", "No response: "),
    ]


def test_a_cut_stream_keeps_what_arrived():
    cut = body("anthropic", True).partition("message_delta")[0]
    assert turns(({"messages": [ASK]}, 200, cut))[-1] == ("assistant", wire.DONE_TEXT)


@pytest.mark.parametrize(
    "odd", [None, 3, "x", [], [None], [[1]], {"role": 1}, [{"name": 1, "input": 2}]]
)
@pytest.mark.parametrize("dialect", REQUESTS)
def test_requests_and_replies_of_any_shape_are_read(odd, dialect):
    request = dict.fromkeys(REQUESTS[dialect](0), odd)
    event = json.dumps({"choices": [{"delta": {"tool_calls": odd, "content": odd}}]})
    for reply in (json.dumps(odd), f"data: {json.dumps(odd)}\n\ndata: {event}\n\n"):
        assert turns((request, 200, reply), dialect=dialect)
