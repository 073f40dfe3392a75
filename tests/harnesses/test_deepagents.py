import json

import pytest
from support.harness_contract import (
    SUBTASK,
    Contract,
    call,
    offered_tools,
    says,
)
from support.neutral import check_api

from assay.costs.usage import input_tokens
from assay.harnesses import load_harness
from assay.harnesses.driven import LOG
from assay.record.entries import Usage
from assay.study.cells import Cell, Limits, McpServer

SKILL = "---\nname: rhyming\ndescription: Finds a word that ends alike.\n---\nThe hidden body.\n"


class TestDeepAgents(Contract):
    name = "deepagents"
    model = "claude-opus-4-8"
    shell_tool = "execute"
    own_prompt = "The working directory is /workspace"
    mcp_tool = "oracle_reveal"

    def delegate(self, prompt):
        return [call("task", {"description": prompt, "subagent_type": "general-purpose"})]

    def test_usage_includes_subagents_that_the_graphs_updates_miss(self, run_agent, provider):
        """The same run shows that a subagent has only the cell's tools."""
        steps = [call("write_file", {"file_path": "/workspace/no.txt", "content": "x"})]
        tools = ("task", "execute")
        run, model = self.play(run_agent, provider, self.delegate(SUBTASK), steps, tools=tools)
        assert run.report.usage == model.total() != model.total("main")
        assert offered_tools(model.requests["subagent"][0].body) == {"execute"}
        assert run.workspace == {} and says(model.requests["subagent"][-1], "is not available")

    def test_it_reads_the_set_up_and_its_tools_share_the_shells_paths(self, run_agent, provider):
        given = {"AGENTS.md": "Indent with tabs.", ".agents/skills/rhyming/SKILL.md": SKILL}
        steps = [
            call("write_file", {"file_path": "/workspace/a.txt", "content": "needle\n"}),
            self.shell("cp a.txt b.txt"),
            call("grep", {"pattern": "needle"}),
        ]
        run, model = self.play(run_agent, provider, steps, given=given)
        assert run.files == {"a.txt": "needle\n", "b.txt": "needle\n"}
        first, last = model.requests["main"][0], model.requests["main"][-1]
        assert says(first, "Indent with tabs.") and says(first, "Finds a word that ends alike.")
        assert says(last, "/workspace/b.txt")


@pytest.mark.parametrize(
    ("api", "model", "path", "settings"),
    [
        ("openai", "gpt-5.5", "/responses", {}),
        ("openai", "deepseek/deepseek-v3.2", "/chat/completions", {"temperature": 0.25}),
        ("gemini", "gemini-3.5-flash", ":generateContent", {"top_p": 0.75}),
    ],
)
def test_each_of_the_papers_other_models(run_agent, provider, api, model, path, settings):
    check_api(TestDeepAgents(), run_agent, provider, api, model, path, effort="low", **settings)


def reported(*records):
    log = "".join(json.dumps({"usage": record}) + "\n" for record in records)
    return load_harness("deepagents").report(b"", {LOG: log.encode()}).usage


def record(**details):
    return {"input_tokens": 1000, "output_tokens": 7, "input_token_details": details}


def test_the_papers_double_count_cannot_occur():
    usage = reported(record(cache_read=900, cache_creation=50))
    assert usage == Usage(50, 900, 50, 0, 7)
    assert input_tokens(usage) == 1000


def test_writes_count_though_cache_creation_is_zero_beside_their_lifetimes():
    split = record(cache_creation=0, ephemeral_5m_input_tokens=30, ephemeral_1h_input_tokens=70)
    assert reported(split) == Usage(900, 0, 30, 70, 7)


@pytest.mark.parametrize("spoilt", [None, [], record(cache_read=1001), record(cache_read="9")])
def test_one_call_of_unknown_usage_makes_the_total_unknown(spoilt):
    assert reported(record(), spoilt) is None


@pytest.mark.parametrize(
    ("model", "api", "settings", "refused"),
    [
        ("gpt-5.5", "openai", {"temperature": 0.2}, "temperature"),
        ("gpt-5.5", "openai", {"temperature": 0.2, "effort": "none"}, None),
        ("claude-opus-4-8", "anthropic", {"effort": "minimal"}, "effort"),
        ("m", None, {"tools": ("Bash",)}, "tools"),
        ("m", None, {"tools": ("db_ask",), "mcp_servers": {"db": McpServer(("db",))}}, None),
    ],
)
def test_a_value_that_would_not_reach_the_model_is_refused(model, api, settings, refused):
    cell = Cell("deepagents", 1, Limits(), f"p/{model}", **settings)
    objection = load_harness("deepagents").objection(cell, api)
    assert (objection and objection[0]) == refused
