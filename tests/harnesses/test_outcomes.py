import pytest

from assay.execution.outcomes import decide_outcome
from assay.gateway.traffic import Stop, Traffic
from assay.sandboxes.jobs import JobResult
from assay.study.cells import Cell, Limits

SUCCESS = b'{"type": "result", "is_error": false}'
ERROR = b'{"type": "result", "subtype": "success", "is_error": true}'
CAP = Stop("run_cap")


@pytest.mark.parametrize(
    ("harness", "exit_code", "limit", "stdout", "traffic", "expected"),
    [
        ("claude-code", 0, None, b"noise\n" + SUCCESS, Traffic(served=1), ("completed", None)),
        ("claude-code", 0, None, ERROR, Traffic(served=1), ("agent_error", "exit")),
        ("claude-code", 0, None, SUCCESS, Traffic(), ("infra", "setup")),
        ("codex", 0, None, b'{"type": "turn.failed"}', Traffic(served=1), ("agent_error", "exit")),
        ("command", 0, None, b"", Traffic(), ("completed", None)),
        ("command", 1, None, b"", Traffic(), ("agent_error", "exit")),
        ("command", 137, "memory", b"", Traffic(), ("agent_error", "memory")),
        ("command", None, "stopped", b"", Traffic(), ("infra", "interrupted")),
        ("command", None, "stopped", b"", Traffic(CAP), ("ceiling_budget", "run_cap")),
        ("command", None, "time", b"", Traffic(CAP), ("ceiling_wallclock", None)),
        ("command", None, "time", b"", Traffic(unanswered_seconds=11), ("ceiling_wallclock", None)),
        ("command", None, "time", b"", Traffic(unanswered_seconds=13), ("infra", "provider")),
    ],
)
def test_outcome_follows_from_the_ending(harness, exit_code, limit, stdout, traffic, expected):
    ending = JobResult(exit_code, limit, 1, stdout, b"")
    conclusion = decide_outcome(ending, traffic, Cell(harness, 1, Limits(1200), "p/m"))
    assert (conclusion.outcome, conclusion.cause) == expected


@pytest.mark.parametrize(
    ("exit_code", "limit", "answered_since", "expected"),
    [
        (1, None, 40, ("infra", "suspended")),
        (1, None, 60, ("agent_error", "exit")),
        (0, None, 40, ("completed", None)),
        (None, "time", 40, ("ceiling_wallclock", None)),
    ],
)
def test_a_failure_on_waking_is_not_the_agents(exit_code, limit, answered_since, expected):
    ending = JobResult(exit_code, limit, 1, b"", b"", suspended_at=50)
    traffic = Traffic(served=1, answered_since=answered_since)
    conclusion = decide_outcome(ending, traffic, Cell("command", 1, Limits(1200), "p/m"))
    assert (conclusion.outcome, conclusion.cause) == expected
