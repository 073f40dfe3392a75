"""A package's own kind of task, and the boundary around each of Assay's kinds."""

import ast
import os
import re
from pathlib import Path

import pytest
from support.study import shell_cell

import assay
from assay.errors import AssayError
from assay.lifecycle.freezing import freeze
from assay.study.config.reader import Config
from assay.study.digests import Digests
from assay.tasks import ENTRY_POINTS, KINDS, load_kind
from assay.tasks.kind import TaskKind
from assay.tasks.loading import load_tasks

TOY = """
from assay import TaskKind

class Shout(TaskKind):
    files = ("text.txt",)
    settings = {"output": {"type": "string", "default": "loud.txt"}}

    def prepare(self, task):
        text, output = task.read("text.txt"), task.settings["output"]
        return task.graded_by(
            f"tr a-z A-Z < {{hidden}}/text.txt | cmp - {output}",
            start={"text.txt": text},
            solution={output: text.upper()},
        )

class Marked(Shout):
    marker = "text.txt"

    def read(self, path, task, source, name):
        return b"Shout it." if name == "prompt.md" else super().read(path, task, source, name)

    def prepare(self, task):
        return task.graded_by("test -e loud.txt", solution={"loud.txt": b""})

class Incomplete(TaskKind):
    pass
"""
OFFERS = {
    "shout": "toy_kinds:Shout",
    "marked": "toy_kinds:Marked",
    "repository": "toy_kinds:Shout",
}


@pytest.fixture
def install(tmp_path_factory, monkeypatch, folder):
    """Lay a package out as an installer would, for this process and for the study's commands."""

    def install(offers=OFFERS):
        site = tmp_path_factory.mktemp("site")
        (info := site / "toy_kinds-1.0.dist-info").mkdir()
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: toy_kinds\nVersion: 1.0\n")
        lines = (f"{name} = {target}\n" for name, target in offers.items())
        (info / "entry_points.txt").write_text(f"[{ENTRY_POINTS}]\n{''.join(lines)}")
        (site / "toy_kinds.py").write_text(TOY)
        monkeypatch.syspath_prepend(site)
        folder.env["PYTHONPATH"] = os.fspath(site)
        load_kind.cache_clear()
        return site

    yield install
    load_kind.cache_clear()


def add_task(folder, name, settings=""):
    folder.write(f"tasks/{name}/task.yaml", f"kind: shout\n{settings}")
    folder.write(f"tasks/{name}/prompt.md", "Write text.txt out in capitals.\n")
    folder.write(f"tasks/{name}/text.txt", f"private words of {name}\n")


def load(folder):
    return load_tasks(Config(folder.root), b"salt", Digests())


def test_a_packages_kind_is_run_tabled_published_and_regraded(
    folder, install, bubblewrap, tmp_path
):
    site = install()
    cells = {
        "gold": {"harness": "shell-loop", "model": "scripted/right"},
        "half": shell_cell("tr a-z A-Z < text.txt > loud.txt"),
        "idle": shell_cell("cat /assay/hidden/text.txt > loud.txt"),
    }
    folder.make(0, sandbox=["bubblewrap"], cells=cells)
    add_task(folder, "t0")
    add_task(folder, "t1", "output: other.txt\n")
    folder.assay("run", "tables")
    passed = {
        (row["cell"], row["task"]) for row in folder.table("runs") if row["verdict"] == "pass"
    }
    assert len(folder.table("runs")) == 6
    assert passed == {("gold", "t0"), ("gold", "t1"), ("half", "t0")}

    bundle = str(tmp_path / "bundle")
    folder.assay("publish", bundle, "--open")
    assert Path(bundle, "tasks/t0/task-kind.py").read_text() == TOY
    assert "6 verdicts: the same" in folder.assay("verify", bundle, "--regrade")

    (site / "toy_kinds.py").write_text(TOY.replace("| cmp -", "| true"))
    assert "the code of the task kind shout has changed" in folder.assay("run", fails=True)

    del folder.env["PYTHONPATH"]  # A reader needs the package only to regrade.
    folder.assay("verify", bundle)
    assert "no package here offers it" in folder.assay("verify", bundle, "--regrade", fails=True)


def test_a_packages_kind_must_qualify(folder, install):
    install()
    add_task(folder.make(0), "t0")
    folder.write("tasks/t0/text.txt", "LOUD ALREADY\n")
    folder.write("tasks/t0/task.yaml", "kind: shout\noutput: text.txt\n")
    folder.configure(sandbox=["bubblewrap"])
    with pytest.raises(AssayError, match="t0: its base already passes"):
        freeze(folder.root, 1)


