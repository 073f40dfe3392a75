"""One test for each row of the threat table in docs/reference/provenance.md."""

import json
import shutil
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.anchors import BRANCH
from support.study import git

from assay.common.files import sha256
from assay.errors import AssayError
from assay.lifecycle.validation import validate_study
from assay.record.anchors.checkpoints import checkpoint_paths, sign_head
from assay.record.anchors.trust import Trust, assess
from assay.record.audit import audit
from assay.record.entries import Start, blob_of
from assay.record.integrity import anchor, is_anchored, verify
from assay.record.store import Record
from assay.study.layout import Study


def read(folder, trust):
    """As a reader does. Returns the label."""
    record = Record(Study(folder.root, "s"))
    verify(record)
    audit(record)
    return assess(record, trust).label


@pytest.fixture
def trust(author, authority, remote):
    """An honest study with both anchors, and what its reader has from its registration."""
    record = author.plan(authority.entry, remote.entry).anchor()
    trust = Trust((authority.roots,), (remote.url,), (record.state.freeze.key,), record.plan_hash)
    assert read(author.folder, trust) == "witnessed"
    return trust


def sign_and_stamp_again(author, remote, *sizes):
    """With the real key and the real authority, but out of the witness's sight."""
    author.erase()
    with remote.down():
        for size in sizes or (1, author.sealed, author.size):
            with pytest.raises(AssayError, match=r"The witness .* cannot be reached"):
                author.anchor(size)


def refused(author, trust, cause):
    with pytest.raises(AssayError, match=cause):
        read(author.folder, trust)


def test_an_edited_deleted_moved_or_torn_line_breaks_the_chain(author, trust):
    ledger = author.path / "ledger.jsonl"
    first, second, third, *rest, last = ledger.read_bytes().splitlines(keepends=True)
    edited = last.replace(b'"time": "', b'"time": "1')
    for lines, cause in (
        ([first, second.replace(b"cores", b"corps"), third, *rest, last], "line 2 "),
        ([first, third, *rest, last], "line 2 is out of order"),
        ([first, third, second, *rest, last], "line 2 is out of order"),
        ([first, second, third, *rest, last[:-1]], "is cut short"),
    ):
        ledger.write_bytes(b"".join(lines))
        refused(author, trust, cause)
    ledger.write_bytes(b"".join([first, second, third, *rest, edited]))
    (author.path / "head").write_text(json.dumps([author.size, sha256(edited)]))
    refused(author, trust, f"checkpoints/{author.size} is not a signed checkpoint")


def test_a_cut_ledger_is_caught_by_its_checkpoint_and_else_by_the_witness(author, trust):
    author.write(author.sealed)
    refused(author, trust, f"checkpoints/{author.size} covers {author.size} entries")
    for path in author.path.glob(f"checkpoints/{author.size}*"):
        path.unlink()
    assert read(author.folder, replace(trust, witnesses=())) == "time-stamped"
    refused(author, trust, f"of the witness .* covers {author.size} entries")


def test_an_outsider_who_chains_again_cannot_sign(author, trust):
    offline, last = replace(trust, witnesses=()), author.path / f"checkpoints/{author.size}"
    author.improve_a_verdict()
    author.write()
    refused(author, offline, "is not a signed checkpoint")
    for path in author.path.glob(f"checkpoints/{author.size}*"):
        path.unlink()
    refused(author, offline, f"no signed checkpoint covers .* from line {author.sealed + 1}")
    with pytest.raises(AssayError, match="does not extend what its key last signed"):
        anchor(author.folder.record())
    shutil.copy(author.path / f"checkpoints/{author.sealed}", last)
    refused(author, offline, "under another name")
    last.unlink()
    shutil.rmtree(author.folder.root / "secrets")
    sign_head(author.folder.record())  # with a new key, which it enters in the ledger
    refused(author, offline, "not a key that you gave")


def test_an_author_who_rewrites_signs_and_stamps_again_passes_all_but_the_witness(
    author, trust, remote
):
    author.improve_a_verdict()
    sign_and_stamp_again(author, remote)
    assert validate_study(author.folder.root, thorough=True).complete
    assert read(author.folder, replace(trust, witnesses=())) == "time-stamped"
    refused(author, trust, "of the witness .* is not a signed checkpoint")
    with pytest.raises(AssayError, match=r"of the witness .* is not a signed checkpoint"):
        is_anchored(author.folder.record())
    # Git takes the rival as an ordinary commit, and the first stays below it.
    remote.commit(checkpoint_paths(author.folder.record())[-1].read_bytes(), BRANCH)
    refused(author, trust, "of the witness .* is not a signed checkpoint")


def test_a_swapped_patch_is_caught_by_its_hash(author, trust):
    record = author.folder.record()
    patch = next(filter(None, (blob_of(run.files, "patch") for run in record.state.runs())))
    record.blobs.path(patch).write_bytes(b"A better patch.\n")
    refused(author, trust, r"\(patch\) has changed")


