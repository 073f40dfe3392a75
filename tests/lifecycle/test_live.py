from decimal import Decimal

import pytest
from support.checks import cell, rows
from support.provider import USAGE_USD, failure, reply
from support.study import FIX, shell_cell

from assay.errors import AssayError
from assay.lifecycle.checks.live import try_live
from assay.lifecycle.freezing import freeze
from assay.messages.live_check import describe_live_check
from assay.record.audit import audit
from assay.record.entries import Usage

PROVE = reply(tool="shell", arguments={"command": "echo ready > proof.txt; cat *; git log"})


def test_a_paid_study_is_frozen_first_and_can_be_edited_afterwards(paid, provider):
    folder = paid()
    with pytest.raises(AssayError, match=r"assay freeze.*can still edit"):
        try_live(folder.root)
    assert provider.requests == []

    freeze(folder.root, 1)
    provider.will(PROVE, reply())
    assert "a  passed, served m, " in describe_live_check(try_live(folder.root))
    shown = str([request.body for request in provider.requests])
    assert "An empty project" in shown and "answer" not in shown
    assert folder.record().state.charged_usd == 2 * USAGE_USD
    audit(folder.record())

    folder.configure(cells={"a": cell("small")})
    assert freeze(folder.root, 1).committed
    assert rows(folder, "checks", "kind", "model", "cost_usd") == [
        ("live", "fake/m", 2 * USAGE_USD)
    ]


def test_every_cell_is_tried_and_each_failure_is_explained(paid, provider):
    def answer(asked, n):
        first = len(asked.body["messages"]) == 1
        answers = {
            "talker": reply(),
            "broken": PROVE if first else failure(400, "tool results are not supported"),
            "swapped": reply(model="other"),
            "spender": reply(Usage(output_tokens=16_000), "shell", {"command": "true"}),
        }
        return answers[asked.model](asked, n)

    provider.will(answer)
    cells = {name: cell(name) for name in ("talker", "broken", "swapped", "spender")}
    folder = paid(cells=cells)
    freeze(folder.root, 1)
    check = try_live(folder.root)
    assert not check.passed
    talker, broken, swapped, spender = describe_live_check(check).splitlines()[1:5]
    assert "no tool call made proof.txt" in talker
    assert "tool results are not supported" in broken
    assert "failed, served other" in swapped and "cost unknown" in swapped
    assert "ceiling_budget" in spender
    assert rows(folder, "checks", "result") == [("failed",)] * 4
    assert rows(folder, "checks", "cost_usd")[-1] == (Decimal("1.2"),), "the cell's cap is $5"


def test_it_spends_nothing_past_the_stop_loss(paid, provider):
    folder = paid(limits={"run_usd": 0.01, "stop_loss_usd": 0.02})
    freeze(folder.root, 1)
    assert "stop_loss" in folder.assay("plan", "--live", fails=True)
    assert provider.requests == []


def test_a_free_study_freezes_itself_and_scripted_models_say_so(folder, sandbox):
    cells = {"a": {"harness": "shell-loop", "model": "scripted/wrong"}, "b": shell_cell(FIX)}
    said = describe_live_check(try_live(folder.make(cells=cells, sandbox=sandbox).root))
    assert "a  passed, served wrong (scripted)" in said and "b  not tried" in said
    assert not folder.record().state.has_runs
