import asyncio
import shutil
from collections import Counter
from decimal import Decimal

import pytest
from support.billing import calling_cell

from assay.execution.budget import Budget
from assay.lifecycle.freezing import freeze
from assay.lifecycle.invocation import log_invocation
from assay.messages.status import describe_halt
from assay.record.entries import Finish, Halt, Spend
from assay.record.ledger import Ledger


def started_blocks(record):
    attempts = record.state.runs()
    return list(dict.fromkeys(attempt.start.key.block for attempt in attempts))


def most_ever_committed(record, monkeypatch):
    """Spend plus reservations, at its highest over the whole ledger."""
    totals = []
    accept = Ledger._accept

    def watch(ledger, line):
        accept(ledger, line)
        totals.append(ledger.state.charged_usd + sum(ledger.state.holds.values()))

    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "_accept", watch)
        Ledger(record.study)
    return max(totals)


def test_a_paid_study_buys_nothing_until_it_is_frozen(folder, shop):
    folder.make(cells={"a": calling_cell("a")}, **shop.settings())
    assert "assay freeze" in folder.assay("run", fails=True)
    assert shop.sold == []
    assert not (folder.root / "record").exists()


def test_twelve_jobs_halt_within_the_stop_loss_in_order_and_resume(
    folder, shop, bubblewrap, monkeypatch
):
    # Each agent would spend $5, and is stopped by its cap at $0.30.
    cells = {name: calling_cell(name, calls=50) for name in "ab"}
    folder.make(tasks=7, repeats=2, sandbox=bubblewrap, cells=cells, **shop.settings(0.25, 4))
    folder.assay("freeze")
    output = folder.assay("run", "--cores", "12", fails=True)
    record = folder.record()
    order = record.plan.design.blocks()
    assert shop.bill_usd == record.state.charged_usd == Decimal("3.6")
    assert most_ever_committed(record, monkeypatch) <= 4
    assert started_blocks(record) == order[:6]
    assert record.state.blocks_to_run(record.plan.design) == order[6:]
    assert "6 of 14 blocks are finished" in output
    assert "Spent $3.60 of the $4.00 stop-loss" in output
    assert "raise limits.stop_loss_usd (to 5 at least)" in output

    folder.assay("run", "--cores", "12", fails=True)
    assert shop.bill_usd == Decimal("3.6"), "a restart must not start the count again"

    folder.configure(**shop.settings(0.25, 20))
    folder.assay("run", "--cores", "12")
    assert started_blocks(folder.record()) == order
    assert set(Counter(shop.sold).values()) == {2 * 3}
    assert {row["outcome"] for row in folder.table("runs")} == {"ceiling_budget"}
    assert sum(Decimal(row["cost_usd"]) for row in folder.table("costs")) == shop.bill_usd
    assert folder.record().state.amendments == []


def test_a_call_dearer_than_the_stop_loss_allows_is_never_sent(folder, shop, bubblewrap):
    folder.make(sandbox=bubblewrap, cells={"a": calling_cell("a")}, **shop.settings(0.01, 0.05))
    folder.assay("freeze")
    assert "must reserve $0.11" in folder.assay("run", fails=True)
    assert shop.sold == []
    folder.configure(**shop.settings(0.01, 0.11))
    folder.assay("run")
    assert [row["verdict"] for row in folder.table("runs")] == ["", "pass"]


def test_a_closed_study_is_analysed_on_its_finished_blocks_and_labelled(folder, shop, bubblewrap):
    cells = {name: calling_cell(name) for name in "ab"}
    folder.make(tasks=4, sandbox=bubblewrap, cells=cells, **shop.settings(0.1, 0.6))
    folder.assay("freeze")
    older = shutil.copytree(folder.root / "record", folder.root / "older")
    folder.assay("run", fails=True)
    latest = (folder.root / "record").rename(folder.root / "latest")
    older.rename(folder.root / "record")
    assert "does not extend what its key last signed" in folder.assay("run", fails=True)
    shutil.rmtree(folder.root / "record")
    latest.rename(folder.root / "record")
    assert "2 block(s) left out" in folder.assay("close", "-m", "Out of money")
    folder.configure(**shop.settings(0.1, 100))
    folder.assay("run")
    assert len(shop.sold) == 4
    (contrast,) = folder.table("contrasts")
    assert (contrast["n_tasks"], contrast["dropped_tasks"]) == ("2", "2")
    assert contrast["label"] == "halted, self-attested"
    assert [row["rate_if_dropped_fail"] for row in folder.table("rates")] == ["0.5", "0.5"]
    folder.configure(repeats=2)
    assert "is closed" in folder.assay("amend", "-m", "More", fails=True)
    assert [row["not_run"] for row in folder.table("outcomes")] == ["2", "2"]


