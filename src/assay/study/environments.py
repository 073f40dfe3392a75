"""Environments: where agents and tests run.

These structs are stored in the record. Add fields with defaults; never rename or reinterpret one.
"""

from msgspec import UNSET, Struct, UnsetType

MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
"""The kernel's names for Docker's types of CPU."""


class Service(Struct, frozen=True):
    """A server, such as a database, that runs beside each attempt and each grading."""

    name: str
    image: str | None = None
    """The service's image. With none, its command runs in the environment, on the task's base."""
    command: str | None = None
    env: dict[str, str] = {}
    port: int | None = None
    health: str | None = None
    migrate: str | None = None
    start_seconds: float = 120.0


class Environment(Struct, frozen=True):
    """An image or the host, with a project's setup and services."""

    image: str | None = None
    dockerfile: str | None = None
    """The digest of the Dockerfile. Its path is an operational setting."""
    host: bool = False
    workdir: str | None = None
    """Where the image keeps the project, if not in /workspace."""
    env: dict[str, str] = {}
    setup: str | None = None
    lockfiles: tuple[str, ...] | None = None
    """Globs for the files that key a setup's cache. None stands for the usual ones."""
    secrets: tuple[str, ...] = ()
    """The names of variables. Their values are never stored."""
    setup_seconds: float = 1800.0
    services: tuple[Service, ...] = ()
    """The services, in the order in which they start."""
    runtime: str | UnsetType = UNSET
    """A runtime of the Docker engine. It is unset by default, to keep older plans' hashes."""
    platform: str | UnsetType = UNSET
    """A Docker platform, such as `linux/amd64`. It is unset for the engine's own."""


def is_sif(image: str | None) -> bool:
    """Tell whether an image is an Apptainer file."""
    return bool(image and image.endswith(".sif"))
