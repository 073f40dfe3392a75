import json
import shutil
import subprocess
from decimal import Decimal

import pytest
from support.anchors import Remote
from support.rechained import Rechained

from assay.lifecycle.freezing import amend, freeze
from assay.lifecycle.reanalysis import keep_figures, record_analysis_code
from assay.record.entries import Grade, Seal
from assay.record.imports import Run
from assay.record.integrity import is_anchored
from assay.study import pins
from assay.tables.data.analysis import Analysis
from assay.tables.frames import build_table
from assay.tables.output.provenance import provenance, results_are_current, start_results
from assay.tables.output.writing import write_tables


def corrections(record, columns="cause about figure original current", **where):
    rows = build_table(Analysis(record), "corrections").to_dict("records")
    chosen = (row for row in rows if where.items() <= row.items())
    return [tuple(map(row.get, columns.split())) for row in chosen]


@pytest.fixture
def upgrade(monkeypatch):
    """Gives the analysis code another pin."""
    real = pins._digest

    def to(pin):
        monkeypatch.setattr(pins, "_digest", lambda name: pin if name == "analysis" else real(name))
        pins.current_pins.cache_clear()

    yield to
    pins.current_pins.cache_clear()


def test_a_fixed_analysis_keeps_every_run_is_recorded_and_shows_both_figures(finished, tmp_path):
    fixed = tmp_path / "fixed"
    fixed.mkdir()
    subprocess.run(["cp", "-a", pins.PACKAGE, fixed], check=True)
    for name in ("Snakefile", "rules", "scripts", "profiles"):
        (fixed / "assay/shipped").mkdir(exist_ok=True)
        subprocess.run(["cp", "-a", pins.PACKAGE.parents[1] / name, fixed / "assay/shipped"])
    rates = fixed / "assay/tables/definitions/rates.py"
    rates.write_text(rates.read_text().replace("means.mean if", "means.mean / 2 if"))
    before = finished.record().ledger.path.read_bytes()
    shutil.rmtree(finished.root / "results")
    finished.env["PYTHONPATH"] = str(fixed)
    assert "The change is now recorded" in finished.assay("run")

    (added,) = finished.record().ledger.path.read_bytes().removeprefix(before).splitlines()
    code, frozen = json.loads(added)["body"]["code"], finished.record().state.freeze.code
    assert (code["execution"], code["grading"]) == (frozen.execution, frozen.grading)
    assert [
        (row["about"], row["figure"], row["original"], row["current"])
        for row in finished.table("corrections")
        if row["changed"] == "true"
    ] == [("cell right, measure score", "rate", "1", "0.5")]
    last = finished.table("execution")[-1]
    assert (last["planned"], last["actual"]) == (frozen.analysis, code["analysis"])
    assert (last["timing"], last["ledger_head"]) == ("after scores", finished.record().ledger.head)
    assert "Nothing to be done" in finished.assay("run")


def test_a_study_that_was_never_corrected_has_no_corrections(finished):
    assert finished.table("corrections") == []


def test_figures_before_a_void_are_worked_out_from_the_ledger(tmp_path):
    study = Rechained("v1-phases", tmp_path)
    study.body("grade", 4).update(verdict="fail", score=0.0)  # of the run that was then voided
    record = study.open()
    assert corrections(record, changed=True, figure="rate") == [
        ("void", "cell right, measure score", "rate", 0, 1)
    ]
    assert corrections(record, "original current", figure="analysis", table="contrasts") == [
        ("planned", "post hoc")
    ]
    (was, now), _ = corrections(record, "original current", figure="cost_usd")
    assert now - was == record.state.attempts[27].finish.spend.cost_usd


