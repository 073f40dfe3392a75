import shutil

import pytest
from click.testing import CliRunner
from support.rechained import STORED, Rechained

from assay.cli import main
from assay.lifecycle.freezing import freeze
from assay.record.imports import Run
from assay.record.store import Record
from assay.study.anchors import Witness
from assay.study.layout import Study
from assay.tables.output.registration_page import _address, preregistration


def command(folder, *arguments):
    return CliRunner().invoke(main, ["preregistration", "-d", str(folder.root), *arguments])


def text_of(name):
    return preregistration(Record(Study(STORED / name, "s"))).decode()


@pytest.mark.parametrize("name", sorted(path.name for path in STORED.iterdir()))
def test_it_reads_the_same_before_any_run_as_after_runs_pools_and_amendments(name, tmp_path):
    frozen = Rechained(name, tmp_path)
    del frozen.entries[1:]
    assert preregistration(frozen.open()).decode() == text_of(name)


def test_it_states_the_commitments_the_design_and_what_is_made_up():
    record, text = Record(Study(STORED / "v1-phases", "s")), text_of("v1-phases")
    graded = {key.task: each.grade.criteria for key, each in record.state.final.items()}
    for wanted in (
        f"| Plan hash | `{record.plan_hash}` |",
        f"| Verifier key | {record.state.freeze.key} |",
        f"| Origin | assay/s/{record.plan_hash[:16]} |",
        f"| Analysis code | {record.state.freeze.code.analysis} |",
        f"| t1 | repository |  | `{graded['t1']}` |",
        "| screening | right | 1 | 2 | 1200 |",
        "Phase main takes at most 1 task of those of screening.",
        "| right | wrong | score |  | all | all_graded |  | score |",
        "| score | 1 | Holm |",
        "no result of that family can be significant",
        "**Some models are scripted**",
        "names no outside anchor",
    ):
        assert wanted in text


def test_it_holds_no_private_text_even_where_an_old_plan_does():
    text = text_of("v1")
    assert "command (committed)" in text
    for private in ("http.client", "check.sh", "answer", "127.0.0.1"):
        assert private not in text


def test_it_is_there_from_the_freeze_and_keeps_users_text_as_text(folder):
    cell = {"harness": "shell-loop", "model": "scripted/right", "system_prompt": "Hush-hush"}
    cells = {"a": cell, "b": cell | {"env": {"NAME": "Hush-hush"}}}
    folder.make(cells=cells, label="<b>x</b> | [y](z)")
    assert "not frozen. Run `assay freeze`" in command(folder).output
    first = freeze(folder.root, 1).record.plan_hash
    folder.configure(repeats=3)
    assert "not frozen as it now stands" in command(folder).output
    second = freeze(folder.root, 1).record.plan_hash
    result = command(folder)
    assert (result.exit_code, result.stderr) == (0, "")
    assert f"| Plan hash | `{second}` |\n| Earlier plan, with no run | `{first}` |" in result.stdout
    assert r"\<b\>x\</b\> \| \[y\](z)" in result.stdout
    assert "Hush" not in result.stdout and str(folder.root.parent) not in result.stdout
    command(folder, "-o", str(out := folder.root / "deposit.md"))
    assert out.read_text() == result.stdout


def test_after_the_runs_it_says_that_it_is_too_late_and_what_it_leaves_out(folder):
    shutil.copytree(STORED / "v1", folder.root)
    result = command(folder)
    assert result.stdout == text_of("v1")
    assert "is not to preregister. It leaves out 1 later amendment" in result.stderr


def test_it_is_written_with_the_results(finished):
    written = (finished.root / "results/preregistration.md").read_bytes()
    assert written == preregistration(finished.record())


def test_the_plan_of_imported_results_is_no_preregistration(imported):
    text = preregistration(imported([Run("t", cell, score=1) for cell in "ab"])).decode()
    assert text.startswith("# Analysis plan") and "This is not a preregistration" in text
    assert "Stopping rule" not in text


def test_imports_that_the_plan_already_holds_are_owned_up_to(tmp_path):
    early = Rechained("v1", tmp_path)
    early.entries[1:] = [early.entry("amend")]
    assert "**Some results are imported**" in preregistration(early.open()).decode()


def test_the_detectable_effect_is_that_of_the_largest_family(tmp_path):
    def enlarge(plan):
        for part in (plan["design"]["tasks"], plan["tests"]):
            part.update({f"t{n}": part["t0"] for n in range(34)})
        plan["design"]["phases"] = {}

    forged = Rechained("v1-phases", tmp_path)
    del forged.entries[1:]
    forged.edit_blob(forged.entries[0]["files"][0], enlarge)
    # A paired t test needs 34 pairs for half a standard deviation.
    assert "about\n20 points at 80% power" in preregistration(forged.open()).decode()


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("https://me:token@host.example/w.git?key=1", "https://host.example/w.git"),
        ("me@host.example:w.git", "host.example:w.git"),
        ("../w.git", "a folder on the author's machine"),
        ("file:///home/me/w.git", "a folder on the author's machine"),
    ],
)
def test_a_witness_is_named_without_its_login_or_a_local_path(address, shown):
    assert _address(Witness(address)) == shown
