"""Defines a job, where it runs and its result, and lays out the folders that it finds."""

import marshal
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib.util import cache_from_source
from pathlib import Path
from typing import Literal

from assay.sandboxes import relay
from assay.sandboxes.base import ExceededLimit, Layer, Mount, Sandbox, SandboxSpec, ServiceWorkspace
from assay.sandboxes.connections import Endpoint
from assay.sandboxes.interpreter import python_for
from assay.sandboxes.layers import plan_overlays
from assay.study.cells import Limits
from assay.study.environments import Service
from assay.study.plan import PinnedEnvironment

WORKSPACE = "/workspace"
"""A job finds the task's files here."""
HOME = "/assay/home"
INBOX = "/assay/in"
"""A job finds `Job.files` here, read-only."""
OUTBOX = "/assay/out"
"""A job leaves files here for Assay to read."""

# Git refuses to commit without an address.
_ENV = {"HOME": HOME, "LANG": "C.UTF-8", "EMAIL": "agent@sandbox.invalid"}
_START_RELAY = "import sys; sys.path += [__file__.rpartition('/')[0]]; import relay; relay.run()"
_MARSHAL_VERSION = 4  # every Python since 3.4 reads it

Limit = Literal["time", "stopped"] | ExceededLimit
"""What may end a job early. "stopped" means that its caller asked for that."""


@dataclass(frozen=True)
class RuntimeEnvironment:
    """Where a task's jobs run: a back end, a pinned environment, and what the task adds."""

    sandbox: Sandbox
    pinned_environment: PinnedEnvironment
    hidden: tuple[Path, ...]
    """No job may see these paths of the host's."""
    workdirs: tuple[str, ...] = (WORKSPACE,)
    """The workspace appears at each of these paths. Jobs start in the first."""
    env: dict[str, str] = field(default_factory=dict)
    layers: tuple[Layer, ...] = ()
    services: tuple[Service, ...] = ()
    stage_base: Callable[[Path], None] = Path.mkdir
    """Makes the workspace of services and migrations, at the path that it is given."""


@dataclass(frozen=True)
class Job:
    """One command to run in a fresh sandbox, with its inputs and limits."""

    argv: tuple[str, ...]
    limits: Limits
    seconds: float
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    """The files that appear in INBOX, by name."""
    stdin: str = os.devnull
    """The path, within the sandbox, of the job's standard input."""
    mounts: tuple[Mount, ...] = ()
    endpoint: Endpoint | None = None
    """Answers the connections that the job opens to GATEWAY. With None, they are closed."""
    on_end: Callable[["JobResult"], None] = lambda result: None
    """This is called as soon as the job ends, since it takes a while to remove the sandbox."""


@dataclass(frozen=True)
class JobResult:
    """How a job ended, and what it printed."""

    exit_code: int | None
    """The code as a shell gives it, so 128 + N after signal N.

    It is None if the job never exited.
    """
    limit: Limit | None
    seconds: float
    """The time on the job's clock."""
    stdout: bytes
    stderr: bytes
    suspended_at: float | None = None
    """The monotonic time at which the worker last woke, if it was suspended during the job."""


def specify_sandbox(runtime_env: RuntimeEnvironment, scratch: Path, job: Job) -> SandboxSpec:
    """Make the job's folders in `scratch`, and describe the sandbox that mounts them."""
    workspace = scratch / "workspace"
    mounts: tuple[Mount, ...] = (
        *(Mount(workspace, each, writable=True) for each in runtime_env.workdirs),
        Mount(scratch / "home", HOME, writable=True),
        Mount(scratch / "out", OUTBOX, writable=True),
        Mount(scratch / "in", INBOX),
    )
    for mount in mounts:
        mount.source.mkdir(exist_ok=True)
    _copy_relay(scratch / "in")
    for name, content in job.files.items():
        (scratch / "in" / name).write_bytes(content)
    python, python_mounts = python_for(runtime_env.pinned_environment)
    mounts += job.mounts + python_mounts
    argv = (*python, f"{INBOX}/start-relay.py")
    overlays = plan_overlays(runtime_env.layers, workspace, runtime_env.workdirs)
    return SandboxSpec(
        scratch,
        runtime_env.pinned_environment,
        job.limits,
        mounts,
        runtime_env.hidden,
        argv,
        overlays,
        runtime_env.services,
    )


def _copy_relay(inbox: Path) -> None:
    """Copy the relay with its bytecode, so that a Python of this version need not compile it."""
    (inbox / "start-relay.py").write_text(_START_RELAY)
    shutil.copy2(relay.__file__, inbox)
    (inbox / "__pycache__").mkdir(exist_ok=True)
    with suppress(FileNotFoundError):
        shutil.copy(cache_from_source(relay.__file__), inbox / "__pycache__")


def prepare_service_workspace(
    runtime_env: RuntimeEnvironment, scratch: Path, limits: Limits
) -> ServiceWorkspace | None:
    """Stage the workspace of services and migrations, or return None if none needs it."""
    if all(service.image and not service.migrate for service in runtime_env.services):
        return None
    folder = scratch / "services"
    folder.mkdir()
    runtime_env.stage_base(folder / "workspace")
    spec = replace(specify_sandbox(runtime_env, folder, Job((), limits, 0)), scratch=scratch)
    return ServiceWorkspace(spec, _ENV | runtime_env.env, runtime_env.workdirs[0])


def encode_job(job: Job, runtime_env: RuntimeEnvironment, mounts: tuple[Mount, ...]) -> bytes:
    """Encode the job as the relay reads it from its first frame."""
    sandbox, env = runtime_env.sandbox, _ENV | runtime_env.env | job.env
    script_at = 2 if job.argv[:2] in (("/bin/sh", "-c"), ("sh", "-c")) else None
    return marshal.dumps(
        {
            "argv": [
                sandbox.locate(word, mounts, script=at == script_at)
                for at, word in enumerate(job.argv)
            ],
            "env": {name: sandbox.locate(value, mounts) for name, value in env.items()},
            "cwd": sandbox.locate(runtime_env.workdirs[0], mounts),
            "processes": job.limits.processes,
            "memory": job.limits.memory_mb << 20,
            "stdin": sandbox.locate(job.stdin, mounts),
        },
        _MARSHAL_VERSION,
    )
