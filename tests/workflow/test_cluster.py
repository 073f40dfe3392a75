"""A cluster's jobs: what they ask for, and what becomes of a run when one is ended."""

import asyncio
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from support.billing import calling_cell
from support.study import FIX, shell_cell

from assay.cli.running import with_slurm_profiles
from assay.errors import AssayError
from assay.execution import attempt, block, recovery
from assay.execution.jobs import open_suite
from assay.grading.runner import run_tests
from assay.lifecycle import freezing
from assay.lifecycle.invocation import prepare_invocation
from assay.lifecycle.validation import load_study
from assay.record.entries import blob_of
from assay.sandboxes import allocation
from assay.sandboxes.base import SandboxError
from assay.sandboxes.scratch import new_scratch, sweep_scratch
from assay.study.config.template import WORKFLOW
from assay.study.keys import Block
from assay.workflow import resources

BLOCK = Block("main", "t0", 1)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Within it, this process is on the named machine. Only a `node` runs a cluster's job."""

    @contextmanager
    def on(name, tmp):
        (tmp_path / tmp).mkdir(exist_ok=True)
        with monkeypatch.context() as patch:
            patch.setenv("TMPDIR", str(tmp_path / tmp))
            patch.setattr("socket.gethostname", lambda: name)
            patch.setattr(allocation, "_bystander", None)
            if not name.startswith("node"):
                yield None
                return
            allocation.enter()
            with allocation._bystander as bystander:
                yield bystander

    return on


def ready(folder, **config):
    study = freezing.freeze(folder.make(**config).root, 1).record.study
    prepare_invocation(study, 1)
    return study


def run_but_store_nothing(study, monkeypatch):
    """As a kill would, just after the agent's end."""

    def die(*_):
        raise AssayError("Killed.")

    with monkeypatch.context() as patch, pytest.raises(AssayError, match="Killed"):
        patch.setattr(attempt, "store_result", die)
        block.run_block(study, BLOCK)


def recovered(folder):
    recovery.recover_all(record := folder.record())
    (only,) = record.state.runs()
    patch = blob_of(only.files, "patch")
    return only.finish.outcome, bool(patch and b"+42" in record.blobs.get(patch))


def test_a_finished_run_is_found_under_an_earlier_tmpdir(folder, machine, monkeypatch):
    with machine("laptop", "tmp1"):
        run_but_store_nothing(ready(folder), monkeypatch)
    with machine("laptop", "tmp2"):
        assert recovered(folder) == ("completed", True)


@pytest.mark.parametrize(("flushes", "found"), [(0, ("completed", True)), (1, ("infra", False))])
def test_another_machine_takes_a_run_from_a_shared_tmpdir_only_if_it_was_flushed(
    folder, machine, monkeypatch, tmp_path, flushes, found
):
    study, run = ready(folder), subprocess.run
    monkeypatch.chdir(folder.root)

    def sync(command, **options):  # to flush a disk that other tests use can take long
        if command[0] == "sync":
            command = ["false"] if flushes else [*command[:1], "--data", command[-1]]
        return run(command, **options)

    monkeypatch.setattr("subprocess.run", sync)
    with machine("node1", "shared"):
        run_but_store_nothing(study, monkeypatch)
    with machine("login", "shared"):
        assert recovered(folder) == found


def test_a_run_left_on_another_nodes_own_disk_uses_no_retry(folder, machine, monkeypatch, tmp_path):
    study = ready(folder)
    with machine("node1", "own"):
        run_but_store_nothing(study, monkeypatch)
    shutil.rmtree(tmp_path / "own")
    assert recovered(folder) == ("infra", False)
    assert folder.record().state.runs()[0].finish.interrupted


def test_no_machine_sweeps_another_nodes_live_workspace(machine, monkeypatch):
    with machine("node1", "shared"), new_scratch() as scratch:
        monkeypatch.setattr("fcntl.flock", lambda *_: None)  # its lock does not reach the others
        for name in ("node2", "login"):
            with machine(name, "shared"):
                sweep_scratch()
        assert scratch.exists()


@pytest.mark.parametrize("on_signal", ["exit 143", "exit 0"])
def test_an_agent_that_ends_as_its_job_is_signalled_gets_no_outcome(
    folder, bubblewrap, machine, on_signal
):
    """The scheduler has reached the agent and the bystander, but not yet the worker."""
    study = ready(folder, sandbox=bubblewrap, cells={"a": shell_cell(f"{FIX}; {on_signal}")})
    with machine("node1", "own") as bystander, pytest.raises(AssayError, match="cluster ended"):
        bystander.terminate()
        bystander.wait()
        block.run_block(study, BLOCK)
    (only,) = folder.record().state.runs()
    assert (only.finish.outcome, only.finish.interrupted) == ("infra", True)


def test_tests_that_end_as_their_job_is_signalled_give_no_verdict(folder, machine):
    ready(folder)
    prepared = open_suite(folder.record()).prepared("t0")
    with machine("node1", "own") as bystander, pytest.raises(SandboxError, match="cluster ended"):
        bystander.terminate()
        bystander.wait()
        asyncio.run(run_tests(prepared, b"", asyncio.Event()))


def test_a_job_has_time_for_every_retry_and_memory_for_its_largest_cell(folder, shop):
    cells = {
        "a": calling_cell("a") | {"repeats": 2, "limits": {"wall_seconds": 3600, "memory_mb": 512}},
        "b": calling_cell("b") | {"limits": {"wall_seconds": 7200, "memory_mb": 32000}},
    }
    declared = load_study(folder.make(cells=cells, **shop.settings()).root).declaration
    design, operations = declared.design, declared.operations
    both, alone = (resources.to_run(design, operations, Block("main", "t0", n)) for n in (1, 2))
    at_worst = 1750  # MB outside the sandbox, with a transcript at its limit
    assert 3 * 180 < both.minutes < 4 * 180 and 32000 + at_worst < both.mem_mb < 35000
    assert 3 * 60 < alone.minutes < 4 * 60 and 512 + at_worst < alone.mem_mb < 3500
    grading = resources.to_grade(design, operations, BLOCK)
    assert grading.minutes * 60 > 2 * 3 * design.limits.test_seconds
    assert grading.mem_mb > design.limits.memory_mb


def test_the_users_and_the_studys_slurm_profiles_override_assays(tmp_path, monkeypatch):
    mine = [tmp_path / "config/snakemake/slurm", tmp_path / "study/profiles/slurm"]
    for path in mine:
        path.mkdir(parents=True)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setattr("assay.cli.running.find_spec", lambda name: True)
    flags = [f"--profile={path}" for path in (WORKFLOW / "profiles/slurm", *mine)]
    for spelling in (["--profile", "slurm"], ["--profile=slurm"]):
        words = with_slurm_profiles(tmp_path / "study", ("-n", *spelling, "results"))
        assert words == ("-n", *flags, "results")
    assert with_slurm_profiles(tmp_path, ("--profile", "pbs")) == ("--profile", "pbs")
    monkeypatch.setattr("assay.cli.running.find_spec", lambda name: None)
    with pytest.raises(AssayError, match="extra `slurm`"):
        with_slurm_profiles(tmp_path, ("--profile", "slurm"))
