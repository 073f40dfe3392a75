"""`assay plan --live`: each cell makes one real tool call, on a task of Assay's own."""

from decimal import Decimal
from functools import cached_property, partial
from pathlib import Path

from msgspec.structs import replace

from assay.common.git import git
from assay.common.terminal import say
from assay.costs.calls import price_call, read_calls
from assay.costs.prices import dollars
from assay.errors import AssayError, printable
from assay.execution.attempt import run_attempt
from assay.execution.jobs import Interrupts, no_invocation, open_suite, run_interruptibly
from assay.execution.model_probe import checking
from assay.execution.result import name_outcome
from assay.grading.runner import PreparedTask
from assay.lifecycle.invocation import commit_plan, log_invocation
from assay.lifecycle.status import describe_spend
from assay.record.checks import LIVE, NO_TASK, PROOF, finding_of, note_of
from assay.record.entries import blob_of
from assay.record.integrity import anchor
from assay.record.replay import Attempt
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


def try_live(root: Path) -> str:
    """The text to print. If a cell failed, it is raised instead."""
    study = Config(root).study
    with no_invocation(study):
        study_state = commit_plan(study, 1, then="You can still edit it after a live check.")
        if not any(cell.model for cell in study_state.declaration.design.cells.values()):
            return "No cell has a model, so there is nothing to try."
        if study_state.record.state.closed:
            raise AssayError("The study is closed, so nothing more can be run in it.")
        log_invocation(study_state, 1, to_call=True)
        record = _Shrunk(study)
        attempts = run_interruptibly(partial(_try_cells, record))
        anchor(record)
    cells = record.plan.design.cells
    width = max(map(len, cells))
    lines = [
        "Live check: one tool call by each cell, on a built-in task.",
        *(f"  {name:{width}}  {_describe(record, attempts.get(name))}" for name in cells),
        describe_spend(record, record.operations.stop_loss_usd),
    ]
    text = printable("\n".join(lines))
    if any(finding_of(record, attempt).result != "passed" for attempt in attempts.values()):
        raise AssayError(text)
    return text


class _Shrunk(Record):
    """The same record, whose plan has the built-in task and small limits, in memory alone."""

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


class _BuiltIn(Suite):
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
    suite, attempts = _BuiltIn(**vars(open_suite(record))), {}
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


def _describe(record: Record, attempt: Attempt | None) -> str:
    if attempt is None:
        return "not tried: it has no model"
    finish, result = attempt.finish, finding_of(record, attempt).result
    assert finish
    blob = blob_of(attempt.files, "calls")
    calls = read_calls(record.blobs.get(blob)) if blob else []
    served = (" by ".join(filter(None, (call.served_model, call.backend))) for call in calls)
    names = ", ".join(dict.fromkeys(filter(None, served)))[:200]
    design = record.plan.design
    scripted = design.cell_of(attempt.start.key).model in design.scripted
    facts = [
        result,
        f"served {names or 'unknown'}" + " (scripted)" * scripted,
        f"{finish.wall_seconds or 0:.1f} s",
        "cost unknown" if finish.spend.unknown_calls else dollars(finish.spend.cost_usd),
    ]
    if any(
        call.tokens and price_call(call, record.plan.prices[call.model])[0] is None
        for call in calls
    ):
        facts[-1] += " (is a rate for cached tokens missing from its price?)" * (result == "passed")
    if result == "passed":
        return ", ".join(facts)
    return f"{', '.join(facts)}: {name_outcome(finish)}. {note_of(record, attempt)}".strip()
