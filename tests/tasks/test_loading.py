import codecs

import pytest

from assay.errors import AssayError
from assay.study.config.reader import Config
from assay.study.digests import Digests
from assay.study.tasks import Commit
from assay.tasks.loading import load_tasks

GOOD = "repo: ../../repo\nbase: 1234567\ntest: run {report}\n"
RELEASE = f"""\
kind: release
package: p
base: {{version: 1.10, sha256: {"1" * 64}}}
fixed: {{version: 2, sha256: {"2" * 64}}}
test: run {{report}}
tests: [tests]
"""


def load(folder, text=None):
    if text is not None:
        folder.write("tasks/t0/task.yaml", text)
    return load_tasks(Config(folder.root), b"salt", Digests())


def test_task_saved_on_windows_loads(folder):
    text = GOOD + "labels: {python: 3.10}\nfail_to_pass: [a::b]\n"
    loaded = load(folder.make(), codecs.BOM_UTF8 + text.replace("\n", "\r\n").strip().encode())[
        "t0"
    ]
    assert (loaded.repo, loaded.task.source) == ("repo", Commit("1234567"))
    assert (loaded.task.test, loaded.task.labels) == ("run {report}", {"python": "3.10"})
    assert (loaded.declared.fail_to_pass, loaded.declared.pass_to_pass) == (("a::b",), None)


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("git@example.invalid:a/b.git", "git@example.invalid:a/b.git"),
        ("ssh://git@example.invalid:22/b", "ssh://git@example.invalid:22/b"),
        ("../../v1:old", "./v1:old"),
    ],
)
def test_address_is_told_from_path(folder, written, kept):
    assert load(folder.make(), GOOD.replace("../../repo", written))["t0"].repo == kept


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (GOOD + "lables: {}", 4, "did you mean 'labels'"),
        (GOOD + "base: 7654321", 4, "duplicate key"),
        (GOOD + "kind: repositry", 4, "did you mean 'repository'"),
        (GOOD + "environment: pyton", 4, "did you mean 'python'"),
        (GOOD + "fail_to_pass: a::b", 4, "expected a list"),
        (GOOD + "\tlabels: x", 4, "not YAML"),
        (GOOD.replace("1234567", "main"), 2, "not a commit id"),
        (GOOD.replace("1234567", '"1234567\\n"'), 2, "not a commit id"),
        (GOOD.replace(" {report}", ""), 3, "writes JUnit XML to {report}"),
        (GOOD.replace("run {report}", '"\\0 {report}"'), 3, "writes JUnit XML to {report}"),
        (GOOD.replace("../../repo", "HTTPS://hunter2@example.invalid/r"), 1, "no credentials"),
        (GOOD.replace("../../repo", "ftp://me:hunter2@example.invalid/r"), 1, "no credentials"),
        (GOOD.replace("../../repo", '"a\\0"'), 1, "not a path or git URL"),
        ("repo: ../../repo\n", 1, "'test' is missing"),
        ("- repo\n", 1, "expected a mapping"),
        ("test: run {report}\nrepo: ../../repo", 2, "add `base`"),
        ("test: run {report}\nrepo: https://example.invalid/r", 2, "needs `base`"),
        ("test: run {report}\nrepo: ../../nowhere", 2, "there is no folder"),
        ("test: run {report}\nrepo: ..", 2, "agents could read its gold"),
        (RELEASE + "gold: [../x]", 7, "not a path from the top folder"),
    ],
)
def test_mistake_is_named_with_its_file_and_line(folder, text, line, cause):
    with pytest.raises(AssayError) as caught:
        load(folder.make(), text)
    assert str(caught.value).startswith(f"tasks/t0/task.yaml:{line}: ")
    assert cause in str(caught.value)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("name", ["task.yaml", "prompt.md", "gold.patch", "tests.patch"])
def test_every_file_is_required_and_committed_to(folder, name):
    before = load(folder.make())["t0"].task.files
    path = folder.root / "tasks/t0" / name
    path.write_bytes(path.read_bytes() + b"\n")
    assert {key for key, _ in before.items() - load(folder)["t0"].task.files.items()} == {name}
    path.unlink()
    with pytest.raises(AssayError, match=f"tasks/t0/{name} is missing"):
        load(folder)
