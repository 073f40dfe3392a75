import hashlib
import shutil

from support.rechained import STORED, Rechained

from assay.record.store import Record
from assay.study.layout import Study
from assay.tables.data.analysis import Analysis
from assay.tables.frames import build_table


def rows(record, topic, columns="item planned actual"):
    table = build_table(Analysis(record), "execution").to_dict("records")
    return [tuple(map(row.get, columns.split())) for row in table if row["topic"] == topic]


def test_it_shows_a_halted_and_amended_study_against_its_plan():
    record = Record(Study(STORED / "v1", "s"))
    first, second = (blob.sha256 for blob in record.state.plans)
    assert rows(record, "plan", "item planned actual as_planned timing") == [
        ("in force", first, second, False, None),
        ("freeze", None, first, None, "before runs"),
        ("amendment", None, second, None, "after runs"),
    ]
    assert rows(record, "runs")[:2] == [("main/paid", 3, 2), ("main/scripted", 3, 2)]
    lines = record.ledger.path.read_bytes().splitlines(keepends=True)
    assert rows(record, "head", "item actual detail") == [
        (item, hashlib.sha256(lines[size - 1]).hexdigest(), f"{size} entries")
        for item, size in (("close", 19), ("seal main", 21), ("analysed", 25))
    ]


def test_it_counts_voids_by_cell_and_what_they_made_post_hoc_from_the_plan_blob_alone(tmp_path):
    shutil.copytree(STORED / "v1-phases/record", tmp_path / "record")
    record = Record(Study(tmp_path, "s"))
    for path in tmp_path.glob("record/s/blobs/*/*"):
        if record.state.blobs[path.name] != "plan":
            path.unlink()
    assert rows(record, "set aside", "item actual timing") == [
        ("voids of right", 1, "after scores"),
        ("voids of wrong", 0, None),
        ("regrades of right", 0, None),
        ("regrades of wrong", 2, "after scores"),
    ]
    assert rows(record, "analysis") == [
        ("standing", "planned", "post hoc"),
        ("convention", "all_graded", "all_graded"),
        ("planned contrasts", 1, 0),
        ("post hoc contrasts", 0, 1),
    ]
    assert ("main/right", 1, 1, "2 attempts") in rows(record, "runs", "item planned actual detail")


def test_it_names_the_code_that_ran_and_graded_each_run(tmp_path):
    upgraded = Rechained("v1-phases", tmp_path)
    upgraded.body("leg", 1)["code"].update(execution="newer", version="9.0")
    upgraded.body("grade", -1)["code"] = "fixed"
    found = rows(upgraded.open(), "code", "item actual as_planned detail")
    frozen = upgraded.body("freeze")["code"]
    assert sorted(found) == [
        ("analysis", frozen["analysis"], True, ""),
        ("execution", frozen["execution"], True, "6 attempts"),
        ("execution", "newer", False, "1 attempt, Assay 9.0"),
        ("grading", frozen["grading"], True, "5 scores, Assay 9.0"),
        ("grading", "fixed", False, "1 score"),
    ]
