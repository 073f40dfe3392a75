"""Keeps the labels of mined tasks true to their prompts."""

from functools import cache
from pathlib import Path

from assay.common.terminal import say
from assay.errors import AssayError, printable
from assay.mining.destination import fit_sensitivity
from assay.mining.flags import PromptChecker
from assay.mining.folder import TaskFolder, mined_folders
from assay.mining.partial_config import PartialConfig
from assay.record.store import Record
from assay.study.config.reader import Config
from assay.study.digests import Digests
from assay.tasks.checkouts import check_out
from assay.tasks.loading import Loaded, load_tasks
from assay.workspaces.task_files import TaskFiles


class MinedSuite:
    """The mined tasks of a study, as they now are on disk."""

    def __init__(self, root: Path) -> None:
        self.config = Config(root)
        self._tasks = root / self.config.tasks_path
        self.folders = mined_folders(self._tasks) if self.config.tasks_path else {}
        self._loaded: dict[str, Loaded] = {}

    def with_runs(self) -> set[str]:
        """Return the names of the tasks that have runs."""
        return {attempt.start.key.task for attempt in Record(self.config.study).state.runs()}

    def task_files(self, name: str) -> TaskFiles:
        self._loaded = self._loaded or _load(PartialConfig(self.config.study.root, self._tasks))
        loaded, folder = self._loaded[name], self.folders[name].path
        try:
            task_files = check_out(
                self.config.study,
                loaded.task.source,
                loaded.repo,
                lambda file: (folder / file).read_bytes(),
            )
        except AssayError as error:
            raise AssayError(f"{self.config.study.show(folder)}: {error}") from None
        return task_files

    def relabel(self) -> dict[str, TaskFolder]:
        """Relabel and return the tasks whose prompt or patches changed, unless they have runs."""
        stale = {name: folder for name, folder in self.folders.items() if folder.is_stale}
        for name in self.with_runs() if stale else ():
            stale.pop(name, None)
        for name, folder in stale.items():
            folder.relabel(PromptChecker(self.task_files(name)))
        if stale:
            self.fit_contrasts()
        return stale

    def fit_contrasts(self) -> None:
        if self.folders and not self.with_runs():
            labels = cache(lambda: [each.task.labels for each in _load(self.config).values()])
            fit_sensitivity(self.config.study.root, labels)


def _load(config: Config) -> dict[str, Loaded]:
    return load_tasks(config, b"", Digests())


def relabel(root: Path) -> None:
    """Bring a study's labels up to date, and say which tasks changed."""
    for name, folder in MinedSuite(root).relabel().items():
        say(printable(f"{name} was edited, and is labelled anew. {' '.join(folder.flags)}".strip()))
