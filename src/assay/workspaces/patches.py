"""Takes a patch from a workspace that an agent has used, and which is therefore hostile.

The workspace is only listed and read, with no link followed and every process already dead. Git
never sees it: it is fed the changed files' bytes, in a repository of Assay's own.
"""

import errno
import os
import stat
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from assay.workspaces.ignored_files import Claims, Versions, may_claim
from assay.workspaces.inventory import differing
from assay.workspaces.objects import (
    EXECUTABLE,
    LINK,
    PLAIN,
    borrow_objects,
    commit_files,
    diff_as_binary,
    git_can_hold,
    make_patch,
)
from assay.workspaces.references import LONGEST_CHAIN, MAX_SCANNED_BYTES
from assay.workspaces.snapshot import Snapshot
from assay.workspaces.strays import is_cache, is_small, shed_strays

MAX_PATCH_BYTES = 100 << 20
MAX_WRITTEN_FILES = 50_000
MAX_NEW_ENTRIES = 200_000
MAX_NEW_DEPTH = 100
PATH_BYTES_PER_ENTRY = 200
"""A longer path counts as several entries, for the memory that it takes."""
MAX_TEXT_LINES = 1_000_000
"""Git needs some 70 bytes a line to compare texts."""
_NAMES_NOTED = 10
_COMPILED = (b".class", b".o", b".obj", b".pyc")

Listing = dict[bytes, tuple[bytes, int]]
"""The mode and size of each file and link."""
_Rule = Callable[[Collection[bytes]], set[bytes]]
"""Picks the paths that are ignored."""


class PatchTooLarge(Exception):
    """The changes pass a limit on a patch, and the message says which."""


class LeftOut(NamedTuple):
    """The paths in a workspace that are not the agent's work, and so stay out of its patch."""

    cell_files: frozenset[bytes] = frozenset()
    """The files that the cell added or removed, whatever the agent then did to them."""
    scratch: tuple[str, ...] = ()
    """The paths where the harness keeps files of its own. Only new files there are left out."""

    def is_scratch(self, path: bytes) -> bool:
        return any(
            (path + b"/").startswith(f"{each.rstrip('/')}/".encode()) for each in self.scratch
        )


_NOTHING = LeftOut()


def take_patch(
    snapshot: Snapshot,
    workspace: Path,
    scratch: Path,
    left_out: LeftOut = _NOTHING,
    note: Callable[[str], object] = lambda sentence: None,
) -> bytes:
    """Return the workspace's difference from the base, or raise PatchTooLarge.

    `note` is told which new files were left out, and why.
    """
    scan = partial(_WorkspaceScan, snapshot, workspace, scratch, left_out)
    try:
        found = scan(sheds=False)
        written, deleted = found.changes()
    except PatchTooLarge:
        found = scan(sheds=True)
        written, deleted = found.changes()
    for paths, reason in (
        (found.shed, "to keep it within its limits"),
        (found.ignored, "as the base ignores them and no changed code names them"),
    ):
        if paths:
            note(f"Left out of the patch, {reason}: {_name_some(paths)}.")
    if not written and not deleted:
        return b""
    files = [(path, found.after[path][0], found.read(path)) for path in written]
    repository = borrow_objects(scratch / "patch.git", snapshot.tree)
    for path, _, content in files:
        if content.count(b"\n") > MAX_TEXT_LINES:
            diff_as_binary(repository, path)
    commit = commit_files(repository, files, snapshot.commit, deleted)
    del files  # the patch may be as large again
    return make_patch(repository, "diff-tree", snapshot.commit, commit)


