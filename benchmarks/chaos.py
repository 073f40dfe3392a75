"""Runs a paid study through seeded faults, then checks that nothing was lost or miscounted.

Usage, as root, after .ci/docker-up.sh: uv run python benchmarks/chaos.py [SEED] [short]

The model and its provider are stand-ins. The seed fixes the faults and how far into the study each
comes; what the workers are doing at that instant is up to the scheduler.
"""

import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from chaos_checks import GRACE_SECONDS, Witnessed, faults, read_attempts, totals
from chaos_machine import Engine, empty, fill, small_disk
from chaos_provider import KEYS, ChaosProvider
from support.study import Folder, wait_until

from assay.common.files import remove_tree

_USD_PER_KEY = Decimal("0.03")
_MOST_IDLE_INVOCATIONS = 12
_CAUSES = ("outage", "engine", "disk_full")


@dataclass(frozen=True)
class Size:
    tasks: int
    cells: int
    repeats: int
    cores: int
    while_running: dict[str, int]
    while_grading: dict[str, int]
    """How often each of `Chaos`'s faults strikes."""
    share: float
    """They strike within this first part of each stage."""
    limit_seconds: int
    """For agents and for tests. Each suspension lasts longer."""

    @property
    def keys(self) -> int:
        return self.tasks * self.cells * self.repeats


FULL = Size(
    *(26, 4, 5, 6),
    {"kill_all": 14, "kill_controller": 8, "kill_worker": 10, "kill_after_an_ending": 6}
    | {"kill_on_a_low_disk": 2, "fill_record": 3, "fill_scratch": 3, "outage": 2}
    | {
        "kill_a_key": 3,
        "restart_engine": 1,
        "crash_engine": 1,
        "suspend": 3,
        "suspend_a_worker": 2,
    },
    {"kill_all": 5, "kill_controller": 2, "kill_worker": 3, "fill_record": 1, "fill_scratch": 1}
    | {"restart_engine": 1, "crash_engine": 1, "suspend": 2, "suspend_a_worker": 1},
    0.85,
    30,
)
SHORT = Size(
    *(6, 4, 1, 2),
    dict.fromkeys(("kill_controller", "kill_worker", "kill_after_an_ending", "kill_a_key"), 1)
    | dict.fromkeys(("fill_record", "fill_scratch", "outage", "crash_engine", "suspend"), 1),
    {"kill_all": 1, "suspend": 1},
    0.4,
    10,
)


