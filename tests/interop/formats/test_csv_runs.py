from decimal import Decimal

import pytest
from support.data import public

from assay.errors import AssayError
from assay.interop.loading import load
from assay.record.imports import Run
from assay.tables.output.text import csv_cell

CLEAN = """\
task,cell,verdict,cost_usd,family
t1,a,pass,1.25,café
t1,b,fail,2.375,café
t2,a,,0.5,web
"""
RUNS = [
    Run("t1", "a", verdict="pass", score=1, cost_usd=Decimal("1.25")),
    Run("t1", "b", verdict="fail", score=0, cost_usd=Decimal("2.375")),
    Run("t2", "a", outcome="infra", cost_usd=Decimal("0.5")),
]


@pytest.fixture
def read(folder):
    return lambda content, cell="": load(f"{cell}{folder.write('r.csv', content)}")[1]


SAVED = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "spaces": CLEAN.replace(",", " , "),
    "titled header": CLEAN.replace("task,cell,verdict,cost_usd", "Task,CELL,Verdict,Cost (USD)"),
    "title and blank rows": "Results, by task\n\n" + CLEAN.replace("\n", "\n,,,,\n"),
    "other words": CLEAN.replace("pass", "Resolved").replace("fail", "FALSE"),
    "digits": CLEAN.replace("pass", "1").replace("fail", "0"),
    "dollars": CLEAN.replace("1.25", "$1.25"),
    "joined files": CLEAN.replace("t2,", CLEAN.splitlines()[0] + "\nt2,"),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_file_means_the_same_however_it_was_saved(read, how):
    reading = read(SAVED[how])
    assert reading.runs == RUNS
    assert reading.task_labels == {"t1": {"family": "café"}, "t2": {"family": "web"}}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("t1,a,pass,1,", "is also in row 2"),
        ("t2,a,,1.5,", "score '1.5' is not from 0 to 1"),
        ("t2,a,,NaN,", "score 'NaN' is not a number"),
        ("t2,a,pass,1,-0.5", "cost_usd '-0.5' is negative"),
        ("t2,a,pass,1,1e999", "too large"),
        ("t2,a,pass,0,", "the verdict pass contradicts the score 0"),
        ("t2,a,fail,1,", "the verdict fail contradicts the score 1"),
        ("t2,a,-1,,", "verdict '-1' is not one of"),
        ('t2,a,pass,1,"1,250"', "could be 1.250 or 1250"),
        ("t2,a,pass,1,1,25", "it has 6 field"),
        ("t2,a,pass", "it has 3 field"),
        ('t2,"a,pass,1,', "check its quotes"),
        ("t2,A,pass,1,", "is spelled 'a' above"),
        ("t2,,pass,1,", "cell is empty"),
        ("Total,a,pass,1,", "looks like a sum"),
    ],
)
def test_a_bad_row_is_refused_by_number(read, row, cause):
    with pytest.raises(AssayError, match=f"r.csv row 3: .*{cause}"):
        read(f"task,cell,verdict,score,cost_usd\nt1,a,pass,1,\n{row}\n")


def test_three_decimals_are_read_as_the_other_numbers_show(read):
    start = "task;cell;score;cost_usd\nt1;a;1;1.250\n"
    assert read(start + "t2;a;1;0,5\n").runs[0].cost_usd == 1250
    assert read(start + "t2;a;1;0.5\n").runs[0].cost_usd == Decimal("1.25")
    with pytest.raises(AssayError, match=r"row 2: cost_usd '1\.250' could be"):
        read(start)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_an_unmarked_encoding_is_refused(read, encoding):
    with pytest.raises(AssayError, match="Save it as UTF-8"):
        read(CLEAN.encode(encoding))


def test_an_infra_run_is_not_a_failure_and_cannot_pass(read):
    (run,) = read("task,cell,outcome,verdict\nt,a,infra,fail\n").runs
    assert (run.verdict, run.score) == (None, None)
    with pytest.raises(AssayError, match="row 2: an `infra` run is never graded"):
        read("task,cell,outcome,verdict\nt,a,infra,pass\n")


def test_a_cell_that_is_free_on_every_task_has_an_unknown_cost(read):
    runs = read("task,cell,score,cost_usd\nt1,a,1,0\nt2,a,1,0\nt1,b,1,0\nt2,b,1,2\n").runs
    assert [run.cost_usd for run in runs] == [None, None, 0, 2]


def test_a_column_that_varies_within_a_task_is_reported_as_ignored(read):
    reading = read("task,cell,score,host\nt,a,1,h1\nt,b,0.5,h2\n")
    assert reading.task_labels == {}
    assert reading.notes == ["Ignored, as not constant within a task: host."]
    assert [run.verdict for run in reading.runs] == ["pass", None]


def test_the_command_line_can_name_the_cell(read):
    assert read("task,score\nt,1\n", "mine=").cells() == ["mine"]
    with pytest.raises(AssayError, match="CELL=PATH"):
        read("task,score\nt,1\n")


def test_assays_own_table_gains_no_verdict(read):
    (run,) = read("task,cell,verdict,score,plan_hash,ledger_head\nt,a,,0,5f,d1\n").runs
    assert (run.verdict, run.score) == (None, 0)


def test_names_stay_text(read):
    (run,) = read("task,cell,score\n<b>\\input{x}</b>,'=1+1,1\n").runs
    assert (run.task, run.cell) == ("<b>\\input{x}</b>", "=1+1")


def test_both_papers_reconstructions_are_read():
    harness = load(str(public("reconstructions/harness_study.csv")))[1]
    assert len(harness.runs) == 800
    assert harness.task_labels["T005"] == {"family": "contest", "workload": "contest"}
    plan = load(str(public("reconstructions/plan_study.csv")))[1]
    assert plan.runs[0] == Run("P01", "codex", decomposition="D1", score=0.567, score_b=0.51)
    assert not any(run.verdict for run in plan.runs)


@pytest.mark.parametrize("cause", ["=a", "'=a", "''-b"])
def test_text_that_assay_quoted_for_a_spreadsheet_reads_back_as_it_was(read, cause):
    (run,) = read(f"task,cell,score,cause\nt,c,1,{csv_cell(cause)}\n").runs
    assert run.cause == cause


@pytest.mark.parametrize(
    ("column", "values", "cells"),
    [
        ("model", ("m1", "m2"), ["a+m1", "a+m2"]),
        ("model", ("m1", ""), ["a"]),
        ("skills", ("", "review"), ["a", "a+skills"]),
        ("timeout_sec", ("600", "900"), ["a+timeout_sec-600", "a+timeout_sec-900"]),
        ("timeout", ("false", "true"), ["a"]),
    ],
)
def test_rows_under_other_settings_are_other_cells(read, column, values, cells):
    rows = "".join(f"t,a,{repeat},1,{value}\n" for repeat, value in enumerate(values, 1))
    assert read(f"task,cell,repeat,score,{column}\n{rows}").cells() == cells


def test_a_version_that_goes_with_the_task_is_its_label(read):
    reading = read("task,cell,score,version\nt1,a,1,3.0\nt2,a,1,4.1\n")
    assert (reading.cells(), reading.task_labels["t2"]) == (["a"], {"version": "4.1"})
