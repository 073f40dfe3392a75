"""An attempt's life: record its start, stage, run the agent, take its patch, record its finish."""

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
from assay.execution.corpus_server import CorpusServer
from assay.execution.disk_space import lacks_room, wait_for_room
from assay.execution.endings import (
    Ended,
    has_ended,
    keep_workspace,
    note_ending,
    store_ending,
)
from assay.execution.evidence_inputs import EvidenceInputs, evidence_inputs_for
from assay.execution.finishing import Conclusion, Remains
from assay.execution.jobs import Interrupts
from assay.execution.outages import met_an_outage
from assay.execution.outcomes import conclude, conclude_mishap
from assay.execution.probation import is_on_probation, is_proven
from assay.execution.redaction import Redactor
from assay.gateway.journal import Journal
from assay.gateway.tool_count import ToolCount
from assay.gateway.traffic import Traffic
from assay.grading.runner import PreparedTask
from assay.harnesses import load_harness
from assay.harnesses.base import PROGRAM, PROMPT, Setting
from assay.record.reports import Report
from assay.record.store import Record
from assay.sandboxes.base import Mount
from assay.sandboxes.clock import Clock
from assay.sandboxes.interpreter import python_for
from assay.sandboxes.job_files import read_job_files
from assay.sandboxes.scratch import new_scratch
from assay.sandboxes.session import Ending, Job, run_job
from assay.study.keys import Key
from assay.study.plan import Plan
from assay.tasks.suite import Suite
from assay.workspaces.cell_files import apply_cell_files

_KEPT = "A finished run is kept. Put that right, and run the same command to store it."


async def run_attempt(
    record: Record, suite: Suite, key: Key, budget: Budget, interrupts: Interrupts
) -> Conclusion:
    prepared, evidence_inputs = (
        suite.prepared(key.task),
        evidence_inputs_for(record, suite, key) if key.part else None,
    )
    prompt = evidence_inputs.prompt if evidence_inputs else suite.prompt(key.task)
    job = _job(record.plan, key, prompt, prepared.runtime_env.workdirs[0])
    job = evidence_inputs.adapt(job) if evidence_inputs else job
    with new_scratch() as scratch:
        seq = start_attempt(record, key)
        attempt = _Attempt(record, key, seq, scratch, prepared, budget, interrupts, evidence_inputs)
        try:
            attempt.stage()
            conclusion = await attempt.run_agent(job)
        except (AssayError, OSError) as error:
            if has_ended(record, seq):
                raise AssayError(f"{error}\n{_KEPT}") from None
            conclusion = conclude_mishap(error, interrupted=interrupts.happened)
        if conclusion.cause in ("machine", "gateway") and lacks_room(record):
            conclusion = Conclusion.of("disk_full", conclusion.note)
        if conclusion.cause == "provider" and await met_an_outage(record, seq, budget, interrupts):
            conclusion = Conclusion.of("outage", conclusion.note)
        return await attempt.finish(conclusion)


def _job(plan: Plan, key: Key, prompt: bytes, workdir: str) -> Job:
    cell, pinned_environment = plan.design.cell_of(key), plan.pinned_environment(key.task)
    harness = load_harness(cell.harness)
    python, _ = python_for(pinned_environment)
    api = plan.design.apis.get(cell.provider)
    client = plan.clients.get(key.cell)
    launch = harness.launch(Setting(cell, api, key.task, python, workdir, client))
    mounts: tuple[Mount, ...] = ()
    if program := plan.programs.get(key.cell):
        mounts = (
            Mount(harness.package(program.version, pinned_environment.platform).folder, PROGRAM),
        )
    files = launch.files | {"prompt.md": prompt}
    return Job(
        launch.argv,
        cell.limits,
        cell.limits.wall_seconds,
        cell.env | launch.env,
        files,
        PROMPT,
        mounts,
    )