def test_a_halts_advice_allows_for_the_dearest_call_since(folder, shop, bubblewrap):
    cells = {"a": calling_cell("a")}
    folder.make(repeats=2, sandbox=bubblewrap, cells=cells, **shop.settings(0.2, 0.5))
    study_state = freeze(folder.root, 1)
    log_invocation(study_state, 1, to_call=False)
    record, (first, second) = study_state.record, study_state.to_run
    seq = record.start(*record.plan.design.keys(first))
    record.ledger.append(Halt(second, Decimal("0.4")))
    record.ledger.append(Finish(seq, "completed", Spend(), largest_call_usd=Decimal(2)))
    assert "must reserve $2.20" in describe_halt(record)
    assert "(to 3 at least)" in describe_halt(record)


def test_a_call_that_outgrows_its_reservation_waits_for_room_and_wastes_nothing(
    folder, shop, bubblewrap
):
    # The last call could cost $2, so only one block at a time has room for it.
    cells = {"a": calling_cell("a", calls=2, last_max_tokens=20_000)}
    folder.make(repeats=4, sandbox=bubblewrap, cells=cells, **shop.settings(0.2, 3.5))
    folder.assay("freeze")
    folder.assay("run", "--cores", "12")
    assert [row["outcome"] for row in folder.table("runs")] == ["completed"] * 4
    assert shop.bill_usd == Decimal("0.8")


@pytest.mark.parametrize(("first_needs", "yields"), [("0.4", False), ("2", False), ("2.4", True)])
def test_the_last_block_gives_way_only_if_the_first_is_truly_stuck(
    folder, shop, bubblewrap, first_needs, yields
):
    cells = {"a": calling_cell("a")}
    folder.make(repeats=2, sandbox=bubblewrap, cells=cells, **shop.settings(0.2, 2.5))
    study_state = freeze(folder.root, 1)
    log_invocation(study_state, 1, to_call=False)
    first, last = (Budget(study_state.record, block) for block in study_state.to_run)
    assert first.cover(Decimal("0.4")) and last.cover(Decimal("0.4"))

    async def both_wait():
        async with first._waiting() as first_asks, last._waiting() as last_asks:
            first_asks(Decimal(first_needs))
            last_asks(Decimal("2.4"))
            return last._must_yield(Decimal("2.4"))

    assert asyncio.run(both_wait()) == yields


def test_no_block_gives_way_while_another_has_its_money_and_has_yet_to_leave_the_queue(
    folder, shop, bubblewrap
):
    cells = {"a": calling_cell("a")}
    folder.make(repeats=3, sandbox=bubblewrap, cells=cells, **shop.settings(0.2, 3.5))
    study_state = freeze(folder.root, 1)
    log_invocation(study_state, 1, to_call=False)
    first, served, last = budgets = [
        Budget(study_state.record, block) for block in study_state.to_run
    ]
    assert all(each.cover(Decimal("0.4")) for each in budgets)
    needed = Decimal("2.1")

    async def all_wait():
        async with served._waiting() as served_asks:
            served_asks(needed)
            assert served.cover(needed)
            async with first._waiting() as first_asks, last._waiting() as last_asks:
                first_asks(needed)
                last_asks(needed)
                return last._must_yield(needed)

    assert not asyncio.run(all_wait())


def test_when_every_block_waits_the_last_gives_way_and_a_halt_keeps_the_first(
    folder, shop, bubblewrap
):
    cells = {"a": calling_cell("a", calls=2, last_max_tokens=20_000)}
    folder.make(repeats=4, sandbox=bubblewrap, cells=cells, **shop.settings(0.2, 2.7))
    folder.assay("freeze")
    folder.assay("run", "--cores", "12", fails=True)
    record = folder.record()
    order, left = record.plan.design.blocks(), record.state.blocks_to_run(record.plan.design)
    assert 0 < len(left) < 4
    assert left == order[-len(left) :]
    assert shop.bill_usd == record.state.charged_usd
