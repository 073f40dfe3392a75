"""Writes and reads the digest of a pinned environment.

A digest names the image or the host, and then whatever the environment adds, joined by " + ". Plans
store it and config hashes cover it, so its spelling must not change.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import zip_longest

from msgspec.structs import replace

from assay.common.files import fingerprint
from assay.study.environments import Environment
from assay.study.plan import PinnedEnvironment

_ID = re.compile(r"sha256:[0-9a-f]{64}")
_AND = " + "
_IS = "="
_RUNTIME = "runtime "
_PLATFORM = "platform "
_WORKSPACE_FILES = "the image's workspace"


@dataclass(frozen=True)
class DigestParts:
    """The parts of a digest that a back end needs in order to start a sandbox."""

    image: str
    has_workspace_files: bool
    """True if the image has files where the workspace goes."""
    runtime: str | None
    platform: str | None
    """Docker's name for the platform, if the environment asks for one."""
    service_images: dict[str, str]
    """The id of each service's own image, by the service's name."""


def with_additions(
    bare: PinnedEnvironment,
    environment: Environment,
    *,
    has_workspace_files: bool = False,
    images: Mapping[str, str] | None = None,
) -> PinnedEnvironment:
    """Extend the identity of a `bare` image or host with the environment's settings.

    If there are none, the result equals `bare`. `images` has the id of each service's own image.
    """
    parts = [bare.digest]
    if has_workspace_files:
        parts.append(_WORKSPACE_FILES)
    if environment.runtime:
        parts.append(f"{_RUNTIME}{environment.runtime}")
    if environment.platform:
        parts.append(f"{_PLATFORM}{environment.platform}")
    settings = {
        "workdir": environment.workdir,
        "env": environment.env,
        "setup": environment.setup and (environment.setup, environment.lockfiles),
        "services": [
            (each.name, each.command, each.env, each.port, each.health, each.migrate)
            for each in environment.services
        ],
    }
    parts += (f"{name} {fingerprint(value)[:16]}" for name, value in settings.items() if value)
    parts += (f"{name}{_IS}{image}" for name, image in (images or {}).items())
    return replace(bare, digest=_AND.join(parts))


def parse_digest(pinned: PinnedEnvironment) -> DigestParts:
    """Read back what `with_additions` wrote."""
    image, *additions = pinned.digest.split(_AND)

    def value_of(prefix: str) -> str | None:
        return next((it.removeprefix(prefix) for it in additions if it.startswith(prefix)), None)

    pairs = (addition.partition(_IS) for addition in additions)
    return DigestParts(
        image=image,
        has_workspace_files=_WORKSPACE_FILES in additions,
        runtime=value_of(_RUNTIME),
        platform=value_of(_PLATFORM),
        service_images={name: image_id for name, _, image_id in pairs if image_id},
    )


def image_of(pinned: PinnedEnvironment) -> str:
    """Return the id of the environment's own image, or the host's description."""
    return parse_digest(pinned).image


def image_contents(pinned: PinnedEnvironment) -> dict[str, str | None]:
    """Map the id of each image, the services' included, to its pinned contents or to None."""
    parts = parse_digest(pinned)
    ids = (parts.image, *parts.service_images.values())
    return dict(zip_longest(ids, pinned.contents or ()))


def with_ids(pinned: PinnedEnvironment, ids: Mapping[str, str]) -> PinnedEnvironment:
    """Return the same pinned environment, with image ids replaced as `ids` says."""
    return replace(pinned, digest=_ID.sub(lambda it: ids.get(it[0], it[0]), pinned.digest))
