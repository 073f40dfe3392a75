"""Turns a patch into the files that it changes, away from any work tree."""

import os
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from assay.common.files import sha256
from assay.common.git import GitCrash, GitError, git
from assay.workspaces.objects import borrow_objects, make_patch, read_blobs, store_blob
from assay.workspaces.snapshot import Snapshot
from assay.workspaces.task_files import MAX_PATCH_FILE_BYTES

_SUBMODULE = "160000"
_LONG_AGO = 946_684_800
# The first of a binary file's two hunks holds its new content, compressed up to a thousandfold.
_INFLATED = re.compile(rb"\nGIT binary patch\n(?:literal|delta) +(\d{1,20})")


class DoesNotApply(GitError):
    """Git refused a patch. This is the patch's fault, and not the machine's."""


@dataclass(frozen=True)
class FileChange:
    """What a patch does to one file."""

    before: str | None
    """The id of the file's blob in the base, or None if it has no such file. `after` is alike."""
    after: str | None
    mode: str


Changes = dict[str, FileChange]
"""A patch as the change to each path."""


@dataclass(frozen=True)
class _Applied:
    changes: list[tuple[bytes, FileChange]]
    blobs: dict[str, bytes]


class Patcher:
    """Applies patches to a snapshot's base, and reads and writes the files that result.

    It has a repository of its own in `folder`, so that no workspace gains an object of the gold.
    """

    def __init__(self, snapshot: Snapshot, folder: Path) -> None:
        self._snapshot = snapshot
        self._base = snapshot.commit
        self._blobs: dict[str, bytes] = {}
        self._repository = borrow_objects(folder / "changes.git", snapshot.tree)

    @cached_property
    def base_files(self) -> dict[str, str | None]:
        """The blob's id for each path of the base. A submodule has None."""
        lines = git(self._repository, "ls-tree", "-r", "-z", self._base).split(b"\0")[:-1]
        entries = (os.fsdecode(line).split("\t", 1) for line in lines)
        return {path: _blob(*summary.split()[::2]) for summary, path in entries}

    def changes(self, patch: bytes) -> Changes:
        """Return what a patch changes, or raise DoesNotApply.

        A rename is a deletion and a new file. Submodules are never checked out, so they are left
        out.
        """
        if not patch:
            return {}
        self._apply(patch, 1)
        listing = git(self._repository, "diff-index", "--cached", "-z", self._base, "--")
        fields = listing.split(b"\0")[:-1]
        found = {}
        for summary, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, mode, old, new, _ = summary[1:].decode().split()
            change = FileChange(_blob(old_mode, old), _blob(mode, new), mode)
            if change.before or change.after:
                found[os.fsdecode(path)] = change
        return found

    def own_changes(self, patch: bytes) -> Changes:
        """Do as `changes` does, but cache the result. This is for the gold and the hidden tests."""

        def apply() -> _Applied:
            changes = self.changes(patch)
            names = [change.after for change in changes.values() if change.after]
            blobs = read_blobs(self._repository, names)
            return _Applied([(os.fsencode(path), each) for path, each in changes.items()], blobs)

        applied = self._snapshot.recall(("applied", sha256(patch)), _Applied, apply)
        self._blobs |= applied.blobs
        return {os.fsdecode(path): change for path, change in applied.changes}

    def restate(self, patch: bytes, strip: int, made_after: bytes = b"") -> bytes:
        """Return the same change to the base, as git would write it. `strip` is as in `patch -p`.

        A patch that was made on top of `made_after` is merged, so their context lines may overlap.
        """
        if made_after:
            self._apply(made_after, 1)  # This stores the blobs that the merge starts from.
            self._apply(patch, strip, "--3way")
        else:
            self._apply(patch, strip)
        return make_patch(self._repository, "diff-index", "--cached", self._base, "--")

    def preload(self, blobs: Iterable[str | None]) -> None:
        """Read many blobs at once, since `read` would otherwise start a git for each."""
        self._blobs |= read_blobs(self._repository, {*filter(None, blobs)} - self._blobs.keys())

    def read(self, blob: str | None) -> bytes:
        """Return a blob's content, which is empty for None."""
        if blob in self._blobs:
            return self._blobs[blob]
        return git(self._repository, "cat-file", "blob", blob) if blob else b""

    def store(self, content: bytes) -> str:
        """Store a new blob, and return its id."""
        return store_blob(self._repository, content)

    def merge(
        self, ours: bytes, base: bytes, theirs: bytes, on_conflict: Literal["theirs", "union"]
    ) -> bytes:
        """Merge both sides' changes to a file.

        Binary content cannot be merged, so `theirs` wins.
        """
        if any(b"\0" in side for side in (ours, base, theirs)):
            return theirs
        if b"\r\n" not in base:  # Changed line endings would conflict with every other change.
            ours = ours.replace(b"\r\n", b"\n")
        sides = {"ours": ours, "base": base, "theirs": theirs}
        for name, content in sides.items():
            (self._repository / name).write_bytes(content)
        # With --diff3, git does not interleave two additions around the lines that they share.
        options = ("--stdout", "--diff3", f"--{on_conflict}")
        return git(self._repository, "merge-file", *options, *sides)

    def write(self, changes: Changes, workspace: Path) -> None:
        """Write the changes into a freshly staged workspace.

        Deletions come first, while every folder is still the base's own.
        """
        entries = []
        for path, change in changes.items():
            if change.after in self._blobs:
                self.store(self._blobs[change.after])
            if change.after:
                entries.append(os.fsencode(f"{change.mode} {change.after}\t{path}\0"))
            else:
                (workspace / path).unlink()
                with suppress(OSError):  # it stops at the first folder that is not empty
                    os.removedirs((workspace / path).parent)
        (self._repository / "index").unlink(missing_ok=True)
        git(self._repository, "update-index", "-z", "--index-info", stdin=b"".join(entries))
        places = (f"--git-dir={self._repository}", "--work-tree=.")
        git(workspace, *places, "checkout-index", "--all", "--force")
        # An ignored file may be build output. If it looks old, a build makes it again.
        new = [os.fsencode(path) for path, change in changes.items() if not change.before]
        for path in map(os.fsdecode, self._snapshot.ignored(new)):
            os.utime(workspace / path, (_LONG_AGO, _LONG_AGO), follow_symlinks=False)

    def _apply(self, patch: bytes, strip: int, *more: str) -> None:
        if sum(int(found[1]) for found in _INFLATED.finditer(patch)) > MAX_PATCH_FILE_BYTES:
            raise DoesNotApply(f"it unpacks to more than {MAX_PATCH_FILE_BYTES >> 20} MB.")
        shutil.copyfile(self._snapshot.tree / ".git/index", self._repository / "index")
        options = ("--cached", "--whitespace=nowarn", f"-p{strip}", *more)
        try:
            git(self._repository, "apply", *options, stdin=patch)
        except GitCrash:
            raise
        except GitError as error:
            raise DoesNotApply(str(error)) from None


def _blob(mode: str, name: str) -> str | None:
    return None if mode in ("000000", _SUBMODULE) else name
