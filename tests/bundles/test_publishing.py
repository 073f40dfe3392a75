import base64
import csv
import shutil
import subprocess

import pytest
from click.testing import CliRunner
from support import bundles
from support.bundles import IN_EVIDENCE, IN_REPOSITORY, contents, every_byte, found_in
from support.evidence import finish
from support.rechained import STORED
from support.study import git

from assay.bundles import kinds
from assay.bundles.publishing import publish
from assay.bundles.verifying import verify
from assay.cli import main
from assay.errors import AssayError
from assay.lifecycle.freezing import amend, freeze
from assay.record.anchors.trust import Trust
from assay.tables.output.writing import write_tables


def markers(planted, *included):
    return {marker for kind in included or planted for marker in planted[kind]}


def test_a_default_bundle_holds_nothing_planted_and_an_open_one_holds_it_all(repository, evidence):
    for published, planted in ((repository, IN_REPOSITORY), (evidence, IN_EVIDENCE)):
        assert found_in(published.closed, planted) == set()
        assert found_in(published.opened, planted) == markers(planted)
    assert b"planted-patch" in (repository.opened / "results/report.html").read_bytes()
    assert b"<svg" in every_byte(repository.closed / "results")


def test_no_bundle_holds_a_secret_an_address_of_a_provider_or_a_path(repository):
    root = repository.study.root
    seeds = [(root / "secrets/s" / name).read_bytes() for name in ("salt", "signing-key")]
    provider = repository.study.record().operations.providers["shop"].base_url
    texts = [text.encode() for text in (bundles.API_KEY, provider, str(root.parent))]
    spelled = [
        each for seed in seeds for each in (seed, seed.hex().encode(), base64.b64encode(seed))
    ]
    for haystack in map(every_byte, (repository.closed, repository.opened)):
        assert [secret for secret in (*texts, *spelled) if secret in haystack] == []


def test_a_bundles_tables_are_the_studys_own_but_for_withheld_text(repository, evidence, copy):
    for published, differing in ((repository, ["amendments"]), (evidence, [])):
        names = sorted(path.stem for path in published.closed.glob("results/tables/*.csv"))
        write_tables(published.study.record(), names)

        def unlike(bundle, own=published.study.root, names=names):
            paths = {name: f"results/tables/{name}.csv" for name in names}
            return [
                n for n, p in paths.items() if (bundle / p).read_text() != (own / p).read_text()
            ]

        assert (unlike(published.closed), unlike(published.opened)) == (differing, [])
        assert (
            contents(published.closed)["extracts.json"]
            == contents(published.opened)["extracts.json"]
        )
    with (repository.closed / "results/tables/tool_outputs.csv").open() as table:
        assert any(int(row["tool_calls"]) for row in csv.DictReader(table))


def test_an_embargo_is_opened_by_kind_in_place_and_never_closed_again(
    evidence, copy, blank_figures
):
    study, out = copy(evidence.study.root), copy(evidence.closed)
    (out / ".git").mkdir()
    (out / ".git/HEAD").write_text("kept")
    publish(study, out, ["prompts", "gold"])
    assert found_in(out, IN_EVIDENCE) == markers(IN_EVIDENCE, "prompts", "gold")
    before = contents(out)
    with pytest.raises(AssayError, match="already shows prompts"):
        publish(study, out, ["gold"])
    assert contents(out) == before
    publish(study, out, kinds.KINDS)
    assert contents(out) == contents(evidence.opened) | {".git/HEAD": b"kept"}
    assert not list(out.parent.glob(".*"))


def test_a_bundle_survives_git_whatever_its_source_tells_git(repository, copy, tmp_path):
    (tmp_path / ".gitignore").write_text("results/\n*.csv\n")
    bundle = copy(repository.opened)
    git(tmp_path, "init", "-q")
    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "-qm", "A bundle")
    git(tmp_path, "clone", "-q", "--config", "core.autocrlf=true", ".", "clone")
    assert contents(tmp_path / "clone" / bundle.name) == contents(bundle)


