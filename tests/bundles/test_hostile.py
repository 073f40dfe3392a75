import gzip
import hashlib
import os
import shutil

import pytest
from support import bundles
from support.bundles import manifest_of
from support.rechained import Rechained

from assay.bundles import record as bundled
from assay.bundles.folder import Folder
from assay.bundles.trees import restore_tree
from assay.bundles.verifying import verify
from assay.errors import AssayError
from assay.record.anchors.checkpoints import sign_head
from assay.record.anchors.trust import Trust
from assay.record.entries import Blob
from assay.study.layout import Study


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    with bundles.blank_figures():
        return bundles.publish_stored("v1-phases", tmp_path_factory.mktemp("honest"))


@pytest.fixture
def bundle(honest, copy):
    return copy(honest)


@pytest.fixture
def forged(tmp_path):
    return Rechained("v1-phases", tmp_path / "forged")


def refusal(bundle, forged=None):
    """With `forged` as its record, under a key of the forger's."""
    if forged:
        record = forged.open()
        sign_head(record)
        shutil.rmtree(bundle / "record")
        shutil.copytree(forged.root / "record", bundle / "record")
        with manifest_of(bundle) as manifest:
            manifest["ledger_head"] = record.ledger.head
    with pytest.raises(AssayError, match=r"^Refused ") as raised:
        verify(bundle, Trust())
    said = str(raised.value)
    assert said.isprintable() and len(said) < 2000
    return said


@pytest.mark.parametrize("path", ["../outside", "/outside", "results/../../outside", ".git/config"])
def test_a_path_in_the_manifest_stays_within_the_bundle(bundle, path):
    with manifest_of(bundle) as manifest:
        manifest["files"][path] = "0" * 64
    assert "not a path within the bundle" in refusal(bundle)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"study": "../s"}, "$.study"),
        ({"files": {"matplotlibrc": "0" * 64}}, "matplotlibrc was added"),
        ({"format": 2}, "upgrade"),
        ({"included": ["secrets"]}, "does not know"),
        ({"tools": {"assay": "1; reboot", "analysis": "0", "libraries": {}}}, "$.tools.assay"),
        ({"padding": "x" * (17 << 20)}, "larger than the limit"),
    ],
    ids=["study", "settings", "format", "kind", "version", "size"],
)
def test_an_odd_manifest_is_refused(bundle, change, cause):
    with manifest_of(bundle) as manifest:
        manifest |= change
    assert cause in refusal(bundle)


@pytest.mark.parametrize("make", [os.mkfifo, lambda path: path.symlink_to("../head")])
@pytest.mark.parametrize("name", ["record/s/ledger.jsonl", "results/\x1b[2J\nVerified"])
def test_only_plain_files_are_read(bundle, name, make):
    (bundle / name).unlink(missing_ok=True)
    make(bundle / name)
    assert "not a plain file" in refusal(bundle)


def test_a_huge_line_is_refused(bundle):
    ledger = bundle / "record/s/ledger.jsonl"
    os.truncate(ledger, 65 << 20)
    assert "longer than" in refusal(bundle)
    os.truncate(ledger, 3 << 30)
    assert "larger than the limit" in refusal(bundle)


def test_a_blobs_digest_is_never_a_path(bundle, forged):
    forged.entry("finish")["files"][0]["sha256"] = "../../../../outside"
    assert "not a SHA-256 digest" in refusal(bundle, forged)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda it: it["tasks"].update({"../t": it["tasks"]["t0"]}), "not a plain name"),
        (lambda it: it["tasks"]["t0"]["files"].update({"../f": "0"}), "not a plain name"),
        (lambda it: it["tasks"]["t0"]["source"].update(base="--help"), "not a plain name"),
        (lambda it: it.update(study="../s"), "not a plain name"),
        (lambda it: it["cells"]["right"].update(repeats=10**12), "repeats or packets outside"),
        (
            lambda it: it.update(
                cells={f"c{n}": it["cells"]["right"] for n in range(400)}, phases={}
            ),
            "79,800 contrasts",
        ),
        (
            lambda it: it.update(
                cells={f"c{n}": it["cells"]["right"] | {"repeats": 1000} for n in range(600)},
                phases={},
            ),
            "1,200,000 runs",
        ),
        (lambda it: it["phases"]["screening"].update(source="main"), "does not hold together"),
    ],
)
def test_a_plan_that_names_a_path_or_has_no_end_is_refused(bundle, forged, change, cause):
    forged.edit_blob(forged.entries[0]["files"][0], lambda plan: change(plan["design"]))
    assert cause in refusal(bundle, forged)


def test_a_record_that_stops_before_its_last_grades_is_refused(bundle, forged):
    del forged.entries[forged.entries.index(forged.entry("grade", -1)) :]
    assert "not complete" in refusal(bundle, forged)


def test_a_blob_is_not_unpacked_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(bundled, "MAX_BYTES", 1 << 20)
    bomb = gzip.compress(bytes(2 << 20))
    blob = Blob("transcript", hashlib.sha256(bomb).hexdigest())
    blobs = bundled.ShownBlobs(Study(tmp_path, "s"), {blob}, {})
    blobs.path(blob).parent.mkdir(parents=True)
    blobs.path(blob).write_bytes(bomb)
    with pytest.raises(AssayError, match="unpacks to more than"):
        blobs.get(blob)


@pytest.mark.parametrize(
    "listing", [b"""{"'../escaped'": "'x'"}""", b"""{"'up'": "'..'", "'up/escaped'": "'x'"}"""]
)
def test_a_listing_lays_out_nothing_beyond_its_folder(tmp_path, listing):
    with pytest.raises(AssayError, match="the listing of data/t"):
        restore_tree(listing, Folder(tmp_path), "data/t", tmp_path / "target")
    assert not (tmp_path / "escaped").is_symlink()
