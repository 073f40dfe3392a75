"""Copies, checks and restores a folder to which a plan commits by a listing of its files.

A bundle holds only plain files, so links and modes are kept in the listing alone.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import msgspec

from assay.bundles.folder import Folder, put, require_inside
from assay.errors import AssayError

_EXECUTABLE = " executable"
_GITS_OWN = re.compile(r"/(?=_*\.git)", re.IGNORECASE)


@dataclass(frozen=True)
class _Item:
    path: str
    digest: str = ""
    executable: bool = False
    link: str = ""

    def within(self, place: str) -> str:
        """Return its path in the bundle, with git's own names escaped, or git would lose files."""
        return place + _GITS_OWN.sub("/_", f"/{self.path}")


def copy_tree(listing: bytes, source: Path, draft: Path, place: str) -> None:
    for item in _items(listing, place):
        if item.digest:
            put(draft, item.within(place), source / item.path)


def check_tree(listing: bytes, folder: Folder, place: str) -> None:
    for item in _items(listing, place):
        if item.digest:
            folder.expect(item.within(place), item.digest, "its listing")


def restore_tree(listing: bytes, folder: Folder, place: str, target: Path) -> None:
    """Make the folder again at `target`. Links come last, and nothing is made under one."""
    target.mkdir(parents=True)
    for item in sorted(_items(listing, place), key=lambda item: bool(item.link)):
        path = target / item.path
        if item.digest:
            put(target, item.path, Path(folder.claim(item.within(place))))
            path.chmod(0o755 if item.executable else 0o644)
            continue
        if any((target / parent).is_symlink() for parent in PurePosixPath(item.path).parents):
            raise AssayError(f"the listing of {place} puts {item.path!r} under a link.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(item.link)


def _items(listing: bytes, place: str) -> Iterator[_Item]:
    for name, entry in msgspec.json.decode(listing, type=dict[str, str]).items():
        path = require_inside(_unquote(name), f"the listing of {place}")
        if entry[:1] in "'\"":
            yield _Item(path, link=_unquote(entry))
        else:
            yield _Item(path, entry.removesuffix(_EXECUTABLE), entry.endswith(_EXECUTABLE))


def _unquote(text: str) -> str:
    """Undo Python's `ascii`, which is how a listing writes each path."""
    return text[1:-1].encode("ascii").decode("unicode_escape")
