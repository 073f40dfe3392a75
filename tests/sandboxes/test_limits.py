"""Limits on memory, processes and disk. Every job here is bounded even if its limit fails."""

import asyncio
import os
from types import SimpleNamespace

import pytest

from assay.execution.outcomes import decide_outcome
from assay.gateway.traffic import Traffic
from assay.sandboxes import relay
from assay.sandboxes.limits import cgroups, disk, output
from assay.sandboxes.scratch import new_scratch
from assay.study.cells import Cell, Limits

TIGHT = Limits(memory_mb=256, processes=32)
HOGS = {
    "memory": "python3 -c \"import time; held = b'x' * (400 << 20); time.sleep(60)\"",
    # It tries again whenever it is refused, and stops at 256 should no limit hold.
    "processes": """python3 -c 'import os, time
for _ in range(8):
    while True:
        try: os.fork(); break
        except OSError: time.sleep(0.05)
time.sleep(60)'""",
    "disk": "head -c 40000000 /dev/zero > big; cp big /var/tmp; sleep 60",
    "output": "timeout 60 yes",
}


def test_hogs_end_as_their_own_failure_and_their_neighbour_is_unharmed(
    run_limited, scratch, monkeypatch
):
    monkeypatch.setattr(output, "MAX_FLOOD_BYTES", 4 << 20)
    monkeypatch.setattr(disk, "_MEASURE_SECONDS", 1)
    neighbour = """touch ready; until [ -e go ]; do sleep 0.5; done
    head -c 2000000 /dev/zero | tail -c 2000000 > /tmp/a; wc -c < /tmp/a"""
    roomy = Limits(memory_mb=2048, processes=32, disk_mb=64)

    async def beside_a_neighbour():
        running, endings = await run_limited.when_ready(scratch, neighbour, seconds=300), {}
        for name, script in HOGS.items():
            with new_scratch() as its_own:
                limits = TIGHT if name == "memory" else roomy
                endings[name] = await run_limited.start(its_own, script, limits=limits)
        (scratch / "workspace/go").touch()
        return endings, await running

    endings, unharmed = asyncio.run(beside_a_neighbour())
    for name, ending in endings.items():
        conclusion = decide_outcome(ending, Traffic(), Cell("command", 1, TIGHT))
        assert (conclusion.outcome, conclusion.cause) == ("agent_error", name)
        assert not conclusion.interrupted
    assert (unharmed.exit_code, unharmed.limit, unharmed.stdout) == (0, None, b"2000000\n")
    assert run_limited.survivors() == []


def test_shared_memory_counts(run_limited):
    source = """import mmap, time
held = mmap.mmap(-1, 400 << 20); [held.write(b'x' * (1 << 20)) for _ in range(400)]
time.sleep(60)"""
    assert run_limited(("python3", "-c", source), limits=TIGHT).limit == "memory"


def test_pages_that_forks_share_count_once(run_limited):
    source = """
import os, time
held = b"x" * (90 << 20)
first = all([os.fork(), os.fork()])
time.sleep(0.6)
print(end="fits" * first)
"""
    assert run_limited.python(source, limits=TIGHT) == "fits"


def test_threads_count_as_processes(run_limited):
    source = """import threading, time
for _ in range(100):
    try: threading.Thread(target=time.sleep, args=[60], daemon=True).start()
    except RuntimeError: break
time.sleep(60)"""
    assert run_limited(("python3", "-c", source), limits=Limits(processes=32)).limit == "processes"


def test_a_job_that_exits_and_leaves_too_many_processes_has_passed_its_limit(run):
    script = "for i in $(seq 12); do sleep 60 & done"
    assert run(script, limits=Limits(processes=8)).limit == "processes"


@pytest.mark.parametrize(
    "run_limited", ["bubblewrap-watchdog", "apptainer-watchdog"], indirect=True
)
def test_without_control_groups_the_kernel_still_caps_forks(run_limited):
    assert run_limited.output("ulimit -Hp", limits=TIGHT) == "172\n"


def test_gvisor_refuses_a_fork_before_the_host_refuses_gvisor(run_gvisor):
    assert run_gvisor.output("ulimit -Hp", limits=TIGHT) == "44\n"


def test_orphans_that_have_ended_do_not_count(run_limited):
    script = """for i in $(seq 30); do
      orphan=$(true & echo $!); while kill -0 $orphan 2> /dev/null; do sleep 0.005; done
    done; echo done"""
    assert run_limited.output(script, limits=Limits(processes=16)) == "done\n"


@pytest.fixture
def own_group(tmp_path, monkeypatch):
    """A version 2 tree of plain files, as systemd delegates one to a user."""
    group = tmp_path / "app.slice/terminal.scope"
    group.mkdir(parents=True)
    for folder, controllers in ((group, ""), (group.parent, "cpu memory pids")):
        (folder / "cgroup.subtree_control").write_text(controllers)
        (folder / "cgroup.procs").touch()
    (tmp_path / "membership").write_text("0::/app.slice/terminal.scope\n")
    monkeypatch.setattr(cgroups, "ROOT", tmp_path)
    monkeypatch.setattr(cgroups, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(cgroups, "os", SimpleNamespace(**vars(os) | {"getuid": lambda: 1000}))
    return group


def test_version_2_limits_go_in_a_group_beside_the_users_own(own_group, scratch):
    (folder,) = cgroups.Cgroup.create(scratch, TIGHT).folders
    assert folder.parent == own_group.parent
    assert {file.name: file.read_text() for file in folder.iterdir()} == {
        "memory.max": "268435456",
        "pids.max": "44",
    }


@pytest.mark.parametrize(
    ("kills", "refusals", "exceeded_limit"), [(0, 0, None), (1, 0, "memory"), (0, 3, "processes")]
)
def test_version_2_events_name_the_limit(own_group, scratch, kills, refusals, exceeded_limit):
    group = cgroups.Cgroup.create(scratch, TIGHT)
    (group.folders[0] / "memory.events").write_text(f"low 0\nmax 9\noom 1\noom_kill {kills}\n")
    (group.folders[0] / "pids.events").write_text(f"max {refusals}\n")
    assert group.exceeded_limit() == exceeded_limit


@pytest.mark.parametrize(
    ("size", "kills", "starved"), [(4096, 0, False), (4096, 10, True), ("max", 1, False)]
)
def test_the_relay_counts_the_kills_of_no_group_but_its_own(
    tmp_path, monkeypatch, size, kills, starved
):
    files = tmp_path / "memory.max", tmp_path / "memory.events"
    files[0].write_text(f"{size}\n")
    files[1].write_text(f"max 9\noom 1\noom_kill {kills}\noom_group_kill 0\n")
    monkeypatch.setattr(relay, "MEMORY_FILES", [files])
    assert relay.ran_out_of_memory(4096) == starved


def test_version_2_without_both_controllers_is_left_to_the_watchdog(own_group, scratch):
    (own_group.parent / "cgroup.subtree_control").write_text("pids")
    assert cgroups.Cgroup.create(scratch, TIGHT) is None


def test_roots_sandboxes_do_not_leave_its_group(own_group, scratch, monkeypatch):
    monkeypatch.setattr(cgroups.os, "getuid", lambda: 0)
    assert cgroups.Cgroup.create(scratch, TIGHT) is None