class Chaos:
    def __init__(self, root: Path, size: Size, seed: int, provider: ChaosProvider, engine: Engine):
        self.folder, self.scratch, self.provider = Folder(root / "study"), root / "tmp", provider
        self.seen = Witnessed(size.keys, provider.sales)
        self.struck: Counter[str] = Counter()
        self.invocations: list[subprocess.Popen] = []
        self._size, self._engine, self._random = size, engine, random.Random(seed)
        self._stop_loss = size.keys * _USD_PER_KEY / 2 + 1
        self._progress_at_start: list[int] = []
        self.folder.env = KEYS | {"TMPDIR": str(self.scratch), "DOCKER_HOST": engine.address}
        settings = provider.study(size.cells) | {"repeats": size.repeats, "limits": self._limits}
        self.folder.make(0, sandbox="docker", **settings)
        for number in range(size.tasks):  # slow enough for a fault to find the tests running
            self.folder.add_task(f"t{number}", test="sleep 0.3; sh tests/check.sh {report}")
        self.folder.assay("freeze")
        self._record = self.folder.record()

    def run(self) -> None:
        stages = self._size.while_running, self._size.while_grading
        for stage, counts in enumerate(stages):
            names = self._random.sample(list(counts), sum(counts.values()), counts=counts.values())
            for share, name in zip(
                sorted(self._random.random() for _ in names), names, strict=True
            ):
                due = (stage + share * self._size.share) * self._size.keys + 1
                self._tend(lambda due=due: self._progress() >= due and self._is_busy())
                print(
                    time.strftime("%X"),
                    f"{self._progress()}/{2 * self._size.keys}",
                    name,
                    flush=True,
                )
                getattr(self, name)()
                self.struck[name] += 1
        self._tend(self._has_succeeded)
        self.seen.stop_losses.append((self._stop_loss, self.provider.bill_usd))
        self.seen.containers = self._engine.containers()

    def faults(self) -> list[str]:
        causes = {attempt.finish.cause for attempt in self._record.state.runs() if attempt.finish}
        met = self.provider.mishaps | {name: name in causes for name in _CAUSES}
        waits = (
            each.finish.waiting_seconds or 0 for each in self._record.state.runs() if each.finish
        )
        met["a suspension"] = max(waits) > self._size.limit_seconds
        unmet = [f"no attempt met {name!r}" for name, count in met.items() if not count]
        return unmet + faults(self.folder.root, self.scratch, self.seen)

    def kill_all(self) -> None:
        with self._striking():
            victims = self._processes()
            for group in {group for _, group in victims}:
                with suppress(ProcessLookupError):
                    os.killpg(group, signal.SIGKILL)
        wait_until(lambda: not self._processes())
        self.seen.ended |= self._ended()

    def kill_controller(self) -> None:
        self.invocations[-1].kill()

    def kill_worker(self) -> None:
        while True:
            self._tend(self._workers)
            with self._striking(), suppress(psutil.NoSuchProcess, IndexError):
                return self._random.choice(self._workers()).kill()

    def kill_after_an_ending(self) -> None:
        self._tend(self._ended, every_seconds=0.005)
        self.kill_all()

    def kill_on_a_low_disk(self) -> None:
        """With room for agents to work, but too little to store their runs."""
        fill(self.scratch, leaving_bytes=16 << 20)
        self._tend_for(3 * GRACE_SECONDS)
        self.kill_all()
        empty(self.scratch)

    def suspend(self) -> None:
        """As Ctrl-Z does. The kernel ignores that key's own signal in a group with no terminal."""
        self._suspend(lambda: [process for process, _ in self._processes()])

    def suspend_a_worker(self) -> None:
        self._suspend(lambda: self._random.sample(workers := self._workers(), min(1, len(workers))))

    def _suspend(self, choose: Callable[[], list[psutil.Process]]) -> None:
        with ExitStack() as stack:
            with self._holding_an_agent():
                for process in choose():
                    stack.callback(_signal, process, signal.SIGCONT)
                    _signal(process, signal.SIGSTOP)
            time.sleep(self._size.limit_seconds + 1)

    def fill_record(self) -> None:
        self._fill(self.folder.root / "record")

    def fill_scratch(self) -> None:
        self._fill(self.scratch)

    def outage(self) -> None:
        """Until Assay has taken it for one. The key that always fails is no sign of that."""

        def failures() -> int:
            finishes = (attempt.finish for attempt in self._record.state.runs() if attempt.finish)
            return sum(finish.cause == "outage" for finish in finishes)

        enough = failures() + self._size.cores // 2
        self.provider.down = True
        self._tend(lambda: failures() >= enough)
        self.provider.down = False

    def kill_a_key(self) -> None:
        """The last one comes back, once the study has paused for it."""
        dead = self.provider.dead_keys
        dead.append(list(KEYS.values())[len(dead)])
        if len(dead) == len(KEYS):
            self.invocations[-1].wait(300)
            dead.pop()

    def restart_engine(self, how: signal.Signals = signal.SIGTERM) -> None:
        with self._holding_an_agent(), self._striking():
            self._engine.stop(how)
            time.sleep(1)
            self._engine.start()

    def crash_engine(self) -> None:
        self.restart_engine(signal.SIGKILL)

    def _fill(self, disk: Path) -> None:
        with ExitStack() as stack:
            with self._holding_an_agent():
                stack.enter_context(self._striking())
                fill(disk)
            self._tend_for(3, lambda: fill(disk))
            empty(disk)

    @contextmanager
    def _holding_an_agent(self) -> Iterator[None]:
        provider, final = self.provider, self._record.state.final
        provider.hold, provider.held = threading.Event(), 0
        self._tend(lambda: provider.held or len(final) == self._size.keys)
        yield
        hold, provider.hold = provider.hold, None
        hold.set()

    @contextmanager
    def _striking(self) -> Iterator[None]:
        start = time.time()
        try:
            yield
        finally:
            self.seen.strikes.append((start, time.time()))

    def _tend_for(self, seconds: float, step: Callable[[], None] = lambda: None) -> None:
        end = time.monotonic() + seconds
        self._tend(lambda: step() or time.monotonic() > end)

    def _tend(self, done: Callable[[], object], every_seconds: float = 0.1) -> None:
        """Do as a user would: run the same command whenever it stops."""
        while not (self.invocations and done()):
            if not self.invocations or self.invocations[-1].poll():
                self._invoke()
            elif self._has_succeeded() and not done():
                raise RuntimeError("The study was over before every fault had struck.")
            time.sleep(every_seconds)
            self._record.ledger.refresh()

    def _invoke(self) -> None:
        self._progress_at_start.append(self._progress())
        if self._progress_at_start.count(self._progress()) > _MOST_IDLE_INVOCATIONS:
            raise RuntimeError(f"The study is stuck. See {self.folder.root}/logs.")
        if self._record.state.halt and self.invocations[-1].returncode > 0:
            self.seen.stop_losses.append((self._stop_loss, self.provider.bill_usd))
            self._stop_loss *= 2
            self.folder.configure(limits=self._limits)
        command = [Path(sys.executable).with_name("assay"), "run", f"--cores={self._size.cores}"]
        with self.folder.write(f"logs/{len(self.invocations)}.log", "").open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            place = {"cwd": self.folder.root, "env": os.environ | self.folder.env}
            self.invocations.append(
                subprocess.Popen(command, start_new_session=True, **streams, **place)
            )

    @property
    def _limits(self) -> dict[str, float]:
        times = dict.fromkeys(("wall_seconds", "test_seconds"), self._size.limit_seconds)
        return {"run_usd": 0.15, "stop_loss_usd": float(self._stop_loss), **times}

    def _has_succeeded(self) -> bool:
        return self.invocations[-1].poll() == 0

    def _progress(self) -> int:
        final = self._record.state.final.values()
        return len(final) + sum(attempt.grade is not None for attempt in final)

    def _is_busy(self) -> bool:
        """With a sandbox up, and not on the word of an invocation that is dead."""
        alive = self.invocations[-1].poll() is None
        workers = self._workers() if alive else []
        mine = any(
            group == self.invocations[-1].pid
            for each, group in self._processes()
            if each in workers
        )
        return mine and bool(self._engine.containers(status="running"))

    def _ended(self) -> set[int]:
        """The open attempts whose agent's end is noted."""
        noted = set()
        for folder in self.scratch.glob("assay-*/assay-*"):
            with suppress(FileNotFoundError):
                if (folder / "ending").exists():
                    noted.add(int((folder / "owner").readlink().parents[1].name))
        self._record.ledger.refresh()
        return noted & {attempt.seq for attempt in self._record.state.running.values()}

    def _processes(self) -> list[tuple[psutil.Process, int]]:
        """The living, of every invocation, and their groups."""
        groups, found = {each.pid for each in self.invocations}, []
        for pid in psutil.pids():
            with suppress(ProcessLookupError, psutil.Error):
                # Its folder too: a finished invocation's id may be another program's by now.
                if (group := os.getpgid(pid)) in groups:
                    process = psutil.Process(pid)
                    if process.cwd() == str(self.folder.root):
                        found.append((process, group))
        return found

    def _workers(self) -> list[psutil.Process]:
        workers = []
        for process, _ in self._processes():
            with suppress(psutil.Error):
                if " ".join(process.cmdline()).startswith(("assay run_block", "assay grade_block")):
                    workers.append(process)
        return workers


