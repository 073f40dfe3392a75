"""Runs `assay run` in other processes, since Snakemake takes over the one that it runs in."""

import os
import subprocess
import sys
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from assay.api import supervisor
from assay.errors import Interrupted

_LINES_KEPT = 50


def run_workflow(root: Path, arguments: Sequence[str], *, quiet: bool) -> str | None:
    """Return None on success, or else the last paragraph of the output, which says what failed.

    On KeyboardInterrupt it stops the study, waits until what was spent is recorded, and raises
    that again. A second one ends the wait, while the study goes on stopping by itself.
    """
    command = [sys.executable, "-P", "-m", "assay.cli", "run", "-d", str(root), *arguments]
    last_lines: deque[str] = deque(maxlen=_LINES_KEPT)
    with subprocess.Popen(
        [sys.executable, "-I", "-S", supervisor.__file__, *command],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        assert process.stdin and process.stdout

        def show_output() -> None:
            for line in process.stdout or ():
                last_lines.append(line)
                if not quiet:
                    # A notebook shows only what passes through sys.stderr.
                    print(line, end="", file=sys.stderr, flush=True)

        try:
            show_output()
        except BaseException:
            # To close the pipe is not enough, since a fork of the caller may hold it open too.
            with suppress(BrokenPipeError):
                os.write(process.stdin.fileno(), b"\n")
            show_output()
            raise
        status = process.wait()
    if status == 0:
        return None
    # A signal can end the supervisor itself, before it has started anything.
    if status == supervisor.INTERRUPTED or status < 0:
        raise Interrupted
    return "".join(last_lines).strip().rpartition("\n\n")[2]
