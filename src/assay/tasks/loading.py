"""Finds a study's tasks, asks each one's kind to describe it, and commits to its files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from assay.common.files import is_junk_file
from assay.errors import AssayError, printable
from assay.grading.hidden_data import DATA, commitment, list_digests
from assay.grading.qualification import DeclaredTests
from assay.study.canaries import Canary, read_canaries
from assay.study.config.dates import read_day
from assay.study.config.reader import Config
from assay.study.digests import Digests
from assay.study.layout import Study
from assay.study.secrets import PROMPT, opening
from assay.study.tasks import ExternalSource, Source, Task
from assay.study.yaml.file import YamlFile, suggest
from assay.tasks import DEFAULT_KIND, KINDS, kind_names, load_kind
from assay.tasks.checkouts import locate_repo
from assay.tasks.kind import (
    KIND_CODE,
    PLAIN_NAME,
    SETTINGS,
    SUITE,
    FoundTask,
    Refused,
    has_task_yaml,
)
from assay.tasks.suite_file import SuiteFile, own_environments
from assay.workspaces.task_files import refuse_large

_TASK_YAML = "task.yaml"


@dataclass(frozen=True)
class Loaded:
    """A task as a plan will hold it, with what stays out of the plan."""

    task: Task
    repo: str | None
    """A URL, or a path from the study's folder."""
    declared: DeclaredTests


def load_tasks(config: Config, salt: bytes, digests: Digests) -> dict[str, Loaded]:
    """Load the study's tasks, by name. One error lists all those that their kinds refuse."""
    root = config.study.root / config.tasks_path
    if not root.exists():
        raise config.file.error(("tasks",), f"there is no folder {root}.")
    formats = _find_tasks(config.study, root)
    if not formats:
        raise config.file.error(("tasks",), f"{root} holds no task folder.")
    suite_file, loader = SuiteFile(config, formats), _Loader(config, root, salt, digests)
    loaded, refusals = {}, []
    for name in config.sample(suite_file.chosen()):
        if not PLAIN_NAME.fullmatch(name):
            shown = printable(config.study.show(root / name))
            raise AssayError(f"{shown}: name a task with letters, digits and . _ - + @ = , only.")
        try:
            if kind := formats[name]:
                loaded[name] = loader.in_format(name, kind, suite_file)
            else:
                loaded[name] = loader.from_task_yaml(name)
        except Refused as refusal:
            refusals.append(f"\n  {name}: {printable(str(refusal))}")
    if refusals:
        raise AssayError(
            f"{len(refusals)} task(s) of {config.tasks_path} cannot be run as they are. "
            f"To leave one out, list it under `exclude` in {SUITE}.{''.join(refusals)}"
        )
    return loaded


def canaries_of(config: Config, folder: Path) -> tuple[Canary, ...]:
    """Read a task's canaries from its task.yaml. A plan holds only commitments to them."""
    file, _, settings = _read_task_yaml(config.study, folder)
    return _canaries(file, settings)


def _find_tasks(study: Study, root: Path) -> dict[str, str | None]:
    """Return each task's kind, or None where its task.yaml is to say."""
    entries = root.iterdir() if root.is_dir() else ()
    visible = (path for path in entries if path.name[0] != "." and not is_junk_file(path.name))
    folders = list(filter(Path.is_dir, visible))
    if folders and all(map(has_task_yaml, folders)):  # so no other kind need be imported
        return dict.fromkeys(folder.name for folder in folders)
    kinds = kind_names()

    def recognise(path: Path) -> dict[str, str | None]:
        for kind in () if has_task_yaml(path) else kinds:
            try:
                if tasks := load_kind(kind).find(path):
                    return dict.fromkeys(tasks, kind)
            except Refused as refusal:
                raise AssayError(f"{study.show(path)}: {refusal}") from None
        return {}

    return recognise(root) or {
        folder.name: next(iter(recognise(folder).values()), None) for folder in folders
    }


def _read_task_yaml(study: Study, folder: Path) -> tuple[YamlFile, str, dict[str, Any]]:
    """Return the file, the kind that it names, and its values as that kind's schema reads them."""
    file = YamlFile(folder / _TASK_YAML, study.show(folder / _TASK_YAML))
    any_task = {"type": "object", "properties": {"kind": {"type": "string"}}}
    kind = file.read(any_task).get("kind", DEFAULT_KIND)
    if kind not in KINDS and kind not in kind_names():
        known = (name for name in kind_names() if name not in KINDS or load_kind(name).schema())
        cause = f"{kind!r} is not known to Assay or to a package installed beside it"
        raise file.error(("kind",), f"{cause}; {suggest(kind, known)}")
    if (schema := load_kind(kind).schema()) is None:
        raise file.error(
            ("kind",), f"a {kind} task is known by its own files, and has no task.yaml."
        )
    return file, kind, file.read(schema)


