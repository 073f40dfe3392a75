"""Runs a command for a Python caller, and gives it one Ctrl-C when the caller wants it stopped.

Usage: python supervisor.py COMMAND [ARGUMENT...]

This process stays in the caller's process group, so it hears a terminal's Ctrl-C and Jupyter's
interrupt whichever thread is waiting. It also acts when its standard input is written to or closed,
so a caller that dies leaves no study spending money. The command has a process group of its own,
so that it gets only one signal when several of these happen together.
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from queue import SimpleQueue

INTERRUPTED = 128 + signal.SIGINT
"""The exit status if the command was asked to stop, and did not succeed."""


def supervise(command: list[str]) -> int:
    requests = SimpleQueue[None]()  # Unlike an Event, this is safe to use in a signal handler.
    stopped = threading.Event()
    # Setting a handler also keeps the command from inheriting an idle kernel's ignored SIGINT.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:  # nohup
            signal.signal(number, lambda *_: requests.put(None))
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)

    def watch_caller() -> None:
        os.read(0, 1)
        requests.put(None)

    def interrupt() -> None:
        requests.get()
        stopped.set()
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGINT)

    for job in (watch_caller, interrupt):
        threading.Thread(target=job, daemon=True).start()
    if process.wait() == 0:
        return 0
    return INTERRUPTED if stopped.is_set() else 1


if __name__ == "__main__":
    sys.exit(supervise(sys.argv[1:]))
