"""Lists a snapshot's tree once, so that copying and comparing it need no further walk."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from assay.sandboxes.layers import copy_tree

_LARGE_BYTES = 4 << 20
"""`cp` clones such a file where the file system can, which is worth a process."""
_CHUNK_BYTES = 1 << 20


class FileEntry(Struct, frozen=True, array_like=True, gc=False):
    """One file or link of a tree."""

    path: bytes
    mode: int
    size: int
    modified_ns: int


class Inventory(Struct, frozen=True):
    """All that a tree holds, by paths from its top."""

    folders: list[bytes]
    """Each ends in a slash, and comes before those within it."""
    files: list[FileEntry]
    """The files and the links."""


def take_inventory(tree: Path) -> Inventory:
    top, folders, files = os.fsencode(tree) + b"/", [b""], []
    for folder in folders:
        with os.scandir(top + folder) as entries:
            for entry in entries:
                path, status = folder + entry.name, entry.stat(follow_symlinks=False)
                if stat.S_ISDIR(status.st_mode):
                    folders.append(path + b"/")
                else:
                    files.append(
                        FileEntry(path, status.st_mode, status.st_size, status.st_mtime_ns)
                    )
    return Inventory(folders[1:], files)


def copy_listed(inventory: Inventory, tree: Path, target: Path) -> None:
    """Copy a tree by its inventory.

    Files keep their times, by which a build tells that what a setup made is still fresh.
    """
    target.mkdir()
    with _opened(tree) as old, _opened(target) as new:
        for folder in inventory.folders:
            os.mkdir(folder, dir_fd=new)
        for file in inventory.files:
            if stat.S_ISLNK(file.mode):
                os.symlink(os.readlink(file.path, dir_fd=old), file.path, dir_fd=new)
            elif file.size > _LARGE_BYTES:
                copy_tree(tree / os.fsdecode(file.path), target / os.fsdecode(file.path))
            else:
                _copy_small(file, old, new)


def differing(files: Sequence[tuple[bytes, int]], tree: Path, other: Path) -> list[bytes]:
    """Return the files whose bytes differ between two trees.

    Each of `files` must be a plain file of the given size in both. Every byte is read, since times
    can be forged.
    """
    if not files:
        return []
    with _opened(tree) as old, _opened(other) as new:
        return [path for path, size in files if not _same_bytes(path, size, old, new)]


# These two run for every file, where Python's file objects would cost as much as the kernel does.
def _copy_small(file: FileEntry, old: int, new: int) -> None:
    source = os.open(file.path, os.O_RDONLY, dir_fd=old)
    try:
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        copy = os.open(file.path, flags, stat.S_IMODE(file.mode), dir_fd=new)
        try:
            done = 0
            while done < file.size:
                if not (data := os.pread(source, file.size - done, done)):
                    raise OSError(f"{os.fsdecode(file.path)} has changed in the study's cache")
                done += os.write(copy, data)
            os.utime(copy, ns=(file.modified_ns, file.modified_ns))
        finally:
            os.close(copy)
    finally:
        os.close(source)


def _same_bytes(path: bytes, size: int, old: int, new: int) -> bool:
    first = os.open(path, os.O_RDONLY, dir_fd=old)
    try:
        second = os.open(path, os.O_RDONLY | os.O_NOFOLLOW, dir_fd=new)
        try:
            while size > 0:
                data = os.read(first, min(size, _CHUNK_BYTES))
                if not data or data != os.read(second, len(data)):
                    return False
                size -= len(data)
            return True
        finally:
            os.close(second)
    finally:
        os.close(first)


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
