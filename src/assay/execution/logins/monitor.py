"""Watches a sandbox that holds a login. Before each request it reads the logs, and may stop it."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path

from assay.execution.budget import Budget
from assay.execution.logins.tunnel import Tunnel, TunnelLog
from assay.execution.logins.usage import Tally
from assay.execution.logins.vendors.base import Subscription
from assay.gateway.failures import Backoff
from assay.gateway.tool_count import ToolCount
from assay.gateway.traffic import Stop
from assay.harnesses.base import Harness
from assay.sandboxes.clock import Clock
from assay.sandboxes.connections import Endpoint
from assay.sandboxes.job_files import read_job_files
from assay.sandboxes.jobs import Job, JobResult, RuntimeEnvironment
from assay.sandboxes.session import run_job

_FLUSH_SECONDS = 0.5
"""The longest wait for the last call to show in the logs. Claude Code writes them in batches."""
_MOST_AGENTS = 8
"""That are taken to have a call in flight at once."""


@dataclass
class Watch:
    harness: Harness
    vendor: Subscription
    tally: Tally
    budget: Budget
    cap_usd: Decimal | None
    retry_seconds: float
    scratch: Path
    clock: Clock
    stopping: asyncio.Event
    reaches_a_model: bool = True
    tools: ToolCount = field(default_factory=ToolCount)
    widen: Callable[[Endpoint], Endpoint] | None = None
    """Puts whatever else the agent may reach beside the tunnel."""
    stop: Stop | None = None
    asked: bool = False
    """Whether any request went out."""
    unanswered: bool = False
    """Whether the logs have had no call since the last request."""
    silent_seconds: float = 0.0
    _overdue: bool = False
    """Whether the last request came before the logs had the call before it."""
    _agents: int = 1
    _bytes_when_logged: int = 0
    _one_at_a_time: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def run(
        self,
        runtime_env: RuntimeEnvironment,
        job: Job,
        hosts: tuple[str, ...],
        tunnel_log: TunnelLog,
    ) -> JobResult:
        self._tunnel = Tunnel(hosts, self, tunnel_log)
        self._patience = Backoff(self.retry_seconds)
        door = self.widen(self._tunnel.endpoint) if self.widen else self._tunnel.endpoint
        job, ending = replace(job, door=door), None
        try:
            ending = await run_job(runtime_env, self.scratch, job, self.stopping, self.clock)
            return ending
        finally:
            await self._tunnel.close()
            self._settle(ending)

    @property
    def may_be_unanswered(self) -> bool:
        """A call that is logged late looks like the answer to the request after it."""
        return self.unanswered or self._overdue

    async def admit(self) -> bool:
        if not self.reaches_a_model:
            return True
        began, served = time.monotonic(), self.tally.served
        async with self._one_at_a_time:
            try:
                await self._check(began)
            except Stop as stop:
                self._end(stop)
            except OSError as error:  # spend that cannot be recorded must not be made
                self._end(Stop("machine", str(error)))
        if self.tally.served > served:  # or an agent could stop its clock with idle requests
            self.clock.refund(began, time.monotonic())
        self._patience = Backoff(self.retry_seconds)
        return not self.stopping.is_set()

    async def try_again(self, since: float, said: str) -> bool:
        wait = self._patience.next_wait(None)
        self.clock.refund(since, time.monotonic() + (wait or 0))
        if wait is None:
            note = f"The vendor cannot be reached: {said}."
            self._end(Stop("unreachable", note))
            return False
        await asyncio.sleep(wait)
        return True

    async def _check(self, began: float) -> None:
        self._read_logs()
        while self._owes_a_call and time.monotonic() < began + _FLUSH_SECONDS:
            await asyncio.sleep(0.05)
            self._read_logs()
        self._overdue = self._owes_a_call
        if self.tally.drift:
            raise Stop("drift", self.tally.drift)
        if self.cap_usd is not None and self.tally.against_cap_usd >= self.cap_usd:
            raise Stop("run_cap")
        self.tools.by_model = self.tally.tool_calls
        self.tools.check()
        needed_usd = self.tally.logged_usd + self._unlogged_usd
        if not (
            self.budget.cover(needed_usd) or await self.budget.wait_to_cover(self.clock, needed_usd)
        ):
            raise Stop("stop_loss")
        if not self.stopping.is_set():
            self.tally.expect_unlogged(self._unlogged_usd)
            self.asked = self.unanswered = True

    def _read_logs(self, stdout: bytes = b"") -> dict[str, bytes]:
        logs, served = read_job_files(self.scratch / "home", self.harness.logs), self.tally.served
        self.tally.take(self.vendor.calls(stdout, logs), self.scratch.name)
        self._agents = max(self._agents, sum(name.endswith(".jsonl") for name in logs))
        if self.tally.served > served:
            self.unanswered, self._bytes_when_logged = False, self._tunnel.sent_bytes
        return logs

    def _settle(self, ending: JobResult | None) -> None:
        stdout = ending.stdout if ending else b""
        logs = self._read_logs(stdout)
        stated = self.harness.report(stdout, logs).usage
        in_total = self.tally.take_total(stated, self.scratch.name)
        failure = self.vendor.failure(stdout)
        if failure and failure.status and self.may_be_unanswered and ending and not ending.limit:
            in_flight = False  # a refusal is not billed
        elif ending and not ending.limit and self._has_finished(stdout):
            in_flight = self._owes_a_call and not in_total
        else:
            in_flight = self.may_be_unanswered or self._agents > 1
        self.tally.settle_unlogged(self._unlogged_usd if in_flight else None)
        self.silent_seconds = self._tunnel.quiet_seconds if self._owes_a_call else 0.0

    def _has_finished(self, stdout: bytes) -> bool:
        return not self.harness.failed(stdout) or self.harness.used_all_turns(stdout)

    @property
    def _owes_a_call(self) -> bool:
        return self.unanswered and self._tunnel.sent_a_prompt

    @property
    def _unlogged_usd(self) -> Decimal:
        unlogged_bytes = self._tunnel.sent_bytes - self._bytes_when_logged
        return min(self._agents, _MOST_AGENTS) * self.tally.worst_call_usd(unlogged_bytes)

    def _end(self, stop: Stop) -> None:
        if not self.stopping.is_set():
            self.stop = stop
            self.stopping.set()
