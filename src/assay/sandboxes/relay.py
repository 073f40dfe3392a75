"""The first process in every sandbox. Standard library only, for Python 3.7 or newer.

It starts the job, and carries the job's output and its connections to the gateway over its own
standard streams, so the sandbox needs no network and no shared socket. As process 1 it ignores
signals from inside. When the job ends, or the worker dies and so closes its input, it exits, and
the kernel kills everything else. While the worker is suspended, it keeps an agent stopped too.

It starts twice for every run, so it does without json, signal, socket and subprocess, whose
imports would take longer than all the rest.
"""

from __future__ import annotations

import _signal as signal  # type: ignore[import-not-found]
import _socket as socket
import ctypes
import marshal
import os
import resource
import select
import struct
import time

HEADER = struct.Struct(">BII")  # kind, connection, length
# The kinds of frame.
JOB, STARTED, FAILED, STDOUT, STDERR, DATA, CLOSE, EXIT = range(8)
TOO_MANY_PROCESSES, OUT_OF_MEMORY, HEARTBEAT = range(8, 11)
CHUNK = 1 << 16
MAX_CONNECTIONS = 64  # each costs the worker two descriptors, and macOS allows it 256
COUNT_SECONDS = 0.25
SILENCE_SECONDS = 2.0
"""A job is stopped when its worker has sent no heartbeat for so long."""
PR_SET_DUMPABLE, PR_SET_NAME = 4, 15
MEMORY_FILES = (
    ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory.events"),
    ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "/sys/fs/cgroup/memory/memory.oom_control"),
)
GATEWAY = "<assay-gateway>"
"""This stands for the gateway's address in a job's arguments and variables."""
SECRET_BYTES = 8
frame_secret = bytearray()
"""Each frame to the worker starts with this secret of the worker's.

Under gVisor a job can write to the relay's streams, and could otherwise forge a frame.
"""


def send(kind: int, connection: int = 0, payload: bytes = b"") -> None:
    """Write one frame to the worker."""
    frame = bytes(frame_secret) + HEADER.pack(kind, connection, len(payload)) + payload
    while frame:
        frame = frame[os.write(1, frame) :]


def read_exactly(size: int) -> bytes:
    """Read from the worker, and exit if it has gone."""
    data = b""
    while len(data) < size:
        chunk = os.read(0, size - len(data))
        if not chunk:
            raise SystemExit
        data += chunk
    return data


def receive() -> tuple[int, int, bytes]:
    """Read one frame from the worker: its kind, its connection's number and its payload."""
    kind, connection, length = HEADER.unpack(read_exactly(HEADER.size))
    return kind, connection, read_exactly(length)


class Connection:
    """One connection of the job's, with the bytes that are waiting to be written to it."""

    def __init__(self, client: socket.socket) -> None:
        client.setblocking(False)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # events are small
        self.socket = client
        self.unsent = bytearray()
        self.closing = False

    def fileno(self) -> int:
        return self.socket.fileno()


class Listener:
    """A loopback port whose connections lead to the worker."""

    def __init__(self) -> None:
        self.server = socket.socket()
        self.server.bind(("127.0.0.1", 0))
        self.server.listen(socket.SOMAXCONN)
        self.url = f"http://127.0.0.1:{self.server.getsockname()[1]}"
        self.connections: dict[int, Connection] = {}
        self.opened = 0

    def readers(self) -> list[int]:
        room = [self.server.fileno()] if len(self.connections) < MAX_CONNECTIONS else []
        return room + [connection.fileno() for connection in self.connections.values()]

    def writers(self) -> list[int]:
        return [each.fileno() for each in self.connections.values() if each.unsent]

    def deliver(self, kind: int, number: int, payload: bytes) -> None:
        """Queue a frame from the worker for its connection."""
        if number in self.connections:
            self.connections[number].unsent += payload
            self.connections[number].closing = kind == CLOSE

    def serve(self, readable: list[int], writable: list[int]) -> None:
        """Move data on the sockets that are ready, and accept a new connection."""
        for number, connection in list(self.connections.items()):
            try:
                if connection.fileno() in writable:
                    del connection.unsent[: connection.socket.send(connection.unsent)]
                ended = connection.closing and not connection.unsent
                if connection.fileno() in readable:
                    data = connection.socket.recv(CHUNK)
                    ended = ended or not data
                    if data:
                        send(DATA, number, data)
            except OSError:
                ended = True
            if ended:
                self.connections.pop(number).socket.close()
                send(CLOSE, number)
        if self.server.fileno() in readable:
            self.opened += 1
            try:
                client, _ = self.server._accept()  # type: ignore[attr-defined]
                self.connections[self.opened] = Connection(socket.socket(fileno=client))
            except ConnectionError:
                pass


