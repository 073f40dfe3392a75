"""A task's starting point: a checkout whose history ends at the base commit."""

import os
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import msgspec

from assay.common.files import CACHE_FILES, building_once, fingerprint, write_atomically
from assay.common.git import git
from assay.sandboxes.base import Layer
from assay.sandboxes.layers import copy_tree
from assay.study.layout import Study
from assay.workspaces.inventory import Inventory, copy_listed, take_inventory
from assay.workspaces.objects import init_repository

_LAYOUT = 2
"""Raise this when a snapshot's folder changes shape."""

T = TypeVar("T")


class SetupOutputs(msgspec.Struct, frozen=True):
    """The files and whole folders that a setup or an image left beside the base's own."""

    small: tuple[bytes, ...] = ()
    """These are copied into each workspace."""
    large: tuple[bytes, ...] = ()
    """These folders are staged empty, and the sandbox fills them."""

    @property
    def paths(self) -> tuple[bytes, ...]:
        return self.small + self.large


@dataclass(frozen=True)
class Snapshot:
    """A folder in the study's cache that holds a task's base, and any outputs of its setup."""

    folder: Path

    @property
    def tree(self) -> Path:
        """The checkout of the base commit. No job runs in it."""
        return self.folder / "tree"

    @property
    def ignore_rules(self) -> Path:
        """A repository that holds only the base's ignore rules."""
        return self.folder / "ignore-rules"

    @property
    def commit(self) -> str:
        return (self.tree / ".git/refs/heads/main").read_text().strip()

    @cached_property
    def setup_outputs(self) -> SetupOutputs:
        listing = self.folder / "leavings"
        if not listing.exists():
            return SetupOutputs()
        return msgspec.msgpack.decode(listing.read_bytes(), type=SetupOutputs)

    @cached_property
    def inventory(self) -> Inventory:
        return self.recall("inventory", Inventory, lambda: take_inventory(self.tree))

    @property
    def layers(self) -> tuple[Layer, ...]:
        """The large outputs of the setup, for a sandbox to mount."""
        places = map(os.fsdecode, self.setup_outputs.large)
        return tuple(Layer((self.folder / "left").resolve() / place, place) for place in places)

    def recall(self, key: object, shape: type[T], compute: Callable[[], T]) -> T:
        """Return what `compute` gives, cached on disk. It must follow from the base and `key`."""
        path = self.folder / "answers" / fingerprint(key)
        with suppress(FileNotFoundError, msgspec.DecodeError):  # a power cut may leave it short
            return msgspec.msgpack.decode(path.read_bytes(), type=shape)
        found = compute()
        write_atomically(path, msgspec.msgpack.encode(found))
        return found

    def stage(self, workspace: Path) -> None:
        """Make a workspace from the snapshot.

        It is a copy: through a hard link, an agent could change what the next one starts from.
        """
        copy_listed(self.inventory, self.tree, workspace)
        for name in map(os.fsdecode, self.setup_outputs.small):
            copy_tree(self.folder / "left" / name, workspace / name)
        for name in map(os.fsdecode, self.setup_outputs.large):
            (workspace / name).mkdir()
        if self.setup_outputs.paths:
            exclude_from_git(workspace, self.setup_outputs.paths)

    def derive(self, folder: Path, left: Path, setup_outputs: SetupOutputs) -> None:
        """Make `folder` a snapshot of this base, with a setup's outputs that are kept in `left`."""
        for name, target in {
            "tree": self.tree,
            "ignore-rules": self.ignore_rules,
            "left": left,
        }.items():
            (folder / name).symlink_to(os.path.relpath(target, folder))
        (folder / "leavings").write_bytes(msgspec.msgpack.encode(setup_outputs))

    def ignored(self, paths: Collection[bytes]) -> set[bytes]:
        """Return the paths that the setup left or the base ignores. A folder's ends in a slash."""
        return self.left_by_setup(paths) | ignored_by(self.ignore_rules, paths)

    def left_by_setup(self, paths: Collection[bytes]) -> set[bytes]:
        """Return the paths that are the setup's outputs, or lie within them."""
        setup_outputs = tuple(path + b"/" for path in self.setup_outputs.paths)
        return {path for path in paths if (path + b"/").startswith(setup_outputs)}


def ignored_by(rules: Path, paths: Collection[bytes]) -> set[bytes]:
    """Return the paths that a repository ignores, whose rules `write_ignore_rules` wrote."""
    if not paths:
        return set()
    # ./ keeps a leading colon literal. No rule matches .git itself, so it stands for a folder.
    asked = {b"./" + path + (b".git" if path.endswith(b"/") else b""): path for path in paths}
    check = ("check-ignore", "--no-index", "--stdin", "-z")
    found = git(rules, *check, stdin=b"\0".join(asked) + b"\0", accept=(0, 1))
    return {asked[path] for path in found.split(b"\0")[:-1]}


def write_ignore_rules(path: Path, rules: bytes) -> None:
    """Write a file of ignore rules in the form that `ignored_by` needs."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(rules + b"\n!.git\n")  # see ignored_by


def make_snapshot(study: Study, source: object, fill: Callable[[Path], str]) -> Snapshot:
    """Return the snapshot that `source` identifies, and build it if it is not in the cache.

    `fill` puts the base commit and its ancestors in an empty repository, and returns its id.
    """
    folder = study.cache / "snapshots" / fingerprint(_LAYOUT, source)[:24]
    with building_once(folder) as draft:
        if draft:
            snapshot = Snapshot(draft)
            init_repository(snapshot.tree)
            commit = fill(snapshot.tree)
            git(snapshot.tree, "reset", "--hard", commit)
            git(snapshot.tree, "prune-packed")
            _copy_ignore_rules(snapshot)
    return Snapshot(folder)


def ignore_junk_files(tree: Path) -> None:
    """Have git ignore CACHE_FILES, for code from no repository, which seldom has ignore rules."""
    (tree / ".git/info/exclude").write_text("".join(f"{name}\n" for name in CACHE_FILES))


def exclude_from_git(workspace: Path, paths: Collection[bytes]) -> None:
    """Have git ignore these paths, or the agent's `git clean` would remove them."""
    (workspace / ".git/info").mkdir(exist_ok=True)
    with (workspace / ".git/info/exclude").open("ab") as rules:
        for path in sorted(paths):
            rules.write(b"\n/" + re.sub(rb"([][*?\\ ])", rb"\\\1", path))


def _copy_ignore_rules(snapshot: Snapshot) -> None:
    init_repository(snapshot.ignore_rules)
    names = git(snapshot.tree, "ls-files", "-z", ":(glob)**/.gitignore").split(b"\0")[:-1]
    for name in (*map(os.fsdecode, names), ".git/info/exclude"):
        source, copy = snapshot.tree / name, snapshot.ignore_rules / name
        if not source.is_symlink() and source.is_file():
            write_ignore_rules(copy, source.read_bytes())
