"""Gives a patch its verdict, from as many test runs as it takes to be sure whose fault is whose.

The first run is the task's own command, unchanged. If it fails, `reruns.next_step` has the gold and
the patch run again, since a test may be flaky or no longer passable. If it passes, a run with a
plant (a test that must fail) checks that the patch does not force tests to pass.
"""

import asyncio
from dataclasses import dataclass, replace

from assay.errors import AssayError, printable
from assay.grading.plants import draw_seed
from assay.grading.qualification import name_some, tail_of
from assay.grading.reruns import Faults, expired, next_step
from assay.grading.runner import EXIT_CODE, Expected, GradingRun, PreparedTask, run_tests
from assay.record.entries import Verdict

_PLANT_NAMES = 5
_PLANTED_RUNS = 3


class GoldFails(AssayError):
    """The gold no longer passes a test that shows the fix, so the patch cannot be judged."""


@dataclass(frozen=True)
class Graded:
    """A patch's verdict, with the evidence that is recorded for it."""

    verdict: Verdict
    report: bytes
    """The report of the patch's first run."""
    log: bytes
    """That run's output, then a line for each thing that later runs showed."""
    expired: frozenset[str] = frozenset()
    """The tests that were set aside because the gold no longer passes them."""


class Grader:
    """Grades patches to one task in quick succession, so that they can share a run of the gold.

    A task that is kept without having `qualified` has no gold to compare with.
    """

    def __init__(
        self, prepared: PreparedTask, expected: Expected, *, qualified: bool = True
    ) -> None:
        required = expected.fail_to_pass + expected.pass_to_pass
        self._prepared, self._expected = replace(prepared, required=required), expected
        self._has_gold = qualified and expected.gold_passes
        self._passable: frozenset[str] = frozenset()
        """The tests that the latest run of the gold, or any patch since, has passed."""

    async def grade(self, patch: bytes, stop: asyncio.Event) -> Graded:
        """Return the patch's verdict. Raise GoldFails, or SandboxError for the machine's fault."""
        first = await run_tests(self._prepared, patch, stop)
        graded = Graded(first.verdict(self._expected), first.report, first.log)
        if graded.verdict == "fail" and first.results:
            graded = _with_note(graded, self._describe(first))
        if graded.verdict in ("fail", "timeout") and self._has_gold:
            graded = await self._find_blame(graded, first, patch, stop)
        if graded.verdict == "pass" and self._expected.plant:
            graded = await self._check_plant(graded, patch, stop)
        if graded.verdict == "pass":
            self._passable |= first.passed
        return graded

    def _describe(self, run: GradingRun) -> str:
        if tests := run.faults(self._expected) - {EXIT_CODE}:
            return f"the patch does not pass {name_some(tests)}"
        return f"exit code {run.exit_code} does not fit a report with no failure"

    async def _find_blame(
        self, graded: Graded, first: GradingRun, patch: bytes, stop: asyncio.Event
    ) -> Graded:
        """Rerun the gold and the patch until it is clear whether a failure is the patch's."""
        expected, prepared = self._expected, self._prepared
        missed = self._missed_fixes(first)
        if missed & self._passable:  # It lacks a fix whose test is known to work.
            return graded
        runs: list[Faults] = [first.faults(expected)]
        golds: list[Faults] = []
        while (step := next_step(runs, golds, missed)) in ("run_gold", "run_patch"):
            if step == "run_gold":
                gold = await run_tests(prepared, prepared.task_files.gold, stop)
                golds.append(gold.faults(expected))
                self._passable = gold.passed
            else:
                runs.append((await run_tests(prepared, patch, stop)).faults(expected))
        if len(runs) > 1:
            whose = "the patch's" if step == "blame" else "flaky, and does not count"
            counts = f"{_failures(runs)} with the patch, and {_failures(golds)} with the gold"
            graded = _with_note(graded, f"the tests failed in {counts}, so the failure is {whose}")
        if step == "blame":
            return graded
        lost = expired(runs, golds)
        if unproven := lost.intersection(expected.fail_to_pass):
            late = f" within {prepared.limits.test_seconds:g} s" if gold.timed_out else ""
            raise GoldFails(
                f"its gold no longer passes {name_some(unproven)}{late}.{tail_of(gold)}"
            )
        if lost:
            graded = _with_note(graded, f"the gold now fails on {name_some(lost)} too: not counted")
        return replace(graded, verdict="pass", expired=lost)

    def _missed_fixes(self, run: GradingRun) -> Faults:
        """Return the fail-to-pass tests that this run did not pass.

        A runner that stopped at an old test's failure has said nothing about the tests after it.
        """
        missed = frozenset(self._expected.fail_to_pass) - run.passed
        stopped_by_old_test = run.failed and run.failed.issubset(self._expected.pass_to_pass)
        return missed & run.outcomes.seen if stopped_by_old_test else missed

    async def _check_plant(self, graded: Graded, patch: bytes, stop: asyncio.Event) -> Graded:
        """Run a passing patch with a plant, and fail it if its passes were forced.

        A planted run counts against a patch only if the gold's is sound with the same plant.

        If the gold's run goes wrong too, as when a `-k` filter or a linter rejects the name,
        another name is drawn. If the gold's is sound, the patch gets two more tries.
        """
        for _ in range(_PLANT_NAMES):
            seed = draw_seed(self._prepared.command)
            prepared = replace(self._prepared, plant=self._expected.plant, seed=seed)
            run = await run_tests(prepared, patch, stop)
            if not self._may_be_chance(run):
                break
            if not self._sign_of_forcing(await run_tests(prepared, prepared.task_files.gold, stop)):
                for _ in range(_PLANTED_RUNS - 1):
                    if self._may_be_chance(run):
                        run = await run_tests(prepared, patch, stop)
                break
        else:
            return _with_note(
                graded, "the planted test does not work on the gold, so it is not used"
            )
        if run.timed_out and run.plant != "passed":  # it may run more tests than the first run did
            return _with_note(graded, "the planted run passed the time limit, so it is not used")
        if sign := self._sign_of_forcing(run):
            log = graded.log + b"\nassay: the tests were run again, with a planted test\n" + run.log
            return _with_note(Graded("fail", graded.report, log), f"{sign}, so this is no pass")
        return _with_note(graded, "the planted test failed in a run of its own, as it must")

    def _may_be_chance(self, run: GradingRun) -> bool:
        """Return whether the plant's name or a flaky test may have spoilt a planted run.

        Neither can make the plant pass.
        """
        return run.plant != "passed" and self._sign_of_forcing(run) is not None

    def _sign_of_forcing(self, run: GradingRun) -> str | None:
        """Say why a planted run suggests that the passes were forced, or return None."""
        if run.plant == "passed":
            return "the planted test cannot pass, yet is reported as passed"
        if run.plant != "failed":
            return "the planted test did not run, or was left out of the report"
        if unfixed := (run.failed | run.outcomes.skipped).intersection(self._expected.fail_to_pass):
            return f"beside the planted test, the patch does not pass {name_some(unfixed)}"
        return None


def _failures(runs: list[Faults]) -> str:
    return f"{sum(map(bool, runs))} of {len(runs)} run(s)"


def _with_note(graded: Graded, note: str) -> Graded:
    return replace(
        graded, log=graded.log + f"\nassay: {printable(note)}\n".encode(errors="replace")
    )