def test_a_packages_format_is_found_by_its_marker_beside_other_tasks(folder, install):
    install()
    folder.make(1).write("tasks/bare/text.txt", "words\n")
    assert {name: it.task.kind for name, it in load(folder).items()} == {
        "t0": "repository",
        "bare": "marked",
    }


@pytest.mark.parametrize(
    ("task_yaml", "said"),
    [
        ("kind: shuot\n", r"task.yaml:1.*'shuot' is not known.*shout"),
        ("kind: whisper\n", r"task.yaml:1.*'whisper' is not known.*package installed"),
        ("kind: shout\noutpt: x\n", r"task.yaml:2.*unknown key.*output"),
        ("kind: harbor\n", r"task.yaml:1.*has no task.yaml"),
    ],
)
def test_a_mistake_in_a_task_of_any_kind_names_its_line(folder, install, task_yaml, said):
    install()
    add_task(folder.make(0), "t0")
    folder.write("tasks/t0/task.yaml", task_yaml)
    with pytest.raises(AssayError, match=said):
        load(folder)


@pytest.mark.parametrize(
    ("target", "said"),
    [
        ("toy_kinds:Incomplete", "fails to load.*prepare"),
        ("toy_kinds:Absent", "fails to load"),
        ("builtins:dict", "not a subclass of TaskKind"),
    ],
)
def test_a_broken_kind_is_named(install, target, said):
    install({"broken": target})
    with pytest.raises(AssayError, match=f"task kind broken .*{said}"):
        load_kind("broken")


@pytest.mark.parametrize("name", ["data/text.txt", "hidden", "settings"])
def test_a_kind_cannot_list_a_file_that_could_not_be_published(name):
    with pytest.raises(ValueError, match="plain name"):
        type("Nested", (TaskKind,), {"files": (name,)})


def test_a_package_cannot_replace_one_of_assays_kinds(install):
    install()
    assert type(load_kind("repository")).__name__ == "RepositoryKind"


# These show what only a design with packets has, or are the commands that make such a design.
MAY_IMPORT_EVIDENCE = {
    "tables/definitions/packets.py",
    "tables/output/run_files.py",
    "report/attachments.py",
    "lifecycle/decomposing.py",
    "cli/planning.py",
}
# The record's format says that a design has packets if its tasks are of the kind `evidence`.
MAY_NAME_EVIDENCE = {"study/design.py", "study/config/evidence.py"}


def kinds_asked_about(source):
    """Return the kinds whose folders a module imports, and those whose names it compares."""
    imported, compared = set(), set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = (f"{getattr(node, 'module', '')}.{each.name}" for each in node.names)
            imported.update(re.findall(r"assay\.tasks\.(\w+)", " ".join(names)))
        elif isinstance(node, ast.Compare | ast.MatchValue):
            for part in ast.walk(node):
                if isinstance(part, ast.Constant | ast.Name):
                    is_name = isinstance(part, ast.Name)
                    compared.add(part.id.isupper() and part.id.lower() if is_name else part.value)
    return imported & KINDS.keys(), compared & KINDS.keys()


@pytest.mark.parametrize(
    ("source", "found"),
    [
        ("from assay.tasks.harbor.kind import REWARD", ({"harbor"}, set())),
        ("def f():\n from assay.tasks import kattis", ({"kattis"}, set())),
        ("import assay.tasks.release.kind", ({"release"}, set())),
        ("task.kind in ('swebench', 'other')", (set(), {"swebench"})),
        ("task.kind != EVIDENCE", (set(), {"evidence"})),
        ("match task.kind:\n case 'harbor': pass", (set(), {"harbor"})),
        ("from assay.tasks.kind import TaskKind\nrelease == 1", (set(), set())),
    ],
)
def test_the_boundary_check_sees_imports_and_comparisons(source, found):
    assert kinds_asked_about(source) == found


def test_nothing_outside_a_kinds_folder_imports_it_or_compares_its_name():
    package, importers, comparers = Path(assay.__file__).parent, set(), set()
    for path in package.rglob("*.py"):
        name = path.relative_to(package).as_posix()
        imported, compared = kinds_asked_about(path.read_text())
        importers |= {(name, it) for it in imported if not name.startswith(f"tasks/{it}/")}
        comparers |= {(name, it) for it in compared if not name.startswith(f"tasks/{it}/")}
    assert importers - {(name, "evidence") for name in MAY_IMPORT_EVIDENCE} == set()
    assert comparers - {(name, "evidence") for name in MAY_NAME_EVIDENCE} == set()
