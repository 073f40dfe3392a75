"""Meters a job that holds a login, from its program's logs, since its calls cannot be read."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path

from assay.execution.budget import Budget
from assay.execution.logins.tunnel import Tunnel, TunnelLog
from assay.execution.logins.usage import LoggedUsage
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
"""The most agents and subagents that are assumed to have a call in flight at once."""


@dataclass
class LoginMonitor:
    """Runs one job behind a tunnel, and checks its caps and the stop-loss before each request."""

    harness: Harness
    vendor: Subscription
    usage: LoggedUsage
    budget: Budget
    cap_usd: Decimal | None
    retry_seconds: float
    scratch: Path
    clock: Clock
    stopping: asyncio.Event
    reaches_a_model: bool = True
    tools: ToolCount = field(default_factory=ToolCount)
    wrap_endpoint: Callable[[Endpoint], Endpoint] | None = None
    """Adds whatever else the agent may reach to the tunnel's endpoint."""
    stop: Stop | None = None
    asked: bool = False
    """Whether any request went out."""
    unanswered: bool = False
    """Whether the logs have had no call since the last request."""
    silent_seconds: float = 0.0
    """How long the tunnel had been quiet when the job ended, if an answer was still due."""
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
        self._backoff = Backoff(self.retry_seconds)
        endpoint = (
            self.wrap_endpoint(self._tunnel.endpoint)
            if self.wrap_endpoint
            else self._tunnel.endpoint
        )
        job, result = replace(job, endpoint=endpoint), None
        try:
            result = await run_job(runtime_env, self.scratch, job, self.stopping, self.clock)
            return result
        finally:
            await self._tunnel.close()
            self._settle(result)

    @property
    def may_be_unanswered(self) -> bool:
        """Whether the last request may have had no answer.

        A call that is logged late looks like the answer to the request after it.
        """
        return self.unanswered or self._overdue

    async def admit(self) -> bool:
        """Returns whether the next request may go out. If it may not, the job is stopped."""
        if not self.reaches_a_model:
            return True
        began, served = time.monotonic(), self.usage.served
        async with self._one_at_a_time:
            try:
                await self._check(began)
            except Stop as stop:
                self._end(stop)
            except OSError as error:  # spend that cannot be recorded must not be made
                self._end(Stop("machine", str(error)))
        if self.usage.served > served:  # or an agent could stop its clock with idle requests
            self.clock.refund(began, time.monotonic())
        self._backoff = Backoff(self.retry_seconds)
        return not self.stopping.is_set()

    async def try_again(self, since: float, said: str) -> bool:
        """Waits, off the agent's clock, to connect again. Returns False on giving up."""
        wait = self._backoff.next_wait(None)
        self.clock.refund(since, time.monotonic() + (wait or 0))
        if wait is None:
            note = f"The vendor cannot be reached: {said}."
            self._end(Stop("unreachable", note))
            return False
        await asyncio.sleep(wait)
        return True

    async def _check(self, began: float) -> None:
        """Reads the logs, and then reserves the next call or raises Stop."""
        self._read_logs()
        while self._awaits_a_logged_call and time.monotonic() < began + _FLUSH_SECONDS:
            await asyncio.sleep(0.05)
            self._read_logs()
        self._overdue = self._awaits_a_logged_call
        if self.usage.drift:
            raise Stop("drift", self.usage.drift)
        if self.cap_usd is not None and self.usage.against_cap_usd >= self.cap_usd:
            raise Stop("run_cap")
        self.tools.by_model = self.usage.tool_calls
        self.tools.check()
        needed_usd = self.usage.logged_usd + self._unlogged_usd
        if not (
            self.budget.cover(needed_usd) or await self.budget.wait_to_cover(self.clock, needed_usd)
        ):
            raise Stop("stop_loss")
        if not self.stopping.is_set():
            self.usage.expect_unlogged(self._unlogged_usd)
            self.asked = self.unanswered = True

    def _read_logs(self, stdout: bytes = b"") -> dict[str, bytes]:
        logs, served = read_job_files(self.scratch / "home", self.harness.logs), self.usage.served
        self.usage.add_calls(self.vendor.calls(stdout, logs), self.scratch.name)
        self._agents = max(self._agents, sum(name.endswith(".jsonl") for name in logs))
        if self.usage.served > served:
            self.unanswered, self._bytes_when_logged = False, self._tunnel.sent_bytes
        return logs

    def _settle(self, result: JobResult | None) -> None:
        """Reads the logs for the last time, and charges for any call that they may lack."""
        stdout = result.stdout if result else b""
        logs = self._read_logs(stdout)
        stated = self.harness.report(stdout, logs).usage
        in_total = self.usage.add_total(stated, self.scratch.name)
        failure = self.vendor.failure(stdout)
        if failure and failure.status and self.may_be_unanswered and result and not result.limit:
            in_flight = False  # a refusal is not billed
        elif result and not result.limit and self._has_finished(stdout):
            in_flight = self._awaits_a_logged_call and not in_total
        else:
            in_flight = self.may_be_unanswered or self._agents > 1
        self.usage.settle_unlogged(self._unlogged_usd if in_flight else None)
        self.silent_seconds = self._tunnel.quiet_seconds if self._awaits_a_logged_call else 0.0

    def _has_finished(self, stdout: bytes) -> bool:
        return not self.harness.failed(stdout) or self.harness.used_all_turns(stdout)

    @property
    def _awaits_a_logged_call(self) -> bool:
        return self.unanswered and self._tunnel.sent_a_prompt

    @property
    def _unlogged_usd(self) -> Decimal:
        """The most that the calls which are not yet in the logs can cost.

        That is one worst-case call for each agent and subagent, since their traffic cannot be read.
        """
        unlogged_bytes = self._tunnel.sent_bytes - self._bytes_when_logged
        return min(self._agents, _MOST_AGENTS) * self.usage.worst_call_usd(unlogged_bytes)

    def _end(self, stop: Stop) -> None:
        if not self.stopping.is_set():
            self.stop = stop
            self.stopping.set()
