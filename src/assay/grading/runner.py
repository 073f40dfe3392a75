"""Runs a task's hidden tests on a patch once, in a fresh sandbox."""

import asyncio
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import Struct

from assay.common.git import GitError
from assay.errors import AssayError
from assay.grading.hidden_data import HIDDEN, HiddenData
from assay.grading.junit import (
    BadReport,
    JunitResults,
    parse_report,
    read_results,
    write_report,
)
from assay.grading.plant_writers import Seed
from assay.grading.plants import Plant, Planting, PlantResult, draw_seed, insert_plant
from assay.grading.protection import Protection, describe_omissions
from assay.grading.report_files import read_report
from assay.record.entries import Verdict
from assay.sandboxes import suspensions
from assay.sandboxes.base import SandboxError
from assay.sandboxes.jobs import OUTBOX, Job, JobResult, RuntimeEnvironment
from assay.sandboxes.scratch import new_scratch
from assay.sandboxes.session import run_job
from assay.study.cells import Limits
from assay.workspaces.changes import DoesNotApply, Patcher
from assay.workspaces.task_files import TaskFiles

_TRIES_IF_SUSPENDED = 5

EXIT_CODE = "the exit code"
"""This stands among a run's faults for a failure that is in no report."""


class Expected(Struct, frozen=True):
    """The tests that a patch must pass, and what else qualification found about a task."""

    base: str
    """The id of the base commit."""
    fail_to_pass: tuple[str, ...]
    pass_to_pass: tuple[str, ...]
    exit_agrees: bool = False
    """True if, on the gold, the test command failed only when its report showed a failure."""
    plant: Plant | None = None
    """Where the plant goes. It is None if none works, or the task qualified before plants."""
    dropped: tuple[str, ...] = ()
    """Tests whose results or ids changed from one run to the next. They are not required."""
    judged_apart: bool = False
    """True if the patch's code never runs beside what judges it, so that it needs no plant."""
    gold_passes: bool = True
    """False for a contest problem that came with no solution: only its judge was tried."""
    optional: tuple[str, ...] = ()
    """Tests of code that another right patch may lack. They must pass if they exist."""
    may_fail: tuple[str, ...] | None = None
    """Tests that are not required, and whose failure does not count. Any other failure does.

    It is None for a task that Assay 0.3.0 or earlier qualified, where only required tests count.
    """

    @property
    def required(self) -> frozenset[str]:
        return frozenset(self.fail_to_pass + self.pass_to_pass)

    @property
    def caveats(self) -> list[str]:
        """The warnings to give whoever freezes the task."""
        found = []
        if self.dropped:
            found.append(f"{len(self.dropped)} test id(s) dropped, as two runs disagree on them")
        if self.optional:
            found.append(f"{len(self.optional)} test(s) not required, as another fix may lack them")
        if not self.gold_passes:
            found.append("no accepted solution came with it, so its time limit is untried")
        if self.plant is None and not self.judged_apart:
            found.append("no test could be planted, so a patch that forces passes may go unseen")
        return found


@dataclass(frozen=True)
class PreparedTask:
    """Everything that it takes to test a patch to one task."""

    task_files: TaskFiles
    command: str
    runtime_env: RuntimeEnvironment
    limits: Limits
    plant: Plant | None = None
    """Where to plant a test. It is set only for a planted run."""
    seed: Seed | None = None
    """The plant's name and numbers. With None, each run draws its own."""
    hidden: HiddenData | None = None
    """Data that only the grader sees."""
    judge: "Judge | None" = None
    """Another tool's way to run the tests. It is None where the command writes JUnit XML."""
    required: tuple[str, ...] = ()
    """The ids of the required tests, which tell what files the runner collects."""


@dataclass(frozen=True)
class GradingRun:
    """The result of running a task's tests once on a patch."""

    applied: bool = True
    timed_out: bool = False
    results: JunitResults | None = None
    """The tests' outcomes without the plant's, or None if they left no report."""
    exit_code: int | None = None
    report: bytes = b""
    log: bytes = b""
    plant: PlantResult | None = None
    """What became of the plant, or None if no test was planted."""

    @property
    def outcomes(self) -> JunitResults:
        """The results that can be believed. A run that timed out has none."""
        return self.results if self.results and not self.timed_out else JunitResults()

    @property
    def passed(self) -> frozenset[str]:
        return self.outcomes.passed

    @property
    def failed(self) -> frozenset[str]:
        return self.outcomes.failed

    @property
    def exit_agrees(self) -> bool:
        """False if the command failed and its report does not say why."""
        return self.exit_code == 0 or bool(self.failed)

    def faults(self, expected: Expected) -> frozenset[str]:
        """Return the tests that count against the patch in this run, and perhaps `EXIT_CODE`."""
        found = expected.required - self.passed
        found |= self.outcomes.skipped.intersection(expected.optional)
        if expected.may_fail is not None:
            found |= self.failed.difference(expected.may_fail)
        if expected.exit_agrees and not self.exit_agrees:
            found |= {EXIT_CODE}
        return found

    def verdict(self, expected: Expected) -> Verdict:
        """Return this run's own verdict. `verdicts.Grader` gives the one that is recorded."""
        if not self.applied:
            return "apply_error"
        if self.timed_out:
            return "timeout"
        return "fail" if self.faults(expected) else "pass"


