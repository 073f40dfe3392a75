"""The fork server: a copy of the controller that forks each local job.

Its imports are made and its ledger is read, so a job starts as quickly in a large study as in a
small one. Jobs do not depend on it: one that finds it gone starts afresh, and one that has begun
outlives it. `common/hand_over.py` is its client.
"""

import atexit
import gc
import marshal
import os
import runpy
import secrets
import select
import signal
import socket
import sys
import tempfile
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from setproctitle import setproctitle

from assay.common.hand_over import ADDRESS, GO, STREAMS, is_own_user
from assay.execution.stop_loss import declared_stop_loss
from assay.harnesses import load_harness
from assay.record.store import Record
from assay.sandboxes import load_sandbox
from assay.tasks import kinds_in

_MAX_JOB_BYTES = 1 << 20


def start_fork_server(prepare: Callable[[], None]) -> None:
    """Start the server. It calls `prepare` before each fork, and ends when the caller does."""
    name = f"assay-{secrets.token_hex(16)}"
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind("\0" + name)
    listener.listen(socket.SOMAXCONN)
    controller_end, server_end = socket.socketpair()
    if not (pid := os.fork()):
        try:
            controller_end.close()
            # `killall snakemake` asks the controller to let its jobs finish, and must miss them.
            # The name has no space, or Python would misread /proc/self/stat and warn of threads.
            setproctitle("assay-warm-process")
            _serve(listener, server_end, prepare)
        finally:
            os._exit(0)
    listener.close()
    server_end.close()
    os.environ[ADDRESS] = name
    atexit.register(os.waitpid, pid, 0)
    atexit.register(controller_end.close)


def _serve(listener: socket.socket, controller: socket.socket, prepare: Callable[[], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    while True:
        ready, _, _ = select.select([listener, controller], [], [])
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        if controller in ready:
            return
        with listener.accept()[0] as client:
            if not is_own_user(client):
                continue
            prepare()
            gc.freeze()  # Otherwise a worker's garbage collections would copy every page.
            if not os.fork():
                listener.close()
                controller.close()
                _work(client)


def _work(client: socket.socket) -> NoReturn:
    """Take one job from a client, run it on the client's streams, and send back its exit code."""
    code = 1
    try:
        job, streams, _, _ = socket.recv_fds(client, _MAX_JOB_BYTES, len(STREAMS))
        client.send(str(os.getpid()).encode())
        if client.recv(1) == GO:  # Otherwise a Ctrl-C ended the client before this began.
            for stream, number in zip(streams, STREAMS, strict=True):
                os.dup2(stream, number)
                os.close(stream)
            code = _run(*marshal.loads(job))
            client.send(str(code).encode())
    finally:
        os._exit(code)


def _run(argv: list[str], folder: str, environment: dict[str, str]) -> int:
    """Run a script as the interpreter would, and return its exit code."""
    setproctitle(" ".join(["assay", Path(argv[0]).stem, *argv[1:]]))
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv, tempfile.tempdir = argv, None
    try:
        runpy.run_path(argv[0], run_name="__main__")
    except SystemExit as ending:
        if isinstance(ending.code, str):
            print(ending.code, file=sys.stderr)
        return int(bool(ending.code))
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


def warm_up(record: Record, since: int) -> None:
    """Do once in the server what each job would otherwise repeat.

    What blocks need is loaded only once `commit` has logged this invocation, after the ledger's
    first `since` entries.
    """
    record.ledger.refresh()
    if record.state.invocation_seq >= since:
        _import_for_blocks(record)
        declared_stop_loss(record.study)
        record.state.first_unfinished(record.plan.design)


def _import_for_blocks(record: Record) -> None:
    design = record.plan.design
    import_module("assay.execution.block")
    import_module("assay.execution.grade_block")
    load_sandbox(record.plan.sandbox)
    kinds_in(design)
    for cell in design.cells.values():
        load_harness(cell.harness)
        if cell.model:
            import_module("assay.execution.open_gateway")
