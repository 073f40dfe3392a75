"""What every job of the workflow shares: how it starts, how it is interrupted, how it fails."""

import asyncio
import fcntl
import os
import secrets
import signal
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from assay.common.files import locked, remove_tree, sha256, write_atomically
from assay.common.launch import heed_ctrl_c
from assay.common.terminal import say
from assay.errors import AssayError
from assay.record.store import Record
from assay.sandboxes import load_sandbox, suspensions
from assay.study.layout import Study
from assay.tasks.suite import Suite

T = TypeVar("T")

_INVOCATION = "ASSAY_INVOCATION"
INTERRUPTED = "Interrupted. Finished runs are kept; run the same command to go on."


@contextmanager
def job(study_name: str) -> Iterator[Study]:
    """Leaves a failure's message for the controller, which prints each once, after Snakemake's."""
    study = Study(Path.cwd(), study_name)
    try:
        heed_ctrl_c()
        _show_as_running(study)  # a job can outlive its controller
        yield study
    except (AssayError, OSError, KeyboardInterrupt) as error:
        message = (str(error) or INTERRUPTED).encode(errors="replace")
        try:
            write_atomically(_failures(study) / sha256(message), message)
        except OSError:
            sys.exit(message.decode())
        sys.exit(1)


def take_turn(study: Study) -> None:
    """Wait for any other controller of this folder, since each removes the other's outputs.

    Unlike `flock`, this lock is not inherited, so a job that outlives its controller holds none.
    """
    descriptor = os.open(study.cache / "controller", os.O_CREAT | os.O_RDWR, 0o666)
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        say("The study is already running. This command waits for that one to end, then goes on.")
        fcntl.lockf(descriptor, fcntl.LOCK_EX)


def begin_invocation(study: Study) -> None:
    """Called by the controller. Its jobs inherit the name, and its lock lasts until it dies."""
    os.environ[_INVOCATION] = secrets.token_hex(8)
    _show_as_running(study)


def _show_as_running(study: Study) -> None:
    fcntl.flock(os.open(study.cache / "running", os.O_CREAT | os.O_RDWR), fcntl.LOCK_SH)


@contextmanager
def no_invocation(study: Study) -> Iterator[None]:
    with locked(study.cache / "running", wait=False) as alone:
        if not alone:
            raise AssayError("The study is running. Let it finish, or stop it with Ctrl-C.")
        yield


def has_failures(study: Study) -> bool:
    return _failures(study).exists()


def take_failures(study: Study) -> list[str]:
    messages = sorted(path.read_text() for path in _failures(study).glob("[!.]*"))
    remove_tree(_failures(study))
    return messages


def _failures(study: Study) -> Path:
    """From the working folder, which is still the study's after that has been renamed."""
    return Study(Path(), study.name).cache / "failures" / os.environ.get(_INVOCATION, "unnamed")


def open_suite(record: Record) -> Suite:
    plan = record.plan
    sandbox = load_sandbox(plan.sandbox)
    return Suite(record.study, plan.design, record.operations, sandbox, plan.environments)


class Interrupts:
    """Turns Ctrl-C and kill into a request to stop, so that what was spent is recorded first."""

    def __init__(self) -> None:
        self.happened = False
        self._events: list[asyncio.Event] = []

    def new_event(self) -> asyncio.Event:
        """Set by an interrupt. Its holder may set it too, without stopping anyone else."""
        self._events.append(asyncio.Event())
        if self.happened:
            self.fire()
        return self._events[-1]

    def fire(self) -> None:
        self.happened = True
        for event in self._events:
            event.set()

    def check(self) -> None:
        if self.happened:
            raise AssayError(INTERRUPTED)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
        self.check()


def run_interruptibly(work: Callable[[Interrupts], Awaitable[T]]) -> T:
    async def main() -> T:
        interrupts = Interrupts()
        under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
        for number in (signal.SIGINT, signal.SIGTERM, *[signal.SIGHUP] * (not under_nohup)):
            asyncio.get_running_loop().add_signal_handler(number, interrupts.fire)
        return await work(interrupts)

    return suspensions.run(main())
