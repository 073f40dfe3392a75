"""Files as editors, shells and file managers leave them."""

import codecs
import json

import pytest
from support import evidence
from support.study import shell_cell
from support.visitors import declared
from tasks.test_harbor import made
from tasks.test_kattis import problem

from assay.errors import AssayError
from assay.lifecycle.decomposing import Decomposition, _write_down
from assay.mining.destination import fit_sensitivity
from assay.mining.folder import _with_labels
from assay.mining.tally import MiningTally, TallyRow
from assay.study.predictions import read_predictions
from assay.tasks.evidence.corpus import Corpus
from assay.tasks.harbor.config import TaskConfig, workdir_of
from assay.tasks.swebench import records as swebench_records

JUNK_FILES = (".DS_Store", "._a.md", "__MACOSX/._a.md", "a.md~", ".a.md.swp", "#a.md#", "Thumbs.db")
MARKED = pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
RECORD = dict.fromkeys(("instance_id", "problem_statement", "patch", "test_patch"), "é") | {
    "repo": "a/b",
    "base_commit": "abcdef0",
    "FAIL_TO_PASS": ["t"],
    "PASS_TO_PASS": [],
}


def refusal(folder):
    with pytest.raises(AssayError) as raised:
        declared(folder)
    return str(raised.value)


def test_litter_is_no_task_no_added_file_and_no_document(folder):
    folder.make(cells={"a": shell_cell("true", add_files={"to": "skills"})})
    for name in ("a.md", *JUNK_FILES):
        folder.write(f"skills/{name}", "text")
        folder.write(f"tasks/{name}", "text")
    design = declared(folder).design
    assert (list(design.tasks), list(design.cells["a"].add_files)) == (["t0"], ["to/a.md"])
    assert list(Corpus(folder.root / "skills", "corpus")) == ["a.md"]


def test_a_suite_file_may_be_all_comments_but_not_misnamed(folder):
    folder.make(tasks=2).write("config/suite.yml", "exclude: [t1]\n")
    assert refusal(folder) == "config/suite.yml is not read. Name it config/suite.yaml."
    folder.write("config/suite.yaml", "# exclude: [t1]\n")
    assert sorted(declared(folder).design.tasks) == ["t0", "t1"]
    folder.write("config/suite.yaml", "# one\n# café\n".encode("cp1252"))
    assert refusal(folder).startswith("config/suite.yaml:2: this is not UTF-8")


@MARKED
@pytest.mark.parametrize("name", ["records.json", "records.JSONL"])
def test_records_and_predictions_are_read_past_a_mark(folder, name, encoding):
    text = json.dumps(RECORD | {"model_patch": "é"}, ensure_ascii=False) + "\r\n"
    path = folder.write(name, text.encode(encoding))
    assert swebench_records.read_records(path)["é"].patch == "é"
    assert read_predictions(path.read_bytes()) == {"é": "é".encode()}


def test_a_bad_record_is_named_by_its_line_and_a_huge_file_is_not_read(folder):
    path = folder.write("records.jsonl", f"{json.dumps(RECORD)}\n\n{{")
    with pytest.raises(AssayError, match="line 3"):
        swebench_records.read_records(path)
    with path.open("ab") as file:
        file.truncate(swebench_records.MAX_BYTES + 1)
    with pytest.raises(AssayError, match="larger than the limit"):
        swebench_records.read_records(path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a": {"model_patch": "1"}, "a": {"model_patch": "2"}}', "a second prediction for a"),
        ('{\n "a": {"patch": "1"}\n}', "missing required field `model_patch`"),
    ],
)
def test_a_mistake_in_predictions_by_id_is_named(text, cause):
    with pytest.raises(AssayError, match=cause):
        read_predictions(text.encode())


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"data/secret/large/1.ans": codecs.BOM_UTF8 + b"8642"}, "large/1.ans starts with a byte"),
        ({"data/sample/1.in": "1".encode("utf-16")}, "sample/1.in starts with a byte"),
        ({"data/sample/1.ans": b"2\r\n"}, "sample/1.ans has Windows line endings"),
        ({"data/secret/2.in.txt": "1", "data/secret/2.ans": "2"}, "secret/2 lacks an input"),
        ({"problem.yaml": "name: a", ".timelimit": "2,5"}, "the time limit 2,5"),
    ],
)
def test_a_problem_that_would_be_misjudged_is_refused(folder, files, cause):
    assert cause in refusal(problem(folder, "validator_flags: space_change_sensitive", files))


def test_a_harbor_script_with_windows_line_endings_is_refused_for_them(folder):
    made(folder, files={"solution/solve.sh": b"#!/bin/sh\r\ntrue\r\n"})
    assert "Windows line endings in solution/solve.sh" in refusal(folder)


def test_a_dockerfiles_stages_are_found_in_any_case(folder):
    script = "run python3 <<E\nfrom os import sep\nE\n"
    folder.write("environment/Dockerfile", f"from a\nworkdir /b\nfrom c\nworkdir app\n{script}")
    assert workdir_of(folder.root, TaskConfig()) == "/app"


@MARKED
def test_yaml_that_loads_can_be_rewritten(folder, encoding):
    evidence.make(folder, "none", {"a": shell_cell("true")})
    task = folder.write("tasks/t0/task.yaml", "kind: evidence\t\r\n".encode(encoding))
    _write_down(task, "D1", Decomposition(("One packet.",), "Merge."))
    assert declared(folder).design.tasks["t0"].decompositions == {"D1": 1}

    contrast = "  - {first: a, family: sensitivity, where: {white_box: 'no'}}\r\n"
    config = folder.write("config/config.yaml", contrast.encode(encoding))
    fit_sensitivity(folder.root, list)
    assert config.read_text().lstrip().startswith("#")


def test_a_label_is_replaced_in_place_after_tabs_and_accents():
    text = "# café \U0001f600\r\nlabels:\t\r\n  white_box: yes\t\r\n"
    assert _with_labels(text, {"white_box": "no"}) == text.replace("yes", "'no'")


def test_the_tally_is_never_to_be_deleted_for_how_it_was_saved(folder):
    header = ",".join(TallyRow.__struct_fields__)
    folder.write("mined.csv", f"{header}\r\n{',' * header.count(',')}\r\n")
    assert MiningTally(folder.root).rows == {}
    folder.write("mined.csv", f"{header}\nabc,2026-01-01\n".replace(",", ";"))
    with pytest.raises(AssayError, match="Save it with commas"):
        MiningTally(folder.root)
