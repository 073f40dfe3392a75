"""How a job starts and ends, and whose fault it is."""

import asyncio
import os
import signal
from contextlib import suppress
from types import SimpleNamespace

import docker
import psutil
import pytest
from support.study import wait_until

from assay.sandboxes import relay, session
from assay.sandboxes.backends.docker.container import LABEL
from assay.sandboxes.base import SandboxError, SandboxLost
from assay.sandboxes.clock import Clock
from assay.sandboxes.limits import output
from assay.sandboxes.session import BROKE_SANDBOX

# Each fork keeps the mark in its arguments. They end by themselves in time, should the test fail.
DAEMONS = """
linger='trap "" TERM INT HUP; touch "$1"; for i in $(seq 120); do sleep 1; done'
sh -c "$linger" $0 a &
setsid sh -c "$linger" $0 b &
(setsid sh -c "$linger" $0 c </dev/null >/dev/null 2>&1 &)
until [ -e a -a -e b -a -e c ]; do sleep 0.02; done
touch ready
"""


def test_a_job_gets_its_input_and_returns_its_output_and_exit_code(run_any):
    ending = run_any(
        'cat; [ . -ef /workspace ] && echo here; echo "$WORD"; '
        'printf "\\377\\0" > /dev/stderr; exit 7',
        files={"prompt": b"given\n"},
        stdin="/assay/in/prompt",
        env={"WORD": "naïve 語"},
    )
    assert ending.stdout.decode() == "given\nhere\nnaïve 語\n"
    assert (ending.stderr, ending.exit_code, ending.limit) == (b"\xff\0", 7, None)


@pytest.mark.parametrize(
    ("script", "code"), [("exit 125", 125), ("kill -9 0", 137), ("no-such-program", 127)]
)
def test_exit_codes_that_an_engine_also_uses_are_the_jobs_own(run, script, code):
    ending = run(script)
    assert (ending.exit_code, ending.limit) == (code, None)


def test_ordinary_tools_feel_at_home(run):
    script = """set -e
    git init -q; echo 'def test_it(): pass' > test_it.py; git add .; git commit -qm It
    python3 -m pytest -q > /dev/null
    python3 -c 'import multiprocessing, os, pwd, pty, socket
multiprocessing.Lock(); pty.openpty(); socket.gethostbyname(socket.gethostname())
print(pwd.getpwuid(os.getuid()).pw_dir)'
    [ "$(id -un)" = "$USER" ]; umask; env --list-signal-handling true 2>&1; yes | head -1
    """
    before, on_quit = os.umask(0o077), signal.signal(signal.SIGQUIT, signal.SIG_IGN)
    try:
        assert run.output(script).split() == ["/assay/home", "0022", "y"]
    finally:
        os.umask(before)
        signal.signal(signal.SIGQUIT, on_quit)


def test_a_fix_after_the_time_limit_never_lands(run, scratch):
    ending = asyncio.run(run.start(scratch, "sleep 60; echo 42 > answer.txt", seconds=0.3))
    assert (ending.exit_code, ending.limit) == (None, "time")
    assert ending.seconds >= 0.3
    assert run.survivors() == []
    assert list((scratch / "workspace").iterdir()) == []


def test_a_busy_loop_that_ignores_signals_is_dead_at_the_time_limit(run):
    assert run("trap '' TERM INT HUP; while :; do :; done", seconds=0.3).limit == "time"
    assert run.survivors() == []


def test_daemons_neither_delay_nor_outlive_a_job(run):
    assert run.output(DAEMONS + "echo done") == "done\n"
    assert run.survivors() == []


@pytest.mark.parametrize("how", ["stop", "cancel"])
def test_daemons_are_dead_when_an_interrupted_job_returns(run, scratch, how):
    async def interrupt():
        stop = asyncio.Event()
        running = await run.when_ready(scratch, DAEMONS + "wait", stop=stop)
        assert run.survivors()
        stop.set() if how == "stop" else running.cancel()
        await asyncio.wait([running])
        assert run.survivors() == []
        return "cancelled" if running.cancelled() else running.result().limit

    assert asyncio.run(interrupt()) == {"stop": "stopped", "cancel": "cancelled"}[how]


def test_a_job_cancelled_as_its_sandbox_starts_never_runs_and_leaves_nothing(run, scratch):
    async def cancel():
        running = asyncio.create_task(run.start(scratch, "touch ran"))
        while not running.done():
            await asyncio.sleep(0)
            running.cancel()

    asyncio.run(cancel())
    assert not (scratch / "workspace/ran").exists()
    assert sandboxes(run, scratch) == run.survivors() == []


def test_refunded_time_is_off_the_clock(run_none, monkeypatch):
    time = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr("assay.sandboxes.clock.time", time)
    clock = Clock()

    async def waste_time(reader, writer):
        time.monotonic = lambda: 1001
        clock.refund(0, 1000)
        writer.close()

    def door():
        return asyncio.StreamReaderProtocol(asyncio.StreamReader(), waste_time)

    settings = {"env": {"DOOR": relay.GATEWAY}, "endpoint": door, "seconds": 2, "clock": clock}
    ending = run_none('curl -s "$DOOR"; sleep 0.3', **settings)
    assert (ending.exit_code, ending.limit, ending.seconds) == (0, None, 1)


