"""A default bundle gives no way to confirm a guess at anything that it withholds."""

import gzip
import re
import subprocess

import pytest
from msgspec import UNSET
from msgspec.structs import replace
from record.second_verifier import verify as second_verifier
from support.bundles import every_byte
from support.evidence import finish
from support.study import FIX, GOLD, Folder, shell_cell

from assay.bundles.kinds import is_public
from assay.bundles.publishing import publish
from assay.bundles.verifying import verify
from assay.common.files import fingerprint, sha256
from assay.interop.importing import import_results
from assay.lifecycle import freezing
from assay.record.anchors.trust import Trust
from assay.record.blobs import pack, unpack
from assay.record.entries import blob_of
from assay.study.plan import Plan


def plain_digests(study):
    """Every digest that a reader could work out who had guessed all of the private content."""
    record, found = study.record(), {}
    contents = {
        name: content
        for name, content in study.files(".").items()
        if content and name.split("/")[0] not in ("record", "results", ".assay", "logs")
    }
    for blob in record.state.files:
        if not is_public(blob.kind) and not blob.kind.startswith("plan_"):
            contents[f"{blob.kind} {blob.sha256}"] = record.blobs.get(blob)
    for name, content in contents.items():
        found |= {sha256(it): name for it in (content, gzip.compress(content, 6, mtime=0))}
    for plan, blob in zip(record.plan_history, record.state.plans, strict=True):
        stored = record.decode(blob, Plan)
        whole = replace(plan, hashed=UNSET)
        # A guesser could also put guessed settings into the stored plan, which is public.
        guessed = replace(plan.for_hashing, environments=stored.environments)
        found |= {guessed.config_hash(key): "config hash" for key in plan.design.all_keys()}
        found |= {whole.config_hash(key): f"config hash of {key}" for key in plan.design.all_keys()}
        for name, task in plan.design.tasks.items():
            source = getattr(task.source, "digest", None) or task.source.base
            found |= {source: f"source of {name}", whole.criteria(name): f"criteria of {name}"}
        for each in (*plan.design.environments.values(), *plan.design.cells.values()):
            found[fingerprint(each.env)] = "variables"
    return {digest[:12].encode(): name for digest, name in found.items()}


def confirmable(study, bundle):
    # A witness's receipt is an empty file, so it has the digest of an empty patch.
    haystack = re.sub(rb'\.git-\w+": "\w+', b"", every_byte(bundle))
    return sorted({name for digest, name in plain_digests(study).items() if digest in haystack})


def test_no_plain_digest_of_a_repository_or_evidence_study_is_in_its_bundle(repository, evidence):
    for published in (repository, evidence):
        assert confirmable(published.study, published.closed) == []
        second_verifier(published.study.root / "record/s")
    opened = {name.split()[0] for name in confirmable(repository.study, repository.opened)}
    assert {"tasks/t0/prompt.md", "setup", "source"} < opened


@pytest.mark.parametrize("salted", [True, False])
def test_variables_dockerfiles_and_predictions_are_hidden_only_by_the_salt(
    folder, bubblewrap, blank_figures, monkeypatch, salted
):
    if not salted:  # as 0.3.0 froze a study
        monkeypatch.setattr(freezing, "blob_salt", lambda seed: "")
    folder.write("Dockerfile", "FROM private\n")
    folder.write("theirs.jsonl", '{"instance_id": "t0", "model_patch": "private"}\n')
    environments = {"e": {"dockerfile": "Dockerfile", "host": True, "env": {"PIN": "1234"}}}
    theirs = {"harness": "predictions", "predictions": "theirs.jsonl"}
    cells = {"a": shell_cell(FIX, repeats=2), "b": theirs}
    finish(folder.make(sandbox=bubblewrap, environments=environments, cells=cells))
    out = folder.root.with_name("out")
    publish(folder.root, out)
    found = {name.split()[0] for name in confirmable(folder, out)}
    if salted:
        assert found == set()
    else:
        assert found >= {"patch", "variables", "config", "criteria", "source", "Dockerfile"}
    publish(folder.root, out, ["settings"])
    assert "config hash" not in " ".join(verify(out, Trust()).unchecked)
    second_verifier(folder.root / "record/s")
    twins = [each for key, each in folder.record().state.final.items() if key.cell == "a"]
    assert len({(blob_of(each.files, "patch"), each.grade_files) for each in twins}) == 1
    assert [each.grade.verdict for each in twins] == ["pass", "pass"]


def test_the_files_of_an_import_are_salted_too(finished, tmp_path, blank_figures):
    for _ in range(2):
        said = import_results([str(finished.root)], tmp_path / "new", label=None, cores=1)
    assert "nothing to add" in said
    finish(study := Folder(tmp_path / "new"))
    publish(study.root, tmp_path / "out")
    assert {"patch", "dialogue"} < {*study.record().state.blobs.values()}
    found = {name.split()[0] for name in confirmable(study, tmp_path / "out")}
    assert not found & {"patch", "dialogue", "test_log"}


@pytest.mark.parametrize("kind", ["patch", "calls", "stdout", "a kind that is added later"])
@pytest.mark.parametrize("key", ["", "a key"])
def test_a_blob_comes_back_whole_even_if_it_starts_as_a_salt_does(kind, key):
    for content in (b"", b"{}\n", pack(kind, b"{}\n", "another key")[1]):
        blob, stored = pack(kind, content, key)
        assert unpack(kind, stored) == content and blob.sha256 == sha256(stored)
        assert blob == pack(kind, content, key)[0] != pack(kind, content, "a third key")[0]


def test_git_applies_a_patch_as_it_is_stored(tmp_path):
    (tmp_path / "answer.txt").write_text("0\n")
    stored = pack("patch", GOLD.encode(), "a key")[1]
    subprocess.run(["git", "apply"], input=stored, cwd=tmp_path, check=True)
    assert (tmp_path / "answer.txt").read_text() == "42\n"
