"""Stores base commits in a bundle without their history, as one plain file for each git object.

They are checked here, so git never reads a bundle unless the reader asks for a regrade.
"""

import hashlib
import io
import re
import zlib
from collections.abc import Iterable
from pathlib import Path

from assay.bundles.folder import Folder, put
from assay.common.git import git
from assay.errors import AssayError
from assay.workspaces.snapshot import Snapshot

OBJECTS = "source/objects"
_ENTRY = re.compile(rb"([0-7]{5,6}) [^\0]+\0(.{20})", re.DOTALL)
_SUBMODULE = b"160000"


def copy_commit(snapshot: Snapshot, draft: Path) -> None:
    """Copy a commit, with its trees and files, into the draft of a bundle."""
    listing = ("rev-list", "--objects", "--no-walk", "--no-object-names", snapshot.commit)
    ids = git(snapshot.tree, *listing).decode().split()
    new = "".join(f"{each}\n" for each in ids if not (draft / _object_path(each)).exists())
    batch = io.BytesIO(git(snapshot.tree, "cat-file", "--batch", stdin=new.encode()))
    while header := batch.readline().split():
        name, kind, size = header
        put(draft, _object_path(name.decode()), b"%s %s\0%s" % (kind, size, batch.read(int(size))))
        batch.read(1)


def check_commits(bases: Iterable[str], folder: Folder) -> dict[str, str]:
    """Check every object of these commits against its id. Map each base to its full id."""
    names = [name.removeprefix(OBJECTS).replace("/", "") for name in folder.under(OBJECTS)]
    whole = {}
    for base in sorted(bases):
        matches = [base] if len(base) == 40 else [each for each in names if each.startswith(base)]
        if len(matches) != 1:
            raise AssayError(f"{OBJECTS} does not hold exactly one commit {base}.")
        whole[base] = matches[0]
    pending, seen = [*whole.values()], set()
    while pending:
        if (each := pending.pop()) not in seen:
            seen.add(each)
            pending += _children(folder, each, is_base=each in whole.values())
    return whole


def restore_commits(bases: Iterable[str], folder: Folder, repository: Path) -> None:
    """Check these commits, and put them in a new shallow repository."""
    whole = check_commits(bases, folder)
    repository.mkdir(parents=True)
    git(repository, "init", "--bare", "--template=")
    for name in folder.under(OBJECTS):
        put(repository, name.removeprefix("source/"), zlib.compress(folder.read(name), 1))
    put(repository, "shallow", "".join(f"{each}\n" for each in {*whole.values()}).encode())


def _children(folder: Folder, object_id: str, *, is_base: bool) -> list[str]:
    """Check one object, and return the ids of those that it refers to."""
    stored = folder.read(_object_path(object_id))
    header, _, body = stored.partition(b"\0")
    if hashlib.sha1(stored).hexdigest() != object_id or header.startswith(b"commit ") != is_base:
        raise AssayError(f"{_object_path(object_id)} has changed: it does not match its id.")
    if is_base:
        return [body[5:45].decode()]
    children, at = [], 0
    while header.startswith(b"tree ") and (entry := _ENTRY.match(body, at)):
        if entry[1] != _SUBMODULE:
            children.append(entry[2].hex())
        at = entry.end()
    return children


def _object_path(object_id: str) -> str:
    return f"{OBJECTS}/{object_id[:2]}/{object_id[2:]}"
