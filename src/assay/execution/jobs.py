"""What every job of the workflow shares: how it starts, how it is interrupted, how it fails."""

import asyncio
import fcntl
import os
import secrets
import signal
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn, TypeVar

from assay.common.files import locked, remove_tree, sha256, write_atomically
from assay.common.launch import heed_ctrl_c
from assay.common.terminal import log_to, note_in_log, say
from assay.errors import AssayError, Halted, Interrupted, printable
from assay.record.store import Record
from assay.sandboxes import load_sandbox, suspensions
from assay.study.layout import Study
from assay.tasks.suite import Suite

T = TypeVar("T")

_INVOCATION = "ASSAY_INVOCATION"
_HALTED = ".halted"
JOB_LOG = "ASSAY_JOB_LOG"
"""The variable in which a rule gives its job the path of its `log:`."""


@contextmanager
def job(study_name: str) -> Iterator[Study]:
    """Wrap the body of a job's script: keep its log, and report its failure with no traceback."""
    study = Study(Path.cwd(), study_name)
    try:
        heed_ctrl_c()
        if log := os.environ.pop(JOB_LOG, None):
            log_to(log)
        _show_as_running(study)  # A job can outlive its controller.
        yield study
    except (AssayError, OSError) as error:
        _fail(study, error)
    except KeyboardInterrupt:
        _fail(study, Interrupted())


def _fail(study: Study, error: Exception) -> NoReturn:
    """Leave the message for the controller, which prints each once, after Snakemake's own.

    If no controller will look for it, as under `--no-hooks`, the job prints it.
    """
    message = str(error).encode(errors="replace")
    if _INVOCATION in os.environ:
        suffix = _HALTED if isinstance(error, Halted) else ""
        with suppress(OSError):
            write_atomically(_failures(study) / f"{sha256(message)}{suffix}", message)
            note_in_log(printable(message.decode()))
            sys.exit(1)
    sys.exit(printable(message.decode()))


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
    """Name this invocation for its jobs, and mark the study as running until this process ends."""
    os.environ[_INVOCATION] = secrets.token_hex(8)
    _show_as_running(study)


def _show_as_running(study: Study) -> None:
    fcntl.flock(os.open(study.cache / "running", os.O_CREAT | os.O_RDWR), fcntl.LOCK_SH)


@contextmanager
def no_invocation(study: Study) -> Iterator[None]:
    """Refuse if the study is running, and keep any job from starting meanwhile."""
    with locked(study.cache / "running", wait=False) as alone:
        if not alone:
            raise AssayError("The study is running. Let it finish, or stop it with Ctrl-C.")
        yield


def has_failures(study: Study) -> bool:
    return _failures(study).exists()


def take_failures(study: Study) -> list[AssayError]:
    """Return the distinct failures that this invocation's jobs left, and delete them."""
    failures = [
        (Halted if path.suffix == _HALTED else AssayError)(path.read_text())
        for path in _failures(study).glob("[!.]*")
    ]
    remove_tree(_failures(study))
    return sorted(failures, key=str)


def _failures(study: Study) -> Path:
    """Return a relative path, which still leads to the study if its folder has been renamed."""
    return Study(Path(), study.name).cache / "failures" / os.environ[_INVOCATION]


def open_suite(record: Record) -> Suite:
    """Open the tasks of the frozen plan, in the sandbox that it pins."""
    plan = record.plan
    sandbox = load_sandbox(plan.sandbox)
    return Suite(record.study, plan.design, record.operations, sandbox, plan.environments)


class Interrupts:
    """Turns Ctrl-C and kill into a request to stop, so that what was spent is recorded first."""

    def __init__(self) -> None:
        self.happened = False
        self._events: list[asyncio.Event] = []

    def new_event(self) -> asyncio.Event:
        """Return an event that an interrupt sets. Its holder may set it too, and stops no other."""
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
            raise Interrupted

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
        self.check()


def run_interruptibly(work: Callable[[Interrupts], Awaitable[T]]) -> T:
    """Run `work` in an event loop in which signals only ask it to stop."""

    async def main() -> T:
        interrupts = Interrupts()
        signals = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # Under nohup, it is ignored.
            signals.append(signal.SIGHUP)
        for number in signals:
            asyncio.get_running_loop().add_signal_handler(number, interrupts.fire)
        return await work(interrupts)

    return suspensions.run(main())
