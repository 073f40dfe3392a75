"""Writes the study that `assay init` starts: the demo, under the folder's name."""

import re
import shutil
from collections.abc import Collection
from pathlib import Path

from assay.errors import AssayError
from assay.study.config.settings_page import settings_page
from assay.study.layout import CONFIG
from assay.study.pins import PACKAGE

WORKFLOW = PACKAGE / "shipped" if (PACKAGE / "shipped").is_dir() else PACKAGE.parents[1]
"""The folder of the Snakefile: inside the package in a wheel, and at the top of a clone."""

_PARTS = {
    "tasks": "config/tasks",
    "app": "config/app",
    "envs/python.Dockerfile": "envs/python.Dockerfile",
    "config/README.md": "config/README.md",
}
_LINK_TO_SETTINGS = "[Settings](../docs/reference/settings.md) has every setting.\n"
IGNORED = (
    "# Never ignore record/: it holds the runs that you paid for.\n.snakemake/\nlogs/\nresults/\n"
)


def write_template(folder: Path) -> None:
    config = (WORKFLOW / CONFIG).read_text().replace("tasks: config/tasks", "tasks: tasks")
    write_study(folder, config, _PARTS)


def write_study(folder: Path, config: str, parts: Collection[str]) -> None:
    """Write a config and these parts of the demo.

    A study that `config` calls `demo` takes the folder's name.
    """
    for name in (CONFIG, "tasks", *parts):
        if (folder / name).exists():
            raise AssayError(f"{folder / name} exists already. Name a new folder.")
    (folder / "config").mkdir(parents=True, exist_ok=True)
    for name in parts:
        (folder / name).parent.mkdir(exist_ok=True)
        source = _PARTS[name]
        if (WORKFLOW / source).is_dir():
            shutil.copytree(
                WORKFLOW / source, folder / name, ignore=shutil.ignore_patterns("__pycache__")
            )
        else:
            shutil.copyfile(WORKFLOW / source, folder / name)
    readme = folder / "config/README.md"  # The manual is not copied, so the page replaces its link.
    readme.write_text(readme.read_text().replace(_LINK_TO_SETTINGS, settings_page()))
    study = re.sub(r"[^\w.-]+", "-", folder.resolve().name).strip("-._")[:100] or "study"
    (folder / CONFIG).write_text(config.replace("study: demo", f"study: {study}"))
    with (folder / ".gitignore").open("a") as rules:
        rules.write(f"\n{IGNORED}" if rules.tell() else IGNORED)