class Pauser:
    """Stops every process of the job when heartbeats cease, so that it cannot work off the clock.

    It acts on a timer's signal, since the relay may be stuck writing to a worker that reads
    nothing. A job whose worker never sends a heartbeat is never stopped.
    """

    def __init__(self) -> None:
        self.stopped: list[int] = []

    def heartbeat(self) -> None:
        if os.getpid() != 1:  # with no sandbox, the processes in sight are not the job's
            return
        signal.signal(signal.SIGALRM, self.pause)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGALRM})
        signal.setitimer(signal.ITIMER_REAL, SILENCE_SECONDS)
        while self.stopped:  # children first, or a shell would see that its command had stopped
            signal_quietly(self.stopped.pop(), signal.SIGCONT)

    def pause(self, *_signal: object) -> None:
        for _ in range(3):  # a process may fork just before it is stopped
            for pid in running_processes():
                if pid not in self.stopped:
                    self.stopped.append(pid)
                    signal_quietly(pid, signal.SIGSTOP)


def running_processes() -> list[int]:
    """List the job's processes, oldest first, but for any that the job has stopped itself."""
    found = []
    for pid in sorted(int(name) for name in os.listdir("/proc") if name.isdigit()):  # noqa: PTH208
        try:
            with open(f"/proc/{pid}/stat", "rb") as stat:  # noqa: PTH123
                state = stat.read().rpartition(b") ")[2][:1]
        except OSError:  # it has ended
            continue
        if pid != 1 and state != b"T":
            found.append(pid)
    return found


def signal_quietly(pid: int, number: int) -> None:
    try:  # noqa: SIM105
        os.kill(pid, number)
    except OSError:  # it has ended
        pass


def reap(job_pid: int) -> int | None:
    """Collect every ended process, orphans too. Return the job's exit code once it has one."""
    while True:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == 0:
            return None
        if pid == job_pid:
            return os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status)


def forward(outputs: dict[int, int], readable: list[int]) -> None:
    """Send the worker what the job has printed, and forget the pipes that have closed."""
    for pipe in set(outputs) & set(readable):
        data = os.read(pipe, CHUNK)
        if data:
            send(outputs[pipe], 0, data)
        else:
            del outputs[pipe]


def spawn(argv: list[str], env: dict[str, str], cwd: str, stdin: str) -> tuple[int, dict[int, int]]:
    """Start the job. Return its process id, and the kind of frame for each of its pipes."""
    (stdout, to_stdout), (stderr, to_stderr), (failure, to_failure) = (os.pipe() for _ in range(3))
    streams = os.open(stdin, os.O_RDONLY), to_stdout, to_stderr
    is_first = os.getpid() == 1
    pid = os.fork()
    if pid == 0:
        try:
            if is_first:  # the relay's group may reach out of the sandbox, and `kill 0` with it
                os.setsid()
            signal.pthread_sigmask(signal.SIG_SETMASK, ())
            for number, stream in enumerate(streams):
                os.dup2(stream, number)
            for each in range(1, 32):
                if signal.getsignal(each) == signal.SIG_IGN:  # by Python, `nohup` or a shell's `&`
                    signal.signal(each, signal.SIG_DFL)
            os.chdir(cwd)
            os.execvpe(argv[0], argv, env)
        except (OSError, ValueError) as error:
            os.write(to_failure, str(error).encode(errors="replace"))
        finally:
            os._exit(1)
    for descriptor in (*streams, to_failure):
        os.close(descriptor)
    cause = os.read(failure, CHUNK)  # the pipe closes when the program starts
    os.close(failure)
    if cause:
        raise OSError(cause.decode(errors="replace"))
    return pid, {stdout: STDOUT, stderr: STDERR}