class Judge(ABC):
    """Tests a staged workspace by another tool's rules, in place of a command that writes JUnit."""

    takes_plant = False
    """True if `test` can run a planted test."""
    apart = False
    """True if the patch's code is kept from whatever judges it."""
    gold_passes = True
    """False if the task has no reference fix, so that only the judge can be tried."""
    silence = "its tests gave no result"
    """The message for a task whose gold gets no result."""
    advice = ""
    """Text to add to the message for a task whose gold fails."""

    @abstractmethod
    async def test(
        self, prepared: PreparedTask, scratch: Path, planted: "Planted | None", stop: asyncio.Event
    ) -> GradingRun:
        """Test the workspace in `scratch`, which has the patch but not the hidden tests."""

    async def try_gold(self, prepared: PreparedTask, stop: asyncio.Event) -> GradingRun:
        """Test the gold, for qualification."""
        return await run_tests(prepared, prepared.task_files.gold, stop)


@dataclass(frozen=True)
class Planted:
    """A plant, as it is handed to a judge."""

    planting: Planting
    path: str
    content: bytes
    """The file of tests at `path`, with the plant in it."""


def reported(
    passed: Mapping[str, bool] | None,
    log: bytes,
    timed_out: bool = False,
    exit_code: int | None = 0,
) -> GradingRun:
    """Make a run from a judge's results. It should give an exit code only if that is evidence."""
    report = b"" if passed is None else write_report(passed)
    return GradingRun(True, timed_out, read_results(report), exit_code, report, log)


async def run_test_job(
    runtime_env: RuntimeEnvironment, scratch: Path, job: Job, stop: asyncio.Event
) -> JobResult:
    """Run a job that grades. Raise if it was interrupted or the disk is full: that is no result."""
    result = await run_job(runtime_env, scratch, job, stop)
    if result.limit == "stopped":
        raise AssayError("Interrupted. Run the same command to go on.")
    _check_disk(scratch)
    return result


def log_of(result: JobResult) -> bytes:
    """Return a job's output as a test log, with a line for any limit that it passed."""
    note = f"\nassay: the tests passed their limit on {result.limit}\n" if result.limit else ""
    return result.stdout + result.stderr + note.encode()


async def run_tests(prepared: PreparedTask, patch: bytes, stop: asyncio.Event) -> GradingRun:
    """Run the task's tests once on a patch. Raise SandboxError for a fault of the grader's.

    Such a fault must never become a verdict. A run during which Assay was suspended is done again,
    since tests have clocks of their own.
    """
    try:
        for _ in range(_TRIES_IF_SUSPENDED):
            began = time.monotonic()
            with new_scratch() as scratch:
                found = await _run_once(prepared, patch, stop, scratch)
            if not suspensions.since(began):
                break
        return found
    except (GitError, OSError) as error:
        raise SandboxError(
            f"The tests could not be run, so no verdict was given: {error}\n"
            "Put that right, then run the same command."
        ) from None


async def _run_once(
    prepared: PreparedTask, patch: bytes, stop: asyncio.Event, scratch: Path
) -> GradingRun:
    patcher = Patcher(prepared.task_files.snapshot, scratch)
    staged = await asyncio.to_thread(
        _stage_workspace, prepared, patcher, patch, scratch / "workspace"
    )
    if isinstance(staged, GradingRun):
        return staged
    notes, planting = staged
    if prepared.judge:
        planted = None
        if planting:
            ((path, change),) = planting.changes.items()
            planted = Planted(planting, path, patcher.read(change.after))
        found = await prepared.judge.test(prepared, scratch, planted, stop)
    else:
        found = await _run_command(prepared, (planting or prepared).command, scratch, stop)
    if prepared.hidden:  # it is mounted where it lies, so it could have changed under the tests
        await asyncio.to_thread(prepared.hidden.check)
    found = replace(found, log=notes + found.log)
    if planting:
        own = found.results and planting.without_plant(found.results)
        return replace(found, results=own, plant=planting.result(found.results))
    return found


async def _run_command(
    prepared: PreparedTask, command: str, scratch: Path, stop: asyncio.Event
) -> GradingRun:
    command = command.replace("{report}", f"{OUTBOX}/report.xml").replace("{hidden}", HIDDEN)
    mounts = (prepared.hidden.mount(HIDDEN),) if prepared.hidden else ()
    job = Job(
        ("/bin/sh", "-c", command), prepared.limits, prepared.limits.test_seconds, mounts=mounts
    )
    result = await run_test_job(prepared.runtime_env, scratch, job, stop)
    report, results, log = b"", None, log_of(result)
    try:
        if report := read_report(scratch / "out" / "report.xml"):
            results = parse_report(report)
    except BadReport as cause:
        log += f"\nassay: the report {cause}\n".encode()
    return GradingRun(True, result.limit == "time", results, result.exit_code, report, log)


def _stage_workspace(
    prepared: PreparedTask, patcher: Patcher, patch: bytes, workspace: Path
) -> tuple[bytes, Planting | None] | GradingRun:
    """Stage the base, the patch, the hidden tests and any plant.

    Return notes for the log and the plant, or else the run of a patch that does not apply.
    """
    hidden, gold = map(patcher.own_changes, (prepared.task_files.tests, prepared.task_files.gold))
    try:
        changes = patcher.changes(patch)
    except DoesNotApply as error:
        return GradingRun(applied=False, log=str(error).encode())
    seed = prepared.seed or draw_seed(prepared.command)
    planting = (
        insert_plant(prepared.plant, seed, patcher, hidden, prepared.command)
        if prepared.plant
        else None
    )
    hidden |= planting.changes if planting else {}
    protection = Protection(patcher, hidden, gold, prepared.command, prepared.required)
    honoured = protection.honoured(changes)
    prepared.task_files.snapshot.stage(workspace)
    patcher.write(honoured if prepared.judge else hidden | honoured, workspace)
    return describe_omissions(changes, honoured).encode(), planting


def _check_disk(folder: Path) -> None:
    """Raise OSError if the disk is full, on which every patch would seem to fail."""
    with tempfile.TemporaryFile(dir=folder) as probe:
        probe.write(bytes(1 << 20))
        probe.flush()
