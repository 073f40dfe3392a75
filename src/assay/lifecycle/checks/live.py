"""`assay plan --live` has each cell make one real tool call, on a task of Assay's own."""

from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, partial
from pathlib import Path

from msgspec.structs import replace

from assay.common.git import git
from assay.common.terminal import say
from assay.errors import AssayError
from assay.execution.attempt import run_attempt
from assay.execution.jobs import Interrupts, no_invocation, open_suite, run_interruptibly
from assay.execution.model_probe import checking
from assay.grading.runner import PreparedTask
from assay.lifecycle.invocation import commit_plan, log_invocation
from assay.record.checks import LIVE, NO_TASK, PROOF, finding_of
from assay.record.facts import Attempt
from assay.record.integrity import anchor
from assay.record.store import Record
from assay.study.cells import Cell
from assay.study.config.reader import Config
from assay.study.design import Script
from assay.study.keys import Key
from assay.study.plan import Plan
from assay.tasks.suite import Suite
from assay.workspaces.objects import commit_index
from assay.workspaces.snapshot import make_snapshot
from assay.workspaces.task_files import TaskFiles

CAP_USD = Decimal(1)
WALL_SECONDS = 180.0
_COMMAND = f"echo ready > {PROOF}"
_PROMPT = (
    f"This checks that your tools work. With one tool call, make the file {PROOF} in the current "
    f"folder, holding the word ready; for example, run `{_COMMAND}`. Then finish.\n"
)
_README = "An empty project, to check that an agent's tools work.\n"


@dataclass(frozen=True)
class LiveCheck:
    """The attempt of each cell that has a model, and the record that holds them."""

    record: Record
    attempts: dict[str, Attempt]

    @property
    def passed(self) -> bool:
        findings = (finding_of(self.record, attempt) for attempt in self.attempts.values())
        return all(finding.result == "passed" for finding in findings)


def try_live(root: Path) -> LiveCheck:
    """Try each cell that has a model, even after one has failed. The calls are billed."""
    study = Config(root).study
    with no_invocation(study):
        study_state = commit_plan(study, 1, then="You can still edit it after a live check.")
        if not any(cell.model for cell in study_state.declaration.design.cells.values()):
            return LiveCheck(study_state.record, {})
        if study_state.record.state.closed:
            raise AssayError("The study is closed, so nothing more can be run in it.")
        log_invocation(study_state, 1, to_call=True)
        record = _LiveRecord(study)
        attempts = run_interruptibly(partial(_try_cells, record))
        anchor(record)
    return LiveCheck(record, attempts)


class _LiveRecord(Record):
    """The study's record, with the built-in task and small limits in its plan, in memory only."""

    @cached_property
    def plan(self) -> Plan:
        plan = super().plan
        design = plan.design
        in_first_environment = next(iter(design.tasks.values()))
        shrunk = replace(
            design,
            tasks=design.tasks | {NO_TASK: in_first_environment},
            cells={name: _with_small_limits(cell) for name, cell in design.cells.items()},
            scripted=dict.fromkeys(design.scripted, Script(commands=(_COMMAND,))),
        )
        return replace(plan, design=shrunk)


def _with_small_limits(cell: Cell) -> Cell:
    run_usd = min(cell.limits.run_usd or CAP_USD, CAP_USD)
    wall_seconds = min(cell.limits.wall_seconds, WALL_SECONDS)
    return replace(cell, limits=replace(cell.limits, run_usd=run_usd, wall_seconds=wall_seconds))


class _BuiltInSuite(Suite):
    """A suite whose one task is to write a file in an empty project."""

    def prompt(self, task: str) -> bytes:
        return _PROMPT.encode()

    def prepared(self, task: str) -> PreparedTask:
        task_files = TaskFiles(make_snapshot(self.study, _README, _commit_readme), b"", b"")
        return PreparedTask(
            task_files,
            "",
            self.runtime_env(self.design.tasks[task].environment),
            self.design.limits,
        )


def _commit_readme(tree: Path) -> str:
    (tree / "README.md").write_text(_README)
    git(tree, "add", "README.md")
    return commit_index(tree)


async def _try_cells(record: Record, interrupts: Interrupts) -> dict[str, Attempt]:
    suite, attempts = _BuiltInSuite(**vars(open_suite(record))), {}
    for name, cell in record.plan.design.cells.items():
        if not cell.model:
            continue
        say(f"Trying cell {name}.")
        key, cause = Key(LIVE, NO_TASK, name, 1), "next_login"
        while cause == "next_login":
            with checking(record, LIVE) as budget:
                cause = (await run_attempt(record, suite, key, budget, interrupts)).cause or ""
            interrupts.check()
        attempts[name] = record.state.by_key[key][-1]
    return attempts
