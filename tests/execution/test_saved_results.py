"""A run that is paid for is never bought again, whatever strikes before it is stored."""

import os
import shutil
import signal
import subprocess
from dataclasses import replace

import msgspec
import pytest
from support.billing import CALL_USD, calling_cell
from support.study import wait_until

from assay.errors import AssayError
from assay.execution import block, recovery, saved_results
from assay.lifecycle.invocation import prepare_invocation
from assay.record.entries import blob_of
from assay.sandboxes.backends.confined import ConfinedBox
from assay.sandboxes.scratch import sweep_scratch
from assay.study.keys import Block

BLOCK = Block("main", "t0", 1)


@pytest.fixture
def disk(tmp_path, monkeypatch):
    """A small one, for the workspaces."""
    if os.geteuid():
        pytest.skip("needs root, to mount a small disk")
    folder = tmp_path / "disk"
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", folder], check=True)
    monkeypatch.setenv("TMPDIR", str(folder))
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def study(folder, bubblewrap, shop, disk):
    folder.make(sandbox=bubblewrap, cells={"a": calling_cell("a")}, **shop.settings())
    folder.assay("freeze")
    return folder


def start_and_fill(study, shop, disk, leaving_bytes):
    """Fills the disk while the agent waits for its answer."""
    shop.stalls = {("t0", "a")}
    run = study.start("run")
    wait_until(lambda: shop.sold)
    (disk / "ballast").write_bytes(bytes(shutil.disk_usage(disk).free - leaving_bytes))
    shop.reopen()
    return run


def endings_of(record):
    return [(each.finish.outcome, each.finish.cause) for each in record.state.runs()]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_run_that_is_stopped_while_it_waits_for_room_is_not_bought_again(study, shop, disk, how):
    with start_and_fill(study, shop, disk, 8 << 20) as run:
        assert any("A finished run is waiting" in line for line in run.stdout)
        os.killpg(run.pid, how)
        run.communicate(timeout=60)
    with study.record().claim(BLOCK, wait=True):  # a dying worker may close its output first
        sweep_scratch()  # as another study would
    (disk / "ballast").unlink()
    recovery.recover_all(record := study.record())
    assert endings_of(record) == [("completed", None)]
    (attempt,) = record.state.runs()
    assert attempt.finish.spend.cost_usd == CALL_USD == shop.bill_usd
    assert b"+42" in record.blobs.get(blob_of(attempt.files, "patch"))
    assert list(disk.glob("assay-*/assay-*")) == []


def test_an_agent_that_could_not_write_gets_no_verdict_and_goes_again(study, shop, disk):
    with start_and_fill(study, shop, disk, 0) as run:
        assert any("is full" in line for line in run.stdout)
        (disk / "ballast").unlink()
        output, _ = run.communicate(timeout=120)
    assert run.returncode == 0, output
    assert [(row["cause"], row["verdict"]) for row in study.table("runs")] == [
        ("disk_full", ""),
        ("", "pass"),
    ]
    assert study.record().state.runs()[0].finish.interrupted


@pytest.fixture
def left_open(study, monkeypatch):
    """The record, after a sandbox could not be cleared away once its agent had ended."""
    destroy = ConfinedBox.destroy

    async def fail(box):
        await destroy(box)
        raise AssayError("It will not go.")

    prepare_invocation(study.record().study, 1)
    monkeypatch.setattr(ConfinedBox, "destroy", fail)
    with pytest.raises(AssayError, match="It will not go"):
        block.run_block(study.record().study, BLOCK)
    return study.record()


def test_an_ending_is_noted_before_its_sandbox_is_cleared_away(left_open):
    recovery.recover_all(left_open)
    assert endings_of(left_open) == [("completed", None)]


def test_a_result_that_the_last_release_saved_is_not_bought_again(left_open):
    (attempt,) = left_open.state.runs()
    scratch = saved_results.find_saved(left_open, attempt.seq)
    saved = saved_results.load_saved(scratch)
    as_in_0_3_0 = {
        "conclusion": {"outcome": "agent_error", "cause": "exit", "interrupted": False},
        "remains": {"exit_code": 3, "largest_call_usd": "0.5", "files": {"stdout": b"said"}},
        "snapshot": saved.snapshot,
        "furnished": [b"CLAUDE.md"],
        "tokens": [],
        "time": saved.time,
    }
    (scratch / "ending").write_bytes(msgspec.msgpack.encode(as_in_0_3_0))
    recovery.recover_all(left_open)
    assert endings_of(left_open) == [("agent_error", "exit")] and attempt.finish.exit_code == 3
    assert b"+42" in left_open.blobs.get(blob_of(attempt.files, "patch"))


def test_a_workspace_from_before_a_power_cut_is_not_trusted(left_open, monkeypatch):
    (attempt,) = left_open.state.runs()
    ended = saved_results.load_saved(saved_results.find_saved(left_open, attempt.seq))
    monkeypatch.setattr("psutil.boot_time", lambda: ended.time + 1)
    recovery.recover_all(left_open)
    assert endings_of(left_open) == [("infra", "killed")]


def test_a_logins_token_is_kept_out_of_a_patch_that_recovery_takes(left_open):
    token, (attempt,) = "a-token-0123456789abcdefghij", left_open.state.runs()
    scratch = saved_results.find_saved(left_open, attempt.seq)
    (scratch / "workspace/leak.txt").write_text(token)
    saved_results.save_result(scratch, replace(saved_results.load_saved(scratch), tokens=(token,)))
    recovery.recover_all(left_open)
    patch = left_open.blobs.get(blob_of(attempt.files, "patch"))
    assert b"leak.txt" in patch and token.encode() not in patch
