"""Finds out what an image holds, whichever back end runs it."""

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
any "$0"/* "$0"/.[!.]* "$0"/..?* && echo files
true
"""


def probe_command(environment: Environment) -> list[str]:
    """Return a command that prints whether the image has Python, musl, and a workspace's files."""
    return ["/bin/sh", "-c", _PROBE, environment.workdir or WORKSPACE]


def pin_image(
    environment: Environment,
    name: str,
    digest: str,
    machine: str,
    probed: bytes,
    service_images: Mapping[str, str] | None = None,
) -> PinnedEnvironment:
    """Return the identity of an image's environment. `probed` is what the probe printed."""
    found = probed.split()
    if b"python" not in found and (sys.platform, platform.machine()) != ("linux", machine):
        raise SandboxError(f"On this host, {name} needs python3 (3.7 or newer). Add it.")
    if b"musl" in found:
        machine += "-musl"
    bare = PinnedEnvironment(digest, machine, has_python=b"python" in found)
    return with_additions(
        bare, environment, has_workspace_files=b"files" in found, images=service_images
    )
