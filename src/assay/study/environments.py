"""Where agents and tests run.

These structs are stored in the record. Add fields with defaults; never rename or reinterpret one.
"""

import re
import shlex
from pathlib import Path
from typing import Any

from msgspec import UNSET, Struct, UnsetType, convert

from assay.study.digests import digest_file
from assay.study.yaml.file import YamlFile

MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
"""The kernel's names for Docker's types of CPU."""
_WORKDIR = re.compile(r"(?!/(assay|proc|sys|dev|etc|bin|lib|workspace)/|/usr/?$)(/\w[\w.-]*)+/")


class Service(Struct, frozen=True):
    name: str
    image: str | None = None
    """With none, its command runs in the environment, on the task's base."""
    command: str | None = None
    env: dict[str, str] = {}
    port: int | None = None
    health: str | None = None
    migrate: str | None = None
    start_seconds: float = 120.0


class Environment(Struct, frozen=True):
    image: str | None = None
    dockerfile: str | None = None
    """The digest of the file. Its path is operational."""
    host: bool = False
    workdir: str | None = None
    """Where the image keeps the project, if not in /workspace."""
    env: dict[str, str] = {}
    setup: str | None = None
    lockfiles: tuple[str, ...] | None = None
    """None stands for the usual ones."""
    secrets: tuple[str, ...] = ()
    """The names of variables. Their values are never stored."""
    setup_seconds: float = 1800.0
    services: tuple[Service, ...] = ()
    """In the order in which they start."""
    runtime: str | UnsetType = UNSET
    """One of the Docker engine's. Unset, so as to keep the hashes of plans."""
    platform: str | UnsetType = UNSET
    """Docker's, such as `linux/amd64`. It is unset for the engine's own."""


def is_sif(image: str | None) -> bool:
    return bool(image and image.endswith(".sif"))


def read_environment(
    file: YamlFile, root: Path, name: str, declared: dict[str, Any]
) -> Environment:
    values, at = dict(declared), ("environments", name)
    for setting in ("lockfiles", "secrets", "setup_seconds"):
        if setting in values and "setup" not in values:
            raise file.error((*at, setting), "it is for a `setup`, and there is none.")
    for pattern in values.get("lockfiles", ()):
        if pattern.startswith("/") or ".." in pattern.split("/"):
            raise file.error((*at, "lockfiles"), f"{pattern} is not within the repository.")
    if (workdir := values.pop("workdir", "/workspace").rstrip("/")) != "/workspace":
        if not _WORKDIR.fullmatch(f"{workdir}/"):
            raise file.error((*at, "workdir"), "name the project's own folder, such as /app.")
        values["workdir"] = workdir
    if "dockerfile" in values:
        place, path = (*at, "dockerfile"), root / values["dockerfile"]
        if "image" in values:
            raise file.error(place, "give an image or a dockerfile, not both.")
        if not path.is_file():
            raise file.error(place, f"there is no file {path}.")
        values["dockerfile"] = digest_file(path)
    if "platform" in values and not values.keys() & {"image", "dockerfile"}:
        raise file.error(
            (*at, "platform"), "it is for an image or a dockerfile, and there is none."
        )
    if is_sif(values.get("image")) and not values["image"].startswith(("/", "~/")):
        raise file.error((*at, "image"), "give the file's whole path, from / or ~/.")
    if "runtime" in values and values.get("services"):
        cause = "services share the job's loopback, which gVisor and its like keep to themselves."
        raise file.error((*at, "runtime"), cause)
    services = values.get("services", {}).items()
    values["services"] = [_read_service(file, (*at, "services", each), it) for each, it in services]
    ports = [service.port for service in values["services"] if service.port]
    if len(ports) > len({*ports}):
        raise file.error((*at, "services"), "they share one address, so give each its own port.")
    return convert(values, Environment)


def _read_service(file: YamlFile, place: tuple[str, ...], values: dict[str, Any]) -> Service:
    service = convert(values | {"name": place[-1]}, Service)
    if not service.image and not service.command:
        raise file.error(place, "give it an image or a command.")
    if not service.port and not service.health:
        raise file.error(place, "give it a port or a health command, to tell when it is ready.")
    if service.image:
        try:
            shlex.split(service.command or "")
        except ValueError as error:
            raise file.error((*place, "command"), f"{str(error).lower()}.") from None
    return service
