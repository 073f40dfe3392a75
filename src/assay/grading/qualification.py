"""Qualifies a task: checks that its gold passes and its base fails, twice, on the same tests."""

import asyncio
import os
import tempfile
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

from assay.errors import AssayError, printable
from assay.grading.gold_tests import GoldTests
from assay.grading.junit import junit_id
from assay.grading.plants import Plant, keeping_going, plant_sites
from assay.grading.runner import Expected, GradingRun, PreparedTask, run_tests
from assay.workspaces.changes import Patcher
from assay.workspaces.task_files import TaskFiles

Code = Literal[
    "gold_ignored",
    "gold_timeout",
    "no_report",
    "no_tests",
    "gold_fails",
    "not_in_report",
    "base_passes",
    "flaky",
    "no_gold",
    "setup_fails",
]
"""The reasons why a task may fail to qualify."""

_PLANT_TRIALS = 2
_MOST_BASE_RUNS = 4
_MOST_GOLD_TRIES = 3


class Unqualified(AssayError):
    """A task cannot be used, through its own fault. `code` says which kind of fault."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(code, message)
        self.code = code

    def __str__(self) -> str:
        return str(self.args[1])


@dataclass(frozen=True)
class DeclaredTests:
    """The tests that task.yaml names. What it leaves out is derived."""

    fail_to_pass: tuple[str, ...] | None
    pass_to_pass: tuple[str, ...] | None


async def qualify(prepared: PreparedTask, declared: DeclaredTests, stop: asyncio.Event) -> Expected:
    """Run the tests on the gold and on the base, and return what a patch must pass.

    If the task is unsound, raise Unqualified.
    """
    await asyncio.to_thread(_refuse_ignored_gold, prepared.task_files)
    judge, gold_tests = prepared.judge, await asyncio.to_thread(GoldTests, prepared.task_files)
    golds = [await _run_gold(prepared, stop)]
    bases = await _run_base(prepared, declared, golds[0], gold_tests, stop)
    old = frozenset().union(*(run.passed for run in bases))
    steady = old.intersection(*(run.passed for run in bases))
    while len(golds) < _MOST_GOLD_TRIES and _seems_to_break(declared, golds, old):
        golds.append(await _run_gold(prepared, stop))
    gold, base = max(golds, key=lambda run: len(run.passed)), bases[0]
    own = await asyncio.to_thread(gold_tests.made_by_gold, gold, bases)
    unstable = gold.passed & (old - steady)
    plant = await _try_plants(
        prepared, golds, gold, _required_tests(declared, gold, base, unstable | own), stop
    )
    unstable = unstable.union(*(_disagreement(gold, again) for again in golds))
    fixed, kept = _required_tests(declared, gold, base, unstable | own)
    if flaky := fixed & unstable if fixed else unstable - steady:
        raise Unqualified(
            "flaky",
            f"two runs disagree on {name_some(flaky)}. A test that is declared to show the fix "
            "must be stable, and so must one test that the gold fixes.",
        )
    if not fixed and (only_own := own - old):
        raise Unqualified(
            "base_passes",
            "all that its gold fixes exists only through the gold's own code: "
            f"{name_some(only_own)}. Add a test that any right patch passes, "
            "or list these in `fail_to_pass`.",
        )
    _refuse_wrong_results(fixed, kept, golds, base, judge.advice if judge else "")
    optional = own - unstable - kept if declared == DeclaredTests(None, None) else frozenset()
    if declared.pass_to_pass is None:
        optional |= gold_tests.of_private_helpers(kept)
        kept -= optional
    may_fail = (
        _may_fail(declared, golds, bases) | unstable | gold_tests.absent_from_gold(gold, base)
    )
    return Expected(
        prepared.task_files.snapshot.commit,
        tuple(sorted(fixed)),
        tuple(sorted(kept)),
        all(run.exit_agrees for run in golds if run.plant is None),
        plant,
        tuple(sorted(unstable - kept)),
        judged_apart=bool(judge and judge.apart),
        gold_passes=not judge or judge.gold_passes,
        optional=tuple(sorted(optional)),
        may_fail=tuple(sorted(may_fail - fixed - kept - optional)),
    )


async def _run_base(
    prepared: PreparedTask,
    declared: DeclaredTests,
    gold: GradingRun,
    gold_tests: GoldTests,
    stop: asyncio.Event,
) -> list[GradingRun]:
    """Run the base twice, or four times if the gold seems to fix a test that is not a hidden one.

    Such a test may be an old, flaky one that failed twice by chance. A run of the base does not
    stop at its first failure, or the old tests after it would seem to be fixed too.
    """
    if not prepared.judge:
        prepared = replace(prepared, command=keeping_going(prepared.command))
    runs = [await run_tests(prepared, b"", stop) for _ in range(2)]
    while declared.fail_to_pass is None and len(runs) < _MOST_BASE_RUNS:
        fixed = gold.passed.intersection(*(run.failed for run in runs))
        if all(map(gold_tests.is_in_hidden_tests, fixed)):
            break
        runs.append(await run_tests(prepared, b"", stop))
    return runs


def _seems_to_break(declared: DeclaredTests, golds: list[GradingRun], old: frozenset[str]) -> bool:
    """Return whether every run of the gold failed a test that the base passes, maybe by chance."""
    if declared.pass_to_pass is not None:
        old &= _as_reported(declared.pass_to_pass, old)
    return all(run.failed & old for run in golds)


def _disagreement(gold: GradingRun, again: GradingRun) -> frozenset[str]:
    """Return the tests that pass in only one of two runs of the gold.

    A run that stopped at a chance failure says nothing about the tests that it never reached.
    """
    stopped = again.failed & gold.passed and again.outcomes.seen <= gold.outcomes.seen
    differing = gold.passed ^ again.passed
    return differing & again.outcomes.seen if stopped else differing


def _may_fail(
    declared: DeclaredTests, golds: list[GradingRun], bases: list[GradingRun]
) -> frozenset[str]:
    """Return what the gold fails or is expected to, and what the task's own lists leave out."""
    found = frozenset().union(*(run.failed | run.outcomes.xfailed for run in golds))
    skipped = frozenset().union(*(run.outcomes.skipped for run in golds))
    others = frozenset().union(*(run.passed for run in golds), *(run.failed for run in bases))
    if declared.pass_to_pass is not None:
        return found | others | skipped
    return found if declared.fail_to_pass is None else found | (others - skipped)