def _signal(process: psutil.Process, number: signal.Signals) -> None:
    with suppress(psutil.NoSuchProcess):
        process.send_signal(number)


@contextmanager
def chaos_run(size: Size, seed: int, keep: Path | None = None) -> Iterator[Chaos]:
    """Yields the finished run. `keep` is where to copy its study, for a look afterwards."""
    root = Path(tempfile.mkdtemp(prefix="assay-chaos")).resolve()  # short, for the engine's sockets
    with ExitStack() as stack:
        stack.callback(remove_tree, root)
        stack.enter_context(small_disk(root / "tmp"))
        stack.enter_context(small_disk(root / "study/record"))
        if keep:
            stack.callback(subprocess.run, ["cp", "-aT", root / "study", keep])
        engine = stack.enter_context(Engine(root / "engine"))
        chaos = Chaos(root, size, seed, stack.enter_context(ChaosProvider(seed)), engine)
        stack.callback(chaos.kill_all)
        chaos.run()
        yield chaos


def describe(chaos: Chaos) -> Iterator[str]:
    attempts = read_attempts(chaos.folder.root)
    finishes = [attempt.finishes[0] for attempt in attempts if not attempt.is_check]
    known, most = totals(chaos.folder.root)
    unknown = sum(attempt.unknown_calls for attempt in attempts)
    yield f"{chaos.seen.keys} keys, {len(chaos.invocations)} invocations"
    yield f"Faults: {dict(chaos.struck)}; from the provider: {chaos.provider.mishaps}"
    yield f"Attempts: {dict(Counter(each['cause'] or each['outcome'] for each in finishes))}"
    yield f"Killed after their agent's end, and finished later: {len(chaos.seen.ended)}"
    yield f"Calls: {len(chaos.seen.sales)} sold, {unknown} marked unknown"
    yield f"Known ${known:.2f}, billed ${chaos.provider.bill_usd:.2f}, at most ${most:.2f}"
    for stop_loss, bill in chaos.seen.stop_losses:
        yield f"Billed ${bill:.2f} under a stop-loss of ${stop_loss:.2f}"


if __name__ == "__main__":
    seed = int(sys.argv[1]) if sys.argv[1:] else 1
    kept = Path(tempfile.mkdtemp(prefix=f"chaos-{seed}-"))
    print(f"The study will be kept in {kept}")
    with chaos_run(SHORT if "short" in sys.argv else FULL, seed, kept) as finished:
        found = finished.faults()
        print(*describe(finished), *(found or ["Every check holds."]), sep="\n")
    sys.exit(bool(found))
