"""Shows progress to whoever is watching, and keeps a job's output in its log."""

import io
import os
import sys
from contextlib import suppress

_streams = [2]
"""The descriptors that `say` writes to: standard error, and in a job with a log, the terminal."""


def say(message: str) -> None:
    """Show a line in one write, so that the lines of parallel jobs do not mix."""
    _write(message + "\n")


def note_in_log(message: str) -> None:
    """Write a line to the job's log alone, if it has one."""
    if _streams[1:]:
        with suppress(OSError):
            os.write(2, f"{message}\n".encode(errors="replace"))


def log_to(path: str) -> None:
    """Send this process's output to a file. `say` and `sys.stderr` still reach the terminal too."""
    log = os.open(path, os.O_CREAT | os.O_WRONLY | os.O_APPEND, 0o666)
    show_on(os.dup(2))
    os.dup2(log, 1)
    os.dup2(log, 2)
    os.close(log)
    sys.stderr = _Shown()


def show_on(descriptor: int) -> None:
    """Use this descriptor as the terminal of a job whose standard error is its log."""
    _streams[1:] = [descriptor]


class _Shown(io.TextIOBase):
    def write(self, text: str) -> int:
        _write(text)
        return len(text)

    def fileno(self) -> int:
        return 2


def _write(text: str) -> None:
    for stream in _streams:
        with suppress(OSError):  # A closed terminal or a full disk must not cost a run.
            os.write(stream, text.encode(errors="replace"))
