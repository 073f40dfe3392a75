"""Reads a bundle's folder, which may be hostile: only plain files, and none past its limit."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

import msgspec

from assay.common.files import FINDER_FILE
from assay.errors import AssayError
from assay.study.digests import digest_file

T = TypeVar("T")

MAX_FILES = 5_000_000
MAX_BYTES = 256 << 20
"""The largest size of anything that is read into memory whole."""
CLONE = ".git"
"""The folder that cloning a bundle leaves. It is no part of the bundle, and is never read."""


def require_inside(path: str, holder: str) -> str:
    """Return the path, or refuse it if it could leave the bundle. `holder` is what named it."""
    parts = path.split("/")
    if "\0" in path or {"", ".", "..", CLONE} & {part.casefold() for part in parts}:
        raise AssayError(f"{holder} names {path!r}, which is not a path within the bundle.")
    return path


class Folder:
    """A bundle's files. Some check must claim each, so one that is left over was added later."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.sizes: dict[str, int] = {}
        self._claimed: set[str] = set()
        pending = [""]
        while pending:
            prefix = pending.pop()
            with os.scandir(root / prefix) as listing:
                for entry in listing:
                    if (name := prefix + entry.name) == CLONE:
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(f"{name}/")
                    elif entry.is_file(follow_symlinks=False):
                        self.sizes[name] = entry.stat(follow_symlinks=False).st_size
                    else:
                        raise AssayError(f"{name} is a link, a pipe or a device, not a plain file.")
                    if len(self.sizes) > MAX_FILES:
                        raise AssayError(f"it holds more than {MAX_FILES:,} files.")

    def claim(self, name: str, most_bytes: int | None = None) -> str:
        """Mark a file as accounted for, and return its path."""
        if name not in self.sizes:
            raise AssayError(f"{name} is missing.")
        if most_bytes is not None and self.sizes[name] > most_bytes:
            raise AssayError(f"{name} is larger than the limit of {most_bytes:,} bytes.")
        self._claimed.add(name)
        return f"{self.root}/{name}"

    def read(self, name: str, most_bytes: int = MAX_BYTES) -> bytes:
        return Path(self.claim(name, most_bytes)).read_bytes()

    def decode(self, name: str, shape: type[T], most_bytes: int = MAX_BYTES) -> T:
        try:
            return msgspec.json.decode(self.read(name, most_bytes), type=shape)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise AssayError(f"{name} cannot be read: {error}.") from None

    def expect(self, name: str, digest: str, source: str, prefix: bytes = b"") -> None:
        """Claim a file, and refuse it unless it has the digest that `source` gives."""
        if digest_file(self.claim(name), prefix) != digest:
            raise AssayError(f"{name} has changed: it does not match {source}.")

    def under(self, folder: str) -> list[str]:
        return _without_finder_files(name for name in self.sizes if name.startswith(f"{folder}/"))

    def unclaimed(self) -> list[str]:
        return _without_finder_files(self.sizes.keys() - self._claimed)


def _without_finder_files(names: Iterable[str]) -> list[str]:
    """Leave out the files that macOS makes when a reader looks. Other stray files could mislead."""
    return sorted(name for name in names if name.rpartition("/")[2] != FINDER_FILE)


def put(root: Path, name: str, content: bytes | Path) -> None:
    """Write or copy a file into a draft, without the original's mode or time."""
    path = root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, bytes):
        path.write_bytes(content)
    else:
        shutil.copyfile(content, path)
