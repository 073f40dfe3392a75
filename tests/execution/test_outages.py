"""An outage costs no key a retry. A key that fails alone still runs out of them."""

import pytest
from support.billing import calling_cell
from support.provider import KEY, FakeProvider, failure, reply

from assay.errors import AssayError
from assay.execution import block, budget
from assay.lifecycle.invocation import prepare_invocation
from assay.study.keys import Block


@pytest.fixture
def run(folder, bubblewrap, monkeypatch):
    """Runs a block of two cells, on a provider that fails the calls that `fails` picks."""
    monkeypatch.setenv("FAKE_KEY", KEY)

    def run(fails, retry_seconds=0, **limits):
        def answer(request, number):
            return (failure(500) if fails(request.body.get("metadata")) else reply())(
                request, number
            )

        provider.will(answer)
        settings = provider.settings(**limits)
        settings["providers"]["fake"]["retry_seconds"] = retry_seconds
        folder.configure(**settings)
        prepare_invocation(folder.record().study, 1)
        block.run_block(folder.record().study, Block("main", "t0", 1))

    with FakeProvider() as provider:
        cells = {name: calling_cell(name) | {"model": "fake/m"} for name in "ab"}
        folder.make(sandbox=bubblewrap, cells=cells, **provider.settings()).assay("freeze")
        yield run


def retries_used(folder):
    runs = folder.record().state.runs()
    failed = (each for each in runs if each.finish.outcome == "infra")
    return [each.start.key.cell for each in failed if not each.finish.interrupted]


def test_an_outage_uses_no_retry_however_often_the_study_is_started(folder, run):
    for _ in range(4):
        with pytest.raises(AssayError, match="paused, and no retry was used"):
            run(lambda buyer: True)
    run(lambda buyer: False)
    assert retries_used(folder) == []
    assert [each.gradable for each in folder.record().state.final.values()] == [True, True]


def test_a_short_outage_is_waited_out(folder, run):
    def until_it_is_noticed(buyer):
        return not any(each.finish for each in folder.record().state.runs())

    run(until_it_is_noticed, retry_seconds=0.5)
    assert [each.finish.cause for each in folder.record().state.runs()] == ["outage", None, None]
    assert retries_used(folder) == []


def test_a_key_that_fails_alone_runs_out_of_retries_and_holds_up_no_other(folder, run):
    run(lambda buyer: buyer == ["t0", "a"])
    assert retries_used(folder) == ["a"] * 3
    final = folder.record().state.final
    assert {key.cell: each.gradable for key, each in final.items()} == {"a": False, "b": True}


def test_a_block_that_holds_all_the_money_leaves_room_for_its_question(folder, run, monkeypatch):
    monkeypatch.setattr(budget, "MAX_WAIT_SECONDS", 0)
    with pytest.raises(AssayError, match="paused, and no retry was used"):
        run(lambda buyer: True, stop_loss_usd=20)  # two keys, each with its cap and as much again
    assert [each.finish.cause for each in folder.record().state.attempts.values()] == [
        *("provider", "outage", "provider")  # the drift gate, the run and the question
    ]


def test_a_server_that_fails_only_small_questions_is_not_taken_to_be_down(folder, run):
    design = folder.record().plan.design
    last = design.running_order(Block("main", "t0", 1))[-1].cell
    run(lambda buyer: buyer in (None, ["t0", last]))
    assert retries_used(folder) == [last] * 3
