"""The stop-loss is edited while two blocks hold $2 each."""

import asyncio
from decimal import Decimal

import pytest
from support.billing import calling_cell

from assay.execution.budget import Budget
from assay.lifecycle.freezing import freeze
from assay.lifecycle.invocation import log_invocation
from assay.sandboxes.clock import Clock
from assay.study.layout import CONFIG


@pytest.fixture
def budgets(folder, shop, bubblewrap):
    cells = {"a": calling_cell("a")}
    folder.make(repeats=2, sandbox=bubblewrap, cells=cells, **shop.settings(1, 10))
    study_state = freeze(folder.root, 1)
    log_invocation(study_state, 1, to_call=False)
    budgets = [Budget(folder.record(), block) for block in study_state.to_run]
    assert all(each.cover(Decimal(2)) for each in budgets)
    with (
        study_state.record.claim(study_state.to_run[0]),
        study_state.record.claim(study_state.to_run[1]),
    ):
        yield budgets


async def call(budget, usd):
    return budget.cover(Decimal(usd)) or await budget.wait_to_cover(Clock(), Decimal(usd))


def test_blocks_share_a_lowered_stop_loss_if_their_calls_fit(folder, shop, budgets):
    folder.configure(**shop.settings(1, 1))

    async def both():
        return await asyncio.gather(*(call(each, "0.5") for each in budgets))

    assert asyncio.run(both()) == [True, True]
    assert not budgets[0].cover(Decimal("0.6"))
    assert folder.record().operations.stop_loss_usd == 1


def test_the_later_block_gives_way_if_only_one_call_fits(folder, shop, budgets):
    folder.configure(**shop.settings(1, 1))

    async def both():
        first = asyncio.create_task(call(budgets[0], "0.6"))
        later = await call(budgets[1], "0.6")
        budgets[1].release()
        return await first, later

    assert asyncio.run(both()) == (True, False)


def test_zero_stops_every_call_whatever_else_is_wrong_in_the_config(folder, shop, budgets):
    folder.configure(**shop.settings(1, 0), mistyped=1)
    assert not asyncio.run(call(budgets[0], "0.01"))


def test_a_raised_or_half_edited_stop_loss_changes_nothing(folder, shop, budgets):
    folder.configure(**shop.settings(1, 100))
    assert not budgets[0].cover(Decimal(9))
    for text in ("", "limits: {stop_loss_usd: ", "study: s\nlimits: {stop_loss_usd: 1o}"):
        folder.write(CONFIG, text)
        assert budgets[0].cover(Decimal(8))
