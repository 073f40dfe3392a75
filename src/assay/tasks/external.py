"""Tasks in other tools' formats: how they are found, and what a format must supply."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Protocol

from assay.common.files import is_junk_file
from assay.errors import AssayError
from assay.grading.hidden_data import Hidden
from assay.grading.qualification import Declared
from assay.grading.runner import PreparedTask
from assay.sandboxes.jobs import RuntimeEnvironment
from assay.study.cells import Limits
from assay.study.environments import Environment
from assay.study.layout import Study
from assay.study.tasks import ExternalSource
from assay.tasks import FORMATS
from assay.workspaces.task_files import MAX_PROMPT_BYTES

SUITE = "config/suite.yaml"
_MARKS = {"task.toml": "harbor", "problem.yaml": "kattis"}


class Refused(AssayError):
    """The task asks for something that Assay cannot honour."""


@dataclass(frozen=True)
class Description:
    source: ExternalSource
    declared: Declared
    parts: tuple[str, ...] = ()
    """What `read` gives beside prompt.md. A task that is a folder is committed to whole."""
    environment: dict[str, Any] = field(default_factory=dict)
    """Its own, as the config would spell it."""
    repo: str | None = None
    labels: dict[str, str] = field(default_factory=dict)
    published: date | None = None


@dataclass(frozen=True)
class Opened:
    """A task of a frozen plan."""

    study: Study
    source: ExternalSource
    repo: str | None
    read: Callable[[str], bytes]
    hidden: Hidden | None
    """Its folder, checked against the plan."""
    environment: Environment
    runtime_env: RuntimeEnvironment
    limits: Limits


class Format(Protocol):
    def describe(self, place: Path, task: str, settings: dict[str, Any]) -> Description:
        """Raises Refused. It uses no network: the gate calls it."""

    def read(self, place: Path, task: str, source: ExternalSource, part: str) -> bytes: ...

    def prepared(self, task: Opened) -> PreparedTask:
        """The first call may fetch the code, and use the sandbox."""


@cache
def load_format(name: str) -> Format:
    found: Format = resolve_name(FORMATS[name])()
    return found


def find_tasks(study: Study, root: Path) -> dict[str, str | None]:
    """The format of each; None for Assay's own."""
    if root.is_file():
        from assay.tasks.swebench.records import read_records

        return dict.fromkeys(read_records(root), "swebench")
    if name := _format_of(root):
        return {root.resolve().name: name}
    visible = (
        path for path in root.iterdir() if path.name[0] != "." and not is_junk_file(path.name)
    )
    folders = list(filter(Path.is_dir, visible))
    for folder in folders:
        if (folder / "problem_statement.md").exists() and (folder / "eval.sh").exists():
            cause = "SWE-bench's task folders cannot be read. Name its file of records instead."
            raise AssayError(f"{study.show(folder)}: {cause}")
    return {folder.name: _format_of(folder) for folder in folders}


def place_of(root: Path, task: str) -> Path:
    """The suite's path may name a file of records, or a single task."""
    return root if root.is_file() or _format_of(root) else root / task


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_PROMPT_BYTES:
            raise Refused(f"its {path.name} is over the limit of {MAX_PROMPT_BYTES >> 20} MB.")
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise Refused(f"its {path.name} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        raise Refused(f"its {path.name} is not UTF-8, at byte {error.start}.") from None


def _format_of(folder: Path) -> str | None:
    if (folder / "task.yaml").exists() and (folder / "prompt.md").exists():
        return None
    return next((name for mark, name in _MARKS.items() if (folder / mark).is_file()), None)
