from decimal import Decimal

import pytest
from msgspec.structs import astuple

from assay.costs.calls import Call
from assay.record.entries import Finish, Spend
from assay.tables.data.traces.timing import split_time

CASES = {
    "overlapping calls count once": ([(1, 4), (3, 4), (4, 1), (10, 2)], 20, 0, (8, 12, 0)),
    "a failure and the pause after it": ([(0, 2, "cut"), (5, 3)], 10, 5, (3, 7, 5)),
    "a failure that stayed on the clock": ([(0, 2, "rejected"), (2, 3)], 10, 0, (3, 5, 2)),
    "a failure beside a good call": ([(0, 4, "cut"), (2, 5)], 6, 4, (3, 3, 4)),
    "a call that outlives its agent": ([(0, 1), (8, 60)], 10, 0, (3, 7, 0)),
    "a record with no waiting time": ([(0, 2, "cut"), (2, 3)], 10, None, (3, 7, None)),
    "a refusal takes no time": ([(0, None, "refused"), (2, 3)], 10, 0, (3, 7, 0)),
    "a call that never settled": ([(0, None, "sent")], 10, 0, (None, None, 0)),
    "a killed worker": ([(0, 1)], None, None, (None, None, None)),
    "no model": ([], 10, 0, (None, None, 0)),
}


def call(start, seconds, result="served"):
    return Call(1, "chat", "m", 1000 + start, Decimal(0), result, seconds=seconds)


@pytest.mark.parametrize("case", CASES)
def test_time_is_split_into_model_tools_and_waiting(case):
    spans, wall, waiting, expected = CASES[case]
    finish = Finish(1, "completed", Spend(), wall_seconds=wall, waiting_seconds=waiting)
    assert astuple(split_time([call(*span) for span in spans], finish)) == expected
