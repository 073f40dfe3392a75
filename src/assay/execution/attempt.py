"""One attempt's life, from its `start` entry to its stored result. It reads from top to bottom.

1. Record the start, and stage the workspace.
2. Run the agent in a sandbox whose only way out is the gateway, or a login's tunnel.
3. Decide the outcome, and save it beside the workspace, so that a kill cannot lose it.
4. Take the agent's work, which is usually a patch, and append the `finish` entry.
"""

import asyncio
import time
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path

import msgspec

from assay.errors import AssayError
from assay.execution.budget import Budget
from assay.execution.copies import start_attempt
from assay.execution.disk_space import find_full_disk, wait_for_space
from assay.execution.jobs import Interrupts
from assay.execution.outages import met_an_outage
from assay.execution.outcomes import cause_of_error, decide_outcome
from assay.execution.probation import is_on_probation, is_proven
from assay.execution.redaction import Redactor
from assay.execution.result import AttemptResult, finish_attempt
from assay.execution.saved_results import (
    SavedResult,
    is_saved,
    keep_workspace,
    may_have_been_signalled,
    save_result,
)
from assay.gateway.journal import Journal
from assay.gateway.tool_count import ToolCount
from assay.gateway.traffic import Traffic
from assay.grading.runner import PreparedTask
from assay.harnesses import load_harness
from assay.harnesses.base import PROGRAM, PROMPT, Setting
from assay.record.reports import Report
from assay.record.store import Record
from assay.sandboxes import allocation
from assay.sandboxes.base import Mount
from assay.sandboxes.clock import Clock
from assay.sandboxes.interpreter import python_for
from assay.sandboxes.job_files import read_job_files
from assay.sandboxes.jobs import Job, JobResult
from assay.sandboxes.scratch import keep_orphaned_scratch, new_scratch
from assay.sandboxes.session import run_job
from assay.study.cells import Cell
from assay.study.keys import Key
from assay.study.plan import Plan
from assay.tasks import load_kind
from assay.tasks.agent_io import AgentInputs, FinishedWork, TaskServer
from assay.tasks.suite import Suite
from assay.workspaces.cell_files import apply_cell_files
from assay.workspaces.patches import LeftOut

_KEPT = "A finished run is kept. Put that right, and run the same command to store it."


async def run_attempt(
    record: Record, suite: Suite, key: Key, budget: Budget, interrupts: Interrupts
) -> AttemptResult:
    """Makes one attempt at a key, and records it. The caller has reserved its money.

    If this raises after the agent has ended, the attempt stays open for `recovery` to store.
    """
    prepared = suite.prepared(key.task)
    inputs = suite.kind_of(key.task).agent_inputs(suite.open(key.task), record, key)
    job = _agent_job(record.plan, key, inputs.prompt, prepared.runtime_env.workdirs[0])
    job = inputs.apply_to(job)
    with new_scratch() as scratch:
        seq = start_attempt(record, key)
        attempt = _Attempt(record, key, seq, scratch, prepared, budget, interrupts, inputs)
        try:
            attempt.stage()
            result = await attempt.run_agent(job)
        except (AssayError, OSError) as error:
            if is_saved(scratch):
                raise AssayError(f"{error}\n{_KEPT}") from None
            cause = cause_of_error(error, interrupted=interrupts.happened)
            result = AttemptResult.of(cause, str(error))
        result = await attempt.look_for_wider_cause(result)
        return await attempt.save_and_store(result)


def _agent_job(plan: Plan, key: Key, prompt: bytes, workdir: str) -> Job:
    """Returns the sandbox job that starts the cell's agent program on the prompt."""
    cell, environment = plan.design.cell_of(key), plan.pinned_environment(key.task)
    harness = load_harness(cell.harness)
    python, _ = python_for(environment)
    api, client = plan.design.apis.get(cell.provider), plan.clients.get(key.cell)
    launch = harness.launch(Setting(cell, api, key.task, python, workdir, client))
    mounts: tuple[Mount, ...] = ()
    if program := plan.programs.get(key.cell):
        mounts = (Mount(harness.package(program.version, environment.platform).folder, PROGRAM),)
    env, files = cell.env | launch.env, launch.files | {"prompt.md": prompt}
    return Job(launch.argv, cell.limits, cell.limits.wall_seconds, env, files, PROMPT, mounts)