class _WorkspaceScan:
    """One reading of a workspace. If it `sheds`, it leaves out new files to fit the limits."""

    def __init__(
        self, snapshot: Snapshot, workspace: Path, scratch: Path, left_out: LeftOut, *, sheds: bool
    ) -> None:
        self._snapshot, self._workspace, self._scratch = snapshot, workspace, scratch
        self._left_out, self._sheds = left_out, sheds
        self._base_root, self._root = (
            os.fsencode(snapshot.tree) + b"/",
            os.fsencode(workspace) + b"/",
        )
        self._before = {
            file.path: (_git_mode(file.mode), file.size)
            for file in snapshot.inventory.files
            if not file.path.startswith(b".git/") and file.path not in left_out.cell_files
        }
        self._base_folders = set(snapshot.inventory.folders)
        self._entries_left = (
            len(self._base_folders) + len(snapshot.inventory.files) + MAX_NEW_ENTRIES
        )
        self.after: Listing = {}
        self.ignored: set[bytes] = set()
        """The new files and folders that are left out for an ignore rule. Caches are not listed."""
        self.shed: set[bytes] = set()
        """The new files and folders that are left out for their size."""

    def changes(self) -> tuple[list[bytes], list[bytes]]:
        """Return the paths that were written, and those that were deleted."""
        if self._workspace.is_symlink() or not self._workspace.is_dir():
            return [], list(self._before)
        try:
            new = self._explore([b""], self._snapshot.ignored)
            changed = self._changed()
            new += self._claimed_files(changed + new)
        except OSError as error:
            if error.errno == errno.ENAMETOOLONG:
                raise PatchTooLarge("a path in the workspace is too long") from None
            raise
        sizes = {path: self.after[path][1] for path in new}
        files_left = MAX_WRITTEN_FILES - len(changed)
        bytes_left = MAX_PATCH_BYTES - sum(self.after[path][1] for path in changed)
        if self._sheds:
            sizes, strays = shed_strays(sizes, self._base_folders, files_left, bytes_left)
            self.shed |= strays
        if len(sizes) > files_left:
            raise PatchTooLarge(f"more than {MAX_WRITTEN_FILES:,} files were changed")
        if sum(sizes.values()) > bytes_left:
            raise PatchTooLarge(f"the changed files pass the limit of {MAX_PATCH_BYTES >> 20} MB")
        return [*sizes, *changed], [path for path in self._before if path not in self.after]

    def read(self, path: bytes) -> bytes:
        """Return the content of a listed file, or the target of a link."""
        if self.after[path][0] == LINK:
            return os.readlink(self._root + path)
        return _read(self._root + path)

    def _changed(self) -> list[bytes]:
        """List the base's files that are still there, but not as they were."""
        changed, alike = [], []
        for path in filter(self.after.__contains__, self._before):
            mode, size = self.after[path]
            if self._before[path] != (mode, size):
                changed.append(path)
            elif mode != LINK:
                alike.append((path, size))
            elif os.readlink(self._base_root + path) != os.readlink(self._root + path):
                changed.append(path)
        return changed + differing(alike, self._snapshot.tree, self._workspace)

    def _explore(self, level: list[bytes], ignored: _Rule) -> list[bytes]:
        """List these folders and those below, and return the new files that are not ignored.

        An ignored folder is not entered, whatever its size.
        """
        files: list[bytes] = []
        folders: list[bytes] = []
        while level:
            below: list[bytes] = []
            for path in self._list(level):
                if path.endswith(b"/"):
                    (below if path in self._base_folders else folders).append(path)
                elif path not in self._before:
                    files.append(path)
            # The base's folders come first, so that one question to git settles many new ones.
            level, folders = (
                (below, folders) if below else (self._not_ignored(folders, ignored), [])
            )
            if not below and any(folder.count(b"/") > MAX_NEW_DEPTH for folder in level):
                raise PatchTooLarge(f"folders are nested more than {MAX_NEW_DEPTH} deep")
        return self._not_ignored(files, ignored)

    def _list(self, folders: list[bytes]) -> Iterator[bytes]:
        """Yield what these folders hold, and note files in `after`. A folder ends in a slash."""
        for path, status in _entries(self._root, folders):
            self._entries_left -= 1 + len(path) // PATH_BYTES_PER_ENTRY
            if self._entries_left < 0:
                raise PatchTooLarge(f"the workspace has more than {MAX_NEW_ENTRIES:,} new entries")
            mode = _git_mode(status.st_mode)
            if stat.S_ISDIR(status.st_mode):
                yield path + b"/"
            elif path in self._left_out.cell_files:
                continue
            elif stat.S_ISREG(status.st_mode) or (mode == LINK and git_can_hold(path, LINK)):
                if mode != LINK:
                    _unlock(self._root + path, status, stat.S_IRUSR)
                self.after[path] = mode, status.st_size
                yield path

    def _not_ignored(self, new: list[bytes], ignored: _Rule) -> list[bytes]:
        """Return the new paths that belong in the patch, and note those that are left out."""
        paths = {path for path in new if not self._left_out.is_scratch(path.rstrip(b"/"))}
        refused = ignored(paths)
        self.ignored |= {
            path
            for path in refused - self._snapshot.left_by_setup(refused)
            if not is_cache(self._root + path)
        }
        paths -= refused
        if self._sheds:
            caches = {path for path in paths if is_cache(self._root + path)}
            self.shed |= caches
            paths -= caches
        return sorted(paths)

    def _claimed_files(self, written: list[bytes]) -> list[bytes]:
        """List the ignored files that the agent meant to hand in, or that its code names."""
        if not self.ignored:
            return []
        claims = Claims(self._snapshot, self._workspace, self._scratch, self._versions(written))
        needed: list[bytes] = []
        for _ in range(LONGEST_CHAIN):
            if not (claimed := claims.among(self.ignored, self.after)):
                break
            self.ignored -= claimed
            found = sorted(path for path in claimed if not path.endswith(b"/"))
            for folder in sorted(claimed.difference(found)):
                found += self._enter_claimed(folder, is_named=claims.names(folder))
            claims.read(self._versions(found))
            needed += found
        return needed

    def _enter_claimed(self, folder: bytes, *, is_named: bool) -> list[bytes]:
        """List the files to take from a claimed folder.

        A small folder that code names is taken whole. In any other, each entry needs a claim.
        """
        if is_small(self._root + folder):
            return self._explore([folder], self._made_by_tools if is_named else set)
        if self._sheds:
            self.shed.add(folder)
            return []
        return self._explore([folder], set)

    def _made_by_tools(self, paths: Collection[bytes]) -> set[bytes]:
        return {path for path in paths if path.endswith(_COMPILED) or is_cache(self._root + path)}

    def _versions(self, paths: list[bytes]) -> Iterator[Versions]:
        """Yield the small files that may name others, up to the size of a patch in all."""
        bytes_left = MAX_PATCH_BYTES
        for path in filter(may_claim, paths):
            mode, size = self.after[path]
            if size <= min(MAX_SCANNED_BYTES, bytes_left) and mode != LINK:
                bytes_left -= size
                was_plain = self._before.get(path, (LINK,))[0] != LINK
                yield path, _read(self._base_root + path) if was_plain else b"", self.read(path)


def _name_some(paths: set[bytes]) -> str:
    names = ", ".join(repr(os.fsdecode(path)) for path in sorted(paths)[:_NAMES_NOTED])
    more = len(paths) - _NAMES_NOTED
    return f"{names} and {more:,} more" if more > 0 else names


def _git_mode(mode: int) -> bytes:
    return LINK if stat.S_ISLNK(mode) else EXECUTABLE if mode & stat.S_IXUSR else PLAIN


def _entries(root: bytes, folders: list[bytes]) -> Iterator[tuple[bytes, os.stat_result]]:
    for folder in folders:
        _unlock(root + folder, os.stat(root + folder), stat.S_IRUSR | stat.S_IXUSR)
        with os.scandir(root + folder) as entries:
            for entry in entries:
                if entry.name.lower() != b".git":
                    yield folder + entry.name, entry.stat(follow_symlinks=False)


def _unlock(path: bytes, status: os.stat_result, needed: int) -> None:
    """Give back the permissions that are needed to read a path, if the agent took them away."""
    if status.st_mode & needed != needed:
        os.chmod(path, status.st_mode | needed)


def _read(path: bytes) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.readall()
