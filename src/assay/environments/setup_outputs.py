"""Finds what a setup or an image has left beside a base's own files. No link is followed."""

import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from assay.common.files import CACHE_FILES
from assay.workspaces.snapshot import SetupOutputs

_LARGE_BYTES = 8 << 20
_ENTRY_BYTES = 32 << 10
"""Copying an entry of any size costs about as much as copying this many bytes."""
_MOST_LARGE = 16


def is_folder(path: Path) -> bool:
    return not path.is_symlink() and path.is_dir()


def walk(top: Path) -> Iterator[Path]:
    """Yield `top` and all below it. A folder is yielded before it is listed."""
    waiting = [top]
    while waiting:
        yield (path := waiting.pop())
        if is_folder(path):
            waiting += path.iterdir()


def beside(tree: Path, other: Path, within: Path = Path()) -> Iterator[Path]:
    """Yield the topmost paths that `other` has and `tree` lacks."""
    for entry in sorted((other / within).iterdir()):
        path = within / entry.name
        if entry.name == ".git" or entry.name in CACHE_FILES:
            continue
        if not os.path.lexists(tree / path):
            yield path
        elif is_folder(entry) and is_folder(tree / path):
            yield from beside(tree, other, path)


def tidy(top: Path) -> None:
    """Make a tree fit to read and copy: unlock its files, and remove its sockets and pipes."""
    for path in walk(top):
        mode = path.lstat().st_mode
        needed = {stat.S_IFDIR: 0o700, stat.S_IFREG: 0o400, stat.S_IFLNK: 0}.get(stat.S_IFMT(mode))
        if needed is None:
            path.unlink()
        elif mode & needed != needed:
            path.chmod(mode | needed)


def sort_by_size(left: Path, paths: Iterable[Path]) -> SetupOutputs:
    """Divide the paths in `left` into large folders to mount, and the rest, to copy."""
    weights = {
        path: sum(_ENTRY_BYTES + each.lstat().st_size for each in walk(left / path))
        for path in paths
    }
    folders = (path for path in weights if is_folder(left / path) and weights[path] > _LARGE_BYTES)
    large = sorted(folders, key=weights.__getitem__, reverse=True)[:_MOST_LARGE]
    small = (path for path in weights if path not in large)
    return SetupOutputs(tuple(map(os.fsencode, small)), tuple(map(os.fsencode, large)))