def _canaries(file: YamlFile, settings: dict[str, Any]) -> tuple[Canary, ...]:
    return read_canaries(file, ("canaries",), settings.get("canaries", []))


@dataclass(frozen=True)
class _Loader:
    config: Config
    root: Path
    salt: bytes
    digests: Digests

    def from_task_yaml(self, name: str) -> Loaded:
        """Load a task that has a task.yaml, where every error can name its line."""
        study, folder = self.config.study, self.root / name
        file, kind, settings = _read_task_yaml(study, folder)
        environment = self._named_environment(file, settings.get("environment"))
        parts = (_TASK_YAML, PROMPT, *load_kind(kind).files)
        files = {part: self._commit_to_file(name, part) for part in parts}
        found = FoundTask(name, folder, settings, self.digests)
        try:
            description = load_kind(kind).describe(found)
        except Refused:
            raise
        except (AssayError, OSError) as error:
            raise file.error(("repo",) if "repo" in settings else (), str(error)) from None
        if isinstance(description.source, ExternalSource):
            files |= self._commit_to_whole(found, kind, description.source)
        elif "{hidden}" in description.test:
            try:
                listing = list_digests(folder / DATA, self.digests)
            except AssayError as error:
                raise file.error(("test",), str(error)) from None
            files[DATA] = commitment(self.salt, name, DATA, listing)
        day = settings.get("published")
        task = Task(
            kind,
            description.source,
            environment,
            description.test,
            files | self._commit_to_code(found, kind, description.source),
            description.labels | settings.get("labels", {}),
            description.published if day is None else read_day(file, ("published",), day),
            tuple(canary.commitment(self.salt) for canary in _canaries(file, settings)),
            description.decompositions,
        )
        repo = description.repo and locate_repo(study, folder, description.repo)
        return Loaded(task, repo, description.declared)

    def in_format(self, name: str, kind: str, suite_file: SuiteFile) -> Loaded:
        """Load a task in another tool's format, under what config/suite.yaml says of it."""
        study, path = self.config.study, load_kind(kind).locate(self.root, name)
        found = FoundTask(name, path, suite_file.settings(name), self.digests)
        description = load_kind(kind).describe(found)
        source = description.source
        files = self._commit_to_parts(found, kind, source, PROMPT, *load_kind(kind).files)
        files |= self._commit_to_whole(found, kind, source)
        task = Task(
            kind,
            source,
            suite_file.environment(name, description.environment),
            description.test,
            files | self._commit_to_code(found, kind, source),
            description.labels | suite_file.labels(name),
            suite_file.published(name) or description.published,
        )
        repo = description.repo and locate_repo(study, study.root, description.repo)
        return Loaded(task, repo, description.declared)

    def _named_environment(self, file: YamlFile, name: str | None) -> str:
        known = own_environments(self.config)
        if name is None and len(known) == 1:
            return known[0]
        if name is None or name not in self.config.environments:
            hint = suggest(name or "", known)
            raise file.error(("environment",), f"name one of the config's environments; {hint}")
        return name

    def _commit_to_file(self, task: str, name: str) -> str:
        """Hash a file where it lies, or take its digest from the cache if it has not changed."""
        path = self.root / task / name
        shown = self.config.study.show(path)
        if not path.is_file():
            raise AssayError(f"{shown} is missing.")
        refuse_large(path, shown)
        try:
            return self.digests.of(path, opening(self.salt, task, name))
        except OSError as error:
            raise AssayError(f"{shown} cannot be read: {error.strerror}.") from None

    def _commit_to_parts(
        self, task: FoundTask, kind: str, source: Source, *names: str
    ) -> dict[str, str]:
        files = {}
        for name in names:
            try:
                content = load_kind(kind).read_committed(task.path, task.name, source, name)
            except OSError as error:
                raise Refused(f"its {name} cannot be read: {error.strerror}.") from None
            files[name] = commitment(self.salt, task.name, name, content)
        return files

    def _commit_to_whole(self, task: FoundTask, kind: str, source: Source) -> dict[str, str]:
        """Commit to all of a task's folder, and to the settings that its verdicts depend on."""
        files = self._commit_to_parts(task, kind, source, SETTINGS)
        if task.path.is_dir():
            try:
                listing = list_digests(task.path, self.digests)
            except AssayError as error:
                raise Refused(str(error)) from None
            files[DATA] = commitment(self.salt, task.name, DATA, listing)
        return files

    def _commit_to_code(self, task: FoundTask, kind: str, source: Source) -> dict[str, str]:
        """Commit to the module of a kind that Assay's own pins do not cover."""
        return {} if kind in KINDS else self._commit_to_parts(task, kind, source, KIND_CODE)
