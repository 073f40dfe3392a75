import pytest
from msgspec.structs import fields, replace
from support.evidence import finish

from assay.errors import AssayError
from assay.lifecycle.amendments import settle_outdated
from assay.lifecycle.freezing import amend
from assay.lifecycle.validation import load_study
from assay.record.configurations import count_configurations, mixed_cells
from assay.study.cells import Cell
from assay.study.conditions import conditions_of
from assay.tables.output.writing import write_tables

RIGHT = {"harness": "shell-loop", "model": "scripted/right"}
WRONG = {"harness": "shell-loop", "model": "scripted/wrong"}
HOST = {"host": True}


def with_right(**settings):
    return {"cells": {"right": RIGHT | settings, "wrong": WRONG}}


def rates(folder, *columns):
    write_tables(folder.record(), ["rates"])
    return [tuple(row[column] for column in columns) for row in folder.table("rates")]


@pytest.mark.parametrize(("edited", "runs_charged"), [(True, 1), (False, 2)])
def test_cost_per_solve_leaves_out_only_the_voided_runs_of_another_set_up(
    finished, edited, runs_charged
):
    if edited:
        finished.configure(**with_right(env={"MODE": "fast"}))
        finished.assay("amend", "-m", "Faster", "--rerun")
    else:
        finished.assay("void", "-m", "Again", "--cell", "right")
    finished.assay("run")
    right = finished.table("costs")[0]
    one_run = float(right["cost_usd"]) / 4
    assert right["cell"] == "right" and right["n_voided"] == "2" and one_run > 0
    assert float(right["cost_per_solve"]) == pytest.approx(runs_charged * one_run, rel=0.05)


def test_an_edited_file_is_refused_until_its_cell_is_run_again(folder):
    folder.make(**with_right(add_files={"CLAUDE.md": "rules.md"}))
    folder.write("rules.md", "Be careful.")
    finish(folder)
    before = folder.record().ledger.head
    folder.write("rules.md", "Be bold.")
    said = folder.assay("amend", "-m", "Bolder", fails=True)
    assert "1 of cell right" in said and "add_files.CLAUDE.md" in said and "--keep-runs" not in said
    with pytest.raises(AssayError, match="add --rerun"):
        amend(folder.root, "Bolder", 1, "keep")
    assert folder.record().ledger.head == before
    assert "are void" in folder.assay("amend", "-m", "Bolder", "--rerun")
    finish(folder)
    assert rates(folder, "cell", "n_runs", "voided_runs", "n_configs") == [
        ("right", "1", "1", "1"),
        ("wrong", "1", "0", "1"),
    ]
    assert len(folder.record().state.attempts) == 3 and not mixed_cells(folder.record())


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (with_right(system_prompt="Be brief."), "system_prompt"),
        (with_right(env={"MODE": "fast"}), "env.MODE"),
        (with_right(remove_files=["README.md"]), "remove_files"),
        (with_right(limits={"wall_seconds": 5}), "wall_seconds"),
        ({"limits": {"tool_calls": 5}}, "tool_calls"),
        ({"scripted": {"right": {"solves": 0}, "wrong": {"solves": 0}}}, "script.solves"),
        ({"environments": {"python": HOST | {"env": {"HINT": "42"}}}}, "environment"),
    ],
)
def test_whatever_an_agent_was_given_cannot_change_under_its_scores(finished, edit, named):
    finished.configure(**edit)
    with pytest.raises(AssayError, match=f"before this change to {named}, so"):
        amend(finished.root, "Why not", 1)
    assert len(finished.record().state.plans) == 1


def test_every_setting_of_a_cell_is_a_condition_but_two(finished_once):
    plan = finished_once.record().plan
    key, ignored = plan.design.all_keys()[0], []
    for name in {field.name for field in fields(Cell)} - {"limits"}:
        cells = {key.cell: replace(plan.design.cells[key.cell], **{name: "other"})}
        other = replace(plan, design=replace(plan.design, cells=cells))
        ignored += [name] * (conditions_of(other, key) == conditions_of(plan, key))
    assert sorted(ignored) == ["repeats", "served_as"]


def test_a_cell_cannot_change_by_leaving_and_coming_back(finished):
    finished.configure(cells={"wrong": WRONG})
    amend(finished.root, "Dropped", 1)
    finished.configure(**with_right(system_prompt="Be brief."))
    with pytest.raises(AssayError, match="2 of cell right"):
        amend(finished.root, "Back again", 1)


def test_a_task_whose_workspace_has_changed_cannot_keep_its_runs(finished_once):
    record = finished_once.record()
    plan = replace(record.plan, tests=record.plan.tests | {"t0": "new"})
    with pytest.raises(AssayError, match=r"2 finished run.*change to workspace"):
        settle_outdated(record, plan, {"new": b'{"base": "another"}'}, "keep")


def test_runs_that_are_kept_under_other_limits_are_labelled_and_not_asked_about_again(finished):
    finished.configure(**with_right(limits={"wall_seconds": 2400}))
    amend(finished.root, "More time", 1, "keep")
    finish(finished)
    assert "mixed configurations" in rates(finished, "label")[0][0]
    finished.add_task("t2")
    amend(finished.root, "Another task", 1)
    finish(finished)
    assert rates(finished, "n_configs") == [("2",), ("1",)]
    assert "Some runs of right were made under an earlier" in finished.assay("status")


def test_what_no_finished_agent_saw_changes_freely_and_mixes_nothing(folder):
    folder.make(0, **with_right()).add_task("t0", environment="python")
    finish(folder)
    folder.add_task("t1", environment="own")
    folder.configure(
        environments={"python": HOST, "own": HOST | {"env": {"X": "1"}}},
        limits={"test_seconds": 300},
        **with_right(served_as=["alias"]),
    )
    amend(folder.root, "A task with its own environment", 1)
    finish(folder)
    record = load_study(folder.root).record
    assert len(record.state.attempts) == 4 and mixed_cells(record) == []
    assert count_configurations(record, "right", "main") == 1
    assert "mixed" not in rates(folder, "label")[0][0]
