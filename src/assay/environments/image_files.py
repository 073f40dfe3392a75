"""Copies out what an image has where the workspace goes, and picks what a task may be given."""

import asyncio
import filecmp
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from assay.common.files import building_once, fingerprint
from assay.common.git import git
from assay.environments.setup_outputs import beside, tidy, walk
from assay.errors import printable
from assay.sandboxes.base import SandboxError
from assay.sandboxes.interrupt_watcher import InterruptWatcher
from assay.sandboxes.jobs import Job, RuntimeEnvironment
from assay.sandboxes.pinning import image_of
from assay.sandboxes.scratch import new_scratch
from assay.study.cells import Limits
from assay.workspaces.changes import Patcher
from assay.workspaces.task_files import TaskFiles

_DEPENDENCIES = ("node_modules", ".venv", "venv")
_COPY = """
for entry in "$0"/* "$0"/.[!.]* "$0"/..?*; do
  [ "$entry" != "$0/.git" ] && { [ -e "$entry" ] || [ -L "$entry" ]; } || continue
  cp -RPp "$entry" . || exit
done
"""
_SECONDS = 1800
_TASK_FILE_NAMES = ("gold.patch", "tests.patch", "task.toml")


def unpack(
    cache: Path, runtime_env: RuntimeEnvironment, limits: Limits, watcher: InterruptWatcher
) -> Path:
    """Copy the image's files at the workdir into the cache, once, and return their folder."""
    source = runtime_env.workdirs[0]
    folder = cache / fingerprint(image_of(runtime_env.pinned_environment), source)[:24]
    with building_once(folder) as draft:
        if draft:
            job = Job(("/bin/sh", "-c", _COPY, source), limits, _SECONDS)
            uncovered = replace(runtime_env, workdirs=("/assay/copy",))
            with new_scratch() as scratch:
                result = asyncio.run(watcher.run_job(uncovered, scratch, job))
                if result.exit_code != 0:
                    stderr = printable(result.stderr[-500:].decode(errors="replace").strip())
                    raise SandboxError(f"The image's {source} cannot be read by you: {stderr}")
                tidy(scratch / "workspace")
                shutil.move(scratch / "workspace", draft / "left")
    return folder / "left"


def fit_for(task_files: TaskFiles, image_files: Path, lockfiles: Collection[Path]) -> list[Path]:
    """List the image's paths that may be added to this task's base.

    If the image has the code of another commit, or a study, only its dependencies may be. Its other
    files, and all that was built from them, would be stale or would hold the fix.
    """
    tree = task_files.snapshot.tree
    left = list(beside(tree, image_files))
    dependencies = [path for path in left if path.name in _DEPENDENCIES]
    others = (
        each for path in left if path not in dependencies for each in walk(image_files / path)
    )
    unfit = (
        any(path not in lockfiles for path in _differing(tree, image_files))
        or _has_later_files(task_files, image_files)
        or any(path.name in _TASK_FILE_NAMES for path in others)
    )
    return dependencies if unfit else left


def _differing(tree: Path, image_files: Path) -> Iterator[Path]:
    """Yield the base's plain files that the image has with other content."""
    for name in git(tree, "ls-files", "-z").split(b"\0")[:-1]:
        path = Path(os.fsdecode(name))
        ours, theirs = tree / path, image_files / path
        plain = all(not each.is_symlink() and each.is_file() for each in (ours, theirs))
        if plain and not filecmp.cmp(ours, theirs, shallow=False):
            yield path


def _has_later_files(task_files: TaskFiles, image_files: Path) -> bool:
    """Return whether the image has a file that only the gold or the hidden tests add."""
    with tempfile.TemporaryDirectory() as folder:
        patcher = Patcher(task_files.snapshot, Path(folder))
        changes = patcher.changes(task_files.gold) | patcher.changes(task_files.tests)
    return any(
        os.path.lexists(image_files / path) for path, each in changes.items() if not each.before
    )
