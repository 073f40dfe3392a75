from types import SimpleNamespace

import pytest

from assay.errors import AssayError
from assay.study.config.reader import Config
from assay.study.digests import Digests
from assay.tasks.downloads import downloads
from assay.tasks.loading import load_tasks
from assay.tasks.suite import Suite


def open_suite(folder, repo="repo"):
    config = Config(folder.root)
    design = SimpleNamespace(tasks={"t0": load_tasks(config, b"", Digests())["t0"].task})
    operations = SimpleNamespace(tasks="tasks", repos={"t0": repo})
    return Suite(config.study, design, operations, None, {"python": None})


def test_prompt_is_the_same_however_it_was_saved(folder):
    folder.make().write("tasks/t0/prompt.md", "\ufeffFix\r\ncafé")
    assert open_suite(folder).prompt("t0") == "Fix\ncafé".encode()


@pytest.mark.parametrize(
    ("saved", "cause"), [(b" \n", "is empty"), (b"caf\xe9", "at byte 3"), (b"a\0b\0", "NUL bytes")]
)
def test_unusable_prompt_is_named(folder, saved, cause):
    folder.make().write("tasks/t0/prompt.md", saved)
    with pytest.raises(AssayError, match=cause):
        open_suite(folder).prompt("t0")


def test_file_that_changed_or_went_after_the_plan_is_refused(folder):
    suite = open_suite(folder.make())
    path = folder.write("tasks/t0/prompt.md", "Other")
    with pytest.raises(AssayError, match=r"tasks/t0/prompt\.md has changed"):
        suite.prompt("t0")
    path.unlink()
    with pytest.raises(AssayError, match=r"tasks/t0/prompt\.md cannot be read"):
        suite.prompt("t0")


def test_every_place_that_holds_a_fix_is_hidden(folder, tmp_path):
    repo = tmp_path / "a repo"
    hidden = open_suite(folder.make(), repo.as_uri()).runtime_env("python").hidden
    assert set(hidden) == {folder.root, folder.root / "tasks", repo, downloads()}