@dataclass
class _Attempt:
    """An attempt that has started. Its methods are in the order in which they run."""

    record: Record
    key: Key
    seq: int
    """The place of its `start` entry in the ledger."""
    scratch: Path
    prepared: PreparedTask
    budget: Budget
    interrupts: Interrupts
    inputs: AgentInputs
    cell_files: frozenset[bytes] = frozenset()
    task_server: TaskServer | None = None
    redactor: Redactor = field(default_factory=Redactor)
    """It removes a login's tokens from what is stored. API keys never enter the sandbox."""
    tools: ToolCount = field(default_factory=ToolCount)
    clock: Clock = field(default_factory=Clock)
    began: float = field(default_factory=time.monotonic)

    @property
    def cell(self) -> Cell:
        return self.record.plan.design.cell_of(self.key)

    def stage(self) -> None:
        """Fills the workspace with the task's code and the cell's own files."""
        workspace, home, cell = self.scratch / "workspace", self.scratch / "home", self.cell
        keep_workspace(self.record, self.seq, self.scratch)
        snapshot = self.prepared.task_files.snapshot
        snapshot.stage(workspace)
        added = {path: self.record.setup_file(digest) for path, digest in cell.add_files.items()}
        self.cell_files = apply_cell_files(snapshot, workspace, home, added, cell.remove_files)
        if self.inputs.add_files:
            self.inputs.add_files(self.scratch)

    async def run_agent(self, job: Job) -> AttemptResult:
        """Runs the agent to its end, and returns its outcome with all that it printed."""
        stop = self.interrupts.new_event()
        run = self._run_with_login if self.cell.login else self._run_with_gateway
        self.tools.cap = self.cell.limits.tool_calls or None
        async with AsyncExitStack() as stack:
            if self.inputs.server:
                journal = Journal(self.record.journal_path(self.seq))
                self.task_server = self.inputs.server(journal, self.tools, stop)
                stack.push_async_callback(self.task_server.close)
            result = await run(job, stop)
        return self._add_harness_report(result)

    async def _run_with_gateway(self, job: Job, stop: asyncio.Event) -> AttemptResult:
        """Runs the agent behind a gateway of its own. A cell with no model gets none."""
        traffic, gateway = Traffic(), None

        def on_end(ended: JobResult) -> None:
            if gateway:
                gateway.note_end()
            self._save_early(ended, traffic)

        async with AsyncExitStack() as stack:
            if self.cell.model:
                from assay.execution.open_gateway import open_gateway  # aiohttp is slow to import.

                opening = open_gateway(
                    self.record,
                    self.seq,
                    self.prepared.task_files.gold,
                    self.budget,
                    self.clock,
                    stop,
                    self.interrupts,
                    self.tools,
                    self.inputs.scripted_commands,
                )
                gateway = await stack.enter_async_context(opening)
                job, traffic = replace(job, endpoint=gateway.server), gateway.traffic
            if self.task_server:
                job = replace(job, endpoint=self.task_server.beside(job.endpoint))
            job = replace(job, on_end=on_end)
            ended = await run_job(self.prepared.runtime_env, self.scratch, job, stop, self.clock)
        return self._result(ended, traffic)

    async def _run_with_login(self, job: Job, stop: asyncio.Event) -> AttemptResult:
        """Runs the agent on a subscription. No result is saved until `save_and_store`."""
        from assay.execution.logins.session import LoginSession

        runtime_env, clock = self.prepared.runtime_env, self.clock
        session = LoginSession(
            self.record, self.seq, runtime_env, self.budget, clock, stop, self.redactor
        )
        beside = self.task_server.beside if self.task_server else None
        ended, traffic, files = await session.run(job, self.scratch, self.tools, beside)
        return self._result(ended, traffic).with_files(**files)

    def _save_early(self, ended: JobResult, traffic: Traffic) -> None:
        """Saves a first result the moment that the agent ends.

        Clearing the sandbox away and waiting for calls in flight can take minutes, and a kill in
        that time must not lose the run.
        """
        calls = Journal(self.record.journal_path(self.seq)).calls()
        so_far = replace(
            traffic,
            served=sum(call.result == "served" for call in calls),
            largest_call_usd=max((call.worst_case_usd for call in calls), default=Decimal(0)),
        )
        result = self._result(ended, so_far)
        # A call in flight may yet show that the provider had left the agent waiting.
        if result.outcome == "completed" or all(call.result != "sent" for call in calls):
            self._save(result)

    def _result(self, ended: JobResult, traffic: Traffic) -> AttemptResult:
        """Decides the outcome from how the job ended and what the gateway saw."""
        redact, clock = self.redactor, self.clock
        ended = replace(ended, stdout=redact(ended.stdout), stderr=redact(ended.stderr))
        if self.task_server and self.task_server.stop:
            traffic = replace(traffic, stop=self.task_server.stop)
        decided = decide_outcome(
            ended,
            traffic,
            self.cell,
            proven=is_proven(self.record, self.key.cell),
            on_probation=bool(traffic.rejection) and is_on_probation(self.record, self.key),
        )
        agent_began = time.monotonic() - clock.seconds - clock.refunded_seconds
        return replace(
            decided,
            files={"stdout": ended.stdout, "stderr": ended.stderr},
            exit_code=ended.exit_code,
            wall_seconds=round(ended.seconds, 3),
            waiting_seconds=round(clock.refunded_seconds, 3),
            sandbox_seconds=round(agent_began - self.began, 3),
            largest_call_usd=traffic.largest_call_usd,
        )

    def _add_harness_report(self, result: AttemptResult) -> AttemptResult:
        """Adds what the agent program says that it used, as a check on the gateway's count."""
        harness = load_harness(self.cell.harness)
        logs = read_job_files(self.scratch / "home", harness.logs)
        logs = {name: self.redactor(log) for name, log in logs.items()}
        report = harness.report(result.files["stdout"], logs)
        if report == Report():
            return result
        return result.with_files(report=msgspec.json.encode(report))

    async def look_for_wider_cause(self, result: AttemptResult) -> AttemptResult:
        """Finds out whether a failure was part of a full disk or an outage, which will pass."""
        if result.cause in ("machine", "gateway") and find_full_disk(self.record):
            return result.with_cause("disk_full")
        if result.cause == "provider" and await met_an_outage(
            self.record, self.seq, self.budget, self.interrupts
        ):
            return result.with_cause("outage")
        return result

    async def save_and_store(self, result: AttemptResult) -> AttemptResult:
        """Saves the final result, and then stores it as soon as the disk has space."""
        record, saved = self.record, self._save(result)
        while True:
            await wait_for_space(record, self.interrupts, "A finished run")
            try:
                return store_result(record, self.seq, self.scratch, saved)
            except (AssayError, OSError) as error:
                if record.state.attempts[self.seq].finish or not find_full_disk(record):
                    raise AssayError(f"{self.redactor.text(str(error))}\n{_KEPT}") from None

    def _save(self, result: AttemptResult) -> SavedResult:
        snapshot = str(self.prepared.task_files.snapshot.folder)
        saved = SavedResult(result, snapshot, self.cell_files, tuple(self.redactor.tokens))
        save_result(self.scratch, saved)
        return saved


