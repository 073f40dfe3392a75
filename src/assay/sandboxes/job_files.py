"""Reads files from a folder that a finished job could write to, and which is therefore hostile."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path

MAX_BYTES = 128 << 20
MAX_ENTRIES = 10_000
"""At most this many entries are searched for each part of a pattern."""


def read_job_files(folder: Path, patterns: Iterable[str]) -> dict[str, bytes]:
    """Return the content of each plain file that matches a pattern, by its path in `folder`.

    A `*` stays within one name, and no link is followed.
    """
    files, bytes_left = {}, MAX_BYTES
    for pattern in patterns:
        level = [str(folder)]
        for part in pattern.split("/"):
            level = [
                entry.path
                for entry in islice(_entries(level), MAX_ENTRIES)
                if fnmatchcase(entry.name, part) and not entry.is_symlink()
            ]
        for path in map(Path, sorted(level)):
            with suppress(OSError):
                status = path.lstat()
                if stat.S_ISREG(status.st_mode) and status.st_size <= bytes_left:
                    bytes_left -= status.st_size
                    files[str(path.relative_to(folder))] = path.read_bytes()
    return files


def _entries(folders: list[str]) -> Iterator[os.DirEntry[str]]:
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            yield from entries
