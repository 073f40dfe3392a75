"""A paid study goes through a real Slurm, on a node with no network, and one job is cancelled."""

import re
from collections import Counter
from decimal import Decimal

import pytest
from support.billing import CALL_USD, Shop, calling_cell
from support.slurm import LoginNode, running_slurm
from support.study import Folder, shell_cell, wait_until

from assay.execution.block import run_block
from assay.execution.grade_block import grade_block
from assay.lifecycle import freezing
from assay.lifecycle.invocation import prepare_invocation
from assay.lifecycle.sealing import seal
from assay.record.integrity import anchor
from assay.workflow import resources

PROFILE = """\
default-resources: {slurm_partition: agents}
slurm-init-seconds-before-status-checks: 1
seconds-between-status-checks: 1
"""
COMMAND = ("run", "--profile", "slurm", "results/tables/runs.csv")


@pytest.fixture
def slurm():
    with running_slurm() as cluster:
        yield cluster


@pytest.fixture
def remote_shop(slurm):
    with slurm.listening(Shop) as server:
        yield server
        server.reopen()
        server.shutdown()


def make(folder, sandbox, shop):
    cells = {
        "a": calling_cell("a"),
        "b": calling_cell("b"),
        "wrong": shell_cell("echo 7 > answer.txt"),
    }
    folder.make(tasks=2, sandbox=sandbox, cells=cells, **shop.settings())
    return freezing.freeze(folder.root, 2).record


def verdicts_of_a_local_run(folder, sandbox, shop):
    record = make(folder, sandbox, shop)
    prepare_invocation(record.study, 1)
    for block in record.plan.design.blocks():
        run_block(record.study, block)
    seal(record.study, "main")
    anchor(folder.record())
    for block in record.plan.design.blocks():
        grade_block(record.study, block)
    final = folder.record().state.final
    return {(key.task, key.cell): each.grade.verdict for key, each in final.items()}


def test_a_cancelled_study_resumes_to_the_scores_of_a_local_run(
    folder, bubblewrap, slurm, remote_shop, shop, tmp_path
):
    record = make(folder, bubblewrap, remote_shop)
    folder.write("profiles/slurm/config.yaml", PROFILE)
    design, login = record.plan.design, LoginNode(folder, slurm)
    block = design.blocks()[1]
    held = [(key.task, key.cell) for key in design.running_order(block) if key.cell != "wrong"][1]
    remote_shop.stalls = {held}

    with login.start(*COMMAND) as controller:
        try:
            wait_until(lambda: held in remote_shop.sold or controller.poll() is not None, 300)
            assert controller.poll() is None, controller.stdout.read()
            queue = slurm.ask("squeue", "--noconvert", "--format=%k %i %P %m %l")
            job, *asked = re.search(rf"main_{block.task}_1 (.*)", queue)[1].split()
            slurm.ask("scancel", job)
            output, _ = controller.communicate(timeout=300)
        finally:
            controller.kill()
    needs = resources.to_run(design, folder.record().operations, block)
    assert asked == ["agents", f"{needs.mem_mb}M", "{}:{:02}:00".format(*divmod(needs.minutes, 60))]
    assert controller.returncode and "Traceback" not in output
    assert re.search(r"\[\d/6\] main/t\d/a/1: completed, \$0.10", output), output
    assert "run the same command" in output.splitlines()[-1]

    remote_shop.reopen()
    login.assay(*COMMAND)
    jobs = slurm.ask("squeue", "--states=all", "--format=%k")
    assert Counter(re.findall(r"rule_(\w+?)_wildcards", jobs)) == {"run_block": 3, "grade_block": 2}
    bought = Counter(remote_shop.sold)
    assert bought == {(task, cell): 1 for task in design.tasks for cell in "ab"} | {held: 2}
    runs = folder.table("runs")
    assert [(it["task"], it["cell"]) for it in runs if it["outcome"] == "infra"] == [held]
    state = folder.record().state
    assert all(each.finish.interrupted for each in state.runs() if not each.gradable)
    assert sum(Decimal(row["cost_usd"] or 0) for row in runs) == 4 * CALL_USD
    assert state.charged_usd == remote_shop.bill_usd  # the cut call counts at its worst case
    assert not state.holds

    verdicts = {(it["task"], it["cell"]): it["verdict"] for it in runs if it["verdict"]}
    assert Counter(verdicts.values()) == {"pass": 4, "fail": 2}
    assert verdicts == verdicts_of_a_local_run(Folder(tmp_path / "local"), bubblewrap, shop)
