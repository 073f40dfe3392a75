import os
import signal
import subprocess

import pytest
import yaml
from support.history import COMMAND, RUNNER, assay, described, feature, results, task_folders
from support.study import Folder, shell_cell, wait_until

from assay.execution.block import run_block
from assay.execution.grade_block import grade_block
from assay.lifecycle.invocation import prepare_invocation
from assay.lifecycle.rehearsal import Terms
from assay.lifecycle.rehearsing import prepare_rehearsal
from assay.lifecycle.sealing import seal
from assay.record.store import Record
from assay.study.config.reader import Config
from assay.tables.data.analysis import Analysis
from assay.tables.frames import build_table

pytestmark = pytest.mark.usefixtures("bubblewrap")


def mine(repo, study, *more, **options):
    return assay("mine", repo.root, "--into", study.root, "--test", COMMAND, *more, **options)


def configure(study, **changes):
    """As a user would, leaving the drafted contrasts as they are written."""
    config = study.root / "config/config.yaml"
    kept = config.read_text().splitlines(keepends=True)
    start = kept.index("cells:\n")
    config.write_text("".join([*kept[:start], yaml.safe_dump(changes), *kept[start + 3 :]]))


def rehearse(folder):
    """The workflow's own steps, without the start of a process for each."""
    record = prepare_invocation(Config(prepare_rehearsal(folder.root, Terms())).study, 1).record
    for block in record.plan.design.blocks():
        run_block(record.study, block)
    seal(record.study, "main")
    for block in record.plan.design.blocks():
        grade_block(record.study, block)
    return Analysis(Record(record.study))


def test_a_python_project_goes_from_a_clone_to_a_sensitivity_table(repo, folder):
    code = "def double(x):\n    return x + 2\n"
    test = "from calc import *\n\ndef test_two():\n    assert double(2) == 4\n"
    repo.commit("Start", {"src/calc/__init__.py": code, "tests/test_calc.py": test})
    code, test = code.replace("+", "*"), f"{test}\ndef test_three():\n    assert double(3) == 6\n"
    files = {"src/calc/__init__.py": code, "tests/test_calc.py": test}
    fix = repo.commit("Double any number (#4)", files, day="2026-02-03")
    case = "import unittest, calc\nclass T(unittest.TestCase):\n    def test_half(self):\n"
    files = {
        "src/calc/__init__.py": f"{code}\ndef halve(x):\n    return x / 2\n",
        "tests/test_half.py": f"{case}        self.assertEqual(calc.halve(4), 2)\n",
    }
    added = repo.commit("Divide by two", files)
    before = Folder(repo.root).files("")

    assert "2 mined task(s): 1 flagged white_box" in assay("mine", repo.root, "--into", folder.root)

    assert Folder(repo.root).files("") == before
    rows, tasks = results(folder.root / "tasks"), folder.root / "tasks"
    assert [rows[fix][each] for each in ("fail_to_pass", "pass_to_pass", "detail")] == [
        "1",
        "1",
        "",
    ]
    task = tasks / rows[fix]["task"]
    assert str(described(task)["published"]) == "2026-02-03"
    assert (task / "prompt.md").read_text().endswith("\n\nDouble any number\n")
    assert f"{rows[added]['task']}  white_box: its tests use halve" in assay(
        "prompts", "-d", folder.root
    )

    qualified = folder.files(".assay/qualified")
    fixes_one = shell_cell("sed -i 's/x + 2/x * 2/' src/calc/__init__.py")
    configure(folder, cells={"claude": fixes_one, "codex": shell_cell("true")})
    analysis = rehearse(folder)
    assert folder.files(".assay/qualified") == qualified
    found = build_table(analysis, "contrasts")
    assert (list(found.n_tasks), list(found.difference)) == ([2, 1, 2], [0.5, 1, 0.5])
    found = build_table(analysis, "panels").query("by == 'white_box' and cell == 'claude'")
    assert dict(zip(found.value, found.rate, strict=True)) == {"no": 1, "yes": 0}


