"""Progress, for whoever is watching."""

import os
from contextlib import suppress


def say(message: str) -> None:
    """One write, so that parallel jobs' lines do not mix. A closed terminal must not cost a run."""
    with suppress(OSError):
        os.write(2, message.encode(errors="replace") + b"\n")
