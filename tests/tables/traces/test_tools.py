"""Tool calls, from the transcripts that a real gateway wrote."""

import json

import pytest
from support.provider import HANG_UP, PATHS, doors, reply

from assay.gateway.dialects.chat import Chat
from assay.record.reports import ToolOutput
from assay.tables.data.traces.tools import follow_tools, was_cut


@pytest.fixture
def door(tmp_path, provider):
    with doors(tmp_path, provider) as open_door:
        yield open_door


def call_id(dialect, number):
    return {"anthropic": "toolu", "gemini": "own"}.get(dialect, "call") + f"_{number}"


def history(dialect, results):
    """A request that holds these results, by the number of the answer that asked for each."""
    messages = []
    for number, text in results.items():
        given = call_id(dialect, number)
        result = {"type": "tool_result", "tool_use_id": given, "content": [{"text": text}]}
        response = {"id": given, "name": "shell", "response": {"output": text}}
        messages += {
            "anthropic": [{"role": "user", "content": [result]}],
            "chat": [{"role": "tool", "tool_call_id": given, "content": text}],
            "responses": [{"type": "function_call_output", "call_id": given, "output": text}],
            "gemini": [
                {"role": "model", "parts": [{"functionCall": {"name": "shell"}}]},
                {"role": "user", "parts": [{"functionResponse": response}]},
            ],
        }[dialect]
    return {{"responses": "input", "gemini": "contents"}.get(dialect, "messages"): messages}


def follow(door, *outputs):
    door.close().result(60)
    return follow_tools(door.journal.transcript(), door.journal.calls(), outputs)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("dialect", PATHS)
def test_each_call_has_its_arguments_what_was_shown_and_what_there_was(
    door, provider, dialect, stream
):
    provider.will(*(reply(tool="shell", arguments={"command": each}) for each in "abc"))
    door = door(dialect)
    for results in ({}, {1: "short\n[exit 0]"}, {1: "[cleared]", 2: "xxx…"}):
        assert door.ask(stream=stream, **history(dialect, results))[0] == 200
    texts = {2: "x" * 100, 1: "short", 9: "stray"}
    work = follow(door, *(ToolOutput(call_id(dialect, n), text) for n, text in texts.items()))
    found = [
        (each.call, each.name, each.arguments, each.shown, each.raw_chars, each.cut)
        for each in work.tool_calls
    ]
    assert found == [
        (1, "shell", {"command": "a"}, "short\n[exit 0]", 5, False),
        (2, "shell", {"command": "b"}, "xxx…", 100, True),
        (3, "shell", {"command": "c"}, None, None, None),
    ]
    assert work.tool_calls[1].output == "x" * 100
    assert [each.text for each in work.unmatched] == ["stray"]


def test_an_answer_that_was_cut_ran_no_tool(door, provider):
    asks = {"tool": "shell", "arguments": {"command": "a"}}
    provider.will(reply(**asks, edit=lambda parts: [*parts[:3], HANG_UP]), reply(**asks))
    door = door()
    door.send(stream=True).getresponse()
    door.ask(stream=True)
    assert [each.call for each in follow(door).tool_calls] == [2]


def test_ids_that_every_turn_reuses_and_a_report_with_none_go_by_order(door, provider):
    provider.will(lambda request, _: reply(tool="shell", arguments={})(request, 1))
    door, messages = door("chat"), []
    for text in ("one", "two", "three"):
        door.ask(messages=messages)
        messages += history("chat", {1: text})["messages"]
    work = follow(door, *(ToolOutput("", text) for text in ("one", "two, and more", "three")))
    found = [(each.shown, each.cut) for each in work.tool_calls]
    assert found == [("one", False), ("two", True), (None, None)]
    assert {each.raw_chars for each in follow(door, ToolOutput("", "one")).tool_calls} == {None}


def test_gemini_subagents_that_wait_on_the_same_tool_get_their_own_results(door, provider):
    provider.will(*(reply(tool="shell", arguments={"command": each}) for each in "ab"), reply())
    door = door("gemini")
    door.ask(), door.ask()
    for each in "ab":
        call = {"functionCall": {"name": "shell", "args": {"command": each}}}
        result = {"functionResponse": {"name": "shell", "response": {"output": each.upper()}}}
        door.ask(contents=[{"role": "model", "parts": [call]}, {"role": "user", "parts": [result]}])
    assert [each.shown for each in follow(door).tool_calls] == ["A", "B"]


def test_parallel_calls_are_put_together_from_their_pieces():
    pieces = [
        {"index": 0, "id": "a", "function": {"name": "read", "arguments": ""}},
        {"index": 1, "id": "b", "function": {"name": "shell", "arguments": '{"c"'}},
        {"index": 0, "function": {"arguments": "not JSON"}},
        {"index": 1, "function": {"arguments": ": 1}"}},
        {"index": 1, "id": "c", "function": {"name": "shell", "arguments": "{}"}},
    ]
    events = [{"choices": [{"delta": {"tool_calls": [each]}}]} for each in pieces]
    calls = Chat().read_streamed_answer(events).tool_calls
    found = [(each.id, each.name, each.arguments) for each in calls]
    assert found == [("a", "read", "not JSON"), ("b", "shell", {"c": 1}), ("c", "shell", {})]


def test_a_spoilt_transcript_keeps_what_came_before(door, provider):
    provider.will(reply(tool="shell", arguments={}))
    door = door()
    door.ask(messages=[1, None, {"content": [{"tool_use_id": []}]}, {"parts": [2]}])
    assert follow(door).readable
    work = follow_tools(door.journal.transcript() + b"\0\0\n", door.journal.calls(), ())
    assert (work.readable, len(work.tool_calls)) == (False, 1)


def test_with_no_transcript_the_report_alone_lists_the_calls():
    (each,) = follow_tools(b"", [], (ToolOutput("a", "text"),)).tool_calls
    assert (each.id, each.raw_chars, each.shown, each.cut) == ("a", 4, None, None)


@pytest.mark.parametrize(
    ("shown", "output", "raw_chars", "cut"),
    [
        ("ok", "\x1b[32mok\x1b[0m\r\n\n", 14, False),
        ("Output:\n" + json.dumps({"output": 'a "😀"\nc'}), 'a "😀"\nc', 7, False),
        (json.dumps({"head": "é" * 30, "tail": "é" * 30}), "é" * 100, 100, True),
        ("abc [some of the output was left out]", "abcdef", 6, None),
        ("abc", None, 100, True),
        ("abc", None, 3, None),
        ("abc", None, None, None),
    ],
)
def test_a_cut_is_told_from_wrapping_and_never_guessed(shown, output, raw_chars, cut):
    assert was_cut(shown, output, raw_chars) is cut