async def _try_plants(
    prepared: PreparedTask,
    golds: list[GradingRun],
    gold: GradingRun,
    required: tuple[frozenset[str], ...],
    stop: asyncio.Event,
) -> Plant | None:
    """Find a plant that fails on the gold and harms no test. Sound runs are added to `golds`.

    Where the first plant works and no test is flaky, its trial is the only further run.
    """

    async def run_twice() -> None:
        if len(golds) < 2:
            golds.append(await _run_gold(prepared, stop))

    plantable = not prepared.judge or prepared.judge.takes_plant
    places = (
        await asyncio.to_thread(_first_sites, prepared.task_files, required) if plantable else []
    )
    for neighbour, plant in places:
        run = partial(run_tests, replace(prepared, plant=plant), prepared.task_files.gold, stop)
        trials = [await run()]
        if trials[0].plant != "failed" or neighbour not in trials[0].passed:
            continue
        if lost := gold.passed - trials[0].passed:  # through the plant, or by chance
            await run_twice()
            if lost := lost.intersection(*(each.passed for each in golds)):
                trials.append(await run())
                if lost - trials[1].passed or trials[1].plant != "failed":
                    continue
        if not any(neighbour in _disagreement(gold, each) for each in golds + trials):
            golds += trials
            return plant
    await run_twice()
    return None


