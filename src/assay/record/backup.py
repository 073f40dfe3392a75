"""Keeps a copy of the ledger that git ignores, and so does not stash, reset or check out.

The copy shows when the ledger has been set back, which the ledger alone cannot, and holds the
entries that were taken away. It is written after the ledger, so it is never ahead of an intact one.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from assay.common.files import locked, sha256, write_atomically
from assay.common.terminal import say
from assay.errors import IntegrityError
from assay.record.blobs import Blobs
from assay.record.entries import Entry
from assay.study.layout import Study

_COMPARED_BYTES = 4096
"""Only the end of the copy is compared. Each line names the one before, so that is enough."""
_UNDO = "If git did that, undo it with `git stash pop`, or check out the study's branch again."


class Displaced(IntegrityError):
    """The ledger is no longer the one that the study has been writing."""


class Backup:
    """The untracked copy of one study's ledger."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._ledger = study.record / "ledger.jsonl"
        self._path = study.record / "locks" / "backup.jsonl"
        self._needed_flag = study.record / "locks" / "backup.needed"

    @property
    def was_needed(self) -> bool:
        """Return whether this folder's ledger has ever been taken away while a command used it."""
        return self._needed_flag.exists()

    def agrees(self) -> bool:
        """Return whether the ledger holds all that the copy does. A missing or torn copy agrees."""
        try:
            with self._path.open("rb", buffering=0) as copy:
                start = max(0, copy.seek(0, os.SEEK_END) - _COMPARED_BYTES)
                end = os.pread(copy.fileno(), _COMPARED_BYTES, start)
        except OSError:
            return True
        return not end.endswith(b"\n") or has_bytes_at(self._ledger, end, start)

    def catch_up(self, ledger: BinaryIO) -> None:
        """Copy what is new in the open ledger. The caller holds its lock."""
        with suppress(OSError), self._path.open("a+b") as copy:  # The next entry tries again.
            size = copy.tell()
            if size and os.pread(copy.fileno(), 1, size - 1) != b"\n":
                size = copy.truncate(0)
            ledger.seek(size)
            shutil.copyfileobj(ledger, copy)

    def displaced_in_use(self) -> Displaced:
        """Return the error for a ledger that vanished in use, and let `restore` act from now on."""
        with suppress(OSError):
            self._needed_flag.touch()
        how = "replaced or cut" if self._ledger.exists() else "moved or removed"
        return Displaced(
            f"{self._study.show(self._ledger)} was {how} while it was in use, so the study has "
            f"stopped. {_UNDO} Then run the same command, in the study's new place if it has "
            "moved. It records the calls and the finished runs that are waiting."
        )

    def require_agreement(self) -> None:
        """Refuse to begin a command if the ledger lacks entries that the copy has."""
        if self.agrees():
            return
        ledger, copy = map(self._study.show, (self._ledger, self._path))
        advice = _UNDO
        if self._lost_lines():
            restore = "`assay run`" if self.was_needed else f"`cp {copy} {ledger}`"
            advice += f" Otherwise, {restore} brings them back."
        raise Displaced(
            f"{ledger} lacks entries that were written in this folder, so runs could be bought "
            f"twice. {advice} To go on without those entries, remove {copy}."
        )

    def restore(self) -> None:
        """Put back what was taken from a ledger in use, if the blobs that it names are here.

        Any other ledger that has been set back is left for its owner to explain.
        """
        if not self.was_needed or self.agrees():
            return
        with locked(self._path.with_name("ledger")):
            if not (lost := self._lost_lines()):
                return
            whole = self._path.read_bytes()
            write_atomically(self._ledger, whole, durable=True)
            head = whole.count(b"\n"), sha256(lost[-1])
            write_atomically(self._ledger.with_name("head"), msgspec.json.encode(head))
        say(
            f"{self._study.show(self._ledger)} had been set back. Its last {len(lost)} entries "
            "are restored from Assay's own copy, and no run is bought again. If `git stash pop` "
            "now objects, run `git checkout -- record` before it, and `assay run` after it."
        )

    def _lost_lines(self) -> list[bytes]:
        """Return the lines that the ledger lacks, if adding them would make the record whole."""
        whole = self._path.read_bytes()
        kept = self._ledger.read_bytes() if self._ledger.exists() else b""
        if not whole.startswith(kept):
            return []
        before = kept[: kept.rfind(b"\n") + 1].splitlines(keepends=True)[-1:]
        lost, blobs = whole[kept.rfind(b"\n") + 1 :].splitlines(keepends=True), Blobs(self._study)
        for line in lost:
            try:
                entry = msgspec.json.decode(line, type=Entry)
            except (msgspec.DecodeError, UnicodeDecodeError):
                return []
            follows = not before or entry.prev == sha256(before[0])
            if not follows or not all(blobs.path(blob).exists() for blob in entry.files):
                return []
            before = [line]
        return lost


def has_bytes_at(path: Path, content: bytes, offset: int) -> bool:
    """Return whether the file exists and has `content` at `offset`."""
    try:
        with path.open("rb", buffering=0) as file:
            return os.pread(file.fileno(), len(content), offset) == content
    except (FileNotFoundError, NotADirectoryError):
        return False
