import json

import pytest
from support.study import GOLD

from assay.errors import AssayError
from assay.execution import predicted
from assay.lifecycle.freezing import freeze
from assay.study.predictions import read_predictions

CELL = {"harness": "predictions", "predictions": "theirs.jsonl"}
ENTRIES = [{"instance_id": "a", "model_patch": "x"}, {"instance_id": "b", "model_patch": None}]


def lines(*entries):
    return "".join(json.dumps(entry) + "\n" for entry in entries)


def test_patches_made_elsewhere_are_graded_at_an_unknown_cost(folder, bubblewrap):
    patches = {
        "t0": GOLD.rstrip(),
        "t1": GOLD.replace("+42", "+41"),
        "t2": "garbage",
        "other": GOLD,
    }
    entries = ({"instance_id": task, "model_patch": patch} for task, patch in patches.items())
    folder.write("theirs.jsonl", lines(*entries))
    cells = {
        "theirs": CELL,
        "ours": {"harness": "shell-loop", "model": "scripted/right", "repeats": 1},
    }
    folder.make(4, sandbox=[bubblewrap], cells=cells, repeats=3)
    assert "theirs has no prediction for 1 task(s)" in folder.assay(
        "run", "results", "results/runs", "results/traces"
    )
    runs = [row for row in folder.table("runs") if row["cell"] == "theirs"]
    assert [(row["verdict"], row["cause"], row["cost_usd"]) for row in runs] == [
        *(("pass", "", ""), ("fail", "", ""), ("apply_error", "", "")),
        ("fail", "no_prediction", ""),
    ]
    assert [row["rate"] for row in folder.table("rates")] == ["0.25", "1"]
    for name in ("costs", "costs_by_phase", "cost_components"):
        assert folder.table(name)[0]["cost_usd"] == "", name
    (contrast,) = folder.table("contrasts")
    assert contrast["concurrent"] == "no" and "with outside patches" in contrast["label"]
    folder.write("theirs.jsonl", lines({"instance_id": "t1", "model_patch": GOLD}))
    assert "its predictions cannot be amended" in folder.assay("amend", "-m", "Better", fails=True)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + lines(*ENTRIES).replace("\n", "\r\n\r\n"),
        json.dumps(ENTRIES, indent=2),
        json.dumps({each["instance_id"]: {"model_patch": each["model_patch"]} for each in ENTRIES}),
    ],
)
def test_each_form_of_file_gives_the_same_patches(text):
    assert read_predictions(text.encode()) == {"a": b"x", "b": b""}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (lines(*ENTRIES, ENTRIES[0]), "line 3 is a second prediction for a"),
        (lines(ENTRIES[0], {"instance_id": "t0", "patch": "x"}), "line 2 .*model_patch"),
        (lines(*ENTRIES), "none of the tasks: it names a, and one task is t0"),
        ("", "holds no prediction"),
    ],
)
def test_a_bad_file_stops_the_freeze(folder, text, message):
    folder.make(cells={"theirs": CELL}).write("theirs.jsonl", text)
    with pytest.raises(AssayError, match=rf"cells.theirs.predictions: .*{message}"):
        freeze(folder.root, 1)


def test_a_file_is_parsed_once_for_all_its_tasks(folder, monkeypatch):
    record = freeze(folder.make().root, 1).record
    digest = record.blobs.put("setup", lines(*ENTRIES).encode()).sha256
    assert predicted.prediction_of(record, digest, "a") == b"x"
    monkeypatch.delattr(predicted, "read_predictions")
    assert [predicted.prediction_of(record, digest, task) for task in "abc"] == [b"x", b"", None]