def test_changed_gold_is_caught_by_the_plan_and_a_rewritten_plan_by_the_witness(
    author, trust, authority, remote
):
    gold = author.folder.root / "tasks/t0/gold.patch"
    gold.write_bytes(gold.read_bytes() + b"\n")
    with pytest.raises(AssayError, match=r"gold\.patch has changed"):
        validate_study(author.folder.root)
    grade = author.of_type("grade")[0]["body"]
    pinned, grade["criteria"] = grade["criteria"], sha256(b"Other gold")
    sign_and_stamp_again(author, remote, author.size)
    refused(author, Trust(), "criteria")
    grade["criteria"] = pinned
    author.plan(authority.entry, remote.entry, seed="a kinder order")
    sign_and_stamp_again(author, remote)
    assert read(author.folder, Trust(trust.tsa_roots)) == "time-stamped"
    refused(author, Trust(plan_hash=trust.plan_hash), "No plan of this record has the hash")
    refused(author, Trust(witnesses=trust.witnesses), "of the witness .* is not a signed")


def test_a_second_try_is_refused_if_logged_and_unseen_if_swapped_in_before_the_seal(
    author, authority, remote
):
    author.plan(authority.entry, remote.entry).anchor(1)
    author.write(author.sealed - 1)
    record = author.folder.record()
    key, first = next(iter(record.state.final.items()))
    with pytest.raises(AssayError, match="only infrastructure failures are retried"):
        record.ledger.append(Start(key, 2, first.start.config_hash))
    output = author.of_type("finish")[0]["files"][0]
    output["sha256"] = record.blobs.put(output["kind"], b"From a second try.\n").sha256
    author.anchor(author.sealed, author.size)
    assert read(author.folder, Trust((authority.roots,), (remote.url,))) == "witnessed"


def test_a_study_run_twice_is_caught_under_one_name_and_not_under_two(author, trust, remote):
    author.erase()
    for entry in author.entries[1:]:
        entry["time"] = entry["time"].replace("+00:00", "Z")
    with pytest.raises(AssayError, match=f"of the witness .* covers {author.sealed} entries"):
        author.anchor()
    # The first run took another name, and was dropped.
    git(remote.path, "branch", "-m", "assay/s", "assay/first-try")
    author.erase()
    record = author.anchor()
    found = assess(record, trust)
    assert found.label == "witnessed"
    assert any("also holds 1 other study name" in each for each in found.unchecked)


def test_a_rewrite_passes_if_the_witnesss_administrator_joins_in_unless_it_has_a_mirror(
    author, trust, remote, tmp_path
):
    git(tmp_path, "clone", "-q", "--mirror", remote.url, "mirror.git")
    git(remote.path, "update-ref", "-d", BRANCH)
    author.improve_a_verdict()
    author.erase()
    author.anchor()
    assert read(author.folder, trust) == "witnessed"
    mirrored = replace(trust, witnesses=(remote.url, str(tmp_path / "mirror.git")))
    refused(author, mirrored, r"mirror\.git is not a signed checkpoint")


def test_nothing_catches_fabrication_or_a_private_rehearsal(author, authority, remote):
    """These runs were made and scored before the plan was anchored, and one verdict is invented."""
    author.improve_a_verdict()
    record = author.plan(authority.entry, remote.entry).anchor()
    found = assess(record, Trust((authority.roots,), (remote.url,)))
    assert found.label == read(author.folder, Trust((), (remote.url,))) == "witnessed"
    assert any("fabricated output" in each for each in found.unchecked)


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for name, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(each, (*path, name))
    else:
        yield path


def change(entry, path):
    *within, name = path
    for step in within:
        entry = entry[step]
    old = entry[name]
    if isinstance(old, str):
        entry[name] = old[:-1] + ("1" if old.endswith("0") else "0")
    else:
        entry[name] = not old if isinstance(old, bool) else (old or 0) + 1


@pytest.mark.parametrize("effort", ["none", "chains", "deletes checkpoints", "signs"])
def test_any_entry_changed_dropped_or_swapped_is_refused(author, effort):
    """By a reader who has the author's public key, and no anchor."""
    record = author.plan().anchor()
    trust, honest = Trust(keys=(record.state.freeze.key,)), json.dumps(author.entries)
    lines = record.ledger.path.read_bytes().splitlines(keepends=True)
    kept = {path: path.read_bytes() for path in (*checkpoint_paths(record), author.path / "head")}
    assert assess(record, trust).label == "self-attested"
    shutil.rmtree(author.folder.root / "secrets")
    places = st.integers(0, author.size - 1)

    @settings(max_examples=80)
    @given(st.sampled_from(["change", "drop", "swap"]), places, places, st.data())
    def attempt(action, at, other, data):
        entries, order = json.loads(honest), list(range(author.size))
        tampered = list(lines)
        if action == "change":
            paths = [path for path in leaves(entries[at]) if path not in (("seq",), ("prev",))]
            change(entries[at], data.draw(st.sampled_from(paths)))
            chained = {name: json.loads(lines[at])[name] for name in ("seq", "prev")}
            tampered[at] = json.dumps(entries[at] | chained).encode() + b"\n"
        elif action == "drop":
            del order[at]
        else:
            other = other if other != at else at - 1
            order[at], order[other] = order[other], order[at]
        for path in author.path.glob("checkpoints/*"):
            path.unlink()
        for path, content in kept.items():
            path.write_bytes(content)
        author.entries = [entries[index] for index in order]
        if effort == "none" or not author.entries[0]["files"]:
            record.ledger.path.write_bytes(b"".join(tampered[index] for index in order))
        else:
            author.write()
        if effort in ("deletes checkpoints", "signs"):
            for path in checkpoint_paths(record):
                if int(path.name) > min(at, other % author.size if action == "swap" else at):
                    path.unlink()
        with pytest.raises(AssayError):
            if effort == "signs":
                sign_head(Record(record.study))
            assess(Record(record.study), trust)

    attempt()
