"""Keeps a study within its stop-loss.

A block reserves money in the ledger before it spends any. Reservations are made under the ledger's
lock, so what is spent and reserved never passes the stop-loss, however many workers there are.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from decimal import Decimal

from assay.common.files import locked
from assay.common.terminal import say
from assay.costs.prices import is_free
from assay.errors import Halted
from assay.execution.jobs import Interrupts
from assay.execution.recovery import recover_all
from assay.execution.stop_loss import follow_config
from assay.gateway.failures import MAX_WAIT_SECONDS
from assay.record.entries import Halt, Reserve
from assay.record.store import Record
from assay.sandboxes.clock import Clock
from assay.sandboxes.suspensions import awake_time
from assay.study.keys import Block, Key

_POLL_SECONDS = 0.1


def allowance(record: Record, *keys: Key) -> Decimal:
    """Returns the dollars to reserve before running these keys.

    A run can pass its cap by one call. So each paid key reserves its cap, and the worst case of the
    largest call that its cell has made, or the cap again if the cell has made none.
    """
    plan, total = record.plan, Decimal(0)
    for key in keys:
        cell = plan.design.cell_of(key)
        if not all(is_free(plan.prices[model]) for model in cell.models):
            cap = cell.limits.run_usd or Decimal(0)
            total += cap + (record.state.largest_call_usd.get(key.cell) or cap)
    return total


class Budget:
    """One block's reservation. Among blocks that wait for money, the plan's order decides."""

    def __init__(self, record: Record, block: Block) -> None:
        self._record = record
        self._block = block
        self._queue = record.study.record / "locks" / "waiting"
        self._one_wait = asyncio.Lock()

    async def reserve(self, keys: list[Key], interrupts: Interrupts) -> None:
        """Reserves the keys' allowance.

        It waits while other blocks have reserved the remaining budget. If the money has really been
        spent, it halts the study.
        """
        follow_config(self._record)
        if self._stop_loss is None or self._can_go_on(keys[0]):
            return
        async with self._waiting() as ask_for:
            self.release()
            while True:
                with self._record.ledger.writing() as state:
                    ask_for(needed := allowance(self._record, *keys))
                    if self.cover(needed):
                        return
                    if state.charged_usd + needed > (self._stop_loss or 0):
                        if state.halt is None:
                            self._record.ledger.append(Halt(self._block, needed))
                            say("The stop-loss allows no more blocks. Waiting for those under way.")
                        raise Halted
                await interrupts.sleep(_POLL_SECONDS)
                recover_all(self._record)

    def cover(self, needed_usd: Decimal) -> bool:
        """Tries to raise the reservation to `needed_usd` now, and says whether it holds that."""
        follow_config(self._record)
        if self._stop_loss is None or (needed_usd <= self._held and not self._is_overdrawn):
            return True
        with self._record.ledger.writing():
            if self._is_overdrawn and needed_usd < self._held:  # This makes room for other blocks.
                self._record.ledger.append(Reserve(self._block, needed_usd))
            if needed_usd <= self._held:
                return not (needed_usd and self._is_overdrawn)
            if not self._has_room(needed_usd - self._held):
                return False
            if any(rank < self._rank(self._block) for rank in self._waiters()):
                return False
            self._record.ledger.append(Reserve(self._block, needed_usd))
            return True

    async def wait_to_cover(self, clock: Clock, needed_usd: Decimal) -> bool:
        """Waits, off the agent's clock, for room for a call that has outgrown the reservation."""
        give_up = awake_time() + MAX_WAIT_SECONDS
        with clock.stopped():
            async with self._waiting() as ask_for:
                ask_for(needed_usd)
                while not self.cover(needed_usd):
                    if awake_time() > give_up or self._must_yield(needed_usd):
                        return False
                    await asyncio.sleep(_POLL_SECONDS)
                    recover_all(self._record)
        return True

    def give_back(self, key: Key, spent_usd: Decimal) -> None:
        """Releases what an ended attempt has not spent, so that a probe on its behalf has room."""
        with self._record.ledger.writing():
            if (kept := max(spent_usd, self._held - allowance(self._record, key))) < self._held:
                self._record.ledger.append(Reserve(self._block, kept))

    def release(self) -> None:
        """Ends the reservation, unless it stands for an open attempt whose spend is not counted."""
        settled = all(key.block != self._block for key in self._record.state.running)
        if self._block in self._record.state.holds and settled:
            self._record.ledger.append(Reserve(self._block, Decimal(0)))

    def _must_yield(self, needed_usd: Decimal) -> bool:
        """Whether this block must stop waiting for money.

        It must if the money has really been spent, or if all blocks that hold money are waiting for
        each other and this one is the latest in the plan.
        """
        with self._record.ledger.writing() as state:
            if state.charged_usd + needed_usd > (self._stop_loss or 0):
                return True
            held = {self._rank(block): usd for block, usd in state.holds.items()}
            own, waiters = self._rank(self._block), self._waiters()
            if any(rank > own or rank not in waiters for rank in held):
                return False
            if self._is_overdrawn:
                return True
            # One that has just been given its money is still in the queue, but will go on.
            if any(waiters[rank] <= usd for rank, usd in held.items()):
                return False
            # The first in the queue may have room by now, and not have noticed yet.
            first = min(waiters, default=own)
            lacks = waiters.get(first, needed_usd) - held.get(first, 0)
            return not self._has_room(lacks)

    def _has_room(self, more_usd: Decimal) -> bool:
        state = self._record.state
        taken = state.charged_usd + sum(state.holds.values())
        return self._stop_loss is None or taken + more_usd <= self._stop_loss

    @asynccontextmanager
    async def _waiting(self) -> AsyncIterator[Callable[[Decimal], None]]:
        """Yields a way to tell the others how much this block is waiting for."""
        ticket = self._queue / str(self._rank(self._block))

        def ask_for(usd: Decimal) -> None:
            with self._record.ledger.writing():
                ticket.write_text(str(usd))

        async with self._one_wait:
            self._record.ledger.require_in_place()
            with locked(ticket):
                try:
                    yield ask_for
                finally:
                    with self._record.ledger.writing():
                        ticket.unlink(missing_ok=True)

    def _waiters(self) -> dict[int, Decimal]:
        """Returns the dollars that each waiting block asks for, by its rank.

        Call it under the ledger's lock, or two who look at once would take each other for a waiter.
        """
        needs = {}
        for ticket in self._queue.glob("[!.]*"):  # NFS hides an open file that is removed.
            with locked(ticket, wait=False) as abandoned:
                if not abandoned:
                    needs[int(ticket.name)] = Decimal(ticket.read_text() or 0)
        return needs

    def _rank(self, block: Block) -> int:
        """Returns the block's place in the plan's order. A check comes before every run."""
        return self._record.plan.design.running.ranks.get(block, -1)

    def _can_go_on(self, key: Key) -> bool:
        """Whether a started block can finish on what it holds. Not if a call just outgrew that."""
        state = self._record.state
        last = state.by_key[key][-1].finish if key in state.by_key else None
        outgrown = last and last.cause == "stop_loss"
        if self._block not in state.holds or outgrown or self._is_overdrawn:
            return False
        return self._held >= (self._record.plan.design.cell_of(key).limits.run_usd or 0)

    @property
    def _is_overdrawn(self) -> bool:
        """Whether more is spent and reserved than a stop-loss that was lowered since allows."""
        return not self._has_room(Decimal(0))

    @property
    def _held(self) -> Decimal:
        return self._record.state.holds.get(self._block, Decimal(0))

    @property
    def _stop_loss(self) -> Decimal | None:
        return self._record.operations.stop_loss_usd
