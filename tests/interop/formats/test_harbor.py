import gzip
import json
from decimal import Decimal

import pytest
from support.data import public

from assay.errors import AssayError
from assay.interop.loading import load
from assay.interop.source import Choices
from assay.interop.summary import describe_own_rates
from assay.record.entries import Usage


def trial(folder, name, reward=1, exception=None, **values):
    result = {
        "task_name": "t",
        "trial_name": name,
        "agent_info": {"name": "claude-code", "model_info": {"name": "opus"}},
        "verifier_result": None if reward is None else {"rewards": {"reward": reward}},
        "exception_info": exception and {"exception_type": exception},
    }
    folder.write(f"{name}/result.json", json.dumps(result | values))


@pytest.mark.parametrize("part", ["", "result.json", "ok__RC47bVP"])
def test_cache_reads_are_taken_out_of_the_input(part):
    reading = load(str(public("peer-formats/harbor_job") / part))[1]
    (run,) = reading.runs
    assert (run.task, run.cell, run.verdict) == ("ok", "terminus-2+gpt-4o", "pass")
    assert (run.usage, run.cost_usd) == (Usage(400, 1600, 0, 0, 100), Decimal("0.004"))
    assert run.wall_seconds == 6.611
    turns = json.loads(gzip.decompress(reading.stored[run.files[1]]))
    assert [turn["role"] for turn in turns[:3]] == ["user", "assistant", "tool"]


def test_cache_writes_come_from_the_trajectory(folder):
    spend = {"n_input_tokens": 1000, "n_cache_tokens": 600, "n_output_tokens": 50}
    trial(folder, "x", agent_result=spend)
    hour = {"ephemeral_1h_input_tokens": 100}
    extra = {"cache_creation_input_tokens": 300, "cache_creation": hour}
    steps = [{"source": "agent", "message": "Done", "metrics": {"extra": extra}}]
    folder.write("x/agent/trajectory.json", json.dumps({"steps": steps}))
    assert load(str(folder.root))[1].runs[0].usage == Usage(100, 600, 200, 100, 50)


@pytest.mark.parametrize(
    ("exception", "reward", "outcome", "score"),
    [
        ("AgentTimeoutError", 1, "ceiling_wallclock", 1),
        ("NonZeroAgentExitCodeError", 0, "agent_error", 0),
        ("VerifierTimeoutError", None, "completed", 0),
        ("AgentTimeoutError", None, "ceiling_wallclock", 0),
        ("ContentPolicyViolationError", 0, "agent_error", 0),
        ("RuntimeError", 1, "agent_error", 1),
        ("RuntimeError", None, "infra", None),
        ("ApiRateLimitError", 0, "infra", None),
        ("EnvironmentStartTimeoutError", None, "infra", None),
        (None, None, "infra", None),
    ],
)
def test_only_the_agents_own_faults_are_scored(folder, exception, reward, outcome, score):
    trial(folder, "x", reward, exception)
    (run,) = load(str(folder.root))[1].runs
    assert (run.outcome, run.score, run.usage, run.cost_usd) == (outcome, score, None, None)


def test_repeats_are_numbered_in_the_order_of_starting(folder):
    trial(folder, "a", 0, started_at="2026-01-02T00:00:00Z")
    trial(folder, "b", 1, started_at="2026-01-01T00:00:00Z")
    assert [(run.repeat, run.score) for run in load(str(folder.root))[1].runs] == [(1, 1), (2, 0)]


def agent(**values):
    return {"config": {"agent": values}}


def info(version="unknown", **model):
    model = {"name": "opus"} | model
    return {"agent_info": {"name": "claude-code", "version": version, "model_info": model}}


@pytest.mark.parametrize(
    ("other", "suffix"),
    [
        (agent(kwargs={"reasoning_effort": "high"}), "high"),
        (agent(kwargs={"max_turns": 5}), "max_turns-5"),
        (agent(kwargs={"thinking": False}), "thinking-false"),
        (agent(kwargs={"password": 123456}), "password"),
        (agent(skills=["review"]), "skills"),
        (agent(env={"MODE": "fast"}), "env.MODE"),
        (agent(override_timeout_sec=60.0), "override_timeout_sec-60"),
        (agent(mcp_servers=[{"name": "docs"}]), "mcp_servers"),
        (agent(a_later_setting="x"), "a_later_setting"),
        ({"config": {"environment": {"env": {"A": "1"}}}}, "environment.env.A"),
        ({"config": {"timeout_multiplier": 2.0}}, "timeout_multiplier-2"),
        ({"config": {"agent_timeout_multiplier": 2.0}}, "timeout_multiplier-2"),
        ({"config": {"extra_instructions": ["Be brief."]}}, "extra_instructions"),
        (info("2.1"), "2.1"),
        (info(provider="bedrock"), "bedrock"),
    ],
)
def test_other_settings_are_another_cell_not_another_repeat(folder, other, suffix):
    trial(folder, "a", 0)
    trial(folder, "b", 1, **other)
    scores = {run.cell: run.score for run in load(str(folder.root))[1].runs}
    assert scores == {"claude-code+opus": 0, f"claude-code+opus+{suffix}": 1}


def test_settings_that_cannot_change_a_run_split_no_cell(folder):
    trial(folder, "a")
    trial(folder, "b", **agent(n_concurrent=4, env={}, kwargs={}, resume_trajectory=False))
    trial(folder, "c", config={"timeout_multiplier": 1.0, "agent_setup_timeout_multiplier": 4})
    assert [run.repeat for run in load(str(folder.root))[1].runs] == [1, 2, 3]


