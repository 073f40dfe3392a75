"""Shows progress on the terminal."""

import os
from contextlib import suppress


def say(message: str) -> None:
    """Print a line to stderr in one write, so that the lines of parallel jobs do not mix.

    Errors are ignored, since a closed terminal must not cost a run.
    """
    with suppress(OSError):
        os.write(2, message.encode(errors="replace") + b"\n")
