import json

import pytest
from support.harness_contract import Contract
from support.provider import reply


class TestShellLoop(Contract):
    name = "shell-loop"
    model = "m"
    shell_tool = "shell"
    own_prompt = "Do the task in the current folder"


class TestShellLoopOnChat(TestShellLoop):
    api = "openai"
    test_kill_loses_no_call = None


class TestShellLoopOnResponses(TestShellLoopOnChat):
    model = "gpt-6.2-sol"


@pytest.mark.parametrize(
    ("api", "model"), [("anthropic", "m"), ("openai", "m"), ("openai", "gpt-6.2-sol")]
)
def test_it_outlives_a_bad_tool_call_and_a_background_process(run_agent, provider, api, model):
    provider.will(
        reply(tool="shell", arguments={"cmd": "ls"}),
        reply(tool="shell", arguments={"command": "sleep 999 & echo 42 | tee answer.txt; exit 3"}),
        reply(),
    )
    run = run_agent("shell-loop", model, api=api)
    assert (run.conclusion.outcome, run.files) == ("completed", {"answer.txt": "42\n"})
    shown = json.dumps(provider.requests[-1].body)
    assert "could not be run" in shown and r"42\n\n[exit 3]" in shown
