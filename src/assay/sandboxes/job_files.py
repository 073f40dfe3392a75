"""Reads files from a folder that a dead job could write to, and which is therefore hostile."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path

MAX_BYTES = 128 << 20
MAX_ENTRIES = 10_000
"""For each part of a pattern."""


def read_job_files(folder: Path, patterns: Iterable[str]) -> dict[str, bytes]:
    """The plain files that match, by path. A `*` stays within one name, and no link is followed."""
    files, room = {}, MAX_BYTES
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
                if stat.S_ISREG(status.st_mode) and status.st_size <= room:
                    room -= status.st_size
                    files[str(path.relative_to(folder))] = path.read_bytes()
    return files


def _entries(folders: list[str]) -> Iterator[os.DirEntry[str]]:
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            yield from entries
