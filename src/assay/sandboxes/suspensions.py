"""Notices when this process was suspended: by Ctrl-Z, by SIGSTOP, or because its machine slept.

No signal announces all of these, so a thread reads the clocks several times a second, and a long
gap between two readings is a suspension. Times are those of `time.monotonic`. That clock stands
still while a laptop sleeps, so such a suspension is a span of almost no length.
"""

import asyncio
import threading
import time
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")

SHORTEST_SECONDS = 2.0
"""A shorter gap may come from a busy machine, and is not counted."""
_READING_SECONDS = 0.2


class _Log:
    """The suspensions that this process has noticed."""

    def __init__(self) -> None:
        self.spans: list[tuple[float, float]] = []
        self.watchers = 0
        self.lock = threading.RLock()
        self._total = self._monotonic = self._wall = 0.0

    def read(self) -> float:
        """Note any gap since the last reading, and return the time without all such gaps."""
        with self.lock:
            now, wall = time.monotonic(), time.time()
            if self.watchers and max(now - self._monotonic, wall - self._wall) > SHORTEST_SECONDS:
                self.spans.append((self._monotonic, now))
                self._total += now - self._monotonic
            self._monotonic, self._wall = now, wall
            return now - self._total

    def add_watchers(self, count: int) -> None:
        with self.lock:
            self.read()
            self.watchers += count


_log = _Log()


@contextmanager
def watching() -> Iterator[None]:
    """Notice suspensions for as long as any thread is in such a block."""
    log, done = _log, threading.Event()

    def keep_reading() -> None:
        while not done.wait(_READING_SECONDS):
            log.read()

    thread = threading.Thread(target=keep_reading, daemon=True)
    thread.start()
    log.add_watchers(1)
    try:
        yield
    finally:
        log.add_watchers(-1)
        done.set()
        thread.join()


def since(moment: float) -> list[tuple[float, float]]:
    """Return the start and end of each suspension that ended after `moment`, even just now."""
    _log.read()
    return [span for span in _log.spans if span[1] > moment]


def awake_time() -> float:
    """Return a monotonic time that stands still during a suspension. Use it for deadlines."""
    return _log.read()


class _AwakeLoop(asyncio.SelectorEventLoop):
    def time(self) -> float:
        return awake_time()


def run(work: Coroutine[Any, Any, T]) -> T:
    """Do as `asyncio.run` does, but no timeout or sleep, even a library's, counts a suspension."""
    with watching(), asyncio.Runner(loop_factory=_AwakeLoop) as runner:
        return runner.run(work)
