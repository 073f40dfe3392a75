"""A study's tasks, opened for use. Every file is checked against its commitment as it is read."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import unquote, urlsplit

from assay.common.git import is_url
from assay.environments.apply import apply_environment
from assay.errors import AssayError
from assay.grading.hidden_data import DATA, Hidden, commitment
from assay.grading.runner import PreparedTask
from assay.sandboxes.base import Sandbox
from assay.sandboxes.jobs import RuntimeEnvironment
from assay.study.design import Design
from assay.study.layout import Study
from assay.study.operations import Operations
from assay.study.plan import PinnedEnvironment
from assay.study.secrets import SALT, read_secret
from assay.study.tasks import ExternalSource
from assay.tasks import load_kind
from assay.tasks.external import Opened, load_format, place_of
from assay.tasks.release.kind import downloads
from assay.workspaces.task_files import MAX_PROMPT_BYTES, TaskFiles, refuse_large


@dataclass(frozen=True)
class Suite:
    study: Study
    design: Design
    operations: Operations
    sandbox: Sandbox
    pinned_environments: dict[str, PinnedEnvironment]

    def prompt(self, task: str) -> bytes:
        content = self.read(task, "prompt.md")
        if len(content) > MAX_PROMPT_BYTES:  # another format's is no file of its own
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
        environment = self.design.environments[self.design.tasks[task].environment]
        return apply_environment(self.study, environment, self._prepare_without_setup(task))

    def task_files(self, task: str) -> TaskFiles:
        """With no run of its environment's setup."""
        return self._prepare_without_setup(task).task_files

    def _prepare_without_setup(self, task: str) -> PreparedTask:
        spec = self.design.tasks[task]
        repo = self.operations.repos.get(task)
        environment = self.design.environments[spec.environment]
        runtime_env, limits = self.runtime_env(spec.environment), self.design.limits
        read, hidden = partial(self.read, task), self._hidden(task)
        if isinstance(spec.source, ExternalSource):
            opened = Opened(
                self.study, spec.source, repo, read, hidden, environment, runtime_env, limits
            )
            return load_format(spec.kind).prepared(opened)
        task_files = load_kind(spec.kind).task_files(self.study, spec.source, repo, read)
        command = hidden.mark + spec.test if hidden else spec.test
        return PreparedTask(task_files, command, runtime_env, limits, hidden=hidden)

    def runtime_env(self, environment: str) -> RuntimeEnvironment:
        repos = [
            unquote(urlsplit(repo).path) if is_url(repo) else repo
            for repo in sorted({*self.operations.repos.values()})
            if repo.startswith("file://") or not is_url(repo)
        ]
        # Large data is often linked from another disk.
        data = (self._data(name) for name, task in self.design.tasks.items() if DATA in task.files)
        places: tuple[str | Path, ...] = (".", self.operations.tasks, *repos, *data)
        hidden = (*(self.study.root / place for place in places), downloads())
        return RuntimeEnvironment(self.sandbox, self.pinned_environments[environment], hidden)

    def read(self, task: str, name: str) -> bytes:
        spec, path = self.design.tasks[task], self._place(task)
        try:
            if isinstance(spec.source, ExternalSource):
                content = load_format(spec.kind).read(path, task, spec.source, name)
            else:
                refuse_large(path := path / name, self.study.show(path))
                content = path.read_bytes()
        except OSError as error:
            raise AssayError(f"{self.study.show(path)} cannot be read: {error.strerror}.") from None
        self._check(task, name, path, content)
        return content

    def _check(self, task: str, name: str, path: Path, content: bytes) -> None:
        salt = read_secret(self.study, SALT) or b""
        if commitment(salt, task, name, content) != self.design.tasks[task].files[name]:
            raise AssayError(f"{self.study.show(path)} has changed since the plan was frozen.")

    def _place(self, task: str) -> Path:
        return place_of(self.study.root / self.operations.tasks, task)

    def _data(self, task: str) -> Path:
        """All of a foreign task's folder is hidden."""
        whole = isinstance(self.design.tasks[task].source, ExternalSource)
        return self._place(task) if whole else self._place(task) / DATA

    def _hidden(self, task: str) -> Hidden | None:
        if DATA not in self.design.tasks[task].files:
            return None
        folder = self._data(task)
        return Hidden(self.study, folder, partial(self._check, task, DATA, folder))
