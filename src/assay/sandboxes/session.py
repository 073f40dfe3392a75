"""Runs one job in a fresh sandbox. This is the worker's side of the relay."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from assay.sandboxes import relay, suspensions
from assay.sandboxes.base import (
    Box,
    DiskFull,
    EngineDown,
    ExceededLimit,
    ExitDiagnosis,
    SandboxError,
    SandboxLost,
    SandboxSpec,
)
from assay.sandboxes.clock import Clock
from assay.sandboxes.connections import Connections
from assay.sandboxes.jobs import (
    Job,
    JobResult,
    Limit,
    RuntimeEnvironment,
    encode_job,
    prepare_service_workspace,
    specify_sandbox,
)
from assay.sandboxes.limits.disk import disk_bytes, until_over
from assay.sandboxes.limits.output import OutputBuffer
from assay.sandboxes.scratch import is_full

BROKE_SANDBOX = -1
"""The exit code of a job that brought down its own sandbox."""
ENGINE_SECONDS = 120
"""Assay waits this long for an engine that is restarting."""
_START_SECONDS = 120
_POLL_SECONDS = 0.2
_WATCH_SECONDS = 2
_SIGKILLED = 137

T = TypeVar("T")


async def run_job(
    runtime_env: RuntimeEnvironment,
    scratch: Path,
    job: Job,
    stop: asyncio.Event,
    clock: Clock | None = None,
) -> JobResult:
    """Run `job` on `scratch`/workspace. When this returns or raises, all its processes are dead.

    An agent brings its own `clock`, and is stopped for as long as this process is suspended.
    Any other job runs on, but a suspension does not count against its time either.
    """
    cancelled = asyncio.Event()
    with suspensions.watching():
        running = asyncio.create_task(_run(runtime_env, scratch, job, (stop, cancelled), clock))
        try:
            return await asyncio.shield(running)
        finally:
            # To cancel a sandbox as it starts or stops would leave it alive.
            cancelled.set()
            while not running.done():
                with suppress(asyncio.CancelledError):
                    await asyncio.wait([running])


async def _run(
    runtime_env: RuntimeEnvironment,
    scratch: Path,
    job: Job,
    stops: tuple[asyncio.Event, ...],
    clock: Clock | None,
) -> JobResult:
    spec = await asyncio.to_thread(specify_sandbox, runtime_env, scratch, job)
    encoded_job = encode_job(job, runtime_env, spec.mounts)
    async with AsyncExitStack() as stack:
        stack.push_async_callback(
            _once_engine_is_up, partial(runtime_env.sandbox.clear, spec), stops
        )
        box = await _once_engine_is_up(partial(runtime_env.sandbox.start, spec), stops)
        stack.push_async_callback(_once_engine_is_up, box.destroy, stops)
        session = _Session(
            box, job, clock, scratch, partial(runtime_env.sandbox.bytes_elsewhere, spec)
        )
        stack.callback(session.connections.close_all)
        async with _running_services(runtime_env, spec, stops) as failures:
            result = await session.result(await session.run(encoded_job, (*stops, *failures)))
        job.on_end(result)
    return result


@asynccontextmanager
async def _running_services(
    runtime_env: RuntimeEnvironment, spec: SandboxSpec, stops: tuple[asyncio.Event, ...]
) -> AsyncIterator[tuple[asyncio.Event, ...]]:
    """Run the job's services, and yield the events that are set if one fails.

    If one does, the job's result does not count, and this raises SandboxLost on exit.
    """
    if not runtime_env.services:
        yield ()
        return
    service_workspace = await asyncio.to_thread(
        prepare_service_workspace, runtime_env, spec.scratch, spec.limits
    )
    sidecars = runtime_env.sandbox.sidecars(spec, service_workspace)
    failed = asyncio.Event()
    await sidecars.start(lambda: any(stop.is_set() for stop in stops))

    async def failure() -> SandboxLost | None:
        try:
            await sidecars.check()
        except SandboxError as error:  # a job may have caused it, so its retries must be counted
            return error if isinstance(error, SandboxLost) else SandboxLost(str(error))
        return None

    async def watch() -> SandboxLost:
        while not (error := await failure()):
            await asyncio.sleep(_WATCH_SECONDS)
        failed.set()
        return error

    watching = asyncio.create_task(watch())
    try:
        yield (failed,)
    finally:
        watching.cancel()
    if error := watching.result() if failed.is_set() else await failure():
        raise error


async def _once_engine_is_up(
    step: Callable[[], Awaitable[T]], stops: tuple[asyncio.Event, ...]
) -> T:
    """Do `step`, and try it again for a while if the engine is down."""
    give_up = suspensions.awake_time() + ENGINE_SECONDS
    while True:
        try:
            return await step()
        except EngineDown as error:
            if suspensions.awake_time() > give_up or any(stop.is_set() for stop in stops):
                raise SandboxError(str(error)) from None
        await asyncio.sleep(_POLL_SECONDS)


def _cannot_start(job: Job, cause: str) -> SandboxError:
    return SandboxError(f"The sandbox could not start {job.argv[0]}: {cause}.")


class _Session:
    """The exchange of frames with one relay."""

    def __init__(
        self,
        box: Box,
        job: Job,
        clock: Clock | None,
        scratch: Path,
        bytes_elsewhere: Callable[[], Awaitable[int]],
    ) -> None:
        self.started = False
        self.exit_code: int | None = None
        self.stdout, self.stderr = OutputBuffer(), OutputBuffer()
        self.connections = Connections(job.endpoint, box.writer)
        self._box = box
        self._job = job
        self._clock = clock or Clock()
        self._is_agent = clock is not None
        self._began = time.monotonic()
        self._heartbeat_at: float | None = None
        self._scratch = scratch
        self._bytes_elsewhere = bytes_elsewhere
        self._exceeded_limit: ExceededLimit | None = None
        self._frame_secret = secrets.token_bytes(relay.SECRET_BYTES)

    async def run(self, encoded_job: bytes, stops: tuple[asyncio.Event, ...]) -> Limit | None:
        """Send the job, and serve the relay until it ends.

        Return the limit that ended it, if any.
        """
        if any(stop.is_set() for stop in stops):
            return "stopped"
        self._clock.start()
        encoded_job = self._frame_secret + encoded_job
        self._box.writer.write(relay.HEADER.pack(relay.JOB, 0, len(encoded_job)) + encoded_job)
        listening = asyncio.create_task(self._listen())
        limit = disk_bytes(self._job.limits)
        overfull = asyncio.create_task(until_over(self._scratch, limit, self._bytes_elsewhere))
        tasks = [listening, overfull, *(asyncio.create_task(stop.wait()) for stop in stops)]
        try:
            while not listening.done():
                self._send_heartbeat()
                left = (self._job.seconds if self.started else _START_SECONDS) - self._clock.seconds
                if any(stop.is_set() for stop in stops):
                    return "stopped"
                if left <= 0 and self.started:
                    return "time"
                if left <= 0:
                    raise _cannot_start(self._job, f"no answer in {_START_SECONDS} seconds")
                timeout = min(left, _POLL_SECONDS)
                await asyncio.wait(tasks, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
                if overfull.done():
                    overfull.result()
                    return "disk"
                if is_full(self._scratch):
                    raise DiskFull(f"The disk that holds {self._scratch.parent} filled up.")
            listening.result()
            return self._exceeded_limit
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    def _send_heartbeat(self) -> None:
        """Send an agent's relay a heartbeat.

        If it is late, even in a worker that was only busy, the relay has paused the agent. That
        time is taken off the clock.
        """
        if self._is_agent and self.started:
            now = time.monotonic()
            self._clock.refund((self._heartbeat_at or now) + relay.SILENCE_SECONDS, now)
            self._heartbeat_at = now
            self.connections.send(relay.HEARTBEAT, 0)

    async def result(self, limit: Limit | None) -> JobResult:
        """Work out the job's result. Raise SandboxError if it ended through no fault of its own."""
        seconds = self._clock.seconds if self.started else 0.0
        exit_code, diagnosis = self.exit_code, ExitDiagnosis()
        if limit is None and exit_code in (None, _SIGKILLED):
            diagnosis = await self._box.diagnose()
        elif limit is None and exit_code not in (0, BROKE_SANDBOX):
            limit = await self._box.exceeded_limit()
        limit = limit or diagnosis.exceeded_limit
        cause = " ".join(diagnosis.stderr.split())[-500:] or "it gave no reason"
        # An engine that kills a whole container may get to the job before the relay.
        if limit is None and exit_code in (None, _SIGKILLED) and diagnosis.engine_down:
            raise EngineDown(f"The sandbox was killed from outside, with its engine: {cause}.")
        if limit is None and exit_code is None:
            if not self.started:
                raise _cannot_start(self._job, cause)
            if diagnosis.killed:
                raise SandboxLost(f"The sandbox was killed from outside: {cause}.")
            exit_code = self._note_broken_sandbox(cause)
        woke = max((until for _, until in suspensions.since(self._began)), default=None)
        return JobResult(exit_code, limit, seconds, bytes(self.stdout), bytes(self.stderr), woke)

    def _note_broken_sandbox(self, cause: str) -> int:
        self.stderr.add(f"\n[The job brought down its sandbox: {cause}]\n".encode())
        return BROKE_SANDBOX

    async def _listen(self) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while self.exit_code is None and not self._exceeded_limit:
                if await self._box.read(relay.SECRET_BYTES) != self._frame_secret:
                    if not self.started:
                        raise _cannot_start(self._job, "its python3 prints something as it starts")
                    self.exit_code = self._note_broken_sandbox("it wrote to the relay's stream")
                    return
                kind, number, length = relay.HEADER.unpack(await self._box.read(relay.HEADER.size))
                await self._handle(kind, number, await self._box.read(length))
                await asyncio.sleep(0)  # a flood of output must not starve the clock

    async def _handle(self, kind: int, number: int, payload: bytes) -> None:
        match kind:
            case relay.STARTED:
                self.started = True
                self._clock.start()
                self._send_heartbeat()
            case relay.FAILED:
                raise _cannot_start(self._job, payload.decode(errors="replace"))
            case relay.STDOUT:
                self.stdout.add(payload)
            case relay.STDERR:
                self.stderr.add(payload)
            case relay.DATA:
                await self.connections.pass_in(number, payload)
            case relay.CLOSE:
                self.connections.close(number)
            case relay.EXIT:
                self.exit_code = int(payload)
            case relay.TOO_MANY_PROCESSES:
                self._exceeded_limit = "processes"
            case relay.OUT_OF_MEMORY:
                self.exit_code, self._exceeded_limit = int(payload), "memory"
        if kind in (relay.EXIT, relay.TOO_MANY_PROCESSES, relay.OUT_OF_MEMORY):
            self.connections.send(relay.EXIT, 0)  # the receipt, which lets the relay end
        if self.stdout.floods or self.stderr.floods:
            self._exceeded_limit = "output"