def test_no_change_is_mined_twice_and_each_drop_has_its_reason(repo, folder):
    wanted = {repo.commit("Start", {"run.sh": RUNNER, "src/old": "1\n"}): "no_base"}
    repo.git("checkout", "-qb", "apart")
    wanted[repo.commit("Write a", {"src/a": "1\n"}, day="2025-12-01")] = "no_test_change"
    wanted[repo.commit("Test a", feature("a"))] = "no_code_change"
    wanted[branch := repo.merge("apart", "Merge branch 'apart'")] = "kept"
    repo.git("checkout", "-qb", "whole")
    picked = repo.commit("Add b", feature("b"))
    wanted[repo.commit("Add more", {"src/more": "1\n"})] = "no_test_change"
    wanted[repo.commit("Test more", feature("more"))] = "no_code_change"
    repo.git("checkout", "-q", "main")
    first = repo.commit("Add b here too", feature("b") | {"tests/also": "true"})
    wanted[repo.merge("whole", "Merge branch 'whole'")] = "mined_already"
    repo.git("checkout", "-qb", "one")
    wanted[repo.commit("Add c", feature("c"))] = "kept"
    wanted[repo.merge("one", "Merge branch 'one'")] = "mined_already"
    wanted[repo.commit("=Tidy", {"src/x": "", "tests/old": "true"})] = "base_passes"
    wanted[repo.commit("Try", {"src/y": "", "tests/y": "false"})] = "gold_fails"

    output = mine(repo, folder)

    rows = results(folder.root / "tasks")
    assert {rows.pop(each)["result"] for each in (first, picked)} == {"kept", "mined_already"}
    assert {commit: row["result"] for commit, row in rows.items()} == wanted
    assert "1  base_passes     no test fails without the fix" in output
    assert "'=Tidy" in [row["subject"] for row in rows.values()]
    task = folder.root / "tasks" / rows[branch]["task"]
    assert str(described(task)["published"]) == "2025-12-01"
    assert (task / "prompt.md").read_text().endswith("\n\nWrite a\n\nTest a\n")
    assert len(task_folders(folder.root / "tasks")) == 3
    assert len(list(folder.root.glob(".assay/snapshots/[!.]*"))) == 3


def test_mining_again_adds_new_commits_and_leaves_the_users_edits(repo, folder, capfd):
    repo.commit("Start", {"run.sh": RUNNER})
    for name in "ab":
        repo.commit(f"Add {name}", feature(name))
    repo.commit("Tidy", {"src/x": "", "tests/x": "true"})
    mine(repo, folder)
    edited, removed = task_folders(folder.root / "tasks")
    (edited / "prompt.md").write_text("My own words.\n")
    subprocess.run(["rm", "-r", removed], check=True)
    repo.commit("Add c", feature("c"))
    capfd.readouterr()

    assay("mine", repo.root, "-d", folder.root, "--into", "tasks", "--test", COMMAND)

    assert "Trying 1 " in capfd.readouterr().err
    assert (edited / "prompt.md").read_text() == "My own words.\n"
    assert described(edited)["labels"]["prompt"] == "edited"
    assert not removed.exists()
    assert len(task_folders(folder.root / "tasks")) == 2
    (folder.root / "tasks/mined.csv").unlink()
    edited = edited.rename(edited.with_name("renamed"))
    mine(repo, folder)
    assert (edited / "prompt.md").read_text() == "My own words.\n"
    assert len(task_folders(folder.root / "tasks")) == 3


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_mining_goes_on_where_it_was(
    repo, folder, number, capfd, tmp_path, monkeypatch
):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    repo.commit("Start", {"run.sh": RUNNER})
    for name in "ab":
        repo.commit(f"Add {name}", feature(name))
    folder.root.mkdir()
    tasks = folder.root / "tasks"
    hanging = f"if [ -e tests/b ]; then touch hung; sleep 600; fi; {COMMAND}"
    process = folder.start("mine", repo.root, "--into", ".", "--test", hanging, "-c", "1")
    wait_until(lambda: any(tmp_path.glob("assay-*/assay-*/workspace/hung")))
    os.killpg(process.pid, number)
    output, _ = process.communicate()
    assert process.returncode and "Traceback" not in output

    mine(repo, folder)

    assert "Trying 1 " in capfd.readouterr().err
    assert [row["result"] for row in results(tasks).values()].count("kept") == 2
    assert len(task_folders(tasks)) == 2


def test_the_repositorys_code_runs_only_in_a_sandbox(repo, folder, tmp_path):
    repo.commit("Start", {"run.sh": f"touch '{tmp_path}/ran'\n"})
    repo.commit("Add a", feature("a"))
    output = mine(repo, folder, fails=True)
    assert "wrote no JUnit XML" in output and "No task came of it" in output
    folder.configure(sandbox=["none"])
    assert "list a sandbox other than none" in mine(repo, folder, fails=True)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["missing"], "There is no folder"),
        (["."], "is not a git repository"),
        (["my app/src"], "with --path src"),
        (["https://me:secret@host.invalid/app"], "no credentials"),
        (["my app", "--revision", "nope"], "has no commit nope"),
        (["my app", "--test", "make test"], "--test needs {report}"),
        (["my app", "--path", "lib"], "Check --path"),
        (["my app", "--since", "2099-01-01"], "They run from 2026-01-01"),
        (["my app"], "has no Python or Node tests"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(repo, monkeypatch, arguments, said):
    repo.commit("Start", feature("a"))
    monkeypatch.chdir(repo.root.parent)
    output = assay("mine", *arguments, "--into", "study", fails=True)
    assert said in output and "secret" not in output
    assert not (repo.root.parent / "study").exists()
