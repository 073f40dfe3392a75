"""Each test stops a paid study while its second block is half done, then runs the same command."""

import os
import signal
from collections import Counter
from contextlib import closing, suppress
from decimal import Decimal

import docker as docker_sdk
import psutil
import pytest
from support.billing import CALL_USD, calling_cell
from support.study import wait_until

from assay.sandboxes.backends.docker.container import LABEL

COMMAND = ("run", "--cores", "1")


@pytest.fixture
def stalled(folder, shop, sandbox, tmp_path):
    """The controller, every process under it, and the task and cell that it is waiting on."""
    (tmp_path / "tmp").mkdir()
    folder.env = {"TMPDIR": str(tmp_path / "tmp")}
    cells = {name: calling_cell(name) for name in "ab"}
    folder.make(tasks=2, sandbox=sandbox, cells=cells, **shop.settings())
    folder.assay("freeze")
    design = folder.record().plan.design
    key = design.running_order(design.blocks()[1])[1]
    shop.stalls = {(key.task, key.cell)}
    with folder.start(*COMMAND) as controller:
        wait_until(lambda: len(shop.sold) == 4)
        yield (
            controller,
            psutil.Process(controller.pid).children(recursive=True),
            (key.task, key.cell),
        )
        controller.kill()


def containers(sandbox, tmp_path, **filters):
    if sandbox != "docker":
        return []
    with closing(docker_sdk.from_env()) as client:
        listed = client.api.containers(all=True, filters={"label": LABEL, **filters})
    return [each for each in listed if each["Labels"][LABEL].startswith(str(tmp_path))]


def all_dead(processes):
    def alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return not any(map(alive, processes))


def assert_resumed_cleanly(folder, shop, sandbox, tmp_path, cut_short):
    bought = Counter(shop.sold)
    assert len(bought) == 4
    assert {buyer: count for buyer, count in bought.items() if count > 1} == dict.fromkeys(
        cut_short, 2
    )
    runs = folder.table("runs")
    assert [row["verdict"] for row in runs if row["outcome"] != "infra"] == ["pass"] * 4
    lost = [
        (row["task"], row["cell"], row["cost_usd"]) for row in runs if row["outcome"] == "infra"
    ]
    assert lost == [(*buyer, "") for buyer in cut_short]
    costs = folder.table("costs")
    assert sum(Decimal(row["cost_usd"]) for row in costs) == 4 * CALL_USD
    assert sum(Decimal(row["cost_usd_at_most"]) for row in costs) == shop.bill_usd
    assert sum(int(row["infra_attempts"]) for row in folder.table("outcomes")) == 0
    assert containers(sandbox, tmp_path) == []
    assert list((tmp_path / "tmp").glob("assay-*/assay-*")) == []


def test_ctrl_c_stops_at_once_and_keeps_what_was_spent(folder, shop, sandbox, tmp_path, stalled):
    controller, processes, buyer = stalled
    os.killpg(controller.pid, signal.SIGINT)
    output, _ = controller.communicate(timeout=60)
    assert "Traceback" not in output
    wait_until(lambda: all_dead(processes))  # a process closes its output before it is dead
    assert containers(sandbox, tmp_path) == []
    assert not folder.record().state.running
    shop.reopen()
    folder.assay(*COMMAND)
    assert_resumed_cleanly(folder, shop, sandbox, tmp_path, [buyer])


def test_kill_9_of_everything_buys_no_finished_run_again(folder, shop, sandbox, tmp_path, stalled):
    controller, processes, buyer = stalled
    os.killpg(controller.pid, signal.SIGKILL)
    wait_until(lambda: all_dead(processes) and not containers(sandbox, tmp_path, status="running"))
    assert "at most $0.10 more on 1 call(s) of unknown cost" in folder.assay("status")
    shop.reopen()
    folder.assay(*COMMAND)
    assert_resumed_cleanly(folder, shop, sandbox, tmp_path, [buyer])


def test_a_worker_that_outlives_its_controller_finishes_its_run(
    folder, shop, sandbox, tmp_path, stalled
):
    controller, processes, _ = stalled
    controller.kill()
    controller.stdout.close()
    controller.wait()
    assert "is running" in folder.assay("amend", "-m", "Too soon", fails=True)
    first_leg = folder.record().state.invocation_seq
    with folder.start(*COMMAND) as second:
        wait_until(lambda: folder.record().state.invocation_seq > first_leg)
        shop.reopen()
        output, _ = second.communicate(timeout=120)
    assert second.returncode == 0, output
    wait_until(lambda: all_dead(processes))
    assert_resumed_cleanly(folder, shop, sandbox, tmp_path, [])
