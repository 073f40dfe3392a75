"""The interface of a sandbox back end, and the values that pass through it."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from assay.errors import AssayError
from assay.study.cells import Limits
from assay.study.environments import Environment, Service
from assay.study.plan import PinnedEnvironment

ExceededLimit = Literal["memory", "processes", "disk", "output"]


def process_cap(limits: Limits) -> int:
    """Return the number of processes at which the kernel should refuse to fork.

    It is above the limit, so that the relay can see a job pass the limit.
    """
    return limits.processes + limits.processes // 8 + 8


class SandboxError(AssayError):
    """The sandbox itself failed. This never counts against an agent, and is never a verdict."""


class SandboxLost(SandboxError):
    """The sandbox was killed from outside after its job started, or one of its services ended."""


class EngineDown(SandboxLost):
    """The engine that runs the sandboxes has stopped, or has been restarted."""


class DiskFull(SandboxError):
    """The host's disk filled up, so what the job left says nothing about the job."""


@dataclass(frozen=True)
class Mount:
    """A file or folder of the host's, `source`, that appears at `target` in the sandbox."""

    source: Path
    target: str
    writable: bool = False


@dataclass(frozen=True)
class Layer:
    """A large folder that every job starts with, and that none can change for another."""

    source: Path
    place: str
    """The folder's path from the top of the workspace."""


@dataclass(frozen=True)
class Overlay:
    """A layer for a back end to mount, so that a job's writes do not reach `source`.

    A back end that cannot do that calls `layers.copy_overlays` instead.
    """

    source: Path
    mount_point: Path
    """The layer's empty folder in the workspace, on the host."""
    targets: tuple[str, ...]
    """The paths at which the layer appears in the sandbox."""


@dataclass(frozen=True)
class SandboxSpec:
    """All that a back end needs to start one sandbox."""

    scratch: Path
    """The sandbox's folder on the host. Its name also labels whatever else is made for it."""
    pinned_environment: PinnedEnvironment
    limits: Limits
    mounts: tuple[Mount, ...]
    hidden: tuple[Path, ...]
    """These host paths must not be visible, even if they lie within a system directory."""
    argv: tuple[str, ...]
    """The command that starts the relay, which then starts the job."""
    overlays: tuple[Overlay, ...] = ()
    services: tuple[Service, ...] = ()


@dataclass(frozen=True)
class ServiceWorkspace:
    """The workspace in which migrations, and services with no image, run.

    It is a copy of the task's base that no job can touch.
    """

    spec: SandboxSpec
    env: dict[str, str]
    cwd: str


class Sidecars(Protocol):
    """The services of one started sandbox. Any failure of theirs raises SandboxError."""

    async def start(self, stopped: Callable[[], bool]) -> None:
        """Start the services. Return once all are healthy and migrated, or `stopped` is true."""

    async def check(self) -> None:
        """Raise SandboxError if a service has ended."""


@dataclass(frozen=True)
class ExitDiagnosis:
    """Why a sandbox ended, judged from evidence that its job cannot forge."""

    exceeded_limit: ExceededLimit | None = None
    killed: bool = False
    """True if it was killed from outside, as by an operator or the engine's restart."""
    stderr: str = ""
    """What the back end and the relay wrote to standard error. The job's own is not in it."""
    engine_down: bool = False
    """True if the engine that ran it has stopped or restarted."""


class Box(Protocol):
    """A started sandbox. The relay's standard input and output are the only way in or out."""

    async def read(self, size: int) -> bytes:
        """Read exactly `size` bytes of the relay's output, or raise IncompleteReadError."""

    @property
    def writer(self) -> asyncio.StreamWriter:
        """The relay's standard input. It must close if the worker dies, which ends the relay."""

    async def diagnose(self) -> ExitDiagnosis:
        """Wait for a sandbox that is ending by itself, and say why it ended."""

    async def exceeded_limit(self) -> ExceededLimit | None:
        """Do as `diagnose` does, but find only the exceeded limit, which may be quicker."""

    async def destroy(self) -> None:
        """Kill the sandbox, and return once every process in it is dead."""


class Sandbox(ABC):
    """A back end that runs jobs in isolation, such as Docker or bubblewrap.

    To add one, implement the three abstract methods, and name the class in
    `assay.sandboxes.SANDBOXES`. It is created with no arguments. Assay calls it in this order:

    1. `obstacle`, to choose the first of the study's back ends that works on this machine.
    2. `provide`, for each environment when the plan is frozen. The plan stores the result. Later,
       `has` and `provide_again` check that the machine still has the same environment.
    3. For each job: `start`; `sidecars` if it has services; `Box.destroy`; and `clear`. These run
       in workers, which have not called `provide`, and for several jobs at once.
    4. `reap`, when Assay recovers from workers that were killed.

    A back end never runs a job itself. It starts the relay (`relay.py`), which runs the job and
    carries its output and its model calls. Assay enforces the limits on time, disk and output.
    Raise SandboxError for any failure of the back end, so that no agent is blamed for it.
    """

    isolates = True
    """False if jobs run on the bare host. It may then run only Assay's own scripted agent."""

    @abstractmethod
    def obstacle(self, environments: dict[str, Environment]) -> str | None:
        """Say why these environments cannot run here and how to fix that, or return None.

        The text is a clause that follows the back end's name, such as "it is not installed".
        """

    @abstractmethod
    def provide(self, environment: Environment, dockerfile: Path | None) -> PinnedEnvironment:
        """Build or fetch the environment if that is needed, and return its identity.

        `dockerfile` is the path of the environment's Dockerfile, if it has one. The identity must
        change whenever what a job would find does; `pinning.with_additions` adds the environment's
        settings to it.
        """

    def provide_again(
        self, environment: Environment, dockerfile: Path | None, pinned: PinnedEnvironment
    ) -> PinnedEnvironment:
        """Do as `provide` does, but an image that is still the pinned one keeps its identity."""
        return self.provide(environment, dockerfile)

    def has(self, pinned_environment: PinnedEnvironment) -> bool:
        """Return whether a pinned environment is here, whatever its name points to by now.

        If this returns False, Assay calls `provide_again` and compares the result.
        """
        return False

    def locate(self, text: str, mounts: tuple[Mount, ...], *, script: bool = False) -> str:
        """Rewrite the mounts' targets in `text` to the paths at which a job will find them.

        Only a back end that cannot mount needs this. With `script`, the text is a shell script.
        """
        return text

    @abstractmethod
    async def start(self, spec: SandboxSpec) -> Box:
        """Run `spec.argv` as process 1 of a new sandbox, and return its standard streams.

        The sandbox must have the pinned environment, the spec's mounts and overlays, and a
        loopback, but no other network and none of the host's variables. It must hold the job to
        `spec.limits.memory_mb` and to `process_cap(spec.limits)`. The files that the job writes
        must be readable and removable by this user. After EngineDown, Assay tries again for a
        while.
        """

    def sidecars(self, spec: SandboxSpec, service_workspace: ServiceWorkspace | None) -> Sidecars:
        """Return the started sandbox's services, ready to be started. They share its loopback."""
        raise SandboxError("Only Docker can run services.")

    async def bytes_elsewhere(self, spec: SandboxSpec) -> int:
        """Return how many bytes the job has written outside its scratch folder."""
        return 0

    async def clear(self, spec: SandboxSpec) -> None:  # noqa: B027
        """Remove the sandbox's services and overlays. This is called even if `start` failed."""

    def reap(self) -> None:  # noqa: B027 - most back ends leave nothing
        """Remove what killed workers left behind, but nothing of a worker that is alive.

        `scratch.is_abandoned` tells the two apart.
        """
