import hashlib
import json
import shutil

import pytest
from support.study import FIX, shell_cell

from assay.errors import AssayError
from assay.lifecycle.validation import load_study
from assay.study.phases import choose_pool


def solving(*tasks):
    return shell_cell(f"case $ASSAY_TASK in {'|'.join(tasks)}) {FIX};; esac")


def by_hash(*tasks):
    return sorted(tasks, key=lambda task: hashlib.sha256(task.encode()).hexdigest())


def test_the_papers_rule_gives_24_28_and_28():
    kinds = ["discordant"] * 24 + ["both_pass"] * 132 + ["both_fail"] * 100
    strata = {f"t{n}": kind for n, kind in enumerate(kinds)}
    pool = list(choose_pool(strata, 80))
    band, passed, failed = (
        by_hash(*(task for task in strata if strata[task] == kind)) for kind in dict.fromkeys(kinds)
    )
    assert (pool[:24], pool[24::2], pool[25::2]) == (band, passed[:28], failed[:28])


@pytest.mark.parametrize(("size", "chosen"), [(1, 1), (4, 4), (9, 5)])
def test_a_pool_keeps_to_its_size_when_a_kind_runs_out_or_over(size, chosen):
    kinds = ["discordant"] * 2 + ["both_fail"] * 3
    pool = choose_pool(dict(zip("abcde", kinds, strict=True)), size)
    assert list(pool) == [*by_hash("a", "b"), *by_hash("c", "d", "e")][:chosen]


def test_screening_locks_a_pool_that_main_and_a_probe_use(folder, bubblewrap):
    cells = {
        "a": solving("t0", "t1", "t2"),
        "b": solving("t1", "t2"),
        "probed": solving("t0"),
    }
    phases = {
        "screening": {"cells": ["a", "b"], "limits": {"wall_seconds": 99}},
        "main": {"cells": ["a", "b"], "pool": {"from": "screening", "size": 4}},
        "probe": {"cells": ["probed"], "reuse": "main", "sample": 2},
    }
    contrasts = [["a", "b"], ["probed", "a"]]
    folder.make(5, sandbox=[bubblewrap], cells=cells, phases=phases, contrasts=contrasts)
    assert "20 runs; 20 to run, in 11 blocks" in folder.assay("run", "-n")

    folder.assay("run", "results/pools/main.json")
    assert {key.phase for key in folder.record().state.final} == {"screening"}
    phases["main"]["pool"]["size"] = 3
    folder.configure(phases=phases)
    assert "main: before runs" in folder.assay("amend", "-m", "A smaller pool")
    folder.assay("run", "results/tables", "results/pools")

    pool = ["t0", by_hash("t1", "t2")[0], by_hash("t3", "t4")[0]]
    lock = (folder.root / "results/pools/main.json").read_bytes()
    assert list(json.loads(lock)["tasks"]) == pool
    assert hashlib.sha256(lock).hexdigest() == folder.record().state.locks["main"].sha256
    runs = folder.table("runs")
    tasks = {phase: {row["task"] for row in runs if row["phase"] == phase} for phase in phases}
    assert len(runs) == 18 and tasks["main"] == set(pool)
    assert len(tasks["probe"]) == 2 and tasks["probe"] < tasks["main"]
    assert len({row["config_hash"] for row in runs if row["cell"] == "a"}) == 2
    rates = [(row["cell"], row["n_tasks"], row["n_configs"]) for row in folder.table("rates")]
    assert rates == [("a", "3", "1"), ("b", "3", "1")]
    assert folder.table("missing") == []
    (screening,) = folder.table("screening")
    assert [screening[kind] for kind in ("both_pass", "both_fail", "discordant")] == ["2", "2", "1"]
    shown = ("first", "n_tasks", "concurrent", "analysis")
    assert [[row[name] for name in shown] for row in folder.table("contrasts")] == [
        ["a", "3", "yes", "planned"],
        ["probed (probe)", "2", "no", "planned"],
    ]
    (amendment,) = folder.table("amendments")
    assert (amendment["timing"], amendment["phases_with_scores"]) == ("after scores", "screening")
    assert amendment["changes"] == "phases.main.pool.size: 4 -> 3"

    phases["main"]["pool"]["size"] = 4
    folder.configure(phases=phases)
    assert "cannot be amended" in folder.assay("amend", "-m", "Now more", fails=True)


