"""Reads and appends the ledger, a hash chain on disk. Many processes append, one at a time."""

import errno
import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from hashlib import sha256
from typing import BinaryIO

import msgspec

from assay.common.files import locked, make_untracked, sync_folder, write_atomically
from assay.errors import AssayError
from assay.record.backup import Backup, has_bytes_at
from assay.record.blobs import Blobs, damaged
from assay.record.entries import (
    BODY_DECODERS,
    ENTRY_DECODER,
    FORMAT_VERSION,
    Blob,
    Body,
    Entry,
    Recovery,
)
from assay.record.replay import BrokenRule, State
from assay.study.layout import Study

MAX_LINE_BYTES = 64 << 20

_TOO_LONG = f"longer than the limit of {MAX_LINE_BYTES:,} bytes"
_RETURN, _NEWLINE = b"\r\n"


@contextmanager
def _without_gc() -> Iterator[None]:
    """Pause the garbage collector. A replay makes many objects and no garbage."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Ledger:
    """An open ledger, and the state that its entries give.

    Reading verifies the chain and replays the rules. A crash can leave a torn last line, which is
    repaired only by the next writer.
    """

    def __init__(self, study: Study) -> None:
        self.path = study.record / "ledger.jsonl"
        self.state = State()
        self.size = 0
        self.head = ""
        """The digest of the last whole line."""
        self.torn = b""
        """The part of a line that follows it, if any."""
        self._study = study
        # The chain protects every line but the last, and nothing in it shows a lost tail.
        self._head_path = study.record / "head"
        self._offset = 0
        self._last_line = b""
        self._writing = False
        self._backup = Backup(study)
        self._agreed_with_backup = self._backup.agrees()
        self.refresh()

    def require_in_place(self) -> None:
        """Raise if the file has been moved, replaced or cut since it was opened."""
        if not self.size:
            return
        kept = has_bytes_at(self.path, self._last_line, self._offset - len(self._last_line))
        if not kept or (self._agreed_with_backup and not self._backup.agrees()):
            raise self._backup.displaced_in_use()

    def refresh(self) -> None:
        """Take in what other processes have appended."""
        self.require_in_place()
        expected_size, expected_head = self._read_head()
        self.torn = b""
        with _without_gc():
            for line in self._unread_lines():
                if line[-1] != _NEWLINE:
                    if len(line) == MAX_LINE_BYTES:
                        raise self._damaged(self.size + 1, f"is {_TOO_LONG}")
                    self.torn = line
                    break
                self._accept(line)
                if self.size == expected_size and self.head != expected_head:
                    head_file = self._study.show(self._head_path)
                    raise self._damaged(self.size, f"does not match {head_file}")
        if self.size < expected_size:
            how = f"is cut short: {self.size} whole entries are left of {expected_size}"
            raise damaged(f"{self._study.show(self.path)} {how}")

    @contextmanager
    def writing(self) -> Iterator[State]:
        """Lock the ledger and yield its latest state, which no other process can then change."""
        if self._writing:
            yield self.state
            return
        self.require_in_place()  # Otherwise the lock would make a folder where the record was.
        with locked(make_untracked(self._study.record / "locks") / "ledger"):
            self._writing = True
            try:
                self.refresh()
                if not self._agreed_with_backup:
                    self._backup.require_agreement()
                    self._agreed_with_backup = True
                if self.torn:
                    self._repair()
                yield self.state
            finally:
                self._writing = False

    def append(self, body: Body, *files: Blob) -> int:
        """Append an entry if the rules allow it. Return its `seq`, once it is on disk."""
        with self.writing():
            if self.torn:  # A write failed while the lock was held.
                self._repair()
            entry = Entry(
                v=FORMAT_VERSION,
                seq=self.size,
                prev=files[0].sha256 if self.size == 0 else self.head,
                time=datetime.now(UTC).isoformat(timespec="milliseconds"),
                type=body.tag,
                body=msgspec.Raw(msgspec.json.encode(body)),
                files=files,
            )
            line = msgspec.json.encode(entry) + b"\n"
            if len(line) > MAX_LINE_BYTES:
                raise AssayError(f"The record refuses this {entry.type}: it is {_TOO_LONG}.")
            with self._opened_at_end() as file:
                try:
                    self.state.apply(entry, body)
                except BrokenRule as rule:
                    raise AssayError(f"The record refuses this {entry.type}: {rule}.") from None
                try:
                    self._write(file, line)
                except OSError:
                    self._replay()
                    raise
                self._advance(line)
                self._backup.catch_up(file)
            with suppress(OSError):  # The entry stands. The head may lag, as after a crash.
                self._write_head()
            return entry.seq

    @contextmanager
    def _opened_at_end(self) -> Iterator[BinaryIO]:
        """Open the file for appending. Git takes no lock, so its size is checked once more."""
        if self.size == 0:
            # Records are kept in git, which could otherwise change a patch's line endings.
            write_atomically(self._study.record / ".gitattributes", b"* -text -filter -ident\n")
            self._write_head()
            self.path.touch()
        try:
            file = self.path.open("r+b", buffering=0)
        except FileNotFoundError:
            raise self._backup.displaced_in_use() from None
        with file:
            if file.seek(0, os.SEEK_END) != self._offset:
                raise self._backup.displaced_in_use()
            yield file

    def _write(self, file: BinaryIO, line: bytes) -> None:
        while line:
            line = line[file.write(line) :]
        os.fsync(file.fileno())
        if self.size == 0:
            sync_folder(self.path.parent)

    def _replay(self) -> None:
        """Read the ledger again from its start, to forget an entry that did not reach the disk."""
        self.state.reset()
        self.size, self.head, self._offset = 0, "", 0
        self.refresh()

    def _unread_lines(self) -> Iterator[bytes]:
        if self.path.exists():
            with self.path.open("rb", buffering=1 << 18) as file:
                file.seek(self._offset)
                yield from iter(partial(file.readline, MAX_LINE_BYTES), b"")

    def _accept(self, line: bytes) -> None:
        """Verify one line that was read, and apply it to the state."""
        number = self.size + 1
        try:
            entry = ENTRY_DECODER.decode(line)
            if entry.v != FORMAT_VERSION or entry.type not in BODY_DECODERS:
                how = f"is a {entry.type!r} entry of format {entry.v}, which this Assay cannot read"
                raise self._damaged(number, f"{how} (if a newer one wrote it, upgrade)")
            if entry.seq != self.size:
                raise self._damaged(number, "is out of order")
            if line[-2] == _RETURN:
                raise self._damaged(number, "has a Windows line ending, which some copy gave it")
            if self.size and entry.prev != self.head:
                raise self._damaged(self.size, f"is not the one that line {number} follows")
            self.state.apply(entry, BODY_DECODERS[entry.type].decode(entry.body))
        except (msgspec.DecodeError, UnicodeDecodeError, ArithmeticError) as error:
            raise self._damaged(number, f"cannot be read: {error}") from None
        except BrokenRule as rule:
            raise self._damaged(number, f"breaks a rule: {rule}") from None
        self._advance(line)

    def _advance(self, line: bytes) -> None:
        self.size += 1
        self.head = sha256(line).hexdigest()
        self._offset += len(line)
        self._last_line = line

    def _repair(self) -> None:
        """Move a torn last line into a blob, and record that."""
        torn = Blobs(self._study).put("torn", self.torn)
        os.truncate(self.path, self._offset)
        self.torn = b""
        if self.size:
            self.append(Recovery(), torn)

    def _read_head(self) -> tuple[int, str]:
        if not self.path.exists() and not self._head_path.exists():
            return 0, ""
        try:
            return msgspec.json.decode(self._head_path.read_bytes(), type=tuple[int, str])
        except (FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError):
            raise damaged(f"{self._study.show(self._head_path)} is missing or unreadable") from None
        except OSError as error:
            if error.errno != errno.ESTALE:  # On NFS, this means that another node replaced it.
                raise
            return self._read_head()

    def _write_head(self) -> None:
        write_atomically(self._head_path, msgspec.json.encode((self.size, self.head)))

    def _damaged(self, line_number: int, how: str) -> AssayError:
        return damaged(f"{self._study.show(self.path)} line {line_number} {how}")
