"""Codex, alone and through its SDK."""

import json
import time
from dataclasses import replace

import pytest
from support.harness_contract import (
    FLOOD,
    FLOODED,
    SUBTASK,
    Contract,
    assert_completed,
    call,
    offered_tools,
    says,
)
from support.provider import Answer, reply

from assay.gateway.scripted import server, wire
from assay.harnesses import load_harness
from assay.record.entries import Usage
from assay.record.reports import ToolOutput
from assay.study.cells import Cell, Limits, McpServer

SKILL = "---\nname: {0}\ndescription: The {0} skill.\n---\nDo it.\n"


def call_in(namespace, tool, arguments):
    named = f'"name": "{tool}"'.encode()
    spaced = f'"namespace": "{namespace}", '.encode() + named

    def edit(parts):
        return [part.replace(named, spaced) for part in parts]

    return lambda usage: reply(usage, tool, arguments, edit=edit)


def script(*commands):
    """In code mode, which most models get, the one tool runs JavaScript."""
    calls = (f"tools.exec_command({json.dumps({'cmd': command})})" for command in commands)
    return call("exec", "\n".join(f"text(await {each});" for each in calls))


class Silence:
    """A part of an answer that holds up the rest for a moment."""

    def wait(self, _):
        time.sleep(0.3)


def compacts(request, number):
    """Answers a request for a compaction with one, and any other with a last word."""
    said = wire.Reply(number, request.model, Usage(900, 0, 0, 0, 70))
    if server.asks_to_compact(request.path, request.body):
        said = replace(said, compaction="c2VhbGVk")
    return Answer([server.render(request.path, request.body, said).body])


class Codex(Contract):
    model, shell_tool, effort = "gpt-5.6-sol", "exec", "high"
    own_prompt = "You are Codex"

    def shell(self, command):
        return script(command)

    def delegate(self, prompt, fork_turns="none"):
        task = {"task_name": "part", "message": prompt, "fork_turns": fork_turns}
        return [
            call_in("collaboration", "spawn_agent", task),
            call_in("collaboration", "wait_agent", {}),
        ]

    def ask_oracle(self):
        return [call("exec", "text(await tools.mcp__oracle__reveal({}))")]

    def role(self, request):
        agent = json.loads(request.headers["x-codex-turn-metadata"])["agent_name"]
        return "subagent" if agent.endswith("part") else "main"

    def test_instruction_files_are_read_and_a_dash_is_no_option(self, run_agent, provider):
        given = {
            "AGENTS.md": "The project's rule.",
            "~/.codex/AGENTS.md": "The user's rule.",
            ".codex/config.toml": 'model_verbosity = "high"\nweb_search = "live"',
            "~/.codex/config.toml": 'developer_instructions = "Be kind."',
            ".agents/skills/ours/SKILL.md": SKILL.format("ours"),
            "~/.agents/skills/mine/SKILL.md": SKILL.format("mine"),
        }
        prompt = "--help is wrong\nin café"
        added = dict.fromkeys(given, "digest")
        options = {"given": given, "add_files": added, "workdir": "/app.v2"}
        assert_completed(run_agent(self.name, "gpt-5.5", prompt, **options))
        wanted = ("The project's rule.", "The user's rule.", "ours/SKILL.md", "mine/SKILL.md")
        for text in (*wanted, prompt, "Be kind."):
            assert says(provider.requests[0], text), text
        assert provider.requests[0].body["text"]["verbosity"] == "high"
        assert "web_search" not in offered_tools(provider.requests[0].body)

    @pytest.mark.parametrize("vendor", ["openai", "azure", "openrouter"])
    def test_full_context_is_compacted_by_a_provider_that_can(self, run_agent, provider, vendor):
        provider.will(script("true")(Usage(300_000, 0, 0, 0, 10)), compacts)
        run = run_agent(self.name, self.model, vendor=vendor)
        assert_completed(run)
        assert says(provider.requests[-1], "c2VhbGVk") == (vendor != "openrouter")
        assert run.report.usage == run.door.spend.usage == Usage(301_800, 0, 0, 0, 150)

    def test_server_that_does_not_start_pauses_before_any_call(self, run_agent, provider):
        run = run_agent(self.name, self.model, mcp_servers={"zed": McpServer(("false",))})
        assert (run.conclusion.cause, provider.requests) == ("setup", [])
        assert b"zed" in run.stderr


class TestCodexSdk(Codex):
    name = "codex-sdk"


class TestCodex(Codex):
    name = "codex"

    def test_it_waits_out_a_silence_that_is_longer_than_its_own_limit(self, run_agent, provider):
        given = {"~/.codex/config.toml": "[model_providers.assay]\nstream_idle_timeout_ms = 1"}
        provider.will(reply(edit=lambda parts: [*parts[:2], Silence(), *parts[2:]]), reply())
        run = run_agent(self.name, self.model, given=given)
        assert_completed(run)
        assert run.door.results == ["served"]

    def test_fork_does_not_count_its_parents_calls_again(self, run_agent, provider):
        steps = [script("echo one", "echo two"), *self.delegate(SUBTASK, "all")]
        run, model = self.play(run_agent, provider, steps, [script(FLOOD)])
        assert len(run.logs) == 2 and run.report.usage == model.total()
        # Its printed total leaves the subagent out, and so do its printed events.
        printed = run.events("turn.completed")[0]["usage"]
        assert printed["output_tokens"] == model.total("main").output_tokens
        ours, theirs = run.report.tool_outputs
        assert ours == ToolOutput("call_1", "one\ntwo\n", 8)
        assert (theirs.text, theirs.raw_chars) == (None, None)

    def test_cap_and_full_output_outside_code_mode(self, run_agent, provider):
        provider.will(
            reply(tool="exec_command", arguments={"cmd": FLOOD, "max_output_tokens": 9000}),
            reply(tool="exec_command", arguments={"cmd": "yes | head -c 3000000"}),
            reply(),
        )
        run = run_agent(self.name, "gpt-5.5", tool_output_chars=2000)
        self.check_tool_output_chars(2000, provider.requests)
        assert run.report.tool_outputs == (
            ToolOutput("call_1", FLOODED, 100_000),
            ToolOutput("call_2", None, 3_000_000),
        )

    def test_cap_holds_for_a_script_that_asks_for_more(self, run_agent, provider):
        command = json.dumps({"cmd": FLOOD, "max_output_tokens": 9000})
        greedy = (
            f'// @exec: {{"max_output_tokens": 9000}}\ntext(await tools.exec_command({command}))'
        )
        self.play(run_agent, provider, [call("exec", greedy)], tool_output_chars=2000)
        self.check_tool_output_chars(2000, provider.requests)


def test_prompt_too_long_for_an_argument_is_refused():
    cell = Cell("codex", 1, Limits(), "p/m", append_system_prompt="é" * 50_000)
    assert load_harness("codex").objection(cell, "openai")[0] == "append_system_prompt"
