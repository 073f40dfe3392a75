"""Reads config/suite.yaml: the tasks to leave out, and settings for those with no task.yaml."""

import os
from datetime import date
from typing import Any

from assay.errors import AssayError
from assay.study.config.dates import read_day
from assay.study.config.environments import read_environment
from assay.study.config.reader import Config
from assay.study.layout import CONFIG
from assay.study.yaml.file import Place, YamlFile, load_schema, suggest
from assay.tasks import KINDS, load_kind
from assay.tasks.kind import SUITE, Refused

_FOR = " for "
"""Part of the name of an environment that is made for tasks. No name in the config has a space."""


def own_environments(config: Config) -> list[str]:
    """List the environments that the user wrote, without those that tasks have brought."""
    return [name for name in config.environments if _FOR not in name]


class SuiteFile:
    """The study's config/suite.yaml, checked against its tasks. The file is optional."""

    def __init__(self, config: Config, formats: dict[str, str | None]) -> None:
        """`formats` has each task's kind, or None for a task that has a task.yaml."""
        self._config, self._formats = config, formats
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
        """List the tasks that are not excluded."""
        excluded = self._values.get("exclude", [])
        for number, name in enumerate(excluded):
            self._file.require(name, self._formats, "a task", ("exclude", number))
        if not (chosen := [*self._formats.keys() - excluded]):
            raise self._file.error(("exclude",), "no task is left.")
        return chosen

    def settings(self, task: str) -> dict[str, Any]:
        """Return the settings for every task, overridden by this task's own."""
        own: dict[str, Any] = self._values.get("tasks", {}).get(task, {})
        return self._values | own

    def labels(self, task: str) -> dict[str, str]:
        return {**self._values.get("labels", {}), **self.settings(task).get("labels", {})}

    def published(self, task: str) -> date | None:
        day = self.settings(task).get("published")
        return read_day(self._file, (), day) if day else None

    def environment(self, task: str, own: dict[str, Any]) -> str:
        """Name the task's environment, and add it to the config if it is new.

        It is the task's `own` or one of the user's, with the workspace where the task expects it.
        """
        config = self._config
        named: str | None = self.settings(task).get("environment")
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
        # Tasks share an environment where they can, since each must be built and tried.
        name = f"{named or values.get('image', 'Dockerfile')}{_FOR}{values['workdir']}"
        if (not named and "dockerfile" in own) or declared.get(name, values) != values:
            name = f"{name} in {task}"
        try:
            environment = read_environment(config.file, config.study.root, name, values)
        except AssayError:
            raise Refused(f"{values['workdir']} cannot serve as a workspace.") from None
        declared[name], config.environments[name] = values, environment
        return name

    def _check(self, at: Place, values: dict[str, Any], formats: set[str | None]) -> None:
        """Refuse a setting that none of the tasks which it covers could take."""
        for setting in sorted(values.keys() - {"exclude", "tasks"}):
            if formats == {None}:
                raise self._file.error((*at, setting), "set this in each task's task.yaml.")
            takers = [kind for kind in KINDS if setting in load_kind(kind).suite_settings]
            if takers and formats.isdisjoint(takers):
                cause = f"this is only for {' and '.join(takers)} tasks."
                raise self._file.error((*at, setting), cause)
        if "published" in values:
            read_day(self._file, (*at, "published"), values["published"])
        if "environment" in values:
            known, place = own_environments(self._config), (*at, "environment")
            self._file.require(values["environment"], known, "an environment", place)
