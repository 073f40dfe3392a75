"""What a provision's digest says: the image or host, then whatever the environment adds to it."""

import re
from collections.abc import Mapping
from itertools import zip_longest

from msgspec.structs import replace

from assay.files import fingerprint
from assay.study.environments import Environment
from assay.study.plan import Provision

_ID = re.compile(r"sha256:[0-9a-f]{64}")
_AND = " + "
_IS = "="
_RUNTIME = "runtime "
_PLATFORM = "platform "
_STOCKED = "the image's workspace"


def with_additions(
    bare: Provision,
    environment: Environment,
    *,
    stocked: bool = False,
    images: Mapping[str, str] | None = None,
) -> Provision:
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


def image_of(provision: Provision) -> str:
    return provision.digest.partition(_AND)[0]


def service_images(provision: Provision) -> dict[str, str]:
    parts = (part.partition(_IS) for part in provision.digest.split(_AND)[1:])
    return {name: image for name, _, image in parts if image}


def image_contents(provision: Provision) -> dict[str, str | None]:
    """By id, the contents of its own image and then of its services', where they are pinned."""
    ids = (image_of(provision), *service_images(provision).values())
    return dict(zip_longest(ids, provision.contents or ()))


def with_ids(provision: Provision, ids: Mapping[str, str]) -> Provision:
    """The same provision, with other ids for some of its images."""
    return replace(provision, digest=_ID.sub(lambda it: ids.get(it[0], it[0]), provision.digest))


def runtime_of(provision: Provision) -> str | None:
    return _part(provision, _RUNTIME)


def platform_of(provision: Provision) -> str | None:
    """Docker's name for it, if the environment asks for one."""
    return _part(provision, _PLATFORM)


def _part(provision: Provision, start: str) -> str | None:
    parts = provision.digest.split(_AND)
    return next((part.removeprefix(start) for part in parts if part.startswith(start)), None)


def is_stocked(provision: Provision) -> bool:
    return _STOCKED in provision.digest.split(_AND)
