from decimal import Decimal

import pytest
from support.provider import FakeProvider, failure, reply
from support.study import HIDDEN_TESTS, Folder

from assay.errors import AssayError
from assay.lifecycle.corrections import RunFilter, void
from assay.record.entries import Regrade, Void


def test_a_voided_run_keeps_its_cost_is_bought_again_and_is_counted(finished):
    ledger = finished.record().ledger.path.read_bytes()
    (before,) = (
        row for row in finished.table("runs") if (row["task"], row["cell"]) == ("t0", "right")
    )
    assert "Would void 2 run(s): 2 of right" in finished.assay(
        "void", "-n", "-m", "x", "--cell", "right"
    )
    assert finished.record().ledger.path.read_bytes() == ledger

    said = finished.assay("void", "-m", "=A bad image", "main/*0/right")
    assert "1 of right" in said and "post hoc" in said
    assert "2 completed" not in finished.assay("status").split("wrong")[0]
    finished.assay("run")
    assert finished.record().ledger.path.read_bytes().startswith(ledger)
    first, second, other = (row for row in finished.table("runs") if row["cell"] == "right")
    assert (first["voided"], first["counted"], first["score"]) == ("true", "false", "")
    assert (first["cost_usd"], second["attempt"], second["counted"]) == (
        before["cost_usd"],
        "2",
        "true",
    )
    total = sum(Decimal(row["cost_usd"]) for row in (first, second, other))
    assert Decimal(finished.table("costs")[0]["cost_usd"]) == total
    assert [row["voided_attempts"] for row in finished.table("outcomes")] == ["1", "0"]
    rates = finished.table("rates")
    assert [(row["n_runs"], row["voided_runs"]) for row in rates] == [("2", "1"), ("2", "0")]
    assert "with voids" in rates[0]["label"] and rates[0]["analysis"] == "post hoc"
    (row,) = finished.table("voids")
    assert [row[name] for name in ("action", "timing", "cell", "verdict_before", "reason")] == [
        *("void", "after scores", "right", "pass", "'=A bad image")
    ]

    other_study = Folder(finished.root / "other")
    finished.assay("import", ".", "--into", "other")
    other_study.assay("run", "results/tables/rates.csv")
    imported = other_study.table("rates")[0]
    assert imported["voided_runs"] == "1" and "with voids" in imported["label"]


def test_a_void_gives_a_key_that_ran_out_of_retries_new_ones(folder, bubblewrap):
    def answer(request, number):
        doomed = "This is t0" in str(request.body) and not healed
        return (failure(500) if doomed else reply())(request, number)

    healed = False
    with FakeProvider(answer) as provider:
        cells = {"a": {"harness": "shell-loop", "model": "fake/m"}}
        folder.make(2, sandbox=[bubblewrap], cells=cells, **provider.settings())
        folder.env["FAKE_KEY"] = "dummy"
        folder.assay("freeze")
        folder.assay("run")
        said = folder.assay("void", "-m", "It is back", "--outcome", "provider")
        assert "1 of a" in said and "post hoc" not in said
        healed = True
        folder.assay("run")
    *failed, last = (row for row in folder.table("runs") if row["task"] == "t0")
    assert {row["outcome"] for row in failed} == {"infra"} and last["outcome"] == "completed"
    assert [row["analysis"] for row in folder.table("rates")] == ["planned"]


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        (RunFilter(), "Name the runs"),
        (RunFilter(cells=("right", "wrnog")), "cell 'wrnog'; did you mean 'wrong'"),
        (RunFilter(keys=("main/t0", "t1")), "matches 't1'. One is main/t"),
        (RunFilter(keys=("main/t0",), tasks=("t1",)), "meets all"),
    ],
)
def test_a_mistyped_void_changes_nothing(finished, choice, message):
    size = finished.record().ledger.size
    with pytest.raises(AssayError, match=message):
        void(finished.root, choice, "why", dry_run=False)
    assert finished.record().ledger.size == size


def test_the_record_refuses_to_void_or_regrade_an_attempt_twice(finished):
    record = finished.record()
    first, second, *_ = record.state.attempts
    for body in (Void((first,)), Regrade((second,))):
        record.ledger.append(body)
        with pytest.raises(AssayError, match="refuses"):
            record.ledger.append(body)


def test_a_regrade_buys_nothing_and_shows_both_verdicts(folder, tmp_path):
    broken = tmp_path / "the next test run fails"
    cells = {name: {"harness": "shell-loop", "model": "scripted/right"} for name in "ab"}
    folder.make(0, cells=cells)
    check = f"grep -qx 42 answer.txt && ! rm '{broken}'"
    folder.add_task("t0", tests=HIDDEN_TESTS.replace("grep -qx 42 answer.txt", check))
    folder.assay("freeze")
    broken.touch()
    folder.assay("run")
    assert [row["rate"] for row in folder.table("rates")] == ["0", "0"]
    assert "1 of a, 1 of b" in folder.assay("regrade", "-m", "A full disk", "--cell", "a")
    folder.assay("run")
    assert [(row["rate"], row["analysis"]) for row in folder.table("rates")] == [
        ("1", "post hoc")
    ] * 2
    assert len(folder.table("runs")) == 2
    changed = [
        (row["action"], row["verdict_before"], row["verdict_now"]) for row in folder.table("voids")
    ]
    assert changed == [("regrade", "fail", "pass")] * 2


def test_a_regrade_that_changes_no_verdict_leaves_the_analysis_planned(finished):
    finished.assay("regrade", "-m", "To be sure")
    finished.assay("run")
    assert len(finished.table("voids")) == 4
    assert {row["analysis"] for row in finished.table("contrasts")} == {"planned"}
