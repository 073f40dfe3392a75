"""Picks the new files that a patch can best do without, such as build output and installed code."""

import os
from collections import Counter
from collections.abc import Collection

from assay.common.files import CACHE_FILES

SMALL_FOLDER_ENTRIES = 500
SMALL_FOLDER_BYTES = 10 << 20
_CACHES = frozenset(map(os.fsencode, (*CACHE_FILES, "node_modules", ".tox", ".nox", ".gradle")))
_CACHE_MARKS = (b"CACHEDIR.TAG", b"pyvenv.cfg", b"conda-meta")


def is_cache(path: bytes) -> bool:
    """Return whether a tool made this for its own use. A folder's path ends in a slash."""
    if os.path.basename(path.rstrip(b"/")) in _CACHES:  # noqa: PTH119
        return True
    return path.endswith(b"/") and any(os.path.lexists(path + mark) for mark in _CACHE_MARKS)


def is_small(folder: bytes) -> bool:
    """Return whether a folder holds about as much as a person writes. No link is followed."""
    waiting, entries, size = [folder], 0, 0
    try:
        while waiting:
            with os.scandir(waiting.pop()) as listing:
                for entry in listing:
                    entries, size = entries + 1, size + entry.stat(follow_symlinks=False).st_size
                    if entries > SMALL_FOLDER_ENTRIES or size > SMALL_FOLDER_BYTES:
                        return False
                    if entry.is_dir(follow_symlinks=False) and not is_cache(entry.path + b"/"):
                        waiting.append(entry.path)
    except OSError:
        return False
    return True


def shed_strays(
    sizes: dict[bytes, int], old_folders: Collection[bytes], most_files: int, most_bytes: int
) -> tuple[dict[bytes, int], set[bytes]]:
    """Return the new files to keep, with their sizes, and the files and folders to leave out.

    The fullest new folders go until the number fits, and then the largest files until the bytes do.
    If that cannot be done, what is returned is still past a limit.
    """
    shed: set[bytes] = set()
    excess = len(sizes) - most_files
    if excess > 0:
        for folder, count in _fullest_folders(sizes, old_folders):
            shed.add(folder)
            if (excess := excess - count) <= 0:
                break
        sizes = {
            path: size for path, size in sizes.items() if shed.isdisjoint(_folders_above(path))
        }
    excess = sum(sizes.values()) - most_bytes
    for path in sorted(sizes, key=sizes.__getitem__, reverse=True):
        if excess <= 0:
            break
        shed.add(path)
        excess -= sizes[path]
    return {path: size for path, size in sizes.items() if path not in shed}, shed


def _fullest_folders(
    files: Collection[bytes], old_folders: Collection[bytes]
) -> list[tuple[bytes, int]]:
    """List, for each topmost new folder, the deepest one that has nearly all of its files.

    Each comes with its number of files, and the fullest is first.
    """
    counts: Counter[tuple[bytes, bytes]] = Counter()
    for path in files:
        new = [folder for folder in _folders_above(path) if folder not in old_folders]
        counts.update((new[0], folder) for folder in new)
    deepest = {
        top: (folder, count)
        for (top, folder), count in sorted(counts.items())
        if count >= 0.9 * counts[top, top]
    }
    return sorted(deepest.values(), key=lambda pair: -pair[1])


def _folders_above(path: bytes) -> list[bytes]:
    folders, end = [], 0
    while end := path.find(b"/", end) + 1:
        folders.append(path[:end])
    return folders
