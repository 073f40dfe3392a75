"""The clock against which a job's time limit is measured."""

import asyncio
import time
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile

from assay.sandboxes import suspensions


class Clock:
    """Measures wall time since a job started, less suspensions and time lost to its provider."""

    def __init__(self) -> None:
        self._stops: list[float] = []
        """The times at which the `stopped` blocks that are still open began."""
        self.start()

    def start(self) -> None:
        """Set the clock to zero, and forget what was refunded."""
        self._started = time.monotonic()
        self._spans: list[tuple[float, float]] = []
        """The spans that are off the clock, in order and without overlap."""
        self._total = 0.0

    def refund(self, since: float, until: float) -> None:
        """Take a span of monotonic time off the clock.

        Spans may overlap, come in any order, and reach into the future. Their union counts.
        """
        if (since := max(since, self._started)) >= until:
            return
        first = bisect_left(self._spans, since, key=lambda span: span[1])
        last = bisect_right(self._spans, until, key=lambda span: span[0])
        if touched := self._spans[first:last]:
            since, until = min(since, touched[0][0]), max(until, touched[-1][1])
        self._total += until - since - sum(end - begin for begin, end in touched)
        self._spans[first:last] = [(since, until)]

    @contextmanager
    def stopped(self) -> Iterator[None]:
        """Stop the clock for as long as the `with` block lasts."""
        self._stops.append(began := time.monotonic())
        try:
            yield
        finally:
            self._stops.remove(began)
            self.refund(began, time.monotonic())

    async def pause(self, seconds: float) -> None:
        """Sleep off the clock."""
        with self.stopped():
            await asyncio.sleep(seconds)

    @property
    def refunded_seconds(self) -> float:
        """The time off the clock so far. A span that reaches into the future counts up to now."""
        return self._refunded_by(time.monotonic())

    @property
    def seconds(self) -> float:
        """The time on the clock now."""
        now = time.monotonic()
        return max(0.0, now - self._started - self._refunded_by(now))

    def _refunded_by(self, now: float) -> float:
        for span in suspensions.since(self._started):
            self.refund(*span)
        if self._stops:
            self.refund(self._stops[0], now)
        ahead = takewhile(lambda span: span[1] > now, reversed(self._spans))
        return max(0.0, self._total - sum(end - max(begin, now) for begin, end in ahead))
