"""Commits to a task in another tool's format, under what config/suite.yaml says of it."""

import os
from pathlib import Path
from typing import Any

import msgspec

from assay.errors import AssayError
from assay.grading.hidden_data import DATA, commitment, list_digests
from assay.grading.qualification import Declared
from assay.study.config.dates import read_day
from assay.study.config.reader import Config
from assay.study.digests import Digests
from assay.study.environments import read_environment
from assay.study.layout import CONFIG
from assay.study.secrets import PROMPT
from assay.study.tasks import Task
from assay.study.yaml.file import Place, YamlFile, load_schema, suggest
from assay.tasks.external import SUITE, Refused, load_format, place_of
from assay.tasks.repository.kind import locate_repo

_FORMAT_OF = {
    "repo": "swebench",
    "workdir": "harbor",
    "offline": "harbor",
    "time_limit_seconds": "kattis",
    "languages": "kattis",
}
_FOR = " for "
"""No name in the config has a space."""


def own_environments(config: Config) -> list[str]:
    return [name for name in config.environments if _FOR not in name]


class ExternalLoader:
    def __init__(
        self,
        config: Config,
        root: Path,
        formats: dict[str, str | None],
        salt: bytes,
        digests: Digests,
    ) -> None:
        self._config, self._root, self._formats = config, root, formats
        self._salt, self._digests = salt, digests
        self._values: dict[str, Any] = {}
        path = config.study.root / SUITE
        if not path.exists() and (misnamed := path.with_suffix(".yml")).exists():
            raise AssayError(f"{config.study.show(misnamed)} is not read. Name it {SUITE}.")
        if path.exists():
            self._file = YamlFile(path, SUITE, may_be_empty=True)
            self._values = self._file.read(load_schema("task")["$defs"]["suite"])
            self._check((), self._values, {*formats.values()})
            for name, values in self._values.get("tasks", {}).items():
                self._file.require(name, formats, "a task", ("tasks", name))
                self._check(("tasks", name), values, {formats[name]})

    def chosen(self) -> list[str]:
        excluded = self._values.get("exclude", [])
        for number, name in enumerate(excluded):
            self._file.require(name, self._formats, "a task", ("exclude", number))
        if not (chosen := [*self._formats.keys() - excluded]):
            raise self._file.error(("exclude",), "no task is left.")
        return chosen

    def load(self, name: str) -> tuple[Task, str | None, Declared]:
        kind, place = self._formats[name] or "", place_of(self._root, name)
        own = self._values.get("tasks", {}).get(name, {})
        settings, reader = self._values | own, load_format(kind)
        found = reader.describe(place, name, settings)
        parts = {
            part: reader.read(place, name, found.source, part) for part in (PROMPT, *found.parts)
        }
        parts["settings"] = msgspec.json.encode(found.source)  # a verdict depends on them
        if place.is_dir():
            try:
                parts[DATA] = list_digests(place, self._digests)
            except AssayError as error:
                raise Refused(str(error)) from None
        day = settings.get("published")
        task = Task(
            kind,
            found.source,
            self._environment(name, found.environment, settings.get("environment")),
            "",
            {part: commitment(self._salt, name, part, text) for part, text in parts.items()},
            found.labels | self._values.get("labels", {}) | own.get("labels", {}),
            published=read_day(self._file, (), day) if day else found.published,
        )
        study = self._config.study
        return task, found.repo and locate_repo(study, study.root, found.repo), found.declared

    def _check(self, at: Place, values: dict[str, Any], formats: set[str | None]) -> None:
        for setting in sorted(values.keys() - {"exclude", "tasks"}):
            if formats == {None}:
                raise self._file.error((*at, setting), "set this in each task's task.yaml.")
            if (wanted := _FORMAT_OF.get(setting)) and wanted not in formats:
                raise self._file.error((*at, setting), f"this is only for {wanted} tasks.")
        if "published" in values:
            read_day(self._file, (*at, "published"), values["published"])
        if "environment" in values:
            known, place = own_environments(self._config), (*at, "environment")
            self._file.require(values["environment"], known, "an environment", place)

    def _environment(self, task: str, own: dict[str, Any], named: str | None) -> str:
        """The task's own or the user's, with the workspace where the task expects it."""
        config = self._config
        if not own:
            known = own_environments(config)
            if not known:
                raise Refused(f"it needs an environment. Add one under environments: in {CONFIG}.")
            if named is None and len(known) != 1:
                raise Refused(f"name its `environment` in {SUITE}; {suggest('', known)}")
            return named or known[0]
        declared = config.declared_environments
        values = dict(own)
        if named:
            variables = own.get("env", {}) | declared[named].get("env", {})
            values = declared[named] | {"workdir": own["workdir"], "env": variables}
        elif "dockerfile" in own:
            values["dockerfile"] = os.path.relpath(own["dockerfile"], config.study.root)
        elif "image" not in own:
            raise Refused(f"it has no image and no Dockerfile. Name an `environment` in {SUITE}.")
        # Tasks that can share one do, since each is provided and tried on its own.
        name = f"{named or values.get('image', 'Dockerfile')}{_FOR}{values['workdir']}"
        if (not named and "dockerfile" in own) or declared.get(name, values) != values:
            name = f"{name} in {task}"
        try:
            environment = read_environment(config.file, config.study.root, name, values)
        except AssayError:
            raise Refused(f"{values['workdir']} cannot serve as a workspace.") from None
        declared[name], config.environments[name] = values, environment
        return name
