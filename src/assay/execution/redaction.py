"""Removes a login's token, which an agent can read, from all that the agent leaves."""

import os
from pathlib import Path

from assay.common.secret_matcher import SecretMatcher, spellings
from assay.workspaces.changes import Patcher
from assay.workspaces.objects import borrow_objects, commit_files, make_patch
from assay.workspaces.snapshot import Snapshot

_WINDOW = 16
_STRIDE = 4
_BLANK = b"x"
_PUBLIC_PREFIX = "sk-ant-oat01-"


class Redactor:
    """Blanks tokens, and any piece of 19 characters or more, since tools wrap and cut output."""

    def __init__(self) -> None:
        self.tokens: list[str] = []
        self._wholes = SecretMatcher(_WINDOW)
        self._windows: set[bytes] = set()

    def add(self, token: str) -> None:
        if token in self.tokens:
            return
        self.tokens.append(token)
        # A task may rightly hold another token that starts alike. A JWT ends with its signature.
        secret = token.removeprefix(_PUBLIC_PREFIX).rpartition(".")[2]
        self._wholes.add(token)
        for spelling in spellings(secret.encode()):
            starts = range(len(spelling) - _WINDOW + 1)
            self._windows |= {spelling[at : at + _WINDOW] for at in starts}

    def __call__(self, data: bytes) -> bytes:
        data = self._wholes.redact(data, lambda whole: _BLANK * len(whole))
        if not self._windows:
            return data
        blanked, windows = bytearray(data), self._windows
        for found in range(0, len(data), _STRIDE):
            if data[found : found + _WINDOW] in windows:
                for at in range(max(0, found - _STRIDE), found + _STRIDE):
                    if data[at : at + _WINDOW] in windows:
                        escaped = data[at - 1 : at] == b"\\"  # JSON must stay valid.
                        blanked[at + escaped : at + _WINDOW] = _BLANK * (_WINDOW - escaped)
        return bytes(blanked)

    def text(self, text: str) -> str:
        return self(text.encode(errors="replace")).decode(errors="replace")

    def patch(self, patch: bytes, snapshot: Snapshot, scratch: Path) -> bytes:
        """Makes the patch again from redacted files, since git compresses and hashes them."""
        if not self._windows:
            return patch
        patcher = Patcher(snapshot, scratch / "redaction")
        changes = {os.fsencode(path): change for path, change in patcher.changes(patch).items()}
        patcher.preload(change.after for change in changes.values())
        files = [
            (path, change.mode.encode(), patcher.read(change.after))
            for path, change in changes.items()
            if change.after
        ]
        redacted = [(self(path), mode, self(content)) for path, mode, content in files]
        if redacted == files:
            return patch
        deleted = [path for path, change in changes.items() if not change.after]
        repository = borrow_objects(scratch / "redacted.git", snapshot.tree)
        commit = commit_files(repository, redacted, snapshot.commit, deleted)
        return make_patch(repository, "diff-tree", snapshot.commit, commit)
