"""A study's tasks, opened for use. Every file is checked against its commitment as it is read."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from assay.common.files import fingerprint, sha256
from assay.common.git import is_url
from assay.environments.apply import apply_environment
from assay.errors import AssayError
from assay.grading.hidden_data import DATA, HiddenData, commitment
from assay.grading.runner import PreparedTask
from assay.sandboxes.base import Sandbox
from assay.sandboxes.jobs import RuntimeEnvironment
from assay.study.cells import Limits
from assay.study.design import Design
from assay.study.environments import Environment
from assay.study.layout import Study
from assay.study.operations import Operations
from assay.study.plan import PinnedEnvironment
from assay.study.secrets import PROMPT, SALT, read_secret
from assay.study.tasks import Task
from assay.study.yaml.file import YamlFile
from assay.tasks import load_kind
from assay.tasks.checkouts import patch_writing, snapshot_of_files
from assay.tasks.downloads import downloads
from assay.tasks.exit_code import ExitCodeJudge
from assay.workspaces.task_files import MAX_PROMPT_BYTES, TaskFiles, refuse_large

if TYPE_CHECKING:
    from assay.tasks.kind import TaskKind


@dataclass(frozen=True)
class Suite:
    """The tasks of a design, with the sandbox and the environments that they run in."""

    study: Study
    design: Design
    operations: Operations
    sandbox: Sandbox
    pinned_environments: dict[str, PinnedEnvironment]

    def open(self, task: str) -> "OpenTask":
        return OpenTask(self, task)

    def kind_of(self, task: str) -> "TaskKind":
        return load_kind(self.design.tasks[task].kind)

    def prompt(self, task: str) -> bytes:
        """Return a task's prompt as UTF-8 text with LF line endings."""
        content = self.read(task, PROMPT)
        if len(content) > MAX_PROMPT_BYTES:  # a kind may make its prompt from other files
            raise AssayError(f"its prompt is larger than the limit of {MAX_PROMPT_BYTES >> 20} MB.")
        try:
            text = content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise AssayError(f"its prompt.md is not UTF-8, at byte {error.start}.") from None
        if "\0" in text:
            raise AssayError("its prompt.md holds NUL bytes. Save it as UTF-8 text.")
        if not text.strip():
            raise AssayError("its prompt.md is empty.")
        return text.replace("\r\n", "\n").encode()

    def prepared(self, task: str) -> PreparedTask:
        """Make a task ready to stage and test. The first call may fetch code and run a setup."""
        opened = self.open(task)
        return apply_environment(self.study, opened.environment, opened.kind.prepare(opened))

    def task_files(self, task: str) -> TaskFiles:
        """Return a task's code and patches, without running its environment's setup."""
        return self.kind_of(task).prepare(self.open(task)).task_files

    def runtime_env(self, environment: str) -> RuntimeEnvironment:
        """Return an environment, with every host folder that could give an answer away hidden."""
        repos = [
            unquote(urlsplit(repo).path) if is_url(repo) else repo
            for repo in sorted({*self.operations.repos.values()})
            if repo.startswith("file://") or not is_url(repo)
        ]
        # Large data is often linked from another disk.
        tasks = self.design.tasks
        data = (self.hidden_folder(name) for name in tasks if DATA in tasks[name].files)
        places: tuple[str | Path, ...] = (".", self.operations.tasks, *repos, *data)
        hidden = (*(self.study.root / place for place in places), downloads())
        return RuntimeEnvironment(self.sandbox, self.pinned_environments[environment], hidden)

    def read(self, task: str, name: str) -> bytes:
        """Return one of the files that the plan commits to."""
        spec, path = self.design.tasks[task], self.path(task)
        file = path if spec.is_whole else path / name
        try:
            if not spec.is_whole:
                refuse_large(file, self.study.show(file))
            content = self.kind_of(task).read_committed(path, task, spec.source, name)
        except OSError as error:
            raise AssayError(f"{self.study.show(file)} cannot be read: {error.strerror}.") from None
        self.check(task, name, file, content)
        return content

    def check(self, task: str, name: str, path: Path, content: bytes) -> None:
        """Raise unless `content` is what the plan commits to under this name."""
        salt = read_secret(self.study, SALT) or b""
        if commitment(salt, task, name, content) != self.design.tasks[task].files[name]:
            raise AssayError(f"{self.study.show(path)} has changed since the plan was frozen.")

    def path(self, task: str) -> Path:
        """Return a task's folder, or the file of records that holds it."""
        return self.kind_of(task).locate(self.study.root / self.operations.tasks, task)

    def hidden_folder(self, task: str) -> Path:
        """Return the folder that only the task's grader may see."""
        return self.path(task) if self.design.tasks[task].is_whole else self.path(task) / DATA