def test_figures_before_an_amendment_are_those_of_the_plan_of_the_time(books):
    for cell in "ab":
        for task in ("t0", "t1"):
            books.attempt(cell, task)
    record = books.record
    record.ledger.append(Seal("main", 4))
    for key, attempt in record.state.final.items():
        verdict = "timeout" if (key.cell, key.task) == ("a", "t0") else "pass"
        criteria = record.plan.criteria(key.task)
        record.ledger.append(Grade(attempt.seq, verdict, float(verdict == "pass"), criteria, ""))
    books.folder.configure(analysis={"convention": "pass_fail"})
    record = amend(books.folder.root, "Timeouts are noise", 1)[0].record
    assert corrections(record, changed=True, figure="rate") == [
        ("amend", "cell a, measure score", "rate", Decimal("0.5"), 1)
    ]


def test_a_clone_under_newer_code_says_so_and_leaves_the_record_alone(finished, upgrade, capfd):
    shutil.rmtree(finished.root / "secrets")
    before, record = finished.files("record"), finished.record()
    upgrade("newer")
    record_analysis_code(record)
    write_tables(record, ["rates"])
    keep_figures(record, ["rates"])
    assert "that is not recorded. To record it takes secrets/s." in capfd.readouterr().err
    assert finished.files("record") == before and not finished.files("secrets")
    source = provenance(record)
    assert (source.analysis_code, source.recorded_analysis_code) == (
        "newer",
        record.state.freeze.code.analysis,
    )


def test_the_change_waits_for_a_witness_that_is_down_and_loses_no_figure(
    imported, upgrade, tmp_path, capfd
):
    with Remote(tmp_path) as remote:
        record = imported([Run("t", "a", score=1, cost_usd=Decimal(3))], witnesses=[remote.entry])
        for name in ("rates", "costs"):
            write_tables(record, [name])
            keep_figures(record, [name])
        upgrade("newer")
        with remote.down():
            record_analysis_code(record)
        assert "not recorded" in capfd.readouterr().err and not record.state.reanalyses
        start_results(record)
        write_tables(record, ["rates"])
        keep_figures(record, ["rates"])
        record_analysis_code(record)
        assert record.state.analysis_code.analysis == "newer" and is_anchored(record)
    assert corrections(record, "figure original") == [("rate", 1), ("cost_usd", 3)]


def test_figures_that_an_earlier_release_left_in_results_are_recorded(finished, upgrade):
    (finished.root / "secrets/s/last-figures.json").unlink()
    upgrade("newer")
    record_analysis_code(record := finished.record())
    assert corrections(record, "original changed", figure="rate") == [(1, False), (0, False)]


def test_figures_that_are_gone_or_of_another_history_are_said_to_be_missing(finished, upgrade):
    kept = finished.root / "secrets/s/last-figures.json"
    kept.write_text(json.dumps(json.loads(kept.read_text()) | {"head": "0" * 64}))
    shutil.rmtree(finished.root / "results")
    upgrade("newer")
    record_analysis_code(record := finished.record())
    assert corrections(record, "cause source") == [("analysis code", "none kept")]


@pytest.mark.parametrize("name", ["tables/rates.csv", "costs/attempts.json", "preregistration.md"])
def test_a_result_that_was_edited_by_hand_is_not_current(finished, name, capfd):
    record = finished.record()
    assert results_are_current(record)
    finished.write(f"results/{name}", "better\n")
    assert not results_are_current(record)
    start_results(record)
    assert f"Not as Assay wrote it: results/{name}." in capfd.readouterr().err


def test_a_table_that_was_edited_by_hand_is_built_again(finished):
    before = finished.files("results") | finished.files("record")
    rates = finished.root / "results/tables/rates.csv"
    rates.write_text(rates.read_text().replace("wrong,2,0,", "wrong,2,1,"))
    assert "Not as Assay wrote it: results/tables/rates.csv." in finished.assay("run")
    assert finished.files("results") | finished.files("record") == before


def test_code_that_was_replaced_before_any_run_is_no_departure(folder, upgrade):
    freeze(folder.make().root, 1)
    upgrade("newer")
    folder.configure(label="again")
    record_analysis_code(record := freeze(folder.root, 1).record)
    table = build_table(Analysis(record), "execution")
    shown = table[(table["topic"] == "code") & (table["item"] == "analysis")]
    assert shown[["actual", "as_planned"]].to_numpy().tolist() == [["newer", True]]
