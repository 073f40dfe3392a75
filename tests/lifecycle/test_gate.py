import os
import random

import pytest

from assay.common.files import sha256
from assay.errors import AssayError
from assay.lifecycle.validation import validate_study
from assay.record.integrity import is_anchored
from assay.study import digests

LEDGER = "record/s/ledger.jsonl"


def change_one_byte(path, at):
    """Keeps the size, the mtime and the inode."""
    status = path.stat()
    with path.open("r+b") as file:
        file.seek(at % status.st_size)
        byte = file.read(1)[0]
        file.seek(-1, os.SEEK_CUR)
        file.write(bytes([byte ^ 1]))
    while True:  # until the file system's clock has ticked, which SETTLED_NS is there to wait for
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        if path.stat().st_ctime_ns != status.st_ctime_ns:
            return


def refusal(folder):
    with pytest.raises(AssayError) as caught:
        validate_study(folder.root)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_one_changed_byte_in_any_file_is_named_even_with_its_digest_cached(finished, monkeypatch):
    monkeypatch.setattr(digests, "SETTLED_NS", 0)
    names = {*finished.files("record"), *finished.files("tasks")} - {"record/s/.gitattributes"}
    names = [
        name for name in names if "/locks/" not in name and (finished.root / name).stat().st_size
    ]
    assert len(names) > 25
    for name in names:
        assert validate_study(finished.root).complete
        change_one_byte(finished.root / name, -3)
        assert name in refusal(finished)
        change_one_byte(finished.root / name, -3)


def test_a_changed_byte_anywhere_in_the_ledger_is_refused(finished):
    path = finished.root / LEDGER
    size = path.stat().st_size
    for at in [0, size - 1, *random.Random(1).sample(range(size), 300)]:
        change_one_byte(path, at)
        assert LEDGER in refusal(finished)
        change_one_byte(path, at)


@pytest.mark.parametrize(
    "target",
    [["results/tables"], ["-n"], ["results/tables/rates.csv", "--touch"], ["results/diffs", "-k"]],
)
def test_the_gate_stops_every_invocation_with_one_line(finished, target):
    change_one_byte(finished.root / "tasks/t1/gold.patch", 20)
    lines = finished.assay("run", *target, fails=True).splitlines()
    (line,) = [line for line in lines if not line.startswith("Using workflow specific profile")]
    assert "tasks/t1/gold.patch has changed" in line


@pytest.mark.parametrize("kept", [0, 1, 7, -1])
def test_a_truncated_ledger_is_refused(finished, kept):
    path = finished.root / LEDGER
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:kept]))
    assert f"{LEDGER} is cut short" in refusal(finished)


def test_a_deleted_ledger_is_not_taken_for_a_new_study(finished):
    (finished.root / LEDGER).unlink()
    assert f"{LEDGER} is cut short" in refusal(finished)


def test_truncating_the_head_file_to_match_is_caught_by_the_checkpoint(finished):
    path = finished.root / LEDGER
    lines = path.read_bytes().splitlines(keepends=True)[:-1]
    path.write_bytes(b"".join(lines))
    finished.write("record/s/head", f'[{len(lines)},"{sha256(lines[-1])}"]')
    assert f"covers {len(lines) + 1} entries" in refusal(finished)


def test_a_missing_blob_is_named(finished):
    name = next(iter(finished.files("record/s/blobs")))
    (finished.root / name).unlink()
    assert f"{name} (" in refusal(finished)


def test_an_edit_after_the_first_run_is_refused_with_a_diff_and_the_way_forward(finished):
    finished.configure(repeats=3)
    message = refusal(finished)
    assert "cells.right.repeats: 1 -> 3" in message
    assert "assay amend -m WHY" in message
    assert "new `study` name" in message


def test_comments_paths_addresses_and_the_stop_loss_are_no_edits(finished):
    (finished.root / "tasks").rename(finished.root / "moved")
    unused = {"api": "openai", "base_url": "http://127.0.0.1:1"}
    finished.configure(tasks="moved", limits={"stop_loss_usd": 7}, providers={"unused": unused})
    with (finished.root / "config/config.yaml").open("a") as config:
        config.write("# A comment.\n")
    study_state = validate_study(finished.root)
    assert study_state.complete
    assert is_anchored(study_state.record)


def test_a_record_cannot_be_moved_to_another_name(finished):
    (finished.root / "record/s").rename(finished.root / "record/other")
    finished.configure(study="other")
    assert "record/other is the record of study s" in refusal(finished)
