"""Reads a folder of tasks, and commits to every file of each."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from assay.errors import AssayError, printable
from assay.grading.hidden_data import DATA, commitment, list_digests
from assay.grading.qualification import Declared
from assay.study.canaries import Canary, read_canaries
from assay.study.config.dates import read_day
from assay.study.config.reader import Config
from assay.study.digests import Digests
from assay.study.secrets import opening
from assay.study.tasks import Task
from assay.study.yaml.file import YamlFile, load_schema, suggest
from assay.tasks import KINDS, load_kind
from assay.tasks.external import SUITE, Refused, find_tasks
from assay.tasks.external_loading import ExternalLoader, own_environments
from assay.tasks.repository.kind import locate_repo
from assay.workspaces.task_files import refuse_large

_ID = re.compile(r"\w[\w.+@=,-]{0,149}")


@dataclass(frozen=True)
class Loaded:
    task: Task
    repo: str | None
    """A URL, or a path from the study's folder."""
    declared: Declared


def load_tasks(config: Config, salt: bytes, digests: Digests) -> dict[str, Loaded]:
    root = config.study.root / config.tasks_path
    if not root.exists():
        raise config.file.error(("tasks",), f"there is no folder {root}.")
    formats = find_tasks(config.study, root)
    if not formats:
        raise config.file.error(("tasks",), f"{root} holds no task folder.")
    foreign = ExternalLoader(config, root, formats, salt, digests)
    loaded, refusals = {}, []
    for name in config.sample(foreign.chosen()):
        if not _ID.fullmatch(name):
            shown = printable(config.study.show(root / name))
            raise AssayError(f"{shown}: name a task with letters, digits and . _ - + @ = , only.")
        try:
            if formats[name]:
                loaded[name] = Loaded(*foreign.load(name))
            else:
                loaded[name] = _load(config, root / name, salt, digests)
        except Refused as refusal:
            refusals.append(f"\n  {name}: {printable(str(refusal))}")
    if refusals:
        raise AssayError(
            f"{len(refusals)} task(s) of {config.tasks_path} cannot be run as they are. "
            f"To leave one out, list it under `exclude` in {SUITE}.{''.join(refusals)}"
        )
    return loaded


def canaries_of(config: Config, folder: Path) -> tuple[Canary, ...]:
    """The strings themselves, which no plan holds."""
    file, _, values = _read(config, folder)
    return _canaries(file, values)


def _canaries(file: YamlFile, values: dict[str, Any]) -> tuple[Canary, ...]:
    return read_canaries(file, ("canaries",), values.get("canaries", []))


def _read(config: Config, folder: Path) -> tuple[YamlFile, str, dict[str, Any]]:
    """Its task.yaml, its kind and its values."""
    file = YamlFile(folder / "task.yaml", config.study.show(folder / "task.yaml"))
    kinds = {"type": "object", "properties": {"kind": {"type": "string", "enum": list(KINDS)}}}
    name = file.read(kinds).get("kind", "repository")
    return file, name, file.read(load_schema("task")["$defs"][name])


def _load(config: Config, folder: Path, salt: bytes, digests: Digests) -> Loaded:
    show = config.study.show
    file, name, values = _read(config, folder)
    kind = load_kind(name)

    environment = values.get("environment")
    if environment is None and len(own_environments(config)) == 1:
        (environment,) = own_environments(config)
    if environment not in config.environments:
        known = suggest(environment or "", own_environments(config))
        raise file.error(("environment",), f"name one of the config's environments; {known}")

    files = {}
    for part in ("task.yaml", "prompt.md", *kind.files):
        if not (folder / part).is_file():
            raise AssayError(f"{show(folder / part)} is missing.")
        refuse_large(folder / part, show(folder / part))
        try:
            files[part] = digests.of(folder / part, opening(salt, folder.name, part))
        except OSError as error:
            raise AssayError(f"{show(folder / part)} cannot be read: {error.strerror}.") from None
    if "{hidden}" in values.get("test", ""):
        try:
            listing = list_digests(folder / DATA, digests)
        except AssayError as error:
            raise file.error(("test",), str(error)) from None
        files[DATA] = commitment(salt, folder.name, DATA, listing)
    try:
        source = kind.source(values, folder, digests)
    except (AssayError, OSError) as error:
        raise file.error(("repo",) if "repo" in values else (), str(error)) from None

    repo = values.get("repo") and locate_repo(config.study, folder, values["repo"])
    lists = (values.get(field) for field in ("fail_to_pass", "pass_to_pass"))
    published = values.get("published")
    task = Task(
        name,
        source,
        environment,
        values.get("test", ""),
        files,
        values.get("labels", {}),
        published=None if published is None else read_day(file, ("published",), published),
        canaries=tuple(canary.commitment(salt) for canary in _canaries(file, values)),
        decompositions={
            name: len(each["packets"]) for name, each in values.get("decompositions", {}).items()
        },
    )
    return Loaded(
        task,
        repo,
        Declared(*(None if names is None else tuple(names) for names in lists)),
    )
