"""What a back end must do: start the relay in isolation, and leave nothing alive afterwards."""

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
    """Where the kernel refuses to fork: past the limit, so that the relay can see a job pass it."""
    return limits.processes + limits.processes // 8 + 8


class SandboxError(AssayError):
    """The sandbox's own failure: never an agent's, and never a verdict."""


class SandboxLost(SandboxError):
    """After its job had started, it was killed from outside, or one of its services ended."""


class EngineDown(SandboxLost):
    """Whatever runs the sandboxes has stopped, or has been restarted."""


class DiskFull(SandboxError):
    """The job may have failed to write, so what it left says nothing about it."""


@dataclass(frozen=True)
class Mount:
    source: Path
    target: str
    writable: bool = False


@dataclass(frozen=True)
class Layer:
    """A large folder that every job starts with, and that none can change for another."""

    source: Path
    place: str
    """From the top of the workspace."""


@dataclass(frozen=True)
class Overlay:
    """A layer for a back end to mount, so that writes go elsewhere; or else to copy."""

    source: Path
    vacancy: Path
    """Its empty folder in the workspace, on the host."""
    targets: tuple[str, ...]


@dataclass(frozen=True)
class SandboxSpec:
    """One sandbox to start."""

    scratch: Path
    """Its folder on the host. The name also marks whatever else the back end makes for it."""
    pinned_environment: PinnedEnvironment
    limits: Limits
    mounts: tuple[Mount, ...]
    hidden: tuple[Path, ...]
    """Host paths that must not show, even if they lie within a system directory."""
    argv: tuple[str, ...]
    overlays: tuple[Overlay, ...] = ()
    services: tuple[Service, ...] = ()


@dataclass(frozen=True)
class ServiceWorkspace:
    """Where migrations and services with no image run: on the base, which no job can touch."""

    sandbox_spec: SandboxSpec
    env: dict[str, str]
    cwd: str


class Sidecars(Protocol):
    """The services of one started sandbox. Each failure of theirs is a SandboxError."""

    async def start(self, stopped: Callable[[], bool]) -> None:
        """Return once all are healthy and migrated, or `stopped`."""

    async def check(self) -> None:
        """That none has ended."""


@dataclass(frozen=True)
class ExitDiagnosis:
    """Why a sandbox ended, from evidence that its job cannot forge."""

    exceeded_limit: ExceededLimit | None = None
    killed: bool = False
    """From outside, as by an operator or the engine's restart."""
    complaint: str = ""
    """What the back end and the relay wrote to stderr."""
    engine_down: bool = False


class Box(Protocol):
    """A started sandbox. The relay's standard streams are its only opening."""

    async def read(self, size: int) -> bytes:
        """Exactly `size` bytes, or IncompleteReadError."""

    @property
    def writer(self) -> asyncio.StreamWriter: ...

    async def examine(self) -> ExitDiagnosis:
        """Wait for a sandbox that is ending by itself."""

    async def exceeded_limit(self) -> ExceededLimit | None:
        """That part of the autopsy alone."""

    async def destroy(self) -> None:
        """Return once every process is dead."""


class Sandbox(ABC):
    isolates = True

    @abstractmethod
    def obstacle(self, environments: dict[str, Environment]) -> str | None:
        """Why it cannot run these environments here, and what to install; else None."""

    @abstractmethod
    def provide(self, environment: Environment, dockerfile: Path | None) -> PinnedEnvironment:
        """Build or fetch the environment, if need be, and identify it."""

    def provide_again(
        self, environment: Environment, dockerfile: Path | None, pinned: PinnedEnvironment
    ) -> PinnedEnvironment:
        """As `provide`, but an image that is still the pinned one keeps its pinned identity."""
        return self.provide(environment, dockerfile)

    def has(self, pinned_environment: PinnedEnvironment) -> bool:
        """Whether a pinned environment is at hand, whatever its name points to by now."""
        return False

    def locate(self, text: str, mounts: tuple[Mount, ...], *, script: bool = False) -> str:
        """`text`, which may be a shell script, with mounts where the program will find them."""
        return text

    @abstractmethod
    async def start(self, sandbox_spec: SandboxSpec) -> Box: ...

    def sidecars(
        self, sandbox_spec: SandboxSpec, service_workspace: ServiceWorkspace | None
    ) -> Sidecars:
        raise SandboxError("Only Docker can run services.")

    async def bytes_elsewhere(self, sandbox_spec: SandboxSpec) -> int:
        """What its job has written outside its scratch folder."""
        return 0

    async def clear(self, sandbox_spec: SandboxSpec) -> None:  # noqa: B027
        """Remove its services and overlays."""

    def reap(self) -> None:  # noqa: B027 - most back ends leave nothing
        """Remove what killed workers left behind."""
