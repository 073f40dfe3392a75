"""The kind `repository`: code at a git commit or in a plain folder, with a gold and tests."""

from assay.common.git import is_url
from assay.errors import AssayError
from assay.grading.hidden_data import DATA
from assay.grading.runner import PreparedTask
from assay.study.tasks import Commit, Folder
from assay.study.yaml.file import Schema, load_schema
from assay.tasks.checkouts import GOLD_PATCH, TESTS_PATCH, check_out, digest_folder
from assay.tasks.kind import Description, FoundTask, TaskKind, declared_tests
from assay.tasks.suite import OpenTask


class RepositoryKind(TaskKind):
    files = (GOLD_PATCH, TESTS_PATCH)

    def schema(self) -> Schema:
        schema: Schema = load_schema("task")["$defs"]["repository"]
        return schema

    def describe(self, task: FoundTask) -> Description:
        settings = task.settings
        source = Commit(settings["base"].lower()) if "base" in settings else _plain_folder(task)
        return Description(source, declared_tests(settings), settings["test"], settings["repo"])

    def prepare(self, task: OpenTask) -> PreparedTask:
        return task.with_test_command(check_out(task.study, task.spec.source, task.repo, task.read))


def _plain_folder(task: FoundTask) -> Folder:
    """Identify code that is in no repository, unless its folder would give the answer away."""
    repo = (task.path / task.settings["repo"]).resolve()
    if is_url(task.settings["repo"]):
        raise AssayError("a git repository needs `base`, the commit that agents start from.")
    if not repo.is_dir():
        raise AssayError(f"there is no folder {repo}.")
    if task.path.resolve().is_relative_to(repo):
        raise AssayError(f"{repo} holds the task itself, so agents could read its gold.")
    if "{hidden}" in task.settings["test"] and (task.path / DATA).resolve().is_relative_to(repo):
        raise AssayError(f"{repo} holds the task's hidden data, so agents could read it.")
    return Folder(digest_folder(repo, task.digests))
