"""What people do to a paid study while it runs. Each finds its second run waiting for an answer."""

import os
import pty
import signal
import subprocess
from collections import Counter
from contextlib import contextmanager, suppress

import psutil
import pytest
from support.billing import calling_cell
from support.study import Folder, git, wait_until

from assay.execution.copies import BUY_AGAIN
from assay.sandboxes.scratch import sweep_scratch

COMMAND = ("run", "--cores", "1")
CALLS = 2


@pytest.fixture
def freeze(folder, shop, tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))

    def freeze(sandbox):
        cells = {"a": calling_cell("a", CALLS)}
        folder.make(tasks=3, sandbox=sandbox, cells=cells, **shop.settings())
        folder.assay("freeze")
        return folder

    return freeze


@pytest.fixture
def study(freeze, bubblewrap):
    return freeze(bubblewrap)


@contextmanager
def stalled(study, shop):
    shop.stalls = {(study.record().plan.design.blocks()[1].task, "a")}
    with study.start(*COMMAND) as controller:
        try:
            wait_until(lambda: len(shop.sold) == CALLS + 1)
            yield controller
        finally:
            if controller.poll() is None:
                os.killpg(controller.pid, signal.SIGKILL)


def let_end(controller, shop, *, fails=False):
    shop.reopen()
    output, _ = controller.communicate(timeout=300)
    assert bool(controller.returncode) == fails and "Traceback" not in output, output
    return output


def assert_each_run_was_bought_once(study, shop):
    assert list(Counter(shop.sold).values()) == [CALLS] * 3
    state = study.record().state
    assert [attempt.grade.verdict for attempt in state.runs()] == ["pass"] * 3
    assert (state.charged_usd, state.unknown_calls) == (shop.bill_usd, 0)
    assert not [*study.root.parent.glob("tmp/assay-*/assay-*"), *study.root.glob("record/s/open/*")]


def commit(study):
    git(study.root, "init", "-q")
    study.write(".gitignore", "repo\n.snakemake\nresults\n")
    git(study.root, "add", ".")
    git(study.root, "commit", "-qm", "Frozen")


def test_after_git_stash_the_same_command_goes_on(study, shop):
    commit(study)
    with stalled(study, shop) as controller:
        git(study.root, "stash")
        assert "git stash pop" in let_end(controller, shop, fails=True)
    assert len(shop.sold) == 2 * CALLS
    assert "`assay run` brings them back" in study.assay("status", fails=True)
    assert "restored" in study.assay(*COMMAND)
    assert_each_run_was_bought_once(study, shop)


def test_after_git_stash_of_untracked_files_it_goes_on_once_they_are_back(study, shop):
    commit(study)
    with stalled(study, shop) as controller:
        git(study.root, "stash", "-u")
        let_end(controller, shop, fails=True)
    sweep_scratch()
    assert "git stash pop" in study.assay(*COMMAND, fails=True)
    git(study.root, "stash", "pop")
    study.assay(*COMMAND)
    assert_each_run_was_bought_once(study, shop)


def test_after_a_rename_it_goes_on_in_the_new_place(study, shop):
    with stalled(study, shop) as controller:
        moved = Folder(study.root.rename(study.root.with_name("moved")))
        assert "new place" in let_end(controller, shop, fails=True)
    assert not (study.root / "record").exists()
    sweep_scratch()  # as any other study would
    moved.assay(*COMMAND)
    assert_each_run_was_bought_once(moved, shop)


def test_under_nohup_a_closed_terminal_stops_nothing(study, shop, monkeypatch):
    program = study.program()
    monkeypatch.setattr(study, "program", lambda: ["nohup", *program])
    with stalled(study, shop) as controller:
        os.killpg(controller.pid, signal.SIGHUP)
        let_end(controller, shop)
    assert_each_run_was_bought_once(study, shop)


def test_a_second_terminal_waits_for_the_first(study, shop):
    with stalled(study, shop) as first, study.start(*COMMAND) as second:
        assert any("already running" in line for line in second.stdout)
        assert "Results are in" in let_end(first, shop)
        assert "Results are in" in let_end(second, shop)
    assert_each_run_was_bought_once(study, shop)


def test_a_lowered_stop_loss_halts_the_study_before_its_next_call(study, shop):
    with stalled(study, shop) as controller:
        study.configure(**shop.settings(stop_loss_usd=0.35))
        assert "of the $0.35 stop-loss" in let_end(controller, shop, fails=True)
    assert len(shop.sold) == CALLS + 1
    assert study.record().state.charged_usd == shop.bill_usd


def test_a_suspended_worker_holds_its_agent_and_costs_it_nothing(freeze, shop, sandbox):
    study = freeze(sandbox)

    def stopped_agents():
        for process in psutil.process_iter(["cmdline", "status"]):
            with suppress(OSError):
                mounts = f"/proc/{process.pid}/mountinfo"
                with open(mounts) as file:  # noqa: PTH123
                    inside = f"{study.root.parent.name}/tmp/" in file.read()
                if inside and process.info["status"] == psutil.STATUS_STOPPED:
                    yield process

    with stalled(study, shop) as controller:
        os.killpg(controller.pid, signal.SIGSTOP)
        wait_until(lambda: any(stopped_agents()))
        os.killpg(controller.pid, signal.SIGCONT)
        let_end(controller, shop)
    assert_each_run_was_bought_once(study, shop)
    assert study.record().state.runs()[1].finish.waiting_seconds


def answer_in_a_terminal(study, answer):
    """Runs the study in the foreground of a terminal, and returns its exit code."""
    ours, its = pty.openpty()
    os.write(ours, answer)
    command = ["setsid", "--ctty", "--wait", *study.program(), *COMMAND]
    with subprocess.Popen(command, cwd=study.root, stdin=its, stdout=its, stderr=its) as process:
        os.close(its)
        with suppress(OSError):
            while os.read(ours, 1 << 16):
                pass
    os.close(ours)
    return process.returncode


def test_a_copy_buys_the_same_runs_again_only_if_told_to(study, shop):
    copy = Folder(study.root.with_name("copy"))
    subprocess.run(["cp", "-a", study.root, copy.root], check=True)
    study.assay(*COMMAND)
    refusal = copy.assay(*COMMAND, fails=True)
    assert f"{study.root}, has already bought 3 of" in refusal and BUY_AGAIN in refusal
    assert answer_in_a_terminal(copy, b"n\n") != 0
    assert len(shop.sold) == 3 * CALLS
    assert answer_in_a_terminal(copy, b"y\n") == 0
    assert len(shop.sold) == 6 * CALLS


def test_of_two_copies_that_run_at_once_the_later_stops(study, shop):
    with stalled(study, shop) as controller:
        copy = Folder(study.root.with_name("copy"))
        subprocess.run(["cp", "-a", study.root, copy.root], check=True)
        shop.stalls = set()
        copy.assay(*COMMAND)
        assert "Another copy" in let_end(controller, shop, fails=True)
    assert Counter(shop.sold)[study.record().plan.design.blocks()[2].task, "a"] == CALLS
