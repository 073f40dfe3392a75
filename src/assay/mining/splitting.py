"""Splits a change into its gold and its hidden tests."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from assay.common.files import sha256
from assay.common.git import git
from assay.mining.candidates import Candidate, Dropped
from assay.mining.history import History, Tree
from assay.mining.paths import (
    all_folders_above,
    belongs_to_tests,
    is_code,
    is_test_folder,
    is_within,
)
from assay.workspaces.objects import make_patch

MOST_FILES = 200

ChangedBlobs = dict[str, str]
"""Each path that a commit changes, with the id of its new git blob."""

_DELETED = "0" * 40
_SUBMODULE = "160000"
_EDIT = re.compile(rb"^[-+].*", re.MULTILINE)


@dataclass(frozen=True)
class Split:
    """A change, as a patch of the fix and a patch of the tests."""

    base: Tree
    fixed: Tree
    gold: bytes
    tests: bytes
    test_paths: tuple[str, ...]
    """The paths that `tests` changes within the package that is being mined."""
    lines: int
    """The number of lines of code that the gold adds or removes."""
    change: str
    """A digest of those lines, which a cherry-pick shares."""


def read_changes(history: History, candidates: Sequence[Candidate]) -> list[ChangedBlobs]:
    """Return what each candidate changes against its first parent, by one call of git."""
    commits = (each.commit for each in candidates)
    asked = "".join(f"{' '.join((each.id, *each.parents[:1]))}\n" for each in commits).encode()
    options = ("--stdin", "--always", "-r", "-z", "--no-renames")
    found = _by_commit(git(history.repository, "diff-tree", *options, stdin=asked))
    return [found[each.commit.id] for each in candidates]


def split(history: History, candidate: Candidate, blobs: ChangedBlobs, package: str) -> Split:
    """Split a candidate's change, or raise Dropped if it cannot make a task."""
    if not candidate.commit.parents:
        raise Dropped("no_base")
    base, fixed = history.tree(candidate.commit.parents[0]), history.tree(candidate.commit.id)
    folders = frozenset(
        folder
        for folder in all_folders_above(blobs)
        if is_test_folder(folder, fixed) or is_test_folder(folder, base)
    )
    tests = [path for path in blobs if belongs_to_tests(path, folders)]
    gold = [path for path in blobs if not belongs_to_tests(path, folders)]
    code = list(filter(is_code, gold))
    own_tests = tuple(path for path in tests if is_within(path, package))
    if all(blobs[path] == _DELETED for path in own_tests):
        raise Dropped("no_test_change")
    if not any(is_within(path, package) for path in code):
        raise Dropped("no_code_change")
    if len(blobs) > MOST_FILES:
        raise Dropped("too_large", f"it changes {len(blobs)} files, and the limit is {MOST_FILES}.")
    written = {(path, blobs[path]) for path in code if blobs[path] != _DELETED}
    if written and written <= _earlier_versions(base, code):
        raise Dropped("in_history")

    def patch(paths: list[str]) -> bytes:
        commits = (base.commit, fixed.commit)
        return make_patch(history.repository, "diff-tree", *commits, "--", *_literal(paths))

    in_code = patch(code)
    edits = _EDIT.findall(in_code)
    lines = sum(not line.startswith((b"+++ ", b"--- ")) for line in edits)
    change = sha256(b"\n".join(edits) or in_code)[:16]
    return Split(base, fixed, patch(gold), patch(tests), own_tests, lines, change)


def _earlier_versions(base: Tree, paths: list[str]) -> set[tuple[str, str]]:
    """Return the files' past versions, which an agent can read in its workspace's history."""
    options = ("--format=%H", "--raw", "-z", "--no-abbrev", "--no-renames", "--full-history")
    log = git(base.repository, "log", *options, base.commit, "--", *_literal(paths))
    return {version for blobs in _by_commit(log).values() for version in blobs.items()}


def _by_commit(raw: bytes) -> dict[str, ChangedBlobs]:
    """Parse git's raw diffs. Submodules are left out, since they are never checked out."""
    found: dict[str, ChangedBlobs] = {}
    fields = iter(os.fsdecode(raw).split("\0")[:-1])
    for field in fields:
        summary = field.lstrip("\n:").split()
        if len(summary) == 1:
            blobs = found[summary[0]] = {}
            continue
        path = next(fields)
        if _SUBMODULE not in summary[:2]:
            blobs[path] = summary[3]
    return found


def _literal(paths: list[str]) -> list[str]:
    return [f":(literal){path}" for path in paths]
