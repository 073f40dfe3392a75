import json

import pytest

from assay.errors import AssayError
from assay.tasks.swebench.records import read_records

RECORD = {
    "instance_id": "a__b-1",
    "repo": "a/b",
    "base_commit": "0" * 40,
    "problem_statement": "Fix it.",
    "patch": "",
    "test_patch": "",
    "FAIL_TO_PASS": ["t"],
    "PASS_TO_PASS": [],
}


@pytest.mark.parametrize(
    ("fields", "suite"),
    [
        ({"FAIL_TO_PASS": None, "selected_test_files_to_run": "[]"}, "SWE-bench Pro"),
        ({"test_cmds": ["pytest -rA"], "log_parser": "pytest"}, "SWE-bench Live"),
        ({"install_config": {}, "created_at": 1700000000}, "SWE-rebench"),
        ({"image_name": "x", "test_patch": None}, "SWE-smith"),
        ({"org": "a", "repo": "b", "fix_patch": ""}, "Multi-SWE-bench"),
        ({"docker_image": "x"}, "a relative of SWE-bench"),
    ],
)
def test_a_related_suite_is_refused_by_its_name(folder, fields, suite):
    with pytest.raises(AssayError, match=f"record 1 is from {suite}. This suite is not supported"):
        read_records(folder.write("r.jsonl", json.dumps(RECORD | fields)))


def test_a_swebench_record_with_further_fields_is_read(folder):
    path = folder.write("r.jsonl", json.dumps(RECORD | {"version": "1.0", "docker_image": "x"}))
    assert list(read_records(path)) == ["a__b-1"]
