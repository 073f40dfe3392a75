"""Reads gold.patch and tests.patch as people save them."""

import os
import re
import tempfile
from itertools import product
from pathlib import Path

from assay.common.files import as_utf8
from assay.workspaces.changes import DoesNotApply, Patcher
from assay.workspaces.snapshot import Snapshot

_NAMES = re.compile(rb'^--- "?([^\t\n"]+).*\n\+\+\+ "?([^\t\n"]+)', re.MULTILINE)
_HEADER = re.compile(rb"^--- .*\n\+\+\+ .*\n|^[^-+ \r\n].*\n", re.MULTILINE)
_GIT_PREFIXES = frozenset("abciow12")
# Editors trim the last newline, and with it blank lines of context. Git skips any to spare.
_PADDING = b"\n" * 8


def read_patch(saved: bytes, snapshot: Snapshot, gold: bytes = b"") -> bytes:
    """Return a saved patch in git's own form, or raise DoesNotApply.

    If it does not fit the base, it is tried as a patch that was made on top of `gold`.
    """
    saved = as_utf8(saved)
    if not saved.strip():
        return b""
    refusals = []
    with tempfile.TemporaryDirectory() as folder:
        patcher = Patcher(snapshot, Path(folder))
        for made_after, patch in product(dict.fromkeys((b"", gold)), _line_ending_variants(saved)):
            try:
                return patcher.restate(patch + _PADDING, _strip_level(patch, snapshot), made_after)
            except DoesNotApply as refusal:
                refusals.append(refusal)
    raise refusals[0]


def _line_ending_variants(saved: bytes) -> list[bytes]:
    """Return what the patch may have been before an editor changed its line endings.

    Diff ends its own lines with LF. If no line does, only the base can say what the rest had.
    """
    if saved.count(b"\n") != saved.count(b"\r\n"):
        return [saved]
    whole = saved.removesuffix(b"\n").removesuffix(b"\r") + b"\r\n"
    headers_only = _HEADER.sub(lambda found: found[0].replace(b"\r\n", b"\n"), whole)
    return [whole.replace(b"\r\n", b"\n"), headers_only]


def _strip_level(patch: bytes, snapshot: Snapshot) -> int:
    """Return 0 if paths start at the top of the base, as in `diff -u src/x.orig src/x`; else 1."""
    names = _NAMES.search(patch)
    if not names or re.search(rb'^diff --git "?a/.* "?b/', patch, re.MULTILINE):
        return 1
    paths = [name.removeprefix(b"./") for name in names.groups() if name != b"/dev/null"]
    tops = {path.partition(b"/")[0] if b"/" in path else b"" for path in paths}
    if len(tops) != 1:
        return 1
    top, *below = os.fsdecode(paths[0]).split("/")
    if len(paths) == 2 or not below or (snapshot.tree / top).is_dir():
        return 0
    # The base has no such folder: the patch makes it, or it stands for the base itself.
    stands_for_base = top in _GIT_PREFIXES or (
        (snapshot.tree / below[0]).is_dir() and not re.search(rb"(?m)^diff --git ", patch)
    )
    return int(stands_for_base or names[2] == b"/dev/null")
