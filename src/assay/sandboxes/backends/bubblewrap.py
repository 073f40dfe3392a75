"""Bubblewrap: the host's system directories, read-only, in fresh namespaces."""

import asyncio
import json
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from assay.sandboxes.backends.child import spawn
from assay.sandboxes.backends.confined import ConfinedBox, new_group, temporary_mounts
from assay.sandboxes.backends.host_view import host_view, shown_paths
from assay.sandboxes.backends.identity import HOSTNAME, identity_mounts
from assay.sandboxes.base import Box, Mount, Overlay, Sandbox, SandboxSpec
from assay.sandboxes.host import needs_an_image, pin_host
from assay.sandboxes.jobs import WORKSPACE
from assay.sandboxes.layers import copy_overlays
from assay.sandboxes.limits import cgroups
from assay.sandboxes.pinning import with_additions
from assay.study.environments import Environment
from assay.study.plan import PinnedEnvironment

_ISOLATION = (
    "--unshare-all --unshare-user --cap-drop ALL --die-with-parent --new-session --as-pid-1"
)
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_PROFILE = "/usr/share/apparmor/extra-profiles/bwrap-userns-restrict"
# The shell joins its groups before it becomes bubblewrap, so that no child starts outside them.
_JOIN = (
    'while [ "$1" != -- ]; do echo $$ > "$1/cgroup.procs" || exit; shift; done; shift; exec "$@"'
)


class Bubblewrap(Sandbox):
    """Runs each job under bubblewrap, on the host's own programs."""

    def obstacle(self, environments: dict[str, Environment]) -> str | None:
        if reason := needs_an_image(environments):
            return reason
        if not shutil.which("bwrap"):
            return "it is not installed (on Linux, install the package bubblewrap)"
        if any(path.is_relative_to(WORKSPACE) for path in shown_paths()):
            return f"a task's workspace would cover Assay's Python (install it outside {WORKSPACE})"
        done = _try("--proc", "/proc")
        if done.returncode and _apparmor_restricts():
            return (
                "AppArmor restricts unprivileged user namespaces here, as on Ubuntu 24.04 "
                f"({done.stderr.strip()}). Have root install apparmor-profiles, copy "
                f"{_PROFILE} into /etc/apparmor.d, and run `systemctl reload apparmor`"
            )
        if done.returncode:
            return f"it needs unprivileged user namespaces ({done.stderr.strip()})"
        return None

    def provide(self, environment: Environment, dockerfile: Path | None) -> PinnedEnvironment:
        return with_additions(pin_host(), environment)

    async def start(self, spec: SandboxSpec) -> Box:
        arguments = await asyncio.to_thread(_arguments, spec)
        with new_group(spec) as group:
            # The job cannot signal bubblewrap, so if that dies of a signal, it came from outside.
            process, init = await _launch(arguments, spec.scratch, group)
            return ConfinedBox(process, init, group, spec)

    def reap(self) -> None:
        cgroups.reap()


def _apparmor_restricts() -> bool:
    with suppress(OSError):
        return _APPARMOR_SWITCH.read_text().strip() == "1"
    return False


def _try(*mounts: str) -> subprocess.CompletedProcess[str]:
    """Start a trial sandbox with a job's view of the host, and these mounts.

    Binding all of / instead would fail whenever a mount anywhere went away meanwhile.
    """
    trial = ["bwrap", *_ISOLATION.split(), *host_view(()), *mounts, "/bin/sh", "-c", ":"]
    return subprocess.run(trial, capture_output=True, text=True, start_new_session=True)


def _arguments(spec: SandboxSpec) -> list[str]:
    arguments = [*_ISOLATION.split(), "--hostname", HOSTNAME, "--chdir", "/"]
    arguments += ["--proc", "/proc", "--dev", "/dev"]
    for mount in temporary_mounts(spec.scratch):
        arguments += _bind(mount)
    arguments += host_view(spec.hidden)
    for mount in (*spec.mounts, *identity_mounts(spec.scratch)):
        arguments += _bind(mount)
    for number, overlay in enumerate(spec.overlays):
        arguments += _overlay(overlay, spec.scratch / f"overlay-{number}")
    return [*arguments, "--remount-ro", "/dev", "--remount-ro", "/", "--", *spec.argv]


def _overlay(overlay: Overlay, folder: Path) -> list[str]:
    """Return the arguments that mount an overlay, or else copy it and return none.

    Mounting takes a recent bubblewrap and kernel, and a file system that can hold the changes.
    """
    for name in ("changes", "work"):
        (folder / name).mkdir(parents=True)
    mount = [
        "--overlay-src",
        f"{overlay.source}",
        "--overlay",
        f"{folder}/changes",
        f"{folder}/work",
    ]
    if len(overlay.targets) == 1 and _try(*mount, WORKSPACE).returncode == 0:
        return [*mount, *overlay.targets]
    copy_overlays((overlay,))
    return []


def _bind(mount: Mount) -> list[str]:
    return ["--bind" if mount.writable else "--ro-bind", str(mount.source), mount.target]


async def _launch(
    arguments: list[str], scratch: Path, group: cgroups.Cgroup | None
) -> tuple[asyncio.subprocess.Process, psutil.Process | None]:
    """Start bubblewrap. Return it, and process 1 of its sandbox unless that has failed already."""
    join = ["/bin/sh", "-c", _JOIN, "sh", *map(str, group.folders), "--"] if group else []
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as info:
        with os.fdopen(writing, "wb"):
            argv = [*join, shutil.which("bwrap") or "bwrap", "--info-fd", str(writing), *arguments]
            process = await spawn(argv, scratch, [writing])
        status = await asyncio.to_thread(info.read)
    with suppress(ValueError, psutil.NoSuchProcess):
        return process, psutil.Process(json.loads(status)["child-pid"])
    return process, None