def has_too_many_threads(limit: int) -> bool:
    """Return whether the sandbox is past the limit. The kernel would only refuse a new thread."""
    for name in os.listdir("/proc") if os.getpid() == 1 else ():  # noqa: PTH208
        try:
            limit -= len(os.listdir(f"/proc/{name}/task")) if name.isdigit() else 0  # noqa: PTH208
        except OSError:  # it has ended
            continue
        if limit < 0:
            return True
    return False


def ran_out_of_memory(limit: int) -> bool:
    """Return whether the kernel has killed a process for memory.

    That can be seen only where the sandbox shows its own control group.
    """
    for files in MEMORY_FILES:
        try:
            size, counts = (os.read(os.open(it, os.O_RDONLY), CHUNK) for it in files)
        except OSError:
            continue
        return size == b"%d\n" % limit and b"oom_kill " in counts and b"oom_kill 0" not in counts
    return False


def protect() -> None:
    """Keep the job from signalling the relay or reading its memory."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if os.getpid() != 1:
        return
    # Linux shields process 1 from signals, but gVisor does not, and agents do run `pkill python`.
    libc = ctypes.CDLL(None)
    libc.prctl(PR_SET_NAME, b"init")
    signal.pthread_sigmask(signal.SIG_BLOCK, {*range(1, 32), *range(35, 65)} - {signal.SIGCHLD})
    # The job has the same user. This keeps it from the relay's streams and memory, by ptrace or
    # through /proc, so that it cannot learn the frames' secret.
    if libc.prctl(PR_SET_DUMPABLE, ctypes.c_ulong(0)):
        raise SystemExit("the relay cannot protect itself")


def main() -> None:
    protect()
    os.closerange(3, 256)  # whatever a back end left open
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.umask(0o022)
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)

    description = receive()[2]
    frame_secret.extend(description[:SECRET_BYTES])
    job = marshal.loads(description[SECRET_BYTES:])
    listener = Listener()
    env = {name: value.replace(GATEWAY, listener.url) for name, value in job["env"].items()}
    if "PATH" in env:
        env["PATH"] = env["PATH"].replace("$PATH", os.environ.get("PATH", os.defpath))
    user = "agent" if os.getuid() else "root"
    send(STARTED)  # first, so that nothing the job does can pass for a failure to start
    try:
        pid, outputs = spawn(
            [word.replace(GATEWAY, listener.url) for word in job["argv"]],
            {**os.environ, "USER": user, "LOGNAME": user, "PWD": job["cwd"], **env},
            job["cwd"],
            job["stdin"],
        )
    except (OSError, ValueError) as error:
        send(FAILED, 0, str(error).encode(errors="replace"))
        return

    pauser = Pauser()
    exit_code, too_many, count_at = None, False, time.monotonic() + COUNT_SECONDS
    while exit_code is None and not too_many:
        readers = [0, woken, *outputs, *listener.readers()]
        readable, writable, _ = select.select(readers, listener.writers(), [], COUNT_SECONDS)
        if 0 in readable:
            frame = receive()
            if frame[0] == HEARTBEAT:
                pauser.heartbeat()
            else:
                listener.deliver(*frame)
        listener.serve(readable, writable)
        forward(outputs, readable)
        if woken in readable:
            os.read(woken, CHUNK)
            exit_code = reap(pid)
        if exit_code is not None or time.monotonic() >= count_at:
            too_many = has_too_many_threads(job["processes"])
            count_at = time.monotonic() + COUNT_SECONDS
    for _ in range(16):  # what a pipe can hold; a process left running could write for ever
        forward(outputs, select.select(list(outputs), [], [], 0)[0])
    out_of_memory = exit_code and os.getpid() == 1 and ran_out_of_memory(job["memory"])
    kind = TOO_MANY_PROCESSES if too_many else OUT_OF_MEMORY if out_of_memory else EXIT
    send(kind, 0, str(exit_code).encode())
    if os.getpid() == 1:
        await_receipt()


def await_receipt() -> None:
    """Kill the job's remaining processes, and wait until the worker has read the last frame.

    Docker drops what a busy worker has not read within seconds of a container's end.
    """
    signal_quietly(-1, signal.SIGKILL)  # all others in the sandbox
    while receive()[0] != EXIT:
        pass


def run() -> None:
    """Run the relay. This is its entry point, and never returns."""
    try:
        main()
    finally:
        if os.getpid() != 1:  # no sandbox, so no kernel to clear up
            os.killpg(os.getpid(), signal.SIGKILL)
    os._exit(0)  # there is nothing to flush
