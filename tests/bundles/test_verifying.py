import csv
import json
import socket
import subprocess
from pathlib import Path

import pytest
from support.bundles import contents, forge, manifest_of

from assay.bundles.opening import open_bundle
from assay.bundles.verifying import verify
from assay.errors import AssayError
from assay.record.anchors.trust import Trust, assess


def refusal(bundle, trust=None):
    with pytest.raises(AssayError) as raised:
        verify(bundle, trust or Trust())
    return str(raised.value)


def test_with_no_roots_it_starts_nothing_writes_nothing_and_believes_no_claim(
    repository, monkeypatch
):
    def forbidden(*arguments, **_):
        raise AssertionError(arguments)

    monkeypatch.setattr(subprocess.Popen, "__init__", forbidden)
    monkeypatch.setattr(socket.socket, "connect", forbidden)
    before = contents(repository.closed)
    verified = verify(repository.closed, Trust())
    assert contents(repository.closed) == before
    assert verified.label == "self-attested"
    assert "the tables say witnessed, but your roots confirm only self-attested" in str(verified)
    unchecked = " ".join(verified.unchecked)
    assert "The scoring itself" in unchecked and "(until transcripts are opened)" in unchecked


def test_the_label_is_the_one_that_the_readers_roots_earn(repository, blank_figures):
    stamped = verify(repository.opened, Trust(tsa_roots=(repository.authority.roots,)))
    assert stamped.label == "time-stamped" and "Warning" in str(stamped)
    witnessed = verify(repository.opened, Trust(witnesses=(repository.remote.url,)))
    assert witnessed.label == "witnessed" and "Warning" not in str(witnessed)
    assert "author's word" not in str(witnessed)
    assert "No plan of this record" in refusal(repository.opened, Trust(plan_hash="0" * 64))


def test_a_change_to_any_file_is_refused_by_name(repository, copy):
    bundle = copy(repository.opened)
    files = contents(bundle)
    # One of each sort: the rest are checked by the same lines.
    sorts = {"/".join(name.split("/")[:2]).rstrip("0123456789abcdef"): name for name in files}
    names = {*sorts.values(), *(name for name in files if name.startswith("tasks/"))}
    assert {"bundle.json", "openings", "README.md"} < names
    for name in sorted(names - {"bundle.sig"}):
        (bundle / name).write_bytes(files[name] + b" ")
        said = refusal(bundle)
        assert name.split("/")[0] in said, said
        (bundle / name).write_bytes(files[name])


@pytest.mark.parametrize(
    "name", ["notes.txt", "record/s/checkpoints/1.git-00", "record/s/blobs/00/00"]
)
def test_an_added_file_is_refused(evidence, copy, name):
    path = copy(evidence.closed) / name
    path.parent.mkdir(exist_ok=True)
    path.write_text("added")
    assert f"{name} was added" in refusal(path.parents[name.count("/")])


def test_a_bundle_that_was_looked_at_in_the_finder_still_opens(evidence, copy, tmp_path):
    bundle = copy(evidence.closed)
    for folder in (bundle, *filter(Path.is_dir, bundle.rglob("*"))):
        (folder / ".DS_Store").write_bytes(b"\0")
    assert open_bundle(bundle, tmp_path).manifest.study == "s"


def test_edits_are_refused_even_if_the_manifest_agrees(evidence, copy, blank_figures):
    bundle = copy(evidence.closed)
    forge(bundle, "results/tables/evidence.csv", lambda text: text.replace(b"0.666", b"0.966"))
    forge(bundle, "results/tables/rates.csv", None)
    forge(bundle, "results/report.html", lambda page: page.replace(b"self-attested", b"witnessed"))
    forge(bundle, "README.md", lambda text: text + b"Run this script.")
    forge(bundle, "results/preregistration.md", lambda text: text + b"As we foresaw.")
    forge(bundle, "results/more.html", lambda _: b"added")
    said = refusal(bundle)
    for name in ("evidence.csv", "rates.csv (missing)", "report.html", "README.md", "more.html"):
        assert name in said
    assert "preregistration.md" in said and "No known change" not in said


def test_a_difference_under_other_versions_is_refused_with_the_way_to_settle_it(
    evidence, copy, blank_figures
):
    bundle = copy(evidence.closed)
    forge(bundle, "results/tables/rates.csv", lambda text: text + b"\n")
    with manifest_of(bundle) as manifest:
        manifest["tools"] |= {"assay": "0.0.1", "libraries": {"numpy": "1.0", "malware": "1"}}
    said = refusal(bundle)
    assert "does not give results/tables/rates.csv" in said and "Assay 0.0.1 (you have" in said
    assert "under that Assay with `numpy==1.0`." in said


def test_numbers_that_were_the_authors_word_are_checked_once_their_blobs_are_open(evidence, copy):
    def more_requests(text):
        extracts = json.loads(text)
        for key in (key for key in extracts["numbers"] if key.startswith("corpus")):
            extracts["numbers"][key][0] += 1
        return json.dumps(extracts).encode()

    bundle = copy(evidence.opened)
    forge(bundle, "extracts.json", more_requests)
    assert "misstates the corpus_requests blob" in refusal(bundle)


def test_withheld_calls_must_add_up_to_the_ledgers_usage(repository, copy):
    bundle = copy(repository.closed)
    forge(
        bundle,
        "extracts.json",
        lambda text: text.replace(b'"output_tokens":1000', b'"output_tokens":1'),
    )
    assert "misstates the calls" in refusal(bundle)


def test_a_blob_that_its_kind_should_bring_cannot_be_left_out(evidence, copy):
    bundle = copy(evidence.closed)
    with manifest_of(bundle) as manifest:
        manifest["included"] = ["answers"]
    assert "is missing" in refusal(bundle)


def test_a_plan_that_was_replaced_before_the_runs_does_not_pass_for_theirs(repository):
    record = repository.study.record()
    first, second = (assess(record, Trust(plan_hash=plan.sha256)) for plan in record.state.plans)
    assert any("was replaced before the first run" in each for each in first.unchecked)
    assert any("comes before every run" in each for each in second.checked)
    with (repository.closed / "results/tables/execution.csv").open() as table:
        rows = {row["item"]: row["as_planned"] for row in csv.DictReader(table)}
    assert (rows["at the first run"], rows["in force"]) == ("false", "true")