def test_one_command_runs_every_phase_though_the_pool_falls_short(folder, bubblewrap):
    phases = {
        "screening": {},
        "main": {"cells": ["a", "b"], "repeats": 2, "pool": {"from": "screening", "size": 9}},
        "probe": {"cells": ["a"], "reuse": "main", "where": {"kind": "odd"}},
    }
    cells = {"a": solving("t0"), "b": solving("t1")}
    folder.make(1, sandbox=[bubblewrap], cells=cells, phases=phases)
    folder.add_task("t1", labels={"kind": "odd"})
    folder.assay("run")
    keys = [(row["phase"], row["task"]) for row in folder.table("runs")]
    assert len(keys) == 13 and [key for key in keys if key[0] == "probe"] == [("probe", "t1")]
    assert "Nothing to be done" in folder.assay("run")


@pytest.mark.parametrize(
    ("phases", "message"),
    [
        ({"first": {}}, "phases: one phase must be named main"),
        ({"main": {}, "probe": {"cells": ["b"]}}, "phases.main: list its cells"),
        ({"main": {"cells": ["a"]}}, "cells.b: no phase lists this cell"),
        ({"main": {"cells": ["a", "B"]}}, "'B' is not a cell; did you mean 'b'"),
        ({"main": {"reuse": "main"}}, "'main' is not an earlier phase"),
        ({"main": {"tasks": ["t9"]}}, "'t9' is not a task"),
        ({"s": {"cells": ["a"]}, "main": {"pool": {"from": "s", "size": 1}}}, "name two of s's"),
        ({"s": {}, "main": {"pool": {"from": "s", "size": 1}, "sample": 1}}, "keep one of the two"),
        ({"s": {"tasks": ["t0"]}, "main": {"reuse": "s", "tasks": ["t1"]}}, "no task meets all"),
    ],
)
def test_a_mistake_in_phases_is_named(folder, phases, message):
    folder.make(2, cells={"a": solving("t0"), "b": solving("t1")}, phases=phases)
    with pytest.raises(AssayError, match=rf"config.yaml:\d+: .*{message}"):
        load_study(folder.root)


@pytest.fixture
def screened(folder):
    cells = {
        name: {"harness": "shell-loop", "model": f"scripted/{name}"} for name in ("right", "wrong")
    }
    phases = {"screening": {}, "main": {"pool": {"from": "screening", "size": 2}}}
    folder.make(2, cells=cells, phases=phases).assay("run", "results/pools/main.json")
    return folder


def test_a_study_that_is_closed_after_screening_has_its_tables_and_buys_no_more(screened):
    screened.configure(label="relabelled")
    screened.assay("amend", "-m", "This unlocks the pool")
    screened.assay("close", "-m", "Enough")
    screened.assay("run", "results")
    assert {row["phase"] for row in screened.table("runs")} == {"screening"}
    assert screened.table("screening")[0]["discordant"] == "2"
    assert {(row["n_tasks"], row["rate"]) for row in screened.table("rates")} == {("0", "")}


def test_removing_a_task_in_the_light_of_screening_makes_the_analysis_post_hoc(screened):
    shutil.rmtree(screened.root / "tasks/t1")
    assert "2 finished run(s) leave the analysis" in screened.assay("amend", "-m", "It is odd")
    screened.assay("run")
    assert [row["analysis"] for row in screened.table("contrasts")] == ["post hoc"]
