"""What a provision's digest says: the image or host, then whatever the environment adds to it."""

import re
from collections.abc import Mapping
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
_STOCKED = "the image's workspace"


def with_additions(
    bare: PinnedEnvironment,
    environment: Environment,
    *,
    stocked: bool = False,
    images: Mapping[str, str] | None = None,
) -> PinnedEnvironment:
    """With none it is `bare`. A `stocked` image has files where the workspace goes.

    `images` has the id of each service's own image.
    """
    parts = [bare.digest, *[_STOCKED] * stocked]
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


def image_of(pinned_environment: PinnedEnvironment) -> str:
    return pinned_environment.digest.partition(_AND)[0]


def service_images(pinned_environment: PinnedEnvironment) -> dict[str, str]:
    parts = (part.partition(_IS) for part in pinned_environment.digest.split(_AND)[1:])
    return {name: image for name, _, image in parts if image}


def image_contents(pinned_environment: PinnedEnvironment) -> dict[str, str | None]:
    """By id, the contents of its own image and then of its services', where they are pinned."""
    ids = (image_of(pinned_environment), *service_images(pinned_environment).values())
    return dict(zip_longest(ids, pinned_environment.contents or ()))


def with_ids(pinned_environment: PinnedEnvironment, ids: Mapping[str, str]) -> PinnedEnvironment:
    """The same provision, with other ids for some of its images."""
    return replace(
        pinned_environment,
        digest=_ID.sub(lambda it: ids.get(it[0], it[0]), pinned_environment.digest),
    )


def runtime_of(pinned_environment: PinnedEnvironment) -> str | None:
    return _part(pinned_environment, _RUNTIME)


def platform_of(pinned_environment: PinnedEnvironment) -> str | None:
    """Docker's name for it, if the environment asks for one."""
    return _part(pinned_environment, _PLATFORM)


def _part(pinned_environment: PinnedEnvironment, start: str) -> str | None:
    parts = pinned_environment.digest.split(_AND)
    return next((part.removeprefix(start) for part in parts if part.startswith(start)), None)


def is_stocked(pinned_environment: PinnedEnvironment) -> bool:
    return _STOCKED in pinned_environment.digest.split(_AND)
