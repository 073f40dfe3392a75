"""Adds and removes a cell's own files, in a workspace that no agent has touched yet."""

import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from assay.common.git import git
from assay.errors import AssayError
from assay.study.config.setup_files import IN_HOME
from assay.workspaces.history import remove_from_history
from assay.workspaces.snapshot import Snapshot, exclude_from_git


def apply_cell_files(
    snapshot: Snapshot,
    workspace: Path,
    home: Path,
    added: Mapping[str, bytes],
    removed: Collection[str],
) -> frozenset[bytes]:
    """Remove the files that match `removed`, and write those in `added`.

    Return the workspace's paths that this touched, which are no part of the agent's patch.
    """
    pathspecs = sorted(f":(glob){pattern}" for pattern in removed)
    touched = _tracked(workspace, pathspecs)
    if pathspecs:
        remove_from_history(snapshot, workspace, pathspecs)
    for name in touched:
        path = workspace / os.fsdecode(name)
        if not _is_folder(path):  # a submodule's, which is empty
            path.unlink()
            with suppress(OSError):  # It stops at the first folder that is not empty.
                os.removedirs(path.parent)
    for target, content in added.items():
        if target.startswith(IN_HOME):
            _write(home / target.removeprefix(IN_HOME), content)
        else:
            path = _locate(workspace, target)
            _write(path, content)
            touched.add(os.fsencode(path.relative_to(workspace.resolve())))
    if touched:
        _hide_from_git(workspace, touched)
    return frozenset(touched)


def _locate(workspace: Path, target: str) -> Path:
    """Return where an added file goes, or raise AssayError if it cannot go there.

    A repository may link one folder of instructions to another, but not to the host's.
    """
    root = workspace.resolve()
    path = Path(os.path.realpath((root / target).parent), Path(target).name)
    inside = path.is_relative_to(root) and not path.is_relative_to(root / ".git")
    blocked = any(os.path.lexists(each) and not each.is_dir() for each in path.parents)
    if not inside or blocked or _is_folder(path):
        raise AssayError(
            f"The cell cannot add {target}: the task has a folder, a file or a link in the way."
        )
    return path


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)  # CLAUDE.md is often a link to AGENTS.md
    path.write_bytes(content)
    path.chmod(0o755 if content.startswith(b"#!") else 0o644)


def _tracked(workspace: Path, pathspecs: list[str]) -> set[bytes]:
    listed = git(workspace, "ls-files", "-z", "--", *pathspecs) if pathspecs else b""
    return set(listed.split(b"\0")[:-1])


def _hide_from_git(workspace: Path, paths: set[bytes]) -> None:
    """Hide the cell's changes, or the agent's `git stash` or `git clean` would undo them."""
    tracked = paths & _tracked(workspace, ["."])
    git(workspace, "update-index", "--skip-worktree", "-z", "--stdin", stdin=b"\0".join(tracked))
    exclude_from_git(workspace, paths - tracked)
