"""Pins the `host` environment, and checks which environments a back end can run."""

import platform
import sys
from contextlib import suppress
from pathlib import Path

from assay.study.environments import Environment
from assay.study.plan import PinnedEnvironment


def pin_host() -> PinnedEnvironment:
    """Identify the host by its system's release and Python's. Its packages are not pinned."""
    system = platform.system()
    with suppress(OSError):
        release = platform.freedesktop_os_release()
        system = f"{release['ID']} {release.get('VERSION_ID', '')}".strip()
    musl = any(Path("/lib").glob("ld-musl-*")) and platform.libc_ver()[0] != "glibc"
    python = "{}.{}".format(*sys.version_info)
    machine = f"{platform.machine()}-musl" if musl else platform.machine()
    return PinnedEnvironment(f"host: {system}, Python {python}", machine)


def needs_an_image(environments: dict[str, Environment]) -> str | None:
    """Say why a back end with only the host's programs cannot run these, or return None."""
    for name, environment in environments.items():
        if not environment.host:
            return f"it cannot run images, and environment {name!r} lacks `host: true`"
    return needs_docker(environments)


def lacks_an_image(environments: dict[str, Environment]) -> str | None:
    """Say why a back end that runs only images cannot run these, or return None."""
    for name, environment in environments.items():
        if not environment.image and not environment.dockerfile:
            return f"environment {name!r} names no image and no dockerfile"
    return None


def needs_docker(environments: dict[str, Environment]) -> str | None:
    """Say why only Docker can run these, or return None."""
    for name, environment in environments.items():
        if environment.runtime:
            return f"environment {name!r} needs Docker for its runtime, {environment.runtime}"
        if environment.services:
            service = f"{environment.services[0].name!r} of environment {name!r}"
            return f"it cannot run services, such as {service} (Docker can)"
    return None
