"""Splits an attempt's time into the model's, the tools' and waiting."""

from collections.abc import Iterable

from msgspec import Struct

from assay.costs.calls import Call
from assay.record.entries import Finish


class TimeSplit(Struct, frozen=True, omit_defaults=True, gc=False):
    """Where an attempt's time went. The parts add up to its time on and off the clock."""

    model_seconds: float | None = None
    tool_seconds: float | None = None
    """The time that is neither of the others, so it includes the harness's own work."""
    waiting_seconds: float | None = None


def split_time(calls: list[Call], finish: Finish) -> TimeSplit:
    """Counts served calls as the model's time, and failed ones as waiting."""
    calls = [call for call in calls if call.result != "refused"]
    wall, off_clock = finish.wall_seconds, finish.waiting_seconds
    if wall is None or not calls or any(call.seconds is None for call in calls):
        return TimeSplit(waiting_seconds=off_clock)
    failed = [call for call in calls if call.result != "served"]
    # A call is read to its end, though its agent may be gone by then.
    elapsed = wall + (_covered(failed) if off_clock is None else off_clock)
    end = min(call.started for call in calls) + elapsed
    lost = _covered(failed, end)
    waiting = max(elapsed - wall, lost)
    model = min(_covered(calls, end) - lost, elapsed - waiting)
    return TimeSplit(
        round(model, 3),
        round(elapsed - waiting - model, 3),
        None if off_clock is None else round(waiting, 3),
    )


def _covered(calls: Iterable[Call], end: float = float("inf")) -> float:
    """Returns the seconds before `end` in which at least one of the calls was in flight."""
    total = reached = 0.0
    for start, seconds in sorted((call.started, call.seconds or 0) for call in calls):
        stop = min(start + seconds, end)
        total += max(0.0, stop - max(start, reached))
        reached = max(reached, stop)
    return total
