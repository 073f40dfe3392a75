"""Runs an attempt's agent with a login, and tells the vendor's trouble from the agent's."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import msgspec

from assay.common.network import trusted_certificates
from assay.execution.budget import Budget
from assay.execution.logins.monitor import Watch
from assay.execution.logins.pool import Pool
from assay.execution.logins.tunnel import TunnelLog
from assay.execution.logins.usage import Tally
from assay.execution.logins.vendors import SUBSCRIPTIONS
from assay.execution.logins.vendors.base import Credential, Failure, Unusable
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
"""The program's own are on the agent's clock. With so many, a timeout is not the agent's."""


class LoginSession:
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
        self._record, self._venue, self._budget = record, runtime_env, budget
        self._clock, self._stop, self._redactor = clock, stop, redactor
        self._vendor = SUBSCRIPTIONS[cell.harness]
        self._pool = Pool(record, cell.login, self._vendor)
        journal, price = Journal(record.journal_path(seq)), record.plan.prices[cell.model]
        self._tally = Tally(cell, price, self._vendor, journal, redactor)
        self._tunnel_log = TunnelLog()

    async def run(
        self,
        job: Job,
        scratch: Path,
        tools: ToolCount,
        widen: Callable[[Endpoint], Endpoint] | None,
    ) -> tuple[JobResult, Traffic, dict[str, bytes]]:
        job, traffic = self._vendor.through_tunnel(job, trusted_certificates()), Traffic()
        ending = JobResult(None, "stopped", 0.0, b"", b"")
        try:
            credential = await self._choose(job)
            watch = replace(self._watch(scratch, self._clock, self._stop), tools=tools, widen=widen)
            ending = await watch.run(
                self._venue, _log_in(job, credential, scratch), self._vendor.hosts, self._tunnel_log
            )
            await self._judge(job, credential, watch, ending, traffic)
        except Stop as stop:
            traffic.stop = stop
            # Otherwise a stop that comes after the time is up changes nothing.
            if CAUSES[stop.cause].fault != "agent":
                ending = replace(ending, limit="stopped")
        traffic.served, traffic.largest_call_usd = self._tally.served, self._tally.worst_call_usd()
        return ending, traffic, {"tunnel": self._redactor(msgspec.json.encode(self._tunnel_log))}

    async def _choose(self, job: Job) -> Credential:
        while source := self._pool.next_source():
            credential = self._read(source)
            try:
                await self._vendor.renew(
                    source, self._record.study.root, self._trial(job), self._errand
                )
            except Unusable as error:
                self._pool.set_aside(credential, str(error))
            else:
                self._tally.credential = self._pool.label(source)
                return self._read(source)
        raise self._pool.stop()

    def _read(self, source: str) -> Credential:
        credential = self._pool.read(source)
        for token in credential.tokens:
            self._redactor.add(token)
        return credential

    async def _judge(
        self, job: Job, credential: Credential, watch: Watch, ending: JobResult, traffic: Traffic
    ) -> None:
        """Raises Stop, or notes in `traffic` what the outcome may depend on."""
        if self._tally.drift:
            raise Stop("drift", self._tally.drift)
        finished = ending.exit_code == 0 and not watch.harness.failed(ending.stdout)
        if watch.stop and not finished:
            raise watch.stop
        if finished or ending.limit not in (None, "time"):
            return
        if self._tunnel_log.hosts.keys() & self._vendor.hosts and not watch.asked:
            note = (
                f"{self._cell.harness} does not trust {self._vendor.hosts[0]}. "
                "Set SSL_CERT_FILE to a file of the certificates that this machine should trust."
            )
            raise Stop("setup", note)
        # An agent can forge what its program says, but that program must have asked the vendor.
        failure = self._vendor.failure(ending.stdout) if watch.may_be_unanswered else None
        if failure and (fault := _fault(failure)) not in ("account", "transient"):
            traffic.rejection = Rejection(fault, failure.said[:500])
        elif failure:
            if fault == "account":
                await self._confirm(job, credential)
            if kind := rate_limit_of(failure.status or 500, failure.said):
                raise Stop("rate_limit", describe_rate_limit(kind, failure.said[:500]))
            raise Stop("provider", f"The vendor keeps failing: {failure.said[:500]}")
        if ending.limit == "time":
            # The tunnel cannot read on to see whether an answer comes, so only a long wait counts.
            if watch.silent_seconds > self._cell.limits.wall_seconds / 2:
                traffic.unanswered_seconds = watch.silent_seconds
            statuses = self._vendor.retries(ending.stdout)
            if statuses.count(429) >= _COSTLY_RETRIES:
                said = "Its retries used up the agent's time."
                raise Stop("rate_limit", describe_rate_limit("passing", said))
            if len(statuses) >= _COSTLY_RETRIES:
                raise Stop("provider", "The vendor's failures used up the agent's time.")

    async def _confirm(self, job: Job, credential: Credential) -> None:
        """A credential is set aside only on the word of a program that no agent has been near."""
        ending = await self._errand(self._trial(job), self._vendor.hosts, credential)
        failure = self._vendor.failure(ending.stdout)
        if failure and _fault(failure) == "account":
            said = self._redactor.text(failure.said)[:500]
            self._pool.set_aside(credential, said, failure.resets_at)
            raise self._pool.stop(said)

    def _trial(self, job: Job) -> Job:
        files = job.files | {"prompt.md": _TRIAL_PROMPT}
        trial = Job(job.argv, job.limits, _TRIAL_SECONDS, job.env, files, job.stdin, job.mounts)
        return self._vendor.without_retries(trial)

    async def _errand(
        self, job: Job, hosts: tuple[str, ...], credential: Credential | None = None
    ) -> JobResult:
        """No interrupt cuts it short: a token that is half renewed is lost."""
        with new_scratch() as scratch:
            for path, digest in self._cell.add_files.items():  # its certificates may be among them
                place = f"home/{path[2:]}" if path.startswith(IN_HOME) else f"workspace/{path}"
                _put(scratch / place, self._record.setup_file(digest))
            watch = replace(self._watch(scratch, Clock(), asyncio.Event()), cap_usd=None)
            job = _log_in(job, credential, scratch) if credential else job
            watch.reaches_a_model = credential is not None
            ending = await watch.run(self._venue, job, hosts, self._tunnel_log)
        if watch.stop:
            raise watch.stop
        return ending

    def _watch(self, scratch: Path, clock: Clock, stop: asyncio.Event) -> Watch:
        cell = self._cell
        return Watch(
            load_harness(cell.harness),
            self._vendor,
            self._tally,
            self._budget,
            cell.limits.run_usd,
            self._record.operations.providers[cell.provider].retry_seconds,
            scratch,
            clock,
            stop,
        )


def _fault(failure: Failure) -> Fault:
    return "account" if failure.limited else classify(failure.status or 500, failure.said)


def _log_in(job: Job, credential: Credential, scratch: Path) -> Job:
    for path, content in credential.home.items():
        _put(scratch / "home" / path, content)
    return replace(job, env=job.env | credential.env)


def _put(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
