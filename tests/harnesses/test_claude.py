"""Claude Code, alone and through its SDK."""

import json
import re
import threading

import pytest
from support.harness_contract import (
    FLOOD,
    FLOODED,
    SUBTASK,
    TASK,
    WRITE,
    Contract,
    assert_completed,
    call,
    offered_tools,
    says,
)
from support.provider import event, reply

from assay.harnesses import load_harness
from assay.harnesses.claude.cli import TOOLS
from assay.record.reports import ToolOutput
from assay.study.cells import Cell, Limits, McpServer

SKILL = "---\nname: {0}\ndescription: The {0} skill.\n---\nDo it.\n"


class Claude(Contract):
    model, shell_tool = "claude-opus-4-8", "Bash"
    own_prompt = "You are an agent working with the user"
    mcp_tool = "mcp__oracle__reveal"
    unavoidable_tools = frozenset({"DeferredToolPlaceholder"})

    def delegate(self, prompt):
        task = {"description": "Part", "prompt": prompt, "model": "haiku"}
        return [call("Agent", task | {"run_in_background": False})]

    def values(self):
        return super().values() | {"tool_output_chars": 4000}

    def test_instruction_files_are_read_and_a_slash_is_no_command(self, run_agent, provider):
        given = {
            "CLAUDE.md": "The project's rule.",
            "~/.claude/CLAUDE.md": "The user's rule.",
            ".claude/skills/ours/SKILL.md": SKILL.format("ours"),
            "~/.claude/skills/mine/SKILL.md": SKILL.format("mine"),
        }
        prompts = {"system_prompt": "Be brief.", "append_system_prompt": "Be kind."}
        prompt = "/help is wrong\nin café"
        assert_completed(run_agent(self.name, self.model, prompt, given=given, **prompts))
        wanted = ("The project's rule.", "The user's rule.", "The ours skill.", "The mine skill.")
        for text in (*wanted, prompt, "Be brief.\n\nBe kind."):
            assert says(provider.requests[0], text), text

    def test_server_that_does_not_start_is_a_fault_of_the_setup(self, run_agent):
        given = {".mcp.json": json.dumps({"mcpServers": {"theirs": {"command": "false"}}})}
        servers = {"zed": McpServer(("false",))}
        run = run_agent(self.name, self.model, given=given, mcp_servers=servers)
        assert self.harness.setup_fault(run.stdout) == "The MCP server zed did not start."


class TestClaudeAgentSdk(Claude):
    name = "claude-agent-sdk"


class TestClaudeCode(Claude):
    name = "claude-code"

    def test_every_listed_tool_exists(self, run_agent, provider):
        names = [name for name in TOOLS if name != "ToolSearch"]  # which would defer some
        assert_completed(run_agent(self.name, self.model, tools=tuple(names)))
        assert offered_tools(provider.requests[0].body) == {*names, *self.unavoidable_tools}

    def test_cap_holds_for_a_command_that_fails_whose_length_is_unknown(self, run_agent, provider):
        steps = [self.shell(f"{FLOOD}; exit 3"), self.shell(f"{FLOOD} | head -n 70")]
        run, model = self.play(run_agent, provider, steps, tool_output_chars=4000)
        assert 0 < len(re.findall("flood .... 0{38}", str(model.requests["main"][1].body))) <= 80
        whole = ToolOutput("toolu_2", FLOODED[:3499], 3499)
        assert run.report.tool_outputs == (ToolOutput("toolu_1"), whole)

    def test_subagent_may_use_another_model_that_the_cell_allows(self, run_agent, provider):
        steps, other = self.delegate(SUBTASK), "claude-haiku-4-5"
        run, model = self.play(run_agent, provider, steps, other_models=(other,))
        assert_completed(run)
        assert [each.body["model"] for each in provider.requests] == [self.model, other, self.model]
        assert run.report.usage == model.total()

    def test_agents_of_a_workflow_are_in_the_session_files(self, run_agent, provider):
        script = f'export const meta = {{name: "w", description: "d"}}; await agent("{SUBTASK}")'
        run, model = self.play(run_agent, provider, [call("Workflow", {"script": script})])
        assert model.served["subagent"]
        assert self.harness.report(b"", run.logs).usage == model.total() == run.report.usage

    def test_repositorys_own_settings_cannot_deny_every_tool(self, run_agent, provider):
        given = {".claude/settings.json": '{"permissions": {"defaultMode": "dontAsk"}}'}
        run, _ = self.play(run_agent, provider, [self.shell(WRITE)], given=given)
        assert (run.conclusion.outcome, run.files) == ("completed", {"answer.txt": "42\n"})

    def test_session_files_alone_count_a_slow_subagent_once(self, run_agent, provider):
        def in_two_blocks(usage):
            pause = threading.Event()
            threading.Timer(0.7, pause.set).start()
            text = {"type": "text", "text": "First."}
            first = [
                event(type="content_block_start", index=0, content_block=text | {"text": ""}),
                event(type="content_block_delta", index=0, delta=text | {"type": "text_delta"}),
                event(type="content_block_stop", index=0),
            ]

            def edit(parts):
                rest = [part.replace(b'"index": 0', b'"index": 1') for part in parts[1:]]
                return [parts[0], *first, pause, *rest]

            return reply(usage, "Bash", {"command": FLOOD}, edit=edit)

        run, model = self.play(run_agent, provider, self.delegate(SUBTASK), [in_two_blocks])
        assert says(model.requests["subagent"][1], "First.")
        assert not says(model.requests["subagent"][1], TASK)
        without_result = self.harness.report(b"", run.logs)
        assert without_result.usage == model.total() == run.report.usage
        assert without_result.tool_outputs[0] == ToolOutput("toolu_2", FLOODED, len(FLOODED))
        assert (without_result.cost_usd, run.report.cost_usd) == (None, run.door.spend.cost_usd)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"tools": ("Bash", "WebFetch")}, "WebFetch needs the internet"),
        ({"tools": ("bash",)}, "has no tool bash; use Agent, Bash,"),
        ({"tools": ("mcp__oracle__reveal",)}, "with the rest of its server"),
        ({"tool_output_chars": 3999}, "from 4000 to 128000"),
        ({"tool_output_chars": 128_001}, "from 4000 to 128000"),
    ],
)
def test_value_that_it_would_pass_over_is_refused(settings, cause):
    cell = Cell("claude-code", 1, Limits(), "p/m", **settings)
    setting, said = load_harness(cell.harness).objection(cell, "anthropic")
    assert setting in settings and cause in said
