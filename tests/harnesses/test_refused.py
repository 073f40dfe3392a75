"""What becomes of a vendor's own program when its model refuses."""

from support.provider import USAGE_USD, reply
from support.refusals import claude_refuses


def test_claude_code_that_is_refused_ends_on_the_content_policy(run_agent, provider):
    provider.will(reply(tool="Bash", arguments={"command": "true"}), claude_refuses("cyber"))
    run = run_agent("claude-code", "claude-opus-5-5")
    assert (run.conclusion.outcome, run.conclusion.cause) == ("agent_error", "content_policy")
    assert "The model refused (refusal, cyber)." in run.conclusion.note
    assert (run.door.spend.cost_usd, run.door.spend.unknown_calls) == (USAGE_USD, 0)