def _first_sites(
    task_files: TaskFiles, required: tuple[frozenset[str], ...]
) -> list[tuple[str, Plant]]:
    """Return the first few distinct places for a plant, each with its neighbour's id."""
    found: dict[Plant, str] = {}
    with tempfile.TemporaryDirectory() as folder:
        patcher = Patcher(task_files.snapshot, Path(folder))
        hidden, gold = patcher.changes(task_files.tests), patcher.changes(task_files.gold)
        for neighbour, plant in plant_sites(patcher, hidden, gold, *required):
            found.setdefault(plant, neighbour)
            if len(found) == _PLANT_TRIALS:
                break
    return [(neighbour, plant) for plant, neighbour in found.items()]


def _required_tests(
    declared: DeclaredTests, gold: GradingRun, base: GradingRun, unstable: frozenset[str]
) -> tuple[frozenset[str], frozenset[str]]:
    """Return the fail-to-pass and pass-to-pass tests, as declared or else as the runs show."""

    def named(names: tuple[str, ...] | None, derived: frozenset[str]) -> frozenset[str]:
        if names is None:
            return derived - unstable
        return _as_reported(names, gold.outcomes.seen)

    return (
        named(declared.fail_to_pass, gold.passed - base.passed),
        named(declared.pass_to_pass, gold.passed & base.passed),
    )


def _as_reported(names: tuple[str, ...], known: frozenset[str]) -> frozenset[str]:
    """Return declared names as the report spells them."""
    return frozenset(name if name in known else junit_id(name) for name in names)


def _refuse_wrong_results(
    fixed: frozenset[str],
    kept: frozenset[str],
    golds: list[GradingRun],
    base: GradingRun,
    advice: str,
) -> None:
    gold = max(golds, key=lambda run: len(run.passed))
    failed = gold.failed
    unmet = (fixed | kept).difference(*(run.passed for run in golds))
    if failing := unmet & failed if fixed else failed:
        raise Unqualified(
            "gold_fails", f"its gold does not pass {name_some(failing)}.{advice}{tail_of(gold)}"
        )
    if unmet:
        raise Unqualified(
            "not_in_report",
            f"its gold does not pass {name_some(unmet)}: skipped, or not in the report. "
            f"It passes {name_some(gold.passed) or 'no test'}.",
        )
    if not gold.passed:
        raise Unqualified("no_tests", f"its test command ran no test on the gold.{tail_of(gold)}")
    if passing := fixed & base.passed if fixed else gold.passed:
        raise Unqualified("base_passes", f"its base already passes {name_some(passing)}.")


async def _run_gold(prepared: PreparedTask, stop: asyncio.Event) -> GradingRun:
    """Test the gold once. Raise Unqualified if that times out or gives no results."""
    judge = prepared.judge
    gold = await (
        judge.try_gold(prepared, stop)
        if judge
        else run_tests(prepared, prepared.task_files.gold, stop)
    )
    if gold.timed_out:
        seconds = prepared.limits.test_seconds
        raise Unqualified(
            "gold_timeout",
            f"its tests take longer than limits.test_seconds ({seconds:g}) on the gold.",
        )
    if gold.results is None:
        silence = judge.silence if judge else "its test command wrote no JUnit XML to {report}"
        raise Unqualified("no_report", f"{silence}.{tail_of(gold)}")
    return gold


def _refuse_ignored_gold(task_files: TaskFiles) -> None:
    with tempfile.TemporaryDirectory() as folder:
        changes = Patcher(task_files.snapshot, Path(folder)).changes(task_files.gold)
    new = [os.fsencode(path) for path, change in changes.items() if not change.before]
    if ignored := task_files.snapshot.ignored(new):
        raise Unqualified(
            "gold_ignored",
            f"its gold adds {name_some([*map(os.fsdecode, ignored)])}, which the base's "
            "ignore rules could keep out of a right patch.",
        )


def name_some(names: Collection[str]) -> str:
    """List the first three names for a message, and count the rest."""
    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
    return printable(", ".join(sorted(names)[:3])) + more


def tail_of(run: GradingRun) -> str:
    """Return the last lines of a run's output, to end a message with."""
    lines = run.log[-2000:].decode(errors="replace").strip().splitlines()[-6:]
    return "".join(f"\n    | {printable(line)}" for line in lines)
