"""The author's side of anchors."""

import json
import shutil
from datetime import UTC, datetime

import pytest
from support.anchors import BRANCH, Authority
from support.study import git

from assay.errors import AssayError
from assay.lifecycle.corrections import RunFilter, regrade, void
from assay.lifecycle.freezing import amend, freeze
from assay.lifecycle.invocation import commit_plan
from assay.lifecycle.sealing import checksum, close
from assay.lifecycle.validation import validate_study
from assay.record.anchors import authority as authorities
from assay.record.anchors.checkpoints import checkpoint_paths
from assay.record.anchors.trust import Trust, assess
from assay.record.integrity import anchor, is_anchored
from assay.study.config.reader import Config
from assay.tables.output.provenance import provenance


def test_no_score_precedes_the_witnessed_seal_and_a_fresh_copy_rebuilds_offline(
    folder, authority, remote
):
    folder.make(witnesses=[authority.entry, remote.entry])
    freeze(folder.root, 1)
    hook = remote.path / "hooks/pre-receive"
    hook.parent.mkdir()
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    assert "No run is lost" in folder.assay("run", fails=True)
    state = folder.record().state
    assert (len(state.final), state.scored) == (1, set())
    hook.unlink()
    folder.assay("run")
    assert [row["label"] for row in folder.table("runs")] == ["scripted, witnessed"]
    sent = git(remote.path, "log", "--format=", "--name-only", BRANCH).split()
    assert sent == ["checkpoint"] * len(checkpoint_paths(folder.record()))
    assert assess(folder.record(), Trust((authority.roots,))).label == "time-stamped"
    assert assess(folder.record(), Trust(witnesses=(remote.url,))).label == "witnessed"

    before = folder.files("record") | folder.files("results/tables")
    for name in ("results", ".assay", ".snakemake", "secrets"):
        shutil.rmtree(folder.root / name)
    with remote.down(), authority.down():
        assert "It took this head earlier" in folder.assay("run")
    assert folder.files("record") | folder.files("results/tables") == before

    note = checkpoint_paths(folder.record())[-1].read_bytes().split(b"\n")
    remote.commit(b"\n".join([*note[:2], b"A" * 43 + b"=", *note[3:]]), BRANCH)
    last_line = folder.assay("run", "-n", fails=True).splitlines()[-1]
    assert f"of the witness {remote.url} is not a signed checkpoint" in last_line


def test_analysis_refuses_a_head_that_an_anchor_lacks(author, authority, remote):
    record = author.plan(authority.entry, remote.entry).anchor(1, author.sealed)
    author.write()
    for served in (authority, remote):
        with served.down():
            with pytest.raises(AssayError, match=r"`assay run` goes on\. If it is gone for good"):
                anchor(author.folder.record())
            assert not is_anchored(author.folder.record())
            with pytest.raises(AssayError, match="since it was witnessed"):
                checksum(record.study)
        # The other one took it. Without its receipt, it must be asked again.
        (receipt,) = author.path.glob(f"checkpoints/{author.size}.*")
        receipt.unlink()
    anchor(author.folder.record())
    assert checksum(record.study).ledger.size == author.size


def test_a_witness_that_was_rolled_back_or_emptied_is_refused(author, remote):
    record = author.plan(remote.entry).anchor()
    git(remote.path, "update-ref", BRANCH, f"{BRANCH}^")
    with pytest.raises(AssayError, match="no longer holds record/s/checkpoints/"):
        is_anchored(record)
    git(remote.path, "update-ref", "-d", BRANCH)
    for receipt in author.path.glob("checkpoints/*.git-*"):
        receipt.unlink()
    anchor(record)
    with pytest.raises(AssayError, match="saw the plan before the first run"):
        is_anchored(record)


def test_a_stamp_that_is_lost_or_changed_stops_the_claim(author, authority):
    record = author.plan(authority.entry).anchor()
    assert provenance(record).label == "scripted, time-stamped"
    stamp = next(author.path.glob("checkpoints/1.*.tsr"))
    stamp.write_bytes(stamp.read_bytes()[:-1])
    with pytest.raises(AssayError, match=f"{stamp.name} is not an RFC 3161 response"):
        is_anchored(record)
    stamp.unlink()
    with pytest.raises(AssayError, match="saw the plan before the first run"):
        is_anchored(record)


def test_an_older_copy_buys_nothing_again(author, remote):
    study = author.plan(remote.entry).anchor().study
    author.write(1)
    for path in author.path.glob("checkpoints/*"):
        if path.name.partition(".")[0] != "1":
            path.unlink()
    with pytest.raises(AssayError, match="delete secrets/s/last-signed"):
        commit_plan(study, 1)
    (study.secrets / "last-signed").unlink()
    with pytest.raises(AssayError, match=r"of the witness .* covers"):
        commit_plan(study, 1)
    with remote.down(), pytest.raises(AssayError, match="cannot be reached"):
        commit_plan(study, 1)
    shutil.rmtree(study.record)
    with pytest.raises(AssayError, match=r"of the witness .* covers"):
        freeze(study.root, 1)
    assert not author.folder.record().frozen