def test_a_model_that_only_the_config_names_is_the_cells(folder):
    for model in ("gpt-5.2", "gpt-4o"):
        trial(folder, model, agent_info={"name": "codex"}, **agent(model_name=f"openai/{model}"))
    assert set(load(str(folder.root))[1].cells()) == {"codex+gpt-5.2", "codex+gpt-4o"}


def test_skills_of_one_name_are_told_apart_by_their_content(folder):
    for name in "ab":
        trial(folder, name, **agent(skills=["review"]))
        folder.write(f"{name}/lock.json", json.dumps({"skills": [{"name": "r", "digest": name}]}))
    assert len(load(str(folder.root))[1].cells()) == 2


def test_a_trial_that_failed_before_its_version_was_known_stays_in_its_cell(folder):
    trial(folder, "a", **info("2.1"))
    trial(folder, "b", None, "AgentSetupTimeoutError", **info())
    assert load(str(folder.root))[1].cells() == ["claude-code+opus"]


def test_jobs_that_name_no_model_are_not_pooled_unless_asked(folder):
    for model in ("haiku", "sonnet"):
        trial(folder, f"{model}/jobs/2026-05-10/x", agent_info={"name": "own"})
    assert load(str(folder.root))[1].cells() == ["own+haiku", "own+sonnet"]
    assert load(str(folder.root), Choices(pool=("job",)))[1].cells() == ["own"]


def test_jobs_whose_tasks_were_changed_are_apart_by_their_folders_names(folder):
    for task in ("t1", "t2"):
        for job in ("with-skills", "without"):
            trial(folder, f"{task}/{job}/x", task_name=task, task_checksum=task + job)
    cells = load(str(folder.root))[1].cells()
    assert cells == ["claude-code+opus+with-skills", "claude-code+opus+without"]


@pytest.mark.parametrize(
    ("spans", "message", "score"),
    [
        ({"agent_execution": {}}, "Command timed out after 300 seconds", 0),
        ({"agent_execution": {}}, "Model call failed", None),
        ({}, "Command timed out after 300 seconds", None),
        ({"agent_execution": {}, "verifier": {}}, "Command timed out after 300 seconds", None),
    ],
)
def test_a_command_of_the_agents_own_that_timed_out_is_its_failure(folder, spans, message, score):
    failure = {"exception_type": "RuntimeError", "exception_message": message}
    trial(folder, "x", None, exception_info=failure, **spans)
    assert load(str(folder.root))[1].runs[0].score == score


def test_harbors_stored_judgement_of_a_steps_exception_holds(folder):
    failure = {"exception_type": "OwnError", "policy": {"has_valid_reward": False}}
    trial(folder, "x", 1, step_results=[{"exception_info": failure}])
    assert load(str(folder.root))[1].runs[0].outcome == "infra"


@pytest.mark.parametrize(("stated", "differs"), [(0.5, True), (None, True), (1.0, False)])
def test_harbors_own_rate_is_shown_where_it_counted_a_missing_reward(folder, stated, differs):
    trial(folder, "a", 1)
    trial(folder, "b", None, "RewardFileNotFoundError")
    if stated:
        stats = {"evals": {"claude-code__opus__adhoc": {"metrics": [{"mean": stated}]}}}
        folder.write("result.json", json.dumps({"n_total_trials": 2, "stats": stats}))
    said = "\n".join(describe_own_rates([load(str(folder.root))[1]]))
    assert ("own rate is 50.0% (of 2); Assay's is 100.0% (of 1)" in said) if differs else not said


def test_one_of_several_rewards_is_read(folder):
    trial(folder, "a", verifier_result={"rewards": {"performance": 0.5, "correctness": 1}})
    trial(folder, "b", verifier_result={"rewards": {"performance": 0.25}})

    def scores(name):
        return [run.score for run in load(str(folder.root), Choices(name))[1].runs]

    assert (scores(None), scores("performance")) == ([1, 0], [0.5, 0.25])
    with pytest.raises(AssayError, match=r"no reward 'perfomance'.*performance"):
        scores("perfomance")


def test_rewards_are_scaled_to_the_range_that_is_given(folder):
    for name, reward in {"a": 1.5, "b": 0.5, "c": 7}.items():
        trial(folder, name, reward)
    reading = load(str(folder.root), Choices(score_range=(1, 3)))[1]
    assert [run.score for run in reading.runs] == [0.25, 0, 1]
    assert "own rate is 3 " in describe_own_rates([reading])[1]


def test_a_result_that_an_agent_left_is_no_trial(folder):
    trial(folder, "x", 0)
    trial(folder, "x/artifacts", 1)
    assert [run.score for run in load(str(folder.root))[1].runs] == [0]


def test_a_reward_out_of_range_is_refused(folder):
    trial(folder, "x", 7)
    with pytest.raises(AssayError, match=r"x/result\.json has the reward 7.*--score-range"):
        load(str(folder.root))


def test_a_copy_of_a_trial_is_no_repeat(folder):
    for name, identity in {"x": "1", "y": "2", "x copy": "1"}.items():
        trial(folder, name, id=identity)
    with pytest.raises(AssayError, match=r"/x and .*/x copy are the same trial"):
        load(str(folder.root))