def test_killing_everything_in_sight_does_not_break_the_relay(run):
    # gVisor lets through what no process can block: SIGKILL, SIGSTOP and the C library's own.
    spared = {9, 19, 32, 33, 34} if run.kind == "gvisor" else set()
    signals = " ".join(map(str, {*range(1, 65)} - spared))
    script = f"""
    pkill python; pkill -9 python; kill -9 -1
    for signal in {signals}; do kill -$signal 1; done; echo alive
    """
    assert run.output(script) == "alive\n"


def test_a_job_cannot_speak_for_the_relay(run):
    frame = bytes(relay.SECRET_BYTES) + relay.HEADER.pack(relay.FAILED, 0, 0)
    script = """
    exec 2> /dev/null; (: < /proc/1/mem) && echo memory; (cd /proc/$$/fd; echo *)
    cat /assay/in/frame > /proc/1/fd/1; exit 3
    """
    ending = run(script, files={"frame": frame})
    assert set(ending.stdout.split()) <= {b"0", b"1", b"2", b"3"}
    assert ending.exit_code == (BROKE_SANDBOX if run.kind == "gvisor" else 3)


@pytest.mark.parametrize(
    "sabotage",
    [
        "prlimit --pid 1 --cpu=0:0; timeout 60 yes",  # the kernel sends SIGKILL
        """prlimit --pid 1 --nofile=0:0; curl -sm 60 "$DOOR"; sleep 60""",  # an exception
    ],
)
def test_a_job_that_brings_down_the_relay_earns_no_retry(run, sabotage):
    ending = run(sabotage, env={"DOOR": relay.GATEWAY})
    assert (ending.exit_code, ending.limit) == (BROKE_SANDBOX, None)
    assert b"brought down its sandbox" in ending.stderr


def containers(scratch):
    return docker.from_env().containers.list(all=True, filters={"label": f"{LABEL}={scratch}"})


def sandboxes(run, scratch):
    """What an operator would kill."""
    if run.name == "docker":
        return containers(scratch)
    return [each for each in psutil.Process().children() if logs_to(each, scratch)]


def logs_to(process, scratch):
    with suppress(psutil.NoSuchProcess):  # an earlier test's child may end at any time
        return any(str(scratch) in each.path for each in process.open_files())
    return False


def test_a_sandbox_killed_from_outside_is_lost_and_leaves_nothing(run, scratch):
    async def kill():
        running = await run.when_ready(scratch, DAEMONS + "wait")
        (victim,) = sandboxes(run, scratch)
        victim.kill()
        await running

    with pytest.raises(SandboxLost, match="killed from outside"):
        asyncio.run(kill())
    assert run.survivors() == []


def test_a_container_removed_from_outside_is_lost(run_docker, scratch):
    async def remove():
        running = await run_docker.when_ready(scratch, "touch ready; sleep 60")
        containers(scratch)[0].remove(force=True)
        await running

    with pytest.raises(SandboxLost):
        asyncio.run(remove())


def test_a_container_outlasts_its_job_until_a_busy_worker_has_read_all(
    run_docker, scratch, monkeypatch
):
    """Or the engine would drop the rest, and the job would seem to have broken its sandbox."""
    handle, states = session._Session._handle, []

    async def handle_late(self, kind, *rest):
        if kind == relay.EXIT:
            wait_until(lambda: all(run_docker.mark not in it for it in arguments()))
            await asyncio.sleep(0.5)
            states.extend(each.status for each in containers(scratch))
        await handle(self, kind, *rest)

    def arguments():
        return [each.info["cmdline"] or () for each in run_docker.survivors()]

    monkeypatch.setattr(session._Session, "_handle", handle_late)
    assert asyncio.run(run_docker.start(scratch, DAEMONS + "exit 3")).exit_code == 3
    assert states == ["running"]


def test_a_missing_program_is_the_sandboxs_error(run_any):
    with pytest.raises(SandboxError, match=r"could not start my-agent: .*No such file") as caught:
        run_any(("my-agent",))
    assert caught.type is SandboxError


def test_a_relay_that_cannot_start_is_the_sandboxs_error(run, monkeypatch):
    monkeypatch.setattr("assay.sandboxes.jobs.python_for", lambda _: (("no-such-python",), ()))
    with pytest.raises(SandboxError, match="no-such-python") as caught:
        run("true")
    assert caught.type is SandboxError


def test_a_flood_of_output_keeps_its_start_and_end(run, monkeypatch):
    monkeypatch.setattr(output, "MAX_OUTPUT_BYTES", 1 << 20)
    stdout = run("echo first; head -c 5000000 /dev/zero; echo last").stdout
    start, _, rest = stdout.partition(b"\n[")
    dropped, _, end = rest.partition(b" bytes left out]\n")
    assert (start[:6], end[-5:]) == (b"first\n", b"last\n")
    assert len(start) + int(dropped) + len(end) == 5000011
    assert len(stdout) < 1.1 * (1 << 20)


def test_a_flood_does_not_stop_the_clock(run, monkeypatch):
    monkeypatch.setattr(output, "MAX_FLOOD_BYTES", 1 << 50)
    assert run("timeout 60 yes >&2 & timeout 60 yes", seconds=0.5).limit == "time"


def test_a_flood_left_running_does_not_hold_up_the_exit(run, monkeypatch):
    monkeypatch.setattr(output, "MAX_FLOOD_BYTES", 1 << 50)
    assert run("timeout 120 yes >&2 & sleep 0.1; echo done").stdout == b"done\n"