def test_the_readmes_shell_lines_check_the_opened_files(repository, copy):
    bundle = copy(repository.opened)
    script = (bundle / "README.md").read_text().split("```sh\n")[2].partition("```")[0]
    assert subprocess.run(["sh", "-c", script], cwd=bundle).returncode == 0
    (bundle / "tasks/t0/gold.patch").write_text("another")
    assert subprocess.run(["sh", "-c", script], cwd=bundle, capture_output=True).returncode == 1


def test_a_folder_with_anything_else_in_it_is_left_alone(repository, evidence, copy, tmp_path):
    study, mine = evidence.study.root, copy(evidence.closed)
    (mine / "notes.txt").write_text("mine")
    for out, cause in {
        mine: "notes.txt was added",
        tmp_path: "is no bundle",
        repository.closed: "another study",
        study / "tasks/out": "lies within tasks",
    }.items():
        with pytest.raises(AssayError, match=cause):
            publish(study, out)
    assert (mine / "notes.txt").exists()


def test_an_unfinished_study_is_not_published(folder):
    freeze(folder.make().root, 1)
    with pytest.raises(AssayError, match="assay run"):
        publish(folder.root, folder.root / "out")
    assert not (folder.root / "out").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [(bundles.CANARY, "holds a canary"), (bundles.API_KEY, "holds the value of SHOP_KEY")],
)
def test_a_canary_or_key_in_a_public_place_stops_the_publication(
    repository, copy, monkeypatch, blank_figures, text, cause
):
    monkeypatch.setenv("SHOP_KEY", bundles.API_KEY)
    study = type(repository.study)(copy(repository.study.root))
    study.configure(witnesses=[])
    amend(study.root, f"Pasted by mistake: {text}", 1)
    finish(study)
    with pytest.raises(AssayError, match=cause) as refusal:
        publish(study.root, study.root / "out")
    assert text not in str(refusal.value)
    assert not any(study.root.glob("out")) and not any(study.root.glob(".*.draft"))


def test_new_analysis_code_is_recorded_before_it_is_published(evidence, monkeypatch, tmp_path):
    monkeypatch.setattr("assay.bundles.publishing.analysis_pin", lambda: "newer")
    with pytest.raises(AssayError, match="analysis code has changed"):
        publish(evidence.study.root, tmp_path / "out")


def test_an_unknown_kind_of_blob_is_private_and_operations_always_are():
    assert not kinds.shows_blob("new", kinds.KINDS.keys() - {"other"})
    assert kinds.shows_blob("new", kinds.KINDS) and not kinds.shows_blob("operations", kinds.KINDS)


def test_a_plan_that_holds_its_own_text_needs_the_authors_leave(folder):
    shutil.copytree(STORED / "v1", folder.root)
    with pytest.raises(AssayError, match="`--include commands,settings`"):
        publish(folder.root, folder.root / "out", ["gold"])
    with pytest.raises(AssayError, match="needs secrets/s/salt"):
        publish(folder.root, folder.root / "out", kinds.KINDS)


@pytest.mark.parametrize(
    ("name", "said"), [("v1", "halted"), ("v1-phases", "with voids"), ("v1-evidence", "fixture")]
)
def test_a_stored_record_is_published_and_verified(name, said, tmp_path, blank_figures):
    verified = str(verify(bundles.publish_stored(name, tmp_path), Trust()))
    assert said in verified and "bundle.json is not signed" in verified
    assert "but the record names" in verified


def test_an_imported_study_is_published_and_verified_from_the_command_line(tmp_path, blank_figures):
    def assay(*arguments):
        done = CliRunner().invoke(main, list(map(str, arguments)))
        return done.exit_code, done.output

    (tmp_path / "runs.csv").write_text("task,cell,score\nx,a,1\nx,b,0\ny,a,1\ny,b,1\n")
    study, out = tmp_path / "study", tmp_path / "out"
    assert assay("import", tmp_path / "runs.csv", "--into", study)[0] == 0
    finish(bundles.Folder(study))
    assert "did you mean" in assay("publish", "-d", study, out, "--include", "glod")[1]
    assert assay("publish", "-d", study, out, "--open")[0] == 0
    status, said = assay("verify", out)
    assert status == 0 and "Label: self-attested" in said and "imported" in said
    (out / "results/tables/rates.csv").write_text("edited")
    status, said = assay("verify", out)
    assert status == 1 and "results/tables/rates.csv has changed" in said
