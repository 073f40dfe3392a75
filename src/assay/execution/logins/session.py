"""Runs an attempt's agent with a login, and tells the vendor's trouble from the agent's."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import msgspec

from assay.common.network import trusted_certificates
from assay.execution.budget import Budget
from assay.execution.logins.monitor import LoginMonitor
from assay.execution.logins.pool import LoginPool
from assay.execution.logins.tunnel import TunnelLog
from assay.execution.logins.usage import LoggedUsage
from assay.execution.logins.vendors import SUBSCRIPTIONS
from assay.execution.logins.vendors.base import CallFailure, LoginCredential, Unusable
from assay.execution.redaction import Redactor
from assay.gateway.failures import Fault, classify, describe_rate_limit, rate_limit_of
from assay.gateway.journal import Journal
from assay.gateway.tool_count import ToolCount
from assay.gateway.traffic import Rejection, Stop, Traffic
from assay.harnesses import load_harness
from assay.record.causes import CAUSES
from assay.record.store import Record
from assay.sandboxes.clock import Clock
from assay.sandboxes.connections import Endpoint
from assay.sandboxes.jobs import Job, JobResult, RuntimeEnvironment
from assay.sandboxes.scratch import new_scratch
from assay.study.config.setup_files import IN_HOME

_TRIAL_PROMPT = b"Use no tool, and reply with one word: OK\n"
_TRIAL_SECONDS = 120
_COSTLY_RETRIES = 3
"""With this many retries, a timeout is not the agent's, since the program retries on its clock."""


