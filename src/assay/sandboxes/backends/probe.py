"""Looks into an image, whichever back end runs it."""

import platform
import sys
from collections.abc import Mapping

from assay.sandboxes.base import SandboxError
from assay.sandboxes.jobs import WORKSPACE
from assay.sandboxes.pinning import with_additions
from assay.study.environments import Environment
from assay.study.plan import PinnedEnvironment

_PROBE = """
python3 -I -S -c '
import ctypes, json, resource, socket, subprocess, sys
sys.exit(sys.version_info < (3, 7) or not ctypes.CDLL(None).prctl)' && echo python
any() { for path; do [ -e "$path" ] || [ -L "$path" ] && return; done; false; }
any /lib/ld-musl-* && ! any /lib*/ld-linux* && echo musl
any "$0"/* "$0"/.[!.]* "$0"/..?* && echo stocked
true
"""


def probe_command(environment: Environment) -> list[str]:
    return ["/bin/sh", "-c", _PROBE, environment.workdir or WORKSPACE]


def image_provision(
    environment: Environment,
    name: str,
    digest: str,
    machine: str,
    probed: bytes,
    service_images: Mapping[str, str] | None = None,
) -> PinnedEnvironment:
    """`probed` is what the probe printed."""
    found = probed.split()
    if b"python" not in found and (sys.platform, platform.machine()) != ("linux", machine):
        raise SandboxError(f"On this host, {name} needs python3 (3.7 or newer). Add it.")
    bare = PinnedEnvironment(digest, machine + "-musl" * (b"musl" in found), b"python" in found)
    return with_additions(bare, environment, stocked=b"stocked" in found, images=service_images)