@dataclass(frozen=True)
class OpenTask:
    """One task of a plan, as its kind is given it."""

    suite: Suite
    name: str

    @property
    def study(self) -> Study:
        return self.suite.study

    @property
    def spec(self) -> Task:
        """What the plan holds of it."""
        return self.suite.design.tasks[self.name]

    @property
    def kind(self) -> "TaskKind":
        return self.suite.kind_of(self.name)

    @property
    def repo(self) -> str | None:
        """Where its code is: a URL, or a path from the study's folder."""
        return self.suite.operations.repos.get(self.name)

    @property
    def environment(self) -> Environment:
        return self.suite.design.environments[self.spec.environment]

    @property
    def limits(self) -> Limits:
        return self.suite.design.limits

    @cached_property
    def runtime_env(self) -> RuntimeEnvironment:
        return self.suite.runtime_env(self.spec.environment)

    @cached_property
    def hidden(self) -> HiddenData | None:
        """The data that only its grader sees, checked against the plan."""
        if DATA not in self.spec.files:
            return None
        folder = self.suite.hidden_folder(self.name)
        return HiddenData(self.study, folder, partial(self.suite.check, self.name, DATA, folder))

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The values of its task.yaml, with the defaults of its kind's own keys."""
        if (schema := self.kind.schema()) is None:
            return {}
        self.read("task.yaml")
        path, rules = self.suite.path(self.name) / "task.yaml", self.kind.settings
        defaults = {name: rule["default"] for name, rule in rules.items() if "default" in rule}
        return defaults | YamlFile(path, self.study.show(path)).read(schema)

    def read(self, name: str) -> bytes:
        """Return prompt.md, task.yaml or one of its kind's `files`, checked against the plan."""
        if name not in self.spec.files:
            raise AssayError(f"the kind {self.spec.kind} must list {name} in `files` to read it.")
        return self.suite.read(self.name, name)

    def with_test_command(self, task_files: TaskFiles) -> PreparedTask:
        """Prepare a task whose own test command writes JUnit XML."""
        command = self.hidden.mark + self.spec.test if self.hidden else self.spec.test
        return PreparedTask(task_files, command, self.runtime_env, self.limits, hidden=self.hidden)

    def graded_by(
        self,
        command: str,
        *,
        solution: Mapping[str, bytes],
        start: Mapping[str, bytes] | None = None,
    ) -> PreparedTask:
        """Prepare a task that is solved when a shell command exits with 0.

        The agent starts with the files of `start`. Writing those of `solution` over them must
        solve the task. The command runs on the agent's files in a fresh sandbox, where `{hidden}`
        stands for the task's own folder.
        """
        start = start or {}
        contents = fingerprint({name: sha256(content) for name, content in start.items()})
        snapshot = snapshot_of_files(self.study, ("files", contents), lambda: start)
        task_files = TaskFiles(snapshot, patch_writing(snapshot, solution), b"")
        return PreparedTask(
            task_files,
            self.hidden.mark + command if self.hidden else command,
            self.runtime_env,
            self.limits,
            hidden=self.hidden,
            judge=ExitCodeJudge(),
        )
