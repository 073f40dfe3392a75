"""Qualifies a suite's tasks in parallel, and applies the study's policy to those that fail."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass

import msgspec

from assay.common.terminal import say
from assay.errors import AssayError
from assay.execution.jobs import Interrupts
from assay.grading.junit import junit_id
from assay.grading.qualification import DeclaredTests, Unqualified, name_some
from assay.grading.runner import Expected
from assay.sandboxes.base import SandboxError
from assay.tasks.kind import Qualification
from assay.tasks.suite import Suite

_POLICY_WORDS = {"drop": "dropped", "keep": "kept in the denominator"}
_NO_SUCH_TEST = ("(the task did not qualify, and names no test to fix)",)


@dataclass(frozen=True)
class Qualified:
    """What qualifying found."""

    expected: dict[str, bytes]
    """The `tests` blob of each task that will be run."""
    refusals: dict[str, str]
    """For each task that did not qualify, the code that says why."""


async def qualify_all(
    suite: Suite, declared: dict[str, DeclaredTests], cores: int, interrupts: Interrupts
) -> Qualified:
    """Qualify the tasks of `declared`. One error names every task that stops the study."""
    slots = asyncio.Semaphore(cores)

    async def one(task: str) -> Qualification:
        async with slots:
            interrupts.check()
            return await qualify_once(suite, task, declared[task], interrupts)

    if declared:
        rules = "; ".join(sorted({suite.kind_of(task).qualifies_if for task in declared}))
        say(f"Qualifying {len(declared)} task(s), if new: {rules}.")
    results = await asyncio.gather(*map(one, declared), return_exceptions=True)
    interrupts.check()
    found, bad, policy = Qualified({}, {}), [], suite.design.unqualified
    passed = {}
    for task, result in zip(declared, results, strict=True):
        if isinstance(result, Qualification):
            found.expected[task], passed[task] = result.stored, result
        elif isinstance(result, Unqualified) and _goes_on(policy, result):
            found.refusals[task] = result.code
            say(f"{task} does not qualify, and is {_POLICY_WORDS[policy]}: {result}")
            if policy == "keep":
                found.expected[task] = _as_declared(suite, task, declared[task])
        elif isinstance(result, AssayError) and not isinstance(result, SandboxError):
            bad.append(f"\n  {suite.operations.tasks}/{task}: {result}")
        else:
            raise result
    if bad:
        raise AssayError(
            f"Nothing was spent. Fix or remove the tasks that do not qualify:{''.join(bad)}"
        )
    _tell_caveats(passed)
    return found


def _goes_on(policy: str, refusal: Unqualified) -> bool:
    """Say whether the study goes on. No agent could start on a kept task whose setup fails."""
    return policy == "drop" or (policy == "keep" and refusal.code != "setup_fails")


def _as_declared(suite: Suite, task: str, declared: DeclaredTests) -> bytes:
    """Return the `tests` blob of a task that is kept without qualifying.

    If it lists no test to fix, nothing could show that a patch had done the work, so none passes.
    """
    fixed, kept = (
        tuple(map(junit_id, names))
        for names in (declared.fail_to_pass or _NO_SUCH_TEST, declared.pass_to_pass or ())
    )
    return msgspec.json.encode(
        Expected(suite.prepared(task).task_files.snapshot.commit, fixed, kept)
    )


def _tell_caveats(passed: dict[str, Qualification]) -> None:
    tasks = defaultdict(list)
    for task, qualification in sorted(passed.items()):
        for caveat in qualification.caveats:
            tasks[caveat].append(task)
    for caveat, names in tasks.items():
        say(f"In {name_some(names)}: {caveat}.")


async def qualify_once(
    suite: Suite, task: str, declared: DeclaredTests, interrupts: Interrupts
) -> Qualification:
    """Check one task's prompt, then have its kind qualify it."""
    suite.prompt(task)
    return await suite.kind_of(task).qualify(suite.open(task), declared, interrupts.new_event())
