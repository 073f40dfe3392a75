"""A cell whose first runs all die of a rejection pauses the study, and none of them counts."""

import pytest
from support.provider import KEY, FakeProvider, failure, reply
from support.study import FIX

from assay.errors import AssayError
from assay.execution.block import run_block
from assay.lifecycle.invocation import prepare_invocation
from assay.messages.status import describe_losses

AGENT = f"""
import json, os, urllib.request
for turn in (1, 2):
    asked = {{"model": "m", "max_tokens": 9, "metadata": [os.environ["ASSAY_TASK"], turn]}}
    address = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
    urllib.request.urlopen(address, json.dumps(asked).encode()).read()
os.system("{FIX}")
"""
REJECTION = failure(400, "The reasoning must be sent back.", "invalid_request_error")


@pytest.fixture
def run(folder, bubblewrap, monkeypatch):
    """Runs five tasks in order. The second call fails in those at the given places in the order."""
    monkeypatch.setenv("FAKE_KEY", KEY)

    def run(*places, error=REJECTION):
        record = folder.record()
        blocks = record.plan.design.running.blocks
        failing = [[blocks[place].task, 2] for place in places]
        provider.will(
            lambda request, number: (error if request.body.get("metadata") in failing else reply())(
                request, number
            )
        )
        prepare_invocation(record.study, 1)
        for block in blocks:
            run_block(record.study, block)

    with FakeProvider() as provider:
        cell = {"harness": "command", "command": ["python3", "-ISc", AGENT], "model": "fake/m"}
        folder.make(5, sandbox=bubblewrap, cells={"a": cell}, **provider.settings()).assay("freeze")
        yield run


def causes(folder):
    return [each.finish.cause for each in folder.record().state.runs()]


def test_study_pauses_with_nothing_final_and_goes_on_once_that_is_put_right(folder, run):
    with pytest.raises(AssayError, match=r"(?s)every run of cell a .*must be sent back"):
        run(0, 1, 2, 3, 4)
    assert causes(folder) == ["early_rejection"] * 3 and not folder.record().state.final
    with pytest.raises(AssayError, match="every run of cell a"):
        run(0, 1, 2, 3, 4)
    assert not folder.record().state.final
    run()
    assert causes(folder)[-5:] == [None] * 5 and describe_losses(folder.record()) == []


def test_rejection_counts_against_the_agent_once_another_task_gets_through(folder, run):
    run(0, 3)
    assert causes(folder) == [
        *("early_rejection", None, "request_rejected"),
        *(None, "request_rejected", None),
    ]
    assert "2 run(s); 2 of cell a (request_rejected)" in folder.assay("run")


def test_three_unlucky_first_tasks_do_not_stop_the_study_for_good(folder, run):
    with pytest.raises(AssayError, match="every run of cell a"):
        run(0, 1, 2)
    run(0, 1, 2)
    finals = [each.finish.cause for each in folder.record().state.final.values()]
    assert sorted(finals, key=str) == [None] * 2 + ["request_rejected"] * 3


def test_closing_lines_count_the_runs_that_were_dropped(folder, run):
    run(4, error=failure(500))
    (line,) = describe_losses(folder.record())
    assert line.startswith("Dropped") and "1 of cell a (provider)" in line
