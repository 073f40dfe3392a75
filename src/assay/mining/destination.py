"""Decides where mined tasks go, and drafts a study for them if there is none."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from string import Template

from assay.common.files import as_utf8, decode_text, write_atomically
from assay.errors import AssayError
from assay.mining.projects.base import Recipe
from assay.study.config.reader import Config
from assay.study.config.template import IGNORED, WORKFLOW
from assay.study.layout import CONFIG

_TASKS = "tasks"
_UNMET = "  # No task has this label yet: "
_SENSITIVITY = re.compile(
    rf"^(?:  |{_UNMET})(- \{{.* family: sensitivity, where: \{{(\w+): 'no'\}}\}})(?=\r?$)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Destination:
    """The study that gets the tasks, and their folder."""

    root: Path
    """The study's folder, which may have no config yet."""
    tasks: Path


def find_destination(into: Path, current_study: Path, repo: Path) -> Destination:
    """Resolve `into`, which is a study, a folder of tasks in one, or a place for a new one."""
    into = (current_study / into).resolve()
    if (into / CONFIG).exists():
        return Destination(into, _tasks_of(into))
    enclosing = [each for each in into.parents if _is_study(each)]
    for root in [current_study, *enclosing] if _is_study(current_study) else enclosing:
        if _tasks_of(root) == into:
            return Destination(root, into)
    if enclosing and enclosing[0] != WORKFLOW:  # A clone of Assay holds the demo study.
        if into.is_relative_to(_tasks_of(enclosing[0])):
            raise AssayError(f"{into} is among a study's tasks. Name {_tasks_of(enclosing[0])}.")
        return Destination(enclosing[0], into)
    if into == repo:
        raise AssayError(
            "The study cannot be the repository itself. Name a new folder with --into."
        )
    if into.name == _TASKS and into.parent != repo and not (into.parent / CONFIG).exists():
        return Destination(into.parent, into)
    return Destination(into, into / _TASKS)


def draft_study(root: Path, environment: str, recipe: Recipe) -> None:
    """Write a new study's files. The config comes last, so a crash leaves no half of a study."""
    dockerfile = f"envs/{environment}.Dockerfile"
    if not (root / dockerfile).exists():
        write_atomically(root / dockerfile, recipe.dockerfile.encode())
    if not (root / ".gitignore").exists():
        write_atomically(root / ".gitignore", IGNORED.encode())
    host = "host: true  # under bubblewrap, this machine's programs"
    if recipe.on_host:
        host = f"# No `host: true`: agents could read this machine's copy of {recipe.on_host}."
    lines = [f"dockerfile: {dockerfile}", host]
    if recipe.setup:
        lines += ["setup: |", *(f"  {line}" for line in recipe.setup)]
    config = Template(Path(__file__).with_name("config.yaml").read_text()).substitute(
        study=plain_name(root.name, "study"),
        environment=environment,
        settings="\n".join(f"    {line}" for line in lines),
    )
    write_atomically(root / CONFIG, config.encode())


def fit_sensitivity(root: Path, labels: Callable[[], list[dict[str, str]]]) -> None:
    """Comment each drafted sensitivity contrast in or out, as some task has its label or not.

    A contrast over no task is an error.
    """

    def fitted(found: re.Match[str]) -> str:
        met = any(each.get(found[2]) == "no" for each in labels())
        return f"{'  ' if met else _UNMET}{found[1]}"

    text = decode_text((root / CONFIG).read_bytes())
    if (new := _SENSITIVITY.sub(fitted, text)) != text:
        write_atomically(root / CONFIG, new.encode())


def plain_name(text: str, otherwise: str) -> str:
    """Turn text into a name for a study or a task, or return `otherwise` if nothing is left."""
    return re.sub(r"[^\w.-]+", "-", text, flags=re.ASCII).strip("-._")[:60] or otherwise


def _is_study(folder: Path) -> bool:
    """Return whether the folder's config names a study.

    Many projects have a config of their own.
    """
    text = as_utf8(path.read_bytes()) if (path := folder / CONFIG).is_file() else b""
    return bool(re.search(rb"(?m)(^|[{,] *)\"?study\"?:", text))


def _tasks_of(root: Path) -> Path:
    return (root / (Config(root).tasks_path or _TASKS)).resolve()
