"""The journal is what an attempt writes as it goes, so that a crash loses no call.

The files are in a subfolder that git ignores, so that `git stash -u` leaves them, and they are
written through the open folder, so that a move of the study does not interrupt them. Each also has
a hard link that git does see, for a record that is committed after a crash and goes on elsewhere.
"""

import errno
import os
import weakref
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from assay.common.files import make_untracked, remove_tree, sync_folder
from assay.costs.calls import Call, read_calls
from assay.gateway.transcript import RequestLine, ResponseLine


class Journal:
    """Appends to, and reads, one attempt's calls, transcript and corpus requests."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.transcript_bytes = 0
        """The bytes of transcript that were written through this object."""
        self._local = folder / "local"
        self._descriptor: int | None = None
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

    def remove(self) -> None:
        remove_tree(self._folder)

    def _open(self) -> int:
        self._descriptor = os.open(self._local, os.O_RDONLY | os.O_DIRECTORY)
        weakref.finalize(self, os.close, self._descriptor)
        return self._descriptor

    def _append(self, name: str, item: object, *, durable: bool) -> int:
        if (local := self._descriptor) is None:
            self.make_local_folder()
            local = self._open()
        with open(name, "ab", 0, opener=partial(os.open, mode=0o666, dir_fd=local)) as file:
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
