"""What a kind of task must supply."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol, TypeVar

from assay.study.digests import Digests
from assay.study.layout import Study
from assay.workspaces.task_files import TaskFiles

Source = TypeVar("Source")


class Kind(Protocol[Source]):
    files: tuple[str, ...]
    """What its folder holds beside task.yaml and prompt.md."""

    def source(self, values: dict[str, Any], folder: Path, digests: Digests) -> Source:
        """What identifies the task's code. It uses no network: the gate calls it."""

    def task_files(
        self, study: Study, source: Source, repo: str | None, read: Callable[[str], bytes]
    ) -> TaskFiles:
        """Fetch the code, the first time. `read` gives a task's file, checked against the plan."""
