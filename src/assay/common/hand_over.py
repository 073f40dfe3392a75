"""A job's command: it hands the job to the controller's fork server, and exits as the job does.

It imports next to nothing, since its start is all that a job then waits for.

Usage: python -I -S hand_over.py SCRIPT [ARGUMENT...]
"""

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import os
import sys

ADDRESS = "ASSAY_WARM_PROCESS"
"""The variable that holds the name of the fork server's socket."""
STREAMS = (0, 1, 2)
GO = b"g"


def is_own_user(peer: _socket.socket) -> bool:
    """Tell whether the process at the socket's other end belongs to this user."""
    credentials = peer.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)
    return memoryview(credentials).cast("I")[1] == os.geteuid()


def _hand_over(name: str) -> int | None:
    """Return the job's exit code, or None if no fork server took the job."""
    server = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
    if server.connect_ex("\0" + name) or not is_own_user(server):
        return None
    streams = b"".join(stream.to_bytes(4, sys.byteorder) for stream in STREAMS)
    job = marshal.dumps((sys.argv[1:], os.getcwd(), dict(os.environ)))  # noqa: PTH109
    try:
        server.sendmsg([job], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
        worker = int(server.recv(32))
    except (OSError, ValueError):
        return None
    # A terminal's Ctrl-C reaches the worker by itself.
    _signal.signal(_signal.SIGINT, _signal.SIG_IGN)
    _signal.signal(_signal.SIGTERM, lambda *_: os.kill(worker, _signal.SIGTERM))
    _signal.signal(_signal.SIGHUP, _signal.SIG_IGN)
    try:
        server.send(GO)
        return int(server.recv(32))
    except (OSError, ValueError):  # The worker was killed.
        return 1


if __name__ == "__main__":
    if _signal.getsignal(_signal.SIGINT) is _signal.default_int_handler:
        _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    if ADDRESS in os.environ and (code := _hand_over(os.environ[ADDRESS])) is not None:
        os._exit(code)
    os.execv(sys.executable, [sys.executable, "-P", "-m", "assay.common.launch", *sys.argv[1:]])
