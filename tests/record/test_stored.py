"""stored/ holds a study as each format version wrote it. Never make one again: add another."""

import shutil

import pytest
from support.rechained import STORED
from support.study import git

from assay.gateway.conversation import turns_of
from assay.lifecycle.validation import validate_study
from assay.record.anchors.trust import Trust, assess
from assay.record.entries import BODIES, blob_of
from assay.record.integrity import is_anchored
from assay.study.plan_text import TOPICS
from assay.tables.output.writing import write_tables


def test_a_version_1_record_opens_whole_and_gives_the_same_results(folder):
    shutil.copytree(STORED / "v1", folder.root)
    before = folder.files("record")
    folder.assay("run", "results/tables", "results/diffs", "results/verdicts", "results/runs")
    assert {
        name: data for name, data in folder.files("record").items() if "/locks/" not in name
    } == before
    rates = {
        row["cell"]: (row["n_tasks"], round(float(row["rate"]), 3)) for row in folder.table("rates")
    }
    assert rates == {"paid": ("2", 1), "scripted": ("2", 0), "old": ("3", 0.667)}
    assert [row["cost_usd"] for row in folder.table("costs")] == ["0.4", "0", "1.5"]
    assert len(folder.files("results/diffs")) == len(folder.files("results/verdicts")) == 4
    record = folder.record()
    scripted = next(
        attempt for key, attempt in record.state.final.items() if key.cell == "scripted"
    )
    *_, last = turns_of(record.blobs.get(blob_of(scripted.files, "transcript")))
    assert "A scripted model wrote this." in last.text


def test_the_stored_record_has_every_type_of_entry():
    ledgers = "".join(path.read_text() for path in STORED.glob("*/record/s/ledger.jsonl"))
    assert [name for name in BODIES if f'"type":"{name}"' not in ledgers] == []


@pytest.mark.parametrize(
    ("name", "table", "columns", "rows"),
    [
        ("v1-phases", "rates", "rate voided_runs", [["1", "1"], ["0", "0"]]),
        ("v1-phases", "costs", "cost_usd", [["0.03114"], ["0"]]),
        ("v1-evidence", "evidence", "f1_a f1_b", [["0.666666666667"] * 2]),
        ("v1-reanalysed", "rates", "rate n_tasks", [["1", "2"], ["0", "2"]]),
    ],
)
def test_each_later_stored_record_gives_the_same_table(folder, name, table, columns, rows):
    shutil.copytree(STORED / name, folder.root)
    study_state = validate_study(folder.root)
    assert study_state.complete
    write_tables(study_state.record, [table])
    assert [[row[each] for each in columns.split()] for row in folder.table(table)] == rows


def test_a_reanalysed_record_keeps_its_stamps_its_private_text_and_its_first_figures(folder):
    """Its first analysis code halved every rate."""
    shutil.copytree(STORED / "v1-reanalysed", folder.root)
    record = validate_study(folder.root).record
    assert {*TOPICS, "figures", "finding", "setup"} <= {*record.state.blobs.values()}
    assert is_anchored(record)
    assert assess(record, Trust((folder.root / "config/tsa.pem",))).label == "time-stamped"
    assert record.plan.design.cells["wrong"].system_prompt == "Be brief."
    write_tables(record, ["corrections"])
    changed = [row for row in folder.table("corrections") if row["changed"] == "true"]
    assert [(row["figure"], row["original"], row["current"]) for row in changed] == [
        ("rate", "0.5", "1")
    ]


def test_cells_of_a_version_1_record_keep_their_config_hash(folder):
    shutil.copytree(STORED / "v1", folder.root)
    record = folder.record()
    for key, attempt in record.state.final.items():
        assert record.plan.config_hash(key) == attempt.start.config_hash


def test_git_keeps_a_records_line_endings(finished, tmp_path):
    record = finished.record()
    path = record.blobs.path(record.blobs.put("patch", b"a\r\nb\n")).relative_to(finished.root)
    git(finished.root, "init", "-q")
    git(finished.root, "-c", "core.autocrlf=true", "add", "record")
    git(finished.root, "commit", "-qm", "The record")
    git(tmp_path, "clone", "-q", "-c", "core.autocrlf=true", finished.root, "clone")
    assert (tmp_path / "clone" / path).read_bytes().endswith(b"\na\r\nb\n")
    assert (
        tmp_path / "clone/record/s/ledger.jsonl"
    ).read_bytes() == record.ledger.path.read_bytes()
