import gzip
import json

import pytest
from support.data import public

from assay.costs.usage import total_usage
from assay.errors import AssayError
from assay.interop.formats.inspect_log import zipfile
from assay.interop.loading import load
from assay.interop.source import Choices
from assay.interop.summary import describe_own_rates
from assay.record.entries import Usage

HEADER = {"status": "success", "eval": {"task": "evals/fix", "model": "openai/m"}}


def sample(value="C", **values):
    return {"id": 1, "epoch": 1, "scores": {"tests": {"value": value}}} | values


def read(folder, *samples):
    return load(str(folder.write("log.json", json.dumps(HEADER | {"samples": samples}))))[1]


def test_real_logs_give_their_stated_usage():
    runs = load(str(public("agent-logs/inspect")))[1].runs
    archived, plain = runs[:4], runs[4:]
    assert [(run.task, run.repeat) for run in archived] == [
        (f"popularity/{number}", epoch) for number in (1, 2) for epoch in (1, 2)
    ]
    assert total_usage(run.usage for run in archived) == Usage(252, output_tokens=6)
    assert total_usage(run.usage for run in plain) == Usage(959, output_tokens=1033)
    assert {run.cost_usd for run in runs} == {None}


def test_no_usage_is_unknown_usage():
    (run,) = load(str(public("peer-formats/inspect.dump.json")))[1].runs
    assert (run.task, run.verdict, run.usage) == ("toy/t00", "pass", None)


def test_members_in_zstd_are_read(tmp_path):
    call = {"function": "bash", "arguments": {"cmd": "ls"}}
    messages = [{"role": "assistant", "content": "attachment://1", "tool_calls": [call]}]
    path = tmp_path / "log.eval"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_ZSTANDARD) as archive:
        archive.writestr("header.json", json.dumps(HEADER))
        content = sample(messages=messages, attachments={"1": "Looking."})
        archive.writestr("samples/1_epoch_1.json", json.dumps(content))
    reading = load(str(path))[1]
    (run,) = reading.runs
    assert (run.task, run.cell, run.score, run.tool_calls) == ("fix/1", "m", 1, 1)
    assert json.loads(gzip.decompress(reading.stored[run.files[0]])) == [
        {"role": "assistant", "text": "Looking.\n▸ bash\ncmd: ls"}
    ]
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(AssayError, match=r"log\.eval cannot be"):
        load(str(path))


@pytest.mark.parametrize("input_tokens", [400, 1000], ids=["excluding cache", "including cache"])
def test_cached_input_is_counted_once(folder, input_tokens):
    usage = {"input_tokens_cache_read": 600, "output_tokens": 50, "total_tokens": 1050}
    content = sample(model_usage={"m": usage | {"input_tokens": input_tokens}})
    assert read(folder, content).runs[0].usage == Usage(400, 600, 0, 0, 50)


def test_a_limit_keeps_its_score_and_an_error_has_none(folder):
    runs = read(
        folder,
        sample(limit={"type": "time"}),
        sample("P", id=2),
        sample(id=3, scores=None, error={"message": "503"}),
        sample(float("nan"), id=4),
    ).runs
    assert [(run.outcome, run.score) for run in runs] == [
        ("ceiling_wallclock", 1),
        ("completed", 0.5),
        ("infra", None),
        ("infra", None),
    ]


@pytest.mark.parametrize("value", [7, "good", [1, 0]])
def test_a_score_that_is_no_fraction_is_refused(folder, value):
    with pytest.raises(AssayError, match="sample 1 has the score"):
        read(folder, sample(value))


def test_a_log_that_is_cut_short_is_not_passed_over(folder):
    whole = json.dumps(HEADER | {"samples": [sample()]})
    folder.write("2026-05-12T20-28-26+00-00_fix_a.json", whole)
    folder.write("2026-05-13T20-28-26+00-00_fix_b.json", whole[:30])
    with pytest.raises(AssayError, match=r"fix_b\.json cannot be read"):
        load(str(folder.root))


def log(folder, name, *samples, plan=None, results=None, **run):
    header = {"status": "success", "eval": HEADER["eval"] | run, "results": results}
    content = header | {"plan": {"config": plan or {}}, "samples": samples or [sample()]}
    return str(folder.write(f"{name}.json", json.dumps(content)))


@pytest.mark.parametrize(
    ("other", "cell"),
    [
        ({"plan": {"reasoning_effort": "high"}}, "m+high"),
        ({"model_generate_config": {"reasoning_effort": "low"}}, "m+low"),
        ({"config": {"time_limit": 60}}, "m+time_limit-60"),
        ({"task_args": {"skills": ["a"]}}, "m+task_args.skills"),
        ({"packages": {"inspect_ai": "0.3.1"}}, "m+0.3.1"),
        ({"plan": {"max_connections": 5}}, "m"),
    ],
)
def test_logs_under_other_settings_are_other_cells(folder, other, cell):
    log(folder, "a")
    log(folder, "b", sample(id=2), **other)
    assert [run.cell for run in load(str(folder.root))[1].runs] == ["m", cell]


def test_a_benchmarks_own_limits_split_no_cell_but_effort_and_provider_do(folder):
    log(folder, "a", config={"time_limit": 60})
    log(folder, "b", task="other", plan={"temperature": 0})
    assert load(str(folder.root))[1].cells() == ["m"]
    log(folder, "c", task="third", model="azure/m")
    log(folder, "d", task="zeroth", plan={"reasoning_effort": "high"})
    assert load(str(folder.root))[1].cells() == ["m+openai", "m+azure", "m+openai+high"]


@pytest.mark.parametrize(
    ("asked", "score"), [(None, 1), ("tests.style", 0.25), ("style", 0.25), ("judge", 0.5)]
)
def test_a_scorer_or_a_key_of_its_dictionary_is_chosen(folder, asked, score):
    scores = {"tests": {"value": {"right": "C", "style": 0.25}}, "judge": {"value": "P"}}
    path = log(folder, "a", sample(float("nan"), id=0), sample(scores=scores))
    assert [run.score for run in load(path, Choices(asked))[1].runs] == [None, score]


@pytest.mark.parametrize(("asked", "error"), [("tests", "tests.a or tests.b"), ("x", "no score")])
def test_a_choice_that_names_no_one_score_is_refused(folder, asked, error):
    with pytest.raises(AssayError, match=error):
        load(log(folder, "a", sample({"a": 1, "b": 0})), Choices(asked))


def test_the_logs_headline_is_the_default_score(folder):
    results = {"headline": {"scorer": "tests", "score": "b"}}
    assert load(log(folder, "a", sample({"a": 1, "b": 0}), results=results))[1].runs[0].score == 0


def test_epochs_stay_repeats_and_the_reduced_rate_is_shown_beside_ours(folder):
    result = {"name": "tests", "reducer": "max", "metrics": {"accuracy": {"value": 1.0}}}
    path = log(folder, "a", sample(), sample("I", epoch=2), results={"scores": [result]})
    said = describe_own_rates([load(path)[1]])[1]
    assert "100.0% (accuracy, with epochs reduced by max); Assay's is 50.0%" in said
