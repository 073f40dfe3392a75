import json

import pytest
from support.data import public

from assay.errors import AssayError
from assay.interop.loading import load


def trajectory(folder, task, status, submission="", cost=1, limit=3):
    info = {
        "exit_status": status,
        "submission": submission,
        "model_stats": {"instance_cost": cost},
        "config": {"agent": {"cost_limit": limit}, "model": {"model_name": "m"}},
    }
    folder.write(f"{task}/{task}.traj.json", json.dumps({"info": info}))


def test_tokens_at_list_prices_give_the_stated_cost():
    runs = load(str(public("agent-logs/mini-swe-agent")))[1].runs
    assert [run.verdict for run in runs] == ["fail", "pass", "pass", "fail", "pass"]
    for run in runs:
        used = run.usage
        cost = 2 * used.uncached_input_tokens + used.cache_read_tokens / 5 + 12 * used.output_tokens
        assert cost / 1e6 == pytest.approx(float(run.cost_usd), abs=1e-6)
        assert {blob.kind for blob in run.files} == {"patch", "dialogue"}


def test_one_trajectory_finds_the_report_beside_it():
    (run,) = load(str(public("agent-logs/mini-swe-agent/django__django-16255.traj.json")))[1].runs
    assert (run.cell, run.verdict) == ("mini-swe-agent+gemini-3-pro-preview", "pass")


def test_a_ceiling_fails_and_a_providers_error_does_not(folder):
    trajectory(folder, "solved", "Submitted", "diff")
    with pytest.raises(AssayError, match="no verdicts"):
        load(str(folder.root))
    trajectory(folder, "dear", "LimitsExceeded", cost=3.1)
    trajectory(folder, "long", "LimitsExceeded")
    trajectory(folder, "refused", "RateLimitError", "429")
    trajectory(folder, "ungraded", "Submitted", "diff")
    folder.write("m.r1.json", '{"resolved_ids": ["solved"], "unresolved_ids": ["refused"]}')
    assert {run.task: (run.outcome, run.score) for run in load(str(folder.root))[1].runs} == {
        "solved": ("completed", 1),
        "dear": ("ceiling_budget", 0),
        "long": ("ceiling_tool_calls", 0),
        "refused": ("infra", None),
        "ungraded": ("infra", None),
    }


def test_trajectories_under_other_limits_are_other_cells(folder):
    trajectory(folder, "a", "Submitted", "diff")
    trajectory(folder, "b", "Submitted", "diff", limit=10)
    folder.write("m.r1.json", '{"resolved_ids": ["a", "b"], "unresolved_ids": []}')
    cells = load(str(folder.root))[1].cells()
    assert cells == ["mini-swe-agent+m+cost_limit-3", "mini-swe-agent+m+cost_limit-10"]
