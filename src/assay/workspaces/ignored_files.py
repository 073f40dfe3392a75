"""Finds which of the new files that the base ignores are part of an agent's work.

Most are build output, which would bloat a patch and could stand in for a missing fix. A file is
claimed if the agent gave it to git, stopped ignoring it, or wrote code that names it.
"""

import os
import shutil
import stat
import struct
import tempfile
from bisect import bisect_left
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from assay.workspaces.references import can_refer, is_named, names_in
from assay.workspaces.snapshot import Snapshot, ignored_by, write_ignore_rules

Versions = tuple[bytes, bytes, bytes]
"""A file's path, with its content before and after."""

_MAX_INDEX_BYTES = 128 << 20
_MOST_RULES = 2_000
_MOST_STARS = 4
"""Git's time to match a pattern can grow exponentially with its stars."""
_INDEX_ENTRY_BYTES = 62
_EXTENDED = 0x4000


def may_claim(path: bytes) -> bool:
    """Return whether this file's content can claim others: it is code, or ignore rules."""
    return _holds_rules(path) or can_refer(os.fsdecode(path))


class Claims:
    """The signs that an agent wants certain paths in its patch."""

    def __init__(
        self, snapshot: Snapshot, workspace: Path, scratch: Path, written: Iterable[Versions]
    ) -> None:
        self._snapshot, self._scratch = snapshot, scratch
        base = {file.path for file in snapshot.inventory.files}
        self._staged = sorted(set(_staged_paths(workspace)) - base)
        self._names: set[str] = set()
        self._rules: Path | None = None
        self._rules_left = _MOST_RULES
        self.read(written)

    def read(self, written: Iterable[Versions]) -> None:
        """Take note of what the agent's files say. Only the lines that it added name anything."""
        for path, before, after in written:
            if _holds_rules(path):
                self._adopt_rules(path, after)
            else:
                name, old = os.fsdecode(path), set(before.splitlines())
                added = b"\n".join(line for line in after.splitlines() if line not in old)
                new_names = names_in(name, after) - names_in(name, before)
                self._names |= names_in(name, added) | new_names

    def among(self, ignored: set[bytes], present: Collection[bytes]) -> set[bytes]:
        """Return the ignored paths that are claimed. A folder is if something within it may be."""
        freed = ignored - ignored_by(self._rules, ignored) if self._rules else set()
        named = {path for path in ignored if self.names(path) and not _is_compiled(path, present)}
        return freed | named | set(filter(self._is_staged, ignored))

    def names(self, path: bytes) -> bool:
        """Return whether the agent's code names the file, or the folder if it ends in a slash."""
        return is_named(os.fsdecode(path), self._names)

    def _is_staged(self, path: bytes) -> bool:
        at = bisect_left(self._staged, path)
        found = self._staged[at] if at < len(self._staged) else b""
        return found.startswith(path) if path.endswith(b"/") else found == path

    def _adopt_rules(self, path: bytes, rules: bytes) -> None:
        """Put the agent's .gitignore in place of the base's, less what would be slow to match."""
        lines = rules.splitlines()
        if len(lines) > self._rules_left:
            return
        self._rules_left -= len(lines) + 1
        if self._rules is None:
            self._rules = Path(tempfile.mkdtemp(dir=self._scratch), "rules")
            shutil.copytree(self._snapshot.ignore_rules, self._rules)
        plain = (line for line in lines if line.count(b"*") <= _MOST_STARS and len(line) < 300)
        with suppress(NotADirectoryError, FileExistsError, IsADirectoryError):
            write_ignore_rules(self._rules / os.fsdecode(path), b"\n".join(plain))


def _holds_rules(path: bytes) -> bool:
    return path.rpartition(b"/")[2] == b".gitignore"


def _is_compiled(path: bytes, present: Collection[bytes]) -> bool:
    """Return whether this JavaScript file has a TypeScript source beside it.

    TypeScript imports `a.ts` as `a` or `a.js`, and a stale `a.js` would take its place.
    """
    stem, _, suffix = path.rpartition(b".")
    return suffix in (b"js", b"mjs", b"cjs") and any(
        stem + source in present for source in (b".ts", b".tsx", b".mts", b".cts")
    )


def _staged_paths(workspace: Path) -> list[bytes]:
    """List the paths in the workspace's git index, which has what was committed too.

    Git must not open an agent's repository, so this reads versions 2 and 3 of the format that
    gitformat-index(5) describes. Any other file gives no path.
    """
    index = workspace / ".git/index"
    try:
        if not stat.S_ISDIR(index.parent.lstat().st_mode):
            return []
        status = index.lstat()
        if not stat.S_ISREG(status.st_mode) or status.st_size > _MAX_INDEX_BYTES:
            return []
        data = index.read_bytes()
        signature, version, count = struct.unpack_from(">4sII", data)
        paths, at = [], 12
        for _ in range(count if signature == b"DIRC" and version in (2, 3) else 0):
            (flags,) = struct.unpack_from(">H", data, at + _INDEX_ENTRY_BYTES - 2)
            start = at + _INDEX_ENTRY_BYTES + 2 * bool(flags & _EXTENDED)
            end = data.index(b"\0", start)
            paths.append(data[start:end])
            at += (end - at) // 8 * 8 + 8
    except (OSError, ValueError, struct.error):
        return []
    return paths