@dataclass
class _Attempt:
    record: Record
    key: Key
    seq: int
    scratch: Path
    prepared: PreparedTask
    budget: Budget
    interrupts: Interrupts
    evidence_inputs: EvidenceInputs | None
    """Of a packet or a synthesis."""
    remains: Remains = field(default_factory=Remains)
    redactor: Redactor = field(default_factory=Redactor)
    """Of the tokens that entered the sandbox. Only a login's do."""
    furnished: frozenset[bytes] = frozenset()
    tools: ToolCount = field(default_factory=ToolCount)
    desk: CorpusServer | None = None
    began: float = field(default_factory=time.monotonic)

    def stage(self) -> None:
        record, workspace = self.record, self.scratch / "workspace"
        cell = record.plan.design.cell_of(self.key)
        keep_workspace(record, self.seq, self.scratch)
        snapshot, home = self.prepared.task_files.snapshot, self.scratch / "home"
        snapshot.stage(workspace)
        added = {path: record.setup_file(it) for path, it in cell.add_files.items()}
        self.furnished = apply_cell_files(snapshot, workspace, home, added, cell.remove_files)
        if self.evidence_inputs:
            self.evidence_inputs.stage(self.scratch)

    async def run_agent(self, job: Job) -> Conclusion:
        cell, scratch = self.record.plan.design.cell_of(self.key), self.scratch
        clock, stop = Clock(), self.interrupts.new_event()
        run = self._run_with_login if cell.login else self._run_with_gateway
        self.tools.cap = cell.limits.tool_calls or None
        async with AsyncExitStack() as stack:
            if self.evidence_inputs and (corpus := self.evidence_inputs.corpus) is not None:
                journal = Journal(self.record.journal_path(self.seq))
                self.desk = CorpusServer(corpus, journal, self.tools, stop)
                stack.push_async_callback(self.desk.close)
            ending, traffic, files = await run(job, scratch, clock, stop)
        redact = self.redactor
        ending = replace(ending, stdout=redact(ending.stdout), stderr=redact(ending.stderr))
        self.remains = self._remains(ending, traffic, clock, files)
        harness = load_harness(cell.harness)
        logs = read_job_files(scratch / "home", harness.logs)
        report = harness.report(ending.stdout, {name: redact(log) for name, log in logs.items()})
        if report != Report():
            self.remains.files["report"] = msgspec.json.encode(report)
        return self._conclude(ending, traffic)

    async def finish(self, conclusion: Conclusion) -> Conclusion:
        """If this raises, the attempt stays open, for the next invocation to finish."""
        record, ended = self.record, self._ended(conclusion, self.remains)
        note_ending(self.scratch, ended)
        while True:
            await wait_for_room(record, self.interrupts, "A finished run")
            try:
                return store_ending(record, self.seq, self.scratch, ended)
            except (AssayError, OSError) as error:
                if record.state.attempts[self.seq].finish or not lacks_room(record):
                    raise AssayError(f"{self.redactor.text(str(error))}\n{_KEPT}") from None

    def _note_at_once(self, traffic: Traffic, clock: Clock, ending: Ending) -> None:
        """Before the sandbox is cleared away, and before the gateway has summed up."""
        calls = Journal(self.record.journal_path(self.seq)).calls()
        traffic = replace(
            traffic,
            served=sum(call.result == "served" for call in calls),
            largest_call_usd=max((call.worst_case_usd for call in calls), default=Decimal(0)),
        )
        conclusion = self._conclude(ending, traffic)
        # A call in flight may yet show that the provider had left the agent waiting.
        if conclusion.outcome == "completed" or all(call.result != "sent" for call in calls):
            remains = self._remains(ending, traffic, clock, {})
            note_ending(self.scratch, self._ended(conclusion, remains))

    def _remains(
        self, ending: Ending, traffic: Traffic, clock: Clock, files: dict[str, bytes]
    ) -> Remains:
        agent_began = time.monotonic() - clock.seconds - clock.refunded_seconds
        return Remains(
            ending.exit_code,
            round(ending.seconds, 3),
            traffic.largest_call_usd,
            {"stdout": ending.stdout, "stderr": ending.stderr} | files,
            round(clock.refunded_seconds, 3),
            round(agent_began - self.began, 3),
        )

    def _conclude(self, ending: Ending, traffic: Traffic) -> Conclusion:
        if self.desk and self.desk.stop:
            traffic = replace(traffic, stop=self.desk.stop)
        record, key = self.record, self.key
        return conclude(
            ending,
            traffic,
            record.plan.design.cell_of(key),
            proven=is_proven(record, key.cell),
            on_probation=bool(traffic.rejection) and is_on_probation(record, key),
        )

    def _ended(self, conclusion: Conclusion, remains: Remains) -> Ended:
        snapshot = str(self.prepared.task_files.snapshot.folder)
        return Ended(conclusion, remains, snapshot, self.furnished, tuple(self.redactor.tokens))

    async def _run_with_gateway(
        self, job: Job, scratch: Path, clock: Clock, stop: asyncio.Event
    ) -> tuple[Ending, Traffic, dict[str, bytes]]:
        traffic, gateway = Traffic(), None

        def on_end(ending: Ending) -> None:
            if gateway:
                gateway.note_end()
            self._note_at_once(traffic, clock, ending)

        async with AsyncExitStack() as stack:
            if self.record.plan.design.cell_of(self.key).model:
                from assay.execution.open_gateway import open_gateway  # aiohttp is slow to import

                door = open_gateway(
                    self.record,
                    self.seq,
                    self.prepared.task_files.gold,
                    self.budget,
                    clock,
                    stop,
                    self.interrupts,
                    self.tools,
                    self.evidence_inputs.play if self.evidence_inputs else None,
                )
                gateway = await stack.enter_async_context(door)
                job, traffic = replace(job, door=gateway.server), gateway.traffic
            job = replace(job, door=self.desk.beside(job.door)) if self.desk else job
            job = replace(job, on_end=on_end)
            ending = await run_job(self.prepared.runtime_env, scratch, job, stop, clock)
        return ending, traffic, {}

    async def _run_with_login(
        self, job: Job, scratch: Path, clock: Clock, stop: asyncio.Event
    ) -> tuple[Ending, Traffic, dict[str, bytes]]:
        from assay.execution.logins.session import LoginSession

        runtime_env = self.prepared.runtime_env
        door = LoginSession(
            self.record, self.seq, runtime_env, self.budget, clock, stop, self.redactor
        )
        return await door.run(job, scratch, self.tools, self.desk.beside if self.desk else None)
