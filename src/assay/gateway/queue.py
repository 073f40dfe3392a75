"""Limits a provider's concurrent calls across all workers, first come, first served.

Each call holds a lock on a numbered ticket, and goes once few enough live tickets are before it.
The kernel frees the ticket of a worker that dies.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

from assay.common.files import locked
from assay.sandboxes.clock import Clock

_POLL_SECONDS = 0.05


class CallQueue:
    """One provider's queue, kept as files in a folder. With no limit, no call waits."""

    def __init__(self, folder: Path, limit: int | None) -> None:
        self._folder = folder
        self._limit = limit

    @asynccontextmanager
    async def turn(self, clock: Clock, wanted: Callable[[], bool]) -> AsyncIterator[None]:
        """Waits, off the agent's clock, for a place, and holds it while the call is made."""
        with ExitStack() as stack:
            if self._limit is not None:
                number = self._draw_ticket(stack)
                while not self._is_up(number, self._limit):
                    if not wanted():
                        raise asyncio.CancelledError
                    await clock.pause(_POLL_SECONDS)
            yield

    def _draw_ticket(self, stack: ExitStack) -> int:
        with locked(self._folder / "lock"):
            number = max(self._numbers(), default=0) + 1
            stack.enter_context(locked(self._folder / str(number)))
            stack.callback((self._folder / str(number)).unlink, missing_ok=True)
        return number

    def _is_up(self, number: int, limit: int) -> bool:
        """Returns whether a ticket's turn has come, and removes abandoned ones before it.

        It holds the queue's lock, or two workers that test a ticket at once would each take the
        other for its holder.
        """
        ahead = 0
        with locked(self._folder / "lock"):
            for earlier in (each for each in self._numbers() if each < number):
                with locked(self._folder / str(earlier), wait=False) as abandoned:
                    if abandoned:
                        (self._folder / str(earlier)).unlink(missing_ok=True)
                    elif (ahead := ahead + 1) >= limit:
                        return False
        return True

    def _numbers(self) -> list[int]:
        return sorted(int(path.name) for path in self._folder.glob("[0-9]*"))
