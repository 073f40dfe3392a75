"""Qualifies a suite's tasks in parallel, and remembers those that pass."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass

import msgspec

from assay.common.files import fingerprint, sha256, write_atomically
from assay.common.terminal import say
from assay.errors import AssayError
from assay.execution.jobs import Interrupts
from assay.grading.junit import junit_id
from assay.grading.qualification import Declared, Unqualified, name_some, qualify
from assay.grading.runner import Expected
from assay.sandboxes.base import SandboxError
from assay.study.pins import grading_pin
from assay.tasks.suite import Suite

_DONE = {"drop": "dropped", "keep": "kept in the denominator"}
_NO_SUCH_TEST = ("(the task did not qualify, and names no test to fix)",)


@dataclass(frozen=True)
class Qualified:
    expected: dict[str, bytes]
    """By task, the tests that it expects, as stored."""
    refusals: dict[str, str]


async def qualify_all(
    suite: Suite, declared: dict[str, Declared], cores: int, interrupts: Interrupts
) -> Qualified:
    """Names every bad task, not just the first."""
    slots = asyncio.Semaphore(cores)

    async def one(task: str) -> bytes:
        async with slots:
            interrupts.check()
            return await qualify_once(suite, task, declared[task], interrupts)

    if declared:
        say(f"Qualifying {len(declared)} task(s), if new: the gold must pass, the base fail.")
    results = await asyncio.gather(*map(one, declared), return_exceptions=True)
    interrupts.check()
    found, bad, policy = Qualified({}, {}), [], suite.design.unqualified
    for task, result in zip(declared, results, strict=True):
        if isinstance(result, bytes):
            found.expected[task] = result
        elif isinstance(result, Unqualified) and _goes_on(policy, result):
            found.refusals[task] = result.code
            say(f"{task} does not qualify, and is {_DONE[policy]}: {result}")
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
    _tell_caveats({task: found.expected[task] for task in found.expected.keys() - found.refusals})
    return found


def _goes_on(policy: str, refusal: Unqualified) -> bool:
    """No agent could start on a task whose setup fails, so it cannot be kept."""
    return policy == "drop" or (policy == "keep" and refusal.code != "setup_fails")


def _as_declared(suite: Suite, task: str, declared: Declared) -> bytes:
    """With no list of the tests to fix, nothing could show that a patch had done the work."""
    fixed, kept = (
        tuple(map(junit_id, names))
        for names in (declared.fail_to_pass or _NO_SUCH_TEST, declared.pass_to_pass or ())
    )
    return msgspec.json.encode(
        Expected(suite.prepared(task).task_files.snapshot.commit, fixed, kept)
    )


def _tell_caveats(expected: dict[str, bytes]) -> None:
    tasks = defaultdict(list)
    for task, stored in sorted(expected.items()):
        for caveat in msgspec.json.decode(stored, type=Expected).caveats:
            tasks[caveat].append(task)
    for caveat, names in tasks.items():
        say(f"In {name_some(names)}: {caveat}.")


async def qualify_once(
    suite: Suite, task: str, declared: Declared, interrupts: Interrupts
) -> bytes:
    suite.prompt(task)
    prepared = await asyncio.to_thread(suite.prepared, task)
    task_files = prepared.task_files
    identity = fingerprint(
        (task_files.snapshot.commit, sha256(task_files.gold), sha256(task_files.tests)),
        (
            prepared.command,
            declared,
            type(suite.sandbox).__name__,
            prepared.runtime_env.pinned_environment,
        ),
        (prepared.limits.for_tests, grading_pin()),
    )
    path = suite.study.cache / "qualified" / identity
    if not path.exists():
        expected = await qualify(prepared, declared, interrupts.new_event())
        write_atomically(path, msgspec.json.encode(expected), durable=True)
    return path.read_bytes()
