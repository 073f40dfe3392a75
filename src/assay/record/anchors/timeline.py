"""Finds the points in a ledger that an anchor must fall between, such as plan and first run."""

from datetime import UTC, datetime, timedelta
from functools import cached_property

import msgspec
from msgspec import Struct

from assay.record.store import Record
from assay.study.anchors import Witness

CLOCK_SLACK = timedelta(minutes=5)
"""How far an honest author's clock may be from an authority's."""
_RUN_ENTRIES = ("start", "finish")
_BOOKKEEPING = frozenset({"leg", "reserve", "halt", "rekey", "recovery"})


class _Line(Struct, gc=False):
    type: str
    time: str


def plan_sizes(record: Record) -> range:
    """Return the sizes at which a checkpoint covers the first run's plan, and no run."""
    runs = (seq for seq, each in record.state.attempts.items() if not each.start.key.is_check)
    first_run = next(runs, record.ledger.size)
    plan = max((each.seq for each in record.state.amendments if each.seq < first_run), default=0)
    return range(plan + 1, first_run + 1)


def lasting_anchors(record: Record) -> list[Witness]:
    """Return the anchors that were declared independent from before the first run until now.

    One that came later cannot say what went before it, nor one that left what came after.
    """
    since = [plan.design.witnesses for plan in record.plan_history[record.state.registered_index :]]
    names = [{each.name for each in witnesses if each.independent} for witnesses in since]
    return [each for each in since[-1] if all(each.name in held for held in names)]


class Timeline:
    """The order and the stated times of a ledger's entries."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self.plan_sizes = plan_sizes(record)
        self.runs = record.state.runs()

    def bears_on_results(self, after: int) -> bool:
        """Return whether results depend on any entry past the first `after`."""
        return after < self._record.ledger.size and any(
            line.type not in _BOOKKEEPING for line in self._lines[after:]
        )

    def seals_before_scores(self, sizes: set[int]) -> bool:
        """Return whether one of these checkpoints lies between each seal and the next score."""
        waiting = False
        for size, line in enumerate(self._lines, 1):
            if waiting and line.type in ("grade", "score"):
                return False
            waiting = (waiting or line.type == "seal") and size not in sizes
        return True

    def size_after_runs(self) -> int:
        """Return the size of the smallest checkpoint that could cover every attempt."""
        sizes = enumerate(self._lines, 1)
        return max(size for size, line in sizes if line.type in _RUN_ENTRIES)

    def runs_fit(self, start: datetime, end: datetime) -> bool:
        """Return whether the record's own times put its runs between two outside times."""
        ended = (run.finish for run in self.runs if run.finish)
        longest = max((finish.wall_seconds or 0 for finish in ended), default=0)
        lines = self._lines[self.plan_sizes[-1] :]
        try:
            times = [
                datetime.fromisoformat(line.time).astimezone(UTC)
                for line in lines
                if line.type in _RUN_ENTRIES
            ]
        except (ValueError, OverflowError):
            return False
        return (
            start - CLOCK_SLACK <= min(times, default=start)
            and max(times, default=end) <= end + CLOCK_SLACK
            and longest <= (end - start).total_seconds() + 2  # Stamps are in whole seconds.
        )

    @cached_property
    def _lines(self) -> list[_Line]:
        decode = msgspec.json.Decoder(_Line).decode
        with self._record.ledger.path.open("rb") as file:
            return [decode(file.readline()) for _ in range(self._record.ledger.size)]
