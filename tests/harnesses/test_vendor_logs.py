"""The ways in which Claude Code's and Codex's own output misleads, on output that they wrote."""

import json
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.data import public

from assay.costs.usage import input_tokens
from assay.execution.logins.vendors import SUBSCRIPTIONS
from assay.execution.outcomes import decide_outcome
from assay.gateway.traffic import Traffic
from assay.harnesses import load_harness
from assay.record.entries import Usage
from assay.record.reports import Report
from assay.sandboxes.jobs import JobResult
from assay.study.cells import Cell, Limits

FOLDERS = {"claude-code": "claude", "codex-sdk": "openai-codex-sdk"}
VENDORS = ("claude-code", "claude-agent-sdk", "codex", "codex-sdk")
SERVED = Usage(606, 20_400, 3400, 12_000, 186)
BEFORE_THE_KILL = Usage(303, 10_000, 3400, 7000, 113)


def captured(harness, name):
    return public(f"harness-captures/{FOLDERS.get(harness, harness)}/{name}.jsonl").read_bytes()


def report(harness, stdout=b"", *sessions):
    logs = {f"{number}.jsonl": session for number, session in enumerate(sessions)}
    return load_harness(harness).report(stdout, logs)


def lines(*objects):
    return "".join(json.dumps(each) + "\n" for each in objects).encode()


def test_claudes_message_counts_once_however_many_blocks_or_files_repeat_it():
    session = captured("claude-code", "ok.session-usage")
    assert len(session.splitlines()) > 3
    assert report("claude-code", b"", session, session).usage == SERVED


def test_claudes_placeholder_output_count_is_never_taken_for_usage():
    stdout = captured("claude-code", "kill")
    assert report("claude-code", stdout).usage is None
    session = captured("claude-code", "kill.session-usage")
    assert report("claude-code", stdout, session).usage == BEFORE_THE_KILL
    # An older version left the placeholders in a subagent's file too.
    older = public("agent-logs/claude-session/agent-a7be2f0.jsonl").read_bytes()
    assert report("claude-code", stdout, session, older).usage is None


def test_claudes_total_has_its_subagent():
    said = report("claude-code", captured("claude-code", "subagent"))
    assert said == Report(Usage(623, 20_400, 3400, 12_000, 193), Decimal("0.15939"))


def test_claudes_total_is_not_zero_after_a_stop_at_its_budget():
    said = report("claude-code", captured("claude-code", "ok-budget"))
    assert said.usage == Usage(101, 0, 3000, 7000, 51)


def test_claudes_result_from_before_a_kill_gives_way_to_its_session():
    early = captured("claude-code", "ok-budget")
    assert report("claude-code", early, captured("claude-code", "ok.session-usage")) == Report(
        SERVED
    )


@pytest.mark.parametrize("harness", VENDORS[:2])
def test_claudes_result_and_session_are_not_added_up(harness):
    said = report(harness, captured(harness, "ok"), captured("claude-code", "ok.session-usage"))
    assert said == Report(SERVED, Decimal("0.15913"))


def test_older_claudes_hour_long_writes_are_kept_apart():
    stdout = public("agent-logs/claude-stream-json/claude_toolrich.jsonl").read_bytes()
    expected = Report(Usage(3927, 37_535, 0, 4798, 118), Decimal("0.178665"))
    assert report("claude-code", stdout) == expected


def test_claudes_price_for_a_model_that_it_does_not_know_is_dropped():
    assert report("claude-code", captured("claude-code", "ok-unknownmodel")) == Report(SERVED)


def test_codexs_usage_outlives_a_kill_and_leaves_cached_tokens_out_of_the_input():
    rollout = captured("codex", "kill.session-usage")
    said = report("codex", captured("codex", "kill"), rollout + rollout[:200])
    assert said.usage == Usage(303, 10_000, 10_400, 0, 113)


def test_codexs_1000_tokens_with_900_read_and_50_written_are_1000():
    counts = {"input_tokens": 1000, "cached_input_tokens": 900, "cache_write_input_tokens": 50}
    record = {"type": "token_usage_record", "payload": {"usage": counts | {"output_tokens": 1}}}
    usage = report("codex-sdk", b"", lines(record)).usage
    assert (input_tokens(usage), usage.cache_read_tokens) == (1000, 900)
    unreadable = {"type": "token_usage_record", "payload": {"response_id": "2", "usage": counts}}
    assert report("codex-sdk", b"", lines(record, unreadable)).usage is None


def test_older_codexs_running_total_is_used_only_without_subagents():
    rollout = public("agent-logs/codex-rollout/token_count_lines.jsonl").read_bytes()
    assert report("codex", b"", rollout).usage == Usage(12_757, 3584, 0, 0, 81)
    assert report("codex", b"", rollout, rollout).usage is None


@pytest.mark.parametrize(
    ("harness", "scenario"),
    [
        ("claude-code", "ok-denied"),
        ("claude-code", "kill-sigINT"),
        ("claude-code", "e500"),
        ("claude-agent-sdk", "e500"),
        ("claude-agent-sdk", "kill"),
        ("codex", "ok-solobinary"),
        ("codex", "e500"),
        *(("codex-sdk", each) for each in ("e401", "e429", "e500", "ecredit", "elimit", "kill")),
    ],
)
def test_exit_0_is_not_success(harness, scenario):
    def outcome(name):
        ending = JobResult(0, None, 1, captured(harness, name), b"")
        return decide_outcome(ending, Traffic(served=1), Cell(harness, 1, Limits(), "p/m")).outcome

    assert outcome("ok") == "completed" != outcome(scenario)


def test_one_denied_tool_among_others_is_no_failure():
    *said, result = map(json.loads, captured("claude-code", "ok-denied").splitlines())
    result["permission_denials"].pop()
    assert not load_harness("claude-code").failed(lines(*said, result))


@pytest.mark.parametrize("harness", VENDORS)
@given(st.data())
def test_log_that_an_agent_spoiled_raises_nothing(harness, data):
    def spoil(node):
        if isinstance(node, dict) and node and data.draw(st.integers(0, 5)):
            name = data.draw(st.sampled_from(sorted(node)))
            return node | {name: spoil(node[name])}
        return data.draw(st.sampled_from([None, -1, 1e300, "\ud800", [], [1], {}, {"a": 1}, True]))

    def spoiled(text):
        return lines(*(spoil(json.loads(line)) for line in text.splitlines()[-4:]))

    program = "codex" if "codex" in harness else "claude-code"
    stdout, session = captured(harness, "ok"), captured(program, "ok.session-usage")
    reader, stdout = load_harness(harness), spoiled(stdout)
    said = report(harness, stdout, spoiled(session))
    assert said.usage is None or 0 < input_tokens(said.usage) < 10**12
    assert not reader.used_all_turns(stdout) and not reader.setup_fault(stdout)
    assert reader.failed(stdout[: len(stdout) // 100])


@pytest.mark.parametrize("harness", ["claude-code", "codex"])
def test_programs_own_retries_tell_a_rate_limit_from_an_error(harness):
    throttled, failed = (
        SUBSCRIPTIONS[harness].retries(captured(harness, name)) for name in ("e429", "e500")
    )
    assert set(throttled) == {429} and failed and 429 not in failed