class LoginSession:
    """Runs one attempt on a subscription, in the place of a gateway."""

    def __init__(
        self,
        record: Record,
        seq: int,
        runtime_env: RuntimeEnvironment,
        budget: Budget,
        clock: Clock,
        stop: asyncio.Event,
        redactor: Redactor,
    ) -> None:
        self._cell = cell = record.plan.design.cell_of(record.state.attempts[seq].start.key)
        assert cell.login and cell.model
        self._record, self._runtime_env, self._budget = record, runtime_env, budget
        self._clock, self._stop, self._redactor = clock, stop, redactor
        self._vendor = SUBSCRIPTIONS[cell.harness]
        self._pool = LoginPool(record, cell.login, self._vendor)
        journal, price = Journal(record.journal_path(seq)), record.plan.prices[cell.model]
        self._usage = LoggedUsage(cell, price, self._vendor, journal, redactor)
        self._tunnel_log = TunnelLog()

    async def run(
        self,
        job: Job,
        scratch: Path,
        tools: ToolCount,
        wrap_endpoint: Callable[[Endpoint], Endpoint] | None,
    ) -> tuple[JobResult, Traffic, dict[str, bytes]]:
        """Runs the agent, and returns its result, its traffic and the files to store."""
        job, traffic = self._vendor.through_tunnel(job, trusted_certificates()), Traffic()
        result = JobResult(None, "stopped", 0.0, b"", b"")
        try:
            credential = await self._choose(job)
            monitor = replace(
                self._new_monitor(scratch, self._clock, self._stop),
                tools=tools,
                wrap_endpoint=wrap_endpoint,
            )
            result = await monitor.run(
                self._runtime_env,
                _log_in(job, credential, scratch),
                self._vendor.hosts,
                self._tunnel_log,
            )
            await self._judge(job, credential, monitor, result, traffic)
        except Stop as stop:
            traffic.stop = stop
            # Otherwise a stop that comes after the time is up changes nothing.
            if CAUSES[stop.cause].fault != "agent":
                result = replace(result, limit="stopped")
        traffic.served, traffic.largest_call_usd = self._usage.served, self._usage.worst_call_usd()
        return result, traffic, {"tunnel": self._redactor(msgspec.json.encode(self._tunnel_log))}

    async def _choose(self, job: Job) -> LoginCredential:
        """Returns the first usable credential, renewed if need be, or raises Stop."""
        while source := self._pool.next_source():
            credential = self._read(source)
            try:
                await self._vendor.renew(
                    source, self._record.study.root, self._trial_job(job), self._run_without_agent
                )
            except Unusable as error:
                self._pool.set_aside(credential, str(error))
            else:
                self._usage.credential = self._pool.label(source)
                return self._read(source)
        raise self._pool.stop()

    def _read(self, source: str) -> LoginCredential:
        credential = self._pool.read(source)
        for token in credential.tokens:
            self._redactor.add(token)
        return credential

    async def _judge(
        self,
        job: Job,
        credential: LoginCredential,
        monitor: LoginMonitor,
        result: JobResult,
        traffic: Traffic,
    ) -> None:
        """Works out why the agent ended. Raises Stop, or notes in `traffic` what it found."""
        if self._usage.drift:
            raise Stop("drift", self._usage.drift)
        finished = result.exit_code == 0 and not monitor.harness.failed(result.stdout)
        if monitor.stop and not finished:
            raise monitor.stop
        if finished or result.limit not in (None, "time"):
            return
        if self._tunnel_log.hosts.keys() & self._vendor.hosts and not monitor.asked:
            note = (
                f"{self._cell.harness} does not trust {self._vendor.hosts[0]}. "
                "Set SSL_CERT_FILE to a file of the certificates that this machine should trust."
            )
            raise Stop("setup", note)
        # An agent can forge what its program says, but that program must have asked the vendor.
        failure = self._vendor.failure(result.stdout) if monitor.may_be_unanswered else None
        if failure and (fault := _fault(failure)) not in ("account", "transient"):
            traffic.rejection = Rejection(fault, failure.said[:500])
        elif failure:
            if fault == "account":
                await self._confirm(job, credential)
            if kind := rate_limit_of(failure.status or 500, failure.said):
                raise Stop("rate_limit", describe_rate_limit(kind, failure.said[:500]))
            raise Stop("provider", f"The vendor keeps failing: {failure.said[:500]}")
        if result.limit == "time":
            # The tunnel cannot read on to see whether an answer comes, so only a long wait counts.
            if monitor.silent_seconds > self._cell.limits.wall_seconds / 2:
                traffic.unanswered_seconds = monitor.silent_seconds
            statuses = self._vendor.retries(result.stdout)
            if statuses.count(429) >= _COSTLY_RETRIES:
                said = "Its retries used up the agent's time."
                raise Stop("rate_limit", describe_rate_limit("passing", said))
            if len(statuses) >= _COSTLY_RETRIES:
                raise Stop("provider", "The vendor's failures used up the agent's time.")

    async def _confirm(self, job: Job, credential: LoginCredential) -> None:
        """Tests a credential that seems to be refused, and sets it aside if it is.

        The test is a fresh run of the program, because an agent can forge what its own run says.
        """
        result = await self._run_without_agent(self._trial_job(job), self._vendor.hosts, credential)
        failure = self._vendor.failure(result.stdout)
        if failure and _fault(failure) == "account":
            said = self._redactor.text(failure.said)[:500]
            self._pool.set_aside(credential, said, failure.resets_at)
            raise self._pool.stop(said)

    def _trial_job(self, job: Job) -> Job:
        """Returns the job with a prompt that needs one short call, and with no retries."""
        files = job.files | {"prompt.md": _TRIAL_PROMPT}
        trial = Job(job.argv, job.limits, _TRIAL_SECONDS, job.env, files, job.stdin, job.mounts)
        return self._vendor.without_retries(trial)

    async def _run_without_agent(
        self, job: Job, hosts: tuple[str, ...], credential: LoginCredential | None = None
    ) -> JobResult:
        """Runs the vendor's program in a fresh sandbox that no agent has touched.

        No interrupt cuts it short, since a token that is half renewed is lost.
        """
        with new_scratch() as scratch:
            for path, digest in self._cell.add_files.items():  # its certificates may be among them
                place = f"home/{path[2:]}" if path.startswith(IN_HOME) else f"workspace/{path}"
                _put(scratch / place, self._record.setup_file(digest))
            monitor = replace(self._new_monitor(scratch, Clock(), asyncio.Event()), cap_usd=None)
            job = _log_in(job, credential, scratch) if credential else job
            monitor.reaches_a_model = credential is not None
            result = await monitor.run(self._runtime_env, job, hosts, self._tunnel_log)
        if monitor.stop:
            raise monitor.stop
        return result

    def _new_monitor(self, scratch: Path, clock: Clock, stop: asyncio.Event) -> LoginMonitor:
        cell = self._cell
        return LoginMonitor(
            load_harness(cell.harness),
            self._vendor,
            self._usage,
            self._budget,
            cell.limits.run_usd,
            self._record.operations.providers[cell.provider].retry_seconds,
            scratch,
            clock,
            stop,
        )


def _fault(failure: CallFailure) -> Fault:
    return "account" if failure.limited else classify(failure.status or 500, failure.said)


def _log_in(job: Job, credential: LoginCredential, scratch: Path) -> Job:
    for path, content in credential.home.items():
        _put(scratch / "home" / path, content)
    return replace(job, env=job.env | credential.env)


def _put(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
