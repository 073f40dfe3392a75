"""The journal is what an attempt writes as it goes, so that a crash loses no call.

The files are in a subfolder that git ignores, so that `git stash -u` leaves them, and they are
written through the open folder, so that a move of the study does not interrupt them. Each also has
a hard link that git does see, for a record that is committed after a crash and goes on elsewhere.
If a copy of the record takes its place, the writer brings that copy up to date and goes on in it.
"""

import errno
import os
import shutil
import weakref
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

import msgspec

from assay.common.files import make_untracked, remove_tree, sync_folder
from assay.costs.calls import Call, read_calls
from assay.gateway.transcript import RequestLine, ResponseLine

_FILES = frozenset({"calls", "transcript", "requests"})


class Journal:
    """Appends to, and reads, one attempt's calls, transcript and corpus requests."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.transcript_bytes = 0
        """The bytes of transcript that were written through this object."""
        self._local = folder / "local"
        self._descriptor: int | None = None
        self._marks: set[str] = set()
        """The other names in the subfolder. One is the workspace's, so they identify a copy."""
        self._written: dict[str, int] = {}
        """A descriptor of each file that this object writes, which outlives the file's name."""
        with suppress(OSError):  # If the folder is missing, the first write makes it.
            self._open()

    def make_local_folder(self) -> Path:
        """Makes the subfolder that git ignores, but never a record's folder that has gone."""
        self._folder.mkdir(exist_ok=True)
        return make_untracked(self._local)

    def write_call(self, call: Call) -> None:
        """Records a call's present state durably. A later line for the same call replaces it."""
        self._append("calls", call, durable=True)

    def write_transcript(self, item: RequestLine | ResponseLine) -> None:
        self.transcript_bytes += self._append("transcript", item, durable=False)

    def write_request(self, served: msgspec.Struct) -> None:
        """Records a request to an evidence task's corpus."""
        self._append("requests", served, durable=True)

    def requests(self) -> bytes:
        """Returns the corpus requests, without a last line that a kill has cut short."""
        lines = self._read("requests")
        return lines[: lines.rfind(b"\n") + 1]

    def calls(self) -> list[Call]:
        return read_calls(self._read("calls"))

    def transcript(self) -> bytes:
        return self._read("transcript")

    def put_back(self) -> None:
        """Puts what this object wrote back in the record, if it was replaced or deleted there."""
        self._follow_copy()
        if self._written and not any(os.fstat(each).st_nlink for each in self._written.values()):
            with suppress(FileNotFoundError):  # The whole record has gone.
                self._folder.parent.mkdir(exist_ok=True)
                self.make_local_folder()
                self._move_in()

    def remove(self) -> None:
        remove_tree(self._folder)

    def _open(self) -> int:
        self._descriptor = os.open(self._local, os.O_RDONLY | os.O_DIRECTORY)
        weakref.finalize(self, os.close, self._descriptor)
        self._marks = self._read_marks()
        return self._descriptor

    def _read_marks(self) -> set[str]:
        return {path.name for path in self._local.iterdir()} - _FILES

    def _follow_copy(self) -> None:
        """Moves to the folder that is now at the journal's path, if that is a copy of its own."""
        if self._descriptor is None:
            return
        try:
            replaced = not os.path.samestat(self._local.stat(), os.fstat(self._descriptor))
        except OSError:  # The study has moved, and the open folder with it.
            return
        if replaced and self._read_marks() == self._marks:
            self._move_in()

    def _move_in(self) -> None:
        """Opens the folder at the journal's path, and completes this object's files in it."""
        self._open()
        for name, descriptor in list(self._written.items()):
            with open(descriptor, "rb", closefd=False) as old, self._open_file(name) as new:
                old.seek(new.tell())  # A copy holds the file's start, since it only grows.
                shutil.copyfileobj(old, new)
                os.fsync(new.fileno())
                self._hold(name, new)

    def _open_file(self, name: str) -> BinaryIO:
        return open(name, "a+b", 0, opener=partial(os.open, mode=0o666, dir_fd=self._descriptor))

    def _hold(self, name: str, file: BinaryIO) -> None:
        self._written[name] = os.dup(file.fileno())
        weakref.finalize(self, os.close, self._written[name])

    def _append(self, name: str, item: object, *, durable: bool) -> int:
        self._follow_copy()
        if (local := self._descriptor) is None:
            self.make_local_folder()
            local = self._open()
        with self._open_file(name) as file:
            if name not in self._written:
                self._hold(name, file)
            line, end = msgspec.json.encode(item) + b"\n", file.tell()
            if (written := file.write(line)) < len(line):
                file.truncate(end)  # Or the next line would join this one, and both be lost.
                raise OSError(errno.ENOSPC, f"Only {written} bytes could be written", file.name)
            if durable:
                os.fsync(file.fileno())
        if not end:
            with suppress(OSError):  # Not every file system has hard links.
                os.link(name, f"../{name}", src_dir_fd=local, dst_dir_fd=local)
            for folder in (".", "..", "../..") if durable else ():
                sync_folder(Path(folder), within=local)
        return written

    def _read(self, name: str) -> bytes:
        for path in (self._local / name, self._folder / name):
            with suppress(FileNotFoundError):
                return path.read_bytes()
        return b""
