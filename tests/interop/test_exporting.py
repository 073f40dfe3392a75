import json

import pytest

from assay.errors import AssayError
from assay.interop.exporting import export
from assay.interop.importing import import_results
from assay.lifecycle.freezing import freeze


def test_each_cell_and_repeat_gets_a_file_of_predictions(finished):
    export(finished.root, "swebench", None)
    files = finished.files("results/exports/swebench")
    assert len(files) == 2
    rows = list(map(json.loads, files["results/exports/swebench/right.1.jsonl"].splitlines()))
    assert [(row["instance_id"], row["model_name_or_path"]) for row in rows] == [
        ("t0", "right"),
        ("t1", "right"),
    ]
    assert "-0\n+42\n" in rows[0]["model_patch"]


def test_nothing_is_exported_past_the_gate(finished):
    finished.configure(repeats=2)
    with pytest.raises(AssayError, match="differs from its frozen plan"):
        export(finished.root, "swebench", None)


def test_nothing_is_exported_before_the_seal(folder):
    freeze(folder.make().root, 1)
    with pytest.raises(AssayError, match="Only sealed runs"):
        export(folder.root, "swebench", None)


def test_a_patch_that_is_not_utf8_is_refused_by_name(folder, tmp_path):
    for cell, patch in (("latin", b"+caf\xe9\n"), ("plain", "+café\r\n")):
        folder.write(f"in/{cell}/t/report.json", '{"patch_exists": true, "resolved": true}')
        folder.write(f"in/{cell}/t/patch.diff", patch)
    logs = folder.root / "in"
    import_results([f"{logs}/latin", f"../up={logs}/plain"], folder.root, label=None, cores=1)
    freeze(folder.root, 1)
    with pytest.raises(AssayError, match="main/t/latin/1"):
        export(folder.root, "swebench", tmp_path / "out")
    (written,) = (tmp_path / "out").iterdir()
    assert json.loads(written.read_text())["model_patch"] == "+café\r\n"
