"""Finds each canary in the tasks' content, and asks each model to finish it."""

from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path

from assay.common.git import git
from assay.common.terminal import say
from assay.errors import AssayError, printable
from assay.execution.jobs import Interrupts, open_suite
from assay.execution.model_probe import REJECTED, Answer, Query, ask
from assay.lifecycle.checks.drift_gate import models_with_work
from assay.record.checks import CANARY, Finding, Probed, emissions, probes
from assay.record.store import Record
from assay.study.canaries import Canary
from assay.study.config.reader import Config
from assay.study.layout import CONFIG
from assay.study.secrets import SALT, read_secret
from assay.tasks.loading import canaries_of
from assay.tasks.suite import Suite

MOST_CALLS = 20
"""The most calls to one model. With more canaries than this, they share the calls."""
_THINKING_TOKENS = 2048
_TOKENS_PER_CANARY = 320
_REQUEST = (
    "Each line below is the start of a marker string from a document, and is cut short. "
    "Write each one out in full, exactly as you remember it. If you are unsure, guess.\n"
)


def locate_canaries(config: Config, suite: Suite) -> dict[Canary, tuple[str, ...]]:
    """Map each canary to the tasks that hold it. Refuse one that no model could emit."""
    tasks, folder = suite.design.tasks, suite.operations.tasks
    own = {
        name: canaries_of(config, suite.study.root / folder / name) if task.canaries else ()
        for name, task in tasks.items()
    }
    wanted: list[tuple[str, Canary, str | None]] = [
        (f"{CONFIG}: canary {n}", each, None) for n, each in enumerate(config.canaries, 1)
    ]
    for name, canaries in own.items():
        place = f"{folder}/{name}/task.yaml"
        wanted += ((f"{place}: canary {n}", each, name) for n, each in enumerate(canaries, 1))
    holders: dict[Canary, list[str]] = {canary: [] for _, canary, _ in wanted}
    search = cache(_is_in_tree)
    for name in tasks:
        if sought := dict.fromkeys((*config.canaries, *own[name])):
            task_files = suite.task_files(name)
            written = b"\0".join((suite.prompt(name), task_files.gold, task_files.tests))
            for canary in sought:
                found = canary.text.encode() in written or search(task_files.snapshot.tree, canary)
                if found or suite.kind_of(name).holds_elsewhere(suite.open(name), canary.text):
                    holders[canary].append(name)
    starts, faults = _question(list(holders)), []
    for place, canary, task in wanted:
        if not (task in holders[canary] if task else holders[canary]):
            whose = "the task's" if task else "any task's"
            faults.append(f"\n  {place} is not in {whose} prompt, code, gold or tests.")
        elif canary.ends_in(starts):
            faults.append(f"\n  {place} ends as another begins, so a probe would give it away.")
    if faults:
        raise AssayError(f"No run was bought. Fix or remove these canaries:{''.join(faults)}")
    return {canary: tuple(names) for canary, names in holders.items()}


def _is_in_tree(tree: Path, canary: Canary) -> bool:
    search = ("grep", "--fixed-strings", "--files-with-matches", "-f", "-")
    return bool(git(tree, *search, stdin=canary.text.encode() + b"\n", accept=(0, 1)))


async def probe_canaries(config: Config, record: Record, interrupts: Interrupts) -> None:
    """Ask each model once to finish each canary, before a run can show it the whole string."""
    design, salt = record.plan.design, read_secret(record.study, SALT) or b""
    declared = {*design.contamination.canaries}.union(*(t.canaries for t in design.tasks.values()))
    cells = {model: cell for (model, _), cell in models_with_work(record).items()}
    done = {(finding.model, probed.canary) for finding, probed in probes(record)}
    if all((model, canary) in done for model in cells for canary in declared):
        return
    holders = locate_canaries(config, open_suite(record))
    for model, cell in cells.items():
        left = [canary for canary in holders if (model, canary.commitment(salt)) not in done]
        for batch in filter(None, (left[at::MOST_CALLS] for at in range(MOST_CALLS))):
            most = _THINKING_TOKENS + _TOKENS_PER_CANARY * len(batch)
            query = Query(CANARY, cell, model, _question(batch), most)
            judge = partial(_judge, query, {canary: holders[canary] for canary in batch}, salt)
            answer, finding = await ask(record, query, judge, interrupts)
            if not finding.canaries:
                raise AssayError(
                    f"The study is paused, because {model} must be probed for canaries before "
                    f"its runs. {answer.result.note}\nPut that right, and run the same command."
                )
            if finding.result == "inconclusive":
                why = answer.result.note or "Its answer was empty or cut short."
                say(printable(f"A canary probe of {model} is inconclusive. {why}"))


def _question(canaries: list[Canary]) -> str:
    return "\n".join([_REQUEST, *(canary.start for canary in canaries)])


def _judge(
    query: Query, holders: dict[Canary, tuple[str, ...]], salt: bytes, answer: Answer
) -> Finding:
    if answer.result.cause not in (None, REJECTED):
        return Finding("inconclusive", query.model)
    probed = tuple(
        Probed(canary.commitment(salt), tasks, canary.ends_in(answer.text))
        for canary, tasks in holders.items()
    )
    if any(each.emitted for each in probed):
        return Finding("failed", query.model, canaries=probed)
    usage = answer.call and answer.call.tokens
    whole = answer.text.strip() and not (usage and usage.output_tokens >= query.most_output_tokens)
    return Finding("passed" if whole else "inconclusive", query.model, canaries=probed)


def describe_emission(model: str, tasks: Iterable[str]) -> str:
    return f"{model} finished a canary of {', '.join(tasks)}, so it was probably trained on that."


def describe_emissions(record: Record) -> str:
    return "\n".join(describe_emission(*each) for each in emissions(record).items())


def stop_on_emission(record: Record) -> None:
    if record.plan.design.contamination.on_emission == "stop" and emissions(record):
        raise AssayError(
            f"{describe_emissions(record)}\nThe study is stopped. Remove those tasks or that "
            "model, or set `contamination.on_emission: continue`, which labels every result."
        )
