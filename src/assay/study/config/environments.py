"""Reads `environments:`, and checks that each one's settings agree."""

import re
import shlex
from pathlib import Path
from typing import Any

from msgspec import convert

from assay.study.digests import digest_file
from assay.study.environments import Environment, Service, is_sif
from assay.study.yaml.file import YamlFile

_WORKDIR = re.compile(r"(?!/(assay|proc|sys|dev|etc|bin|lib|workspace)/|/usr/?$)(/\w[\w.-]*)+/")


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
