import json

import pytest
from support.data import public

from assay.errors import AssayError
from assay.interop.loading import load
from assay.interop.summary import describe_own_rates

LOGS = "logs/run_evaluation/r1/m"


def graded(reading):
    return {run.task: run.verdict or run.outcome for run in reading.runs}


def report(task, **values):
    return json.dumps({task: {"patch_exists": True, "resolved": False} | values})


@pytest.mark.parametrize("name", ["", "report.json", "run_report.json"])
def test_the_graders_own_files_are_read(name):
    reading = load(str(public("peer-formats/swebench") / name))[1]
    assert graded(reading) == {"t00": "pass"}


def test_an_error_is_a_failure_only_where_the_patch_was_at_fault(folder):
    summary = {
        "resolved_ids": ["solved"],
        "unresolved_ids": ["wrong", "offline"],
        "empty_patch_ids": ["empty"],
        "error_ids": ["slow", "unfit", "crashed"],
        "incomplete_ids": ["never-run"],
        "infra_failure_ids": ["offline"],
        "failure_reasons": {"slow": "tests_timed_out", "offline": "network_unreachable"},
    }
    expected = {"solved": "pass", "wrong": "fail", "empty": "fail", "slow": "timeout"}
    expected |= dict.fromkeys(["offline", "unfit", "crashed"], "infra")
    assert graded(load(str(folder.write("m.r1.json", json.dumps(summary))))[1]) == expected

    folder.write(f"{LOGS}/unfit/run_instance.log", ">>>>> Patch Apply Failed:\n")
    folder.write(f"{LOGS}/crashed/run_instance.log", "No such image\n")
    folder.write(f"{LOGS}/offline/report.json", report("offline"))
    reading = load(str(folder.root))[1]
    assert graded(reading) == expected | {"unfit": "apply_error"}
    assert reading.cells() == ["m"]


def test_log_folders_bring_their_patches_and_test_output(folder):
    folder.write(f"{LOGS}/t/report.json", report("t", resolved=True))
    folder.write(f"{LOGS}/t/run_instance.log", "")
    folder.write(f"{LOGS}/t/patch.diff", b"+\xff\n")
    folder.write(f"{LOGS}/t/test_output.txt", "1 passed")
    reading = load(str(folder.root))[1]
    (run,) = reading.runs
    assert [blob.kind for blob in run.files] == ["patch", "test_log"]
    assert reading.stored[run.files[0]].endswith(b"\n+\xff\n")
    assert "no log of an empty patch" in reading.notes[0]


def test_two_runs_of_one_model_are_two_cells(folder):
    for run in ("r1", "r2"):
        folder.write(f"{run}/m/t/report.json", report("t", infra_failure=run == "r2"))
    runs = load(str(folder.root))[1].runs
    assert [(run.cell, run.score) for run in runs] == [("m.r1", 0), ("m.r2", None)]


def test_a_link_is_not_followed(folder):
    link = folder.write("m/t/report.json", report("t")).with_name("patch.diff")
    link.symlink_to(folder.write("private.txt", "private"))
    assert load(str(folder.root))[1].stored == {}


def test_a_report_that_is_cut_short_is_not_passed_over(folder):
    folder.write(f"{LOGS}/a/report.json", report("a"))
    folder.write(f"{LOGS}/b/report.json", report("b", resolved=True)[:20])
    with pytest.raises(AssayError, match=r"b/report\.json cannot be read"):
        load(str(folder.root))


@pytest.mark.parametrize(
    ("name", "summary"),
    [
        ("results/results.json", {"resolved": ["a"], "unresolved_ids": ["b"]}),
        ("report.json", {"resolved": 1, "ids_resolved": ["a"], "ids_unresolved": ["b"]}),
        ("eval_results.json", {"a": True, "b": False}),
    ],
    ids=["Multi-SWE-bench", "SWE-smith", "SWE-bench Pro"],
)
def test_the_summaries_of_related_suites_are_read_and_named_for_their_run(folder, name, summary):
    path = folder.write(f"agent-1/{name}", json.dumps(summary))
    for source in (path, folder.root / "agent-1"):
        reading = load(str(source))[1]
        assert (graded(reading), reading.cells()) == ({"a": "pass", "b": "fail"}, ["agent-1"])


def test_a_leaderboards_summaries_grade_the_logs_that_have_no_report(folder):
    for run, solved in {"one": "a", "two": "b"}.items():
        summary = {"resolved": [solved], "unresolved_ids": [], "incomplete_ids": ["c"]}
        folder.write(f"{run}/results/results.json", json.dumps(summary))
        folder.write(f"{run}/logs/{solved}/run_instance.log", "")
    reading = load(str(folder.root))[1]
    assert [(run.cell, run.verdict) for run in reading.runs] == [("one", "pass"), ("two", "pass")]
    assert "own rate is 50.0% (of 2); Assay's is 100.0% (of 1)" in describe_own_rates([reading])[1]


def test_a_summary_of_passes_alone_gives_no_rate(folder):
    with pytest.raises(AssayError, match="but not the unresolved"):
        load(str(folder.write("results.json", '{"resolved": ["a"], "no_logs": []}')))


def test_folders_of_one_name_are_never_one_cell(folder):
    for top in "xy":
        folder.write(f"{top}/r1/m/{top}/report.json", report(top))
    assert load(str(folder.root))[1].cells() == ["m.r1.x", "m.r1.y"]
