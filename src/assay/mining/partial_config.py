"""Reads a study's config for tasks that it does not have yet, or whose labels are changing."""

from collections.abc import Collection
from pathlib import Path

from assay.study.config.reader import Config

_ABOUT_THE_WHOLE_SUITE = ("phases", "contrasts", "analysis", "contamination", "accounting")


class PartialConfig(Config):
    """A config without the settings that name tasks and labels, which need the whole suite."""

    def __init__(self, root: Path, tasks: Path) -> None:
        super().__init__(root)
        self.tasks_path = str(tasks)
        for name in _ABOUT_THE_WHOLE_SUITE:
            self._values.pop(name, None)
        self.canaries = ()

    def sample(self, ids: Collection[str]) -> list[str]:
        return sorted(ids)