def test_nothing_is_frozen_until_each_anchor_answers(folder, authority, remote, monkeypatch):
    folder.make(witnesses=[authority.entry, remote.entry])
    for served in (authority, remote):
        with served.down(), pytest.raises(AssayError, match=f"{served.url}.* Nothing was changed"):
            freeze(folder.root, 1)

    class Stopped(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime(2001, 1, 1, tzinfo=UTC)

    monkeypatch.setattr(authorities, "datetime", Stopped)
    with pytest.raises(AssayError, match="Set its clock"):
        freeze(folder.root, 1)
    assert not folder.record().frozen


def test_each_change_waits_for_the_anchors_and_is_then_held_by_them(author, authority, remote):
    author.plan(authority.entry, remote.entry).anchor()
    folder, root = author.folder, author.folder.root

    def relabel():
        folder.configure(label="pilot")
        amend(root, "A label", 1)

    for kind, change in {
        "amend": relabel,
        "regrade": lambda: regrade(root, RunFilter(cells=("right",)), "Flaky", dry_run=False),
        "void": lambda: void(root, RunFilter(tasks=("t0",)), "Leaked", dry_run=False),
        "close": lambda: close(root, "Enough"),
    }.items():
        size = folder.record().ledger.size
        with remote.down(), pytest.raises(AssayError, match="Nothing was changed"):
            change()
        change()
        record = folder.record()
        assert record.ledger.size == size + 1
        assert json.loads(record.ledger.path.read_bytes().splitlines()[-1])["type"] == kind
        assert is_anchored(record)
    assert assess(record, Trust((authority.roots,))).label == "time-stamped"


def test_dropping_a_witness_keeps_the_runs_and_loses_its_label_for_good(author, authority, remote):
    author.plan(authority.entry, remote.entry).anchor()
    folder = author.folder
    folder.configure(witnesses=[authority.entry])
    with remote.down():
        study_state, _ = amend(folder.root, "The host has closed", 1)
        assert not study_state.to_run and not study_state.to_grade
        assert is_anchored(study_state.record)
    found = provenance(study_state.record)
    assert found.label == "scripted, time-stamped"
    assert found.analysis.startswith("planned")
    folder.configure(witnesses=[remote.entry])
    assert provenance(amend(folder.root, "Back", 1)[0].record).label == "scripted, self-attested"


def test_an_authority_that_changes_its_root_keeps_its_label(author, authority, tmp_path):
    author.plan(authority.entry).anchor()
    with Authority(tmp_path / "renewed", "Renewed") as renewed:
        authority.reply = renewed.reply
        with pytest.raises(AssayError, match="no valid certificate that leads to the roots"):
            regrade(author.folder.root, RunFilter(cells=("right",)), "Flaky", dry_run=False)
        authority.roots.write_text(renewed.roots.read_text())
        record = amend(author.folder.root, "A new root", 1)[0].record
    assert is_anchored(record)
    assert provenance(record).label == "scripted, time-stamped"


def test_a_witness_added_after_the_runs_earns_no_label(finished):
    git(finished.root, "init", "-q", "--bare", "witness.git")
    finished.configure(witnesses=[{"git": "witness.git", "independent": True}])
    record = amend(finished.root, "Late", 1)[0].record
    assert provenance(record).label == "scripted, self-attested"
    assert is_anchored(record)


def test_a_plan_from_before_time_stamps_is_not_taken_for_edited(author, remote):
    record = author.plan(remote.entry).anchor(1)
    git(remote.path, "update-ref", "-d", BRANCH)
    plan = json.loads(record.blobs.get(record.state.plans[0]))
    plan["design"]["witnesses"] = [{"git": remote.url, "independent": True}]
    author.entries[0]["files"][0]["sha256"] = record.blobs.put(
        "plan", json.dumps(plan).encode()
    ).sha256
    author.erase()
    author.anchor(1)
    assert validate_study(author.folder.root).committed


def test_only_the_certificates_of_a_roots_file_reach_the_plan(finished, authority):
    key, root = ((authority.folder / name).read_text() for name in ("root.key", "root.pem"))
    finished.write("roots.pem", f"A comment\n{key}{root}".replace("\n", "\r\n"))
    finished.configure(witnesses=[{"tsa": authority.url, "roots": "roots.pem"}])
    assert Config(finished.root).design({}).witnesses[0].roots == root


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"independent": True}, "witnesses.0: give either `git`, or `tsa` and `roots`"),
        ({"tsa": "http://127.0.0.1/"}, "witnesses.0: give either"),
        ({"git": "w.git", "roots": "r.pem"}, "witnesses.0: give either"),
        ({"tsa": "http://127.0.0.1/", "roots": "r.pem"}, "witnesses.0.roots: r.pem is missing"),
        ({"tsa": "http://127.0.0.1/", "roots": "config/config.yaml"}, "not a file of certificates"),
        ({"tsa": "http://127.0.0.1/?key=sesame", "roots": "r.pem"}, "this is not an http"),
    ],
)
def test_a_mistaken_entry_is_named(folder, entry, cause):
    cells = {"a": {"harness": "shell-loop", "model": "scripted/a"}}
    config = {"study": "s", "tasks": "tasks", "cells": cells, "witnesses": [entry]}
    folder.write("config/config.yaml", json.dumps(config))
    with pytest.raises(AssayError, match=cause):
        Config(folder.root).design({})
