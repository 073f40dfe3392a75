import json
import os
import re
import shutil
import subprocess

import pytest
from support.study import Folder


def jobs(output):
    """Snakemake's first table of jobs."""
    table = output.partition("Job stats:")[2].partition("\ntotal")[0]
    return {rule: int(count) for rule, count in re.findall(r"^(\S+) +(\d+)$", table, re.MULTILINE)}


def bills(folder):
    """What the scripted provider charged for."""
    return {name: text for name, text in folder.files("logs").items() if name.endswith(".jsonl")}


def test_dry_run_shows_what_would_be_bought_and_writes_no_record(folder, shop):
    cells = {name: {"harness": "shell-loop", "model": "shop/m"} for name in "ab"}
    folder.make(tasks=3, cells=cells, repeats=2, **shop.settings(run_usd=2))
    output = folder.assay("run", "-n", "results/tables")
    assert jobs(output)["run_block"] == 6
    assert "12 to run, in 6 blocks" in output
    assert "from $0 to about $24.00" in output
    assert not {"record", "secrets", "results"} & {path.name for path in folder.root.iterdir()}
    assert shop.sold == []


def test_graphs_name_the_stages_and_the_blocks(folder):
    folder.make()
    rules = re.findall(r'label = "([^"]+)"', folder.assay("run", "--rulegraph"))
    stages = "commit run_block seal witness_runs grade_block witness_scores checksum reprice tables"
    assert sorted(rules) == sorted([*stages.split(), "all"])
    assert r"run_block\nphase: main\nrepeat: 1\ntask: t0" in folder.assay("run", "--dag")


def test_finished_study_has_nothing_to_do_however_its_folder_is_spelt(finished):
    for spelling in ("results/tables", "./results/tables/", str(finished.root / "results/tables")):
        assert "Nothing to be done" in finished.assay("run", spelling)


def test_deleting_one_table_rebuilds_that_table_alone(finished):
    before = finished.files("results")
    times = {name: (finished.root / name).stat().st_mtime_ns for name in before}
    (finished.root / "results/tables/rates.csv").unlink()
    assert jobs(finished.assay("run", "results/tables")) == {"table": 1, "results/tables": 1}
    touched = {name for name in before if (finished.root / name).stat().st_mtime_ns != times[name]}
    assert touched == {f"results/tables/rates.{suffix}" for suffix in ("csv", "md", "tex")}
    assert finished.files("results") == before


def test_deleting_results_rebuilds_them_byte_for_byte_with_no_run_and_no_grading(finished):
    before = finished.files("results") | finished.files("record") | bills(finished)
    for name in ("results", ".assay", ".snakemake", "repo"):
        shutil.rmtree(finished.root / name)
    assert not {"run_block", "grade_block"} & jobs(finished.assay("run")).keys()
    assert finished.files("results") | finished.files("record") | bills(finished) == before


@pytest.mark.parametrize("flags", [["-F"], ["--delete-all-output"], ["-R", "commit"]])
def test_no_flag_buys_a_finished_run_again(finished, flags):
    before = finished.files("record") | bills(finished) | finished.files("results")
    finished.assay("run", "results/tables", *flags)
    finished.assay("run")
    assert finished.files("record") | bills(finished) | finished.files("results") == before


def test_a_copy_of_the_study_buys_nothing(finished, tmp_path):
    copy = Folder(tmp_path / "copy")
    subprocess.run(["cp", "-r", finished.root, copy.root], check=True)
    copy.assay("run")
    for name in ("record", "results"):
        assert copy.files(name) == finished.files(name)
    assert bills(copy) == bills(finished)


def test_a_clone_without_secrets_rebuilds_its_tables_and_says_what_it_cannot_check(finished):
    before = finished.files("results")
    for name in ("secrets", "results"):
        shutil.rmtree(finished.root / name)
    assert "cannot be checked" in finished.assay("run")
    assert finished.files("results") == before


def test_results_of_another_study_are_never_up_to_date(finished):
    tomorrow = (finished.root / "results").stat().st_mtime + 86_400
    for name in finished.files("results"):
        os.utime(finished.root / name, (tomorrow, tomorrow))
    finished.configure(
        study="second", cells={"only": {"harness": "shell-loop", "model": "scripted/x"}}
    )
    finished.assay("run", "results/tables/rates.csv")
    assert [row["cell"] for row in finished.table("rates")] == ["only"]
    assert not (finished.root / "results/tables/costs.csv").exists()


def test_each_runs_files_build_alone_or_by_folder(finished):
    finished.assay(
        "run", "results/diffs/main/t1/right/1.patch", "results/verdicts", "results/runs/main/t0/"
    )
    (diff,) = finished.files("results/diffs").values()
    assert diff.endswith(b"-0\n+42\n")
    verdicts = {name: json.loads(text) for name, text in finished.files("results/verdicts").items()}
    assert len(verdicts) == 4
    wrong = verdicts["results/verdicts/main/t0/wrong/1.json"]
    assert (wrong["verdict"], wrong["not_fixed"]) == ("fail", ["t::answer"])
    runs = [json.loads(text) for text in finished.files("results/runs").values()]
    assert {(run["task"], run["cell"], run["verdict"]) for run in runs} == {
        ("t0", "right", "pass"),
        ("t0", "wrong", "fail"),
    }


def test_one_runs_file_waits_for_its_whole_phase(folder):
    folder.make(tasks=3)
    planned = jobs(folder.assay("run", "-n", "results/runs/main/t0/a/1.json"))
    assert (planned["run_block"], planned["seal"]) == (3, 1)


def test_a_mistyped_run_is_refused_before_anything_is_bought(folder):
    output = folder.make().assay("run", "results/runs/main/t0/b/1.json", fails=True)
    assert "not a planned run" in output
    assert not (folder.root / "record").exists()


def test_settings_on_the_command_line_are_refused_rather_than_ignored(folder):
    assert "config.yaml alone" in folder.make().assay("run", "--config", "repeats=3", fails=True)
