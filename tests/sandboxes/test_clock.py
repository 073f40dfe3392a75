import asyncio
import random
from types import SimpleNamespace

import pytest

from assay.sandboxes import clock, suspensions


@pytest.fixture
def now(monkeypatch):
    """Both clocks, which move only when the test moves them."""
    now = SimpleNamespace(seconds=100, slept=0)
    time = SimpleNamespace(monotonic=lambda: now.seconds, time=lambda: now.seconds + now.slept)
    monkeypatch.setattr(clock, "time", time)
    monkeypatch.setattr(suspensions, "time", time)
    monkeypatch.setattr(suspensions, "_log", suspensions._Log())
    return now


def work(now, seconds):
    for _ in range(seconds):
        now.seconds += 1
        suspensions.awake_time()


@pytest.mark.parametrize("seed", range(20))
def test_the_union_of_refunds_counts_whatever_their_order(now, seed):
    rng, agents, off = random.Random(seed), clock.Clock(), set()
    for _ in range(30):
        since = rng.randrange(80, 300)
        until = since + rng.randrange(15)
        agents.refund(since, until)
        off |= set(range(since, until))
        now.seconds += rng.randrange(8)
        passed = set(range(100, now.seconds))
        assert (agents.seconds, agents.refunded_seconds) == (len(passed - off), len(passed & off))


def test_a_stopped_clock_stands_still_until_the_last_block_ends(now):
    agents = clock.Clock()
    now.seconds += 3
    with agents.stopped():
        with agents.stopped():
            now.seconds += 10
            assert agents.seconds == 3
        now.seconds += 10
        assert agents.seconds == 3
    now.seconds += 4
    assert (agents.seconds, agents.refunded_seconds) == (7, 20)


def test_a_suspension_is_off_the_clock_and_counts_once_beside_a_refund(now):
    with suspensions.watching():
        agents = clock.Clock()
        work(now, 5)
        now.seconds += 3600
        assert agents.seconds == 5
        work(now, 5)
        agents.refund(104, 3706)
        assert agents.seconds == 8
        assert (suspensions.since(100), suspensions.since(3705)) == ([(105, 3705)], [])


def test_a_sleep_is_noticed_although_the_monotonic_clock_stood_still(now):
    with suspensions.watching():
        work(now, 5)
        assert not suspensions.since(100)
        now.slept += 3600
        assert suspensions.since(100) == [(105, 105)]


def test_time_in_which_nobody_watched_is_no_suspension(now):
    now.seconds += 3600
    with suspensions.watching():
        assert not suspensions.since(0)


def test_no_timeout_of_the_event_loop_counts_a_suspension(now):
    async def turns():
        for _ in range(5):
            await asyncio.sleep(0)

    async def main():
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(30):
                now.seconds += 3600
                await turns()
                outlasted.append(True)
                work(now, 31)
                await turns()

    outlasted = []
    suspensions.run(main())
    assert outlasted
