"""The makers' real programs, through the gateway, against a stand-in for Vertex AI."""

import pytest
from support.harness_contract import WRITE, assert_completed
from support.provider import reply
from support.vertex import VERTEX, on_vertex


@pytest.mark.parametrize(
    ("name", "model", "tool"),
    [
        ("claude-code", "claude-opus-5-5", "Bash"),
        ("gemini-cli", "gemini-2.5-pro", "run_shell_command"),
    ],
)
def test_it_solves_a_task_with_no_request_refused(run_agent, provider, name, model, tool):
    provider.will(on_vertex(reply(tool=tool, arguments={"command": WRITE})), on_vertex(reply()))
    run = run_agent(name, model, **VERTEX)
    assert_completed(run)
    assert run.files == {"answer.txt": "42\n"} and run.door.results == ["served"] * 2
    assert run.report.usage == run.door.spend.usage