def store_result(record: Record, seq: int, scratch: Path, saved: SavedResult) -> AttemptResult:
    """Takes the agent's work from the workspace, and appends the attempt's `finish` entry.

    Every process of the agent must be dead. If this raises, it can be called again, as `recovery`
    does for a worker that was killed.
    """
    result, redactor = saved.result, Redactor()
    for token in saved.tokens:
        redactor.add(token)
    if not result.interrupted and may_have_been_signalled(scratch):
        result = result.with_cause("interrupted", allocation.ENDED)
    key = record.state.attempts[seq].start.key
    try:
        record.ledger.require_in_place()
        if result.outcome != "infra":
            result = _add_work(record, key, scratch, saved, redactor)
        result = replace(result, note=redactor.text(result.note))
        finish_attempt(record, seq, result)
    except (AssayError, OSError):
        if is_saved(scratch) and not record.state.attempts[seq].finish:
            keep_orphaned_scratch(scratch)
        record.ledger.require_in_place()  # If the ledger has gone, that is the error to show.
        raise
    return result


def _add_work(
    record: Record, key: Key, scratch: Path, saved: SavedResult, redactor: Redactor
) -> AttemptResult:
    """Adds what the task's kind takes from the workspace: a patch, unless it says otherwise."""
    design, result = record.plan.design, saved.result
    left_out = LeftOut(saved.cell_files, load_harness(design.cell_of(key).harness).scratch)
    work = FinishedWork(scratch, result.outcome, saved.open_snapshot(record), left_out, redactor)
    collected = load_kind(design.tasks[key.task].kind).collect(work, record, key)
    if collected.cause:
        result = result.with_cause(collected.cause, collected.note)
    else:
        result = replace(result, note="\n".join(filter(None, (result.note, collected.note))))
    return result.with_files(**collected.blobs)
