"""Each real program hands a model's reasoning back, which providers need after a tool call."""

import pytest
from support.harness_contract import assert_completed, within
from support.provider import reply

from assay.gateway.scripted import server, wire
from assay.harnesses import load_harness

SHELL_TOOLS = {
    "opencode": "bash",
    "deepagents": "execute",
    "mini-swe-agent": "bash",
    "grok": "run_terminal_command",
    "shell-loop": "shell",
}
DETAILS = [
    {
        "type": "reasoning.text",
        "text": "Hm.",
        "signature": "c2lnbmVk",
        "format": "anthropic-claude-v1",
        "index": 0,
    },
    {
        "type": "reasoning.encrypted",
        "data": "c2VhbGVk",
        "id": "call_1",
        "format": "google-gemini-v1",
        "index": 1,
    },
]


@pytest.fixture
def second_request(run_agent, provider):
    """Runs a harness whose model runs one command, and returns the request that follows it."""

    def run(name, model, **options):
        harness, tool = load_harness(name), SHELL_TOOLS[name]
        arguments = harness.shell_tools.get(tool, lambda command: {"command": command})
        commands = ("true", *harness.closing_commands)
        provider.will(*(reply(tool=tool, arguments=arguments(each)) for each in commands), reply())
        done = run_agent(name, model, api="openai", **options)
        assert_completed(done)
        assert done.report.usage == done.door.spend.usage
        return provider.requests[1]

    return run


@pytest.fixture
def chat_adds(monkeypatch):
    """Adds fields to each Chat Completions answer, and to the tool calls in it."""

    def add(fields, to_calls=()):
        def body(said, plain=wire.chat_body):
            answer = plain(said)
            message = answer["choices"][0]["message"]
            message.update(fields)
            for call in message.get("tool_calls", ()):
                call.update(to_calls)
            return answer

        monkeypatch.setattr(wire, "chat_body", body)
        monkeypatch.setitem(server._RENDERERS, "/v1/chat/completions", (body, wire.chat_events))

    return add


def models_turn(request):
    (message,) = (each for each in request.body["messages"] if each["role"] == "assistant")
    return message


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("opencode", "google/gemini-3.1-pro-preview"),
        ("opencode", "anthropic/claude-sonnet-4.6"),
        ("mini-swe-agent", "google/gemini-3.1-pro-preview"),
        ("shell-loop", "google/gemini-3.1-pro-preview"),
    ],
)
def test_openrouters_signed_reasoning_comes_back_unchanged(second_request, chat_adds, name, model):
    chat_adds({"reasoning": "Hm.", "reasoning_details": DETAILS})
    effort = {"effort": "low"} if "effort" in load_harness(name).settings else {}
    request = second_request(name, model, vendor="openrouter", **effort)
    assert models_turn(request)["reasoning_details"] == DETAILS


def test_deepagents_hands_back_every_servers_form_of_reasoning(second_request, chat_adds):
    fields = {"reasoning_content": "Hm.", "reasoning": "Hm.", "reasoning_details": DETAILS}
    signature = {"google": {"thought_signature": "c2lnbmVk"}}
    chat_adds(fields, {"extra_content": signature})
    turn = models_turn(second_request("deepagents", "deepseek-v4-pro", vendor="deepseek"))
    assert fields.items() <= turn.items() and turn["tool_calls"][0]["extra_content"] == signature


@pytest.mark.parametrize("name", ["opencode", "grok"])
def test_deepseeks_reasoning_comes_back(second_request, chat_adds, name):
    chat_adds({"reasoning_content": "Hm."})
    request = second_request(name, "deepseek-v4-pro", vendor="deepseek", effort="high")
    assert models_turn(request)["reasoning_content"] == "Hm."


@pytest.mark.parametrize("name", SHELL_TOOLS)
def test_encrypted_reasoning_comes_back_on_responses(second_request, monkeypatch, name):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2VhbGVk"}

    def body(said):
        answer = wire.responses_body(said)
        return answer | {"output": [thought, *answer["output"]]}

    def events(said):
        opening, *items, _ = wire.responses_events(said)
        thinking = [each | {"item": thought} for each in items]
        last = {"type": "response.completed", "response": body(said), "sequence_number": 9}
        return [opening, *thinking, *(each | {"output_index": 1} for each in items), last]

    monkeypatch.setitem(server._RENDERERS, "/v1/responses", (body, events))
    effort = {"effort": "low"} if "effort" in load_harness(name).settings else {}
    request = second_request(name, "gpt-5.6-sol", vendor="openai", **effort)
    assert request.path == "/v1/responses" and request.body["store"] is False
    assert ("encrypted_content", "c2VhbGVk") in within(request.body["input"])
