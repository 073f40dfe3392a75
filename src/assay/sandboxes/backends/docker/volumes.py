"""Overlays under Docker: volumes that show a cached folder, and keep a job's changes apart."""

import io
import os
import sys
import tarfile
from pathlib import PurePosixPath
from typing import Any

import docker
from docker.errors import APIError
from docker.types import Mount

from assay.common.files import sha256
from assay.sandboxes.base import Overlay
from assay.sandboxes.layers import copy_overlays

_SEPARATORS = {*',:\\"'}


def create_with_overlays(
    api: docker.APIClient, settings: dict[str, Any], overlays: tuple[Overlay, ...]
) -> str:
    """Create a container and return its id. Overlays that the engine cannot mount are copied."""
    if overlays and _may_mount(settings["user"], overlays):
        container = _create(api, settings, overlays)
        try:
            for overlay in overlays:
                _give_to_user(api, container, PurePosixPath(overlay.targets[0]), settings["user"])
            return container
        except APIError:
            api.remove_container(container, v=True, force=True)
    copy_overlays(overlays)
    return _create(api, settings, ())


def _may_mount(user: str, overlays: tuple[Overlay, ...]) -> bool:
    """Return whether mounting is worth a try.

    It is not in a virtual machine or a rootless engine, nor over what was copied already.
    """
    return (
        sys.platform == "linux"
        and (user != "0:0" or os.getuid() == 0)
        and all(_SEPARATORS.isdisjoint(str(each.source)) for each in overlays)
        and not any(any(each.mount_point.iterdir()) for each in overlays)
    )


def _create(api: docker.APIClient, settings: dict[str, Any], overlays: tuple[Overlay, ...]) -> str:
    mounts = list(settings["host_config"]["Mounts"])
    for overlay in overlays:
        volume = _volume(api, overlay, settings["labels"])
        mounts += (Mount(target, volume, "volume", no_copy=True) for target in overlay.targets)
    host = settings["host_config"] | {"Mounts": mounts}
    return str(api.create_container(**settings | {"host_config": host})["Id"])


def _volume(api: docker.APIClient, overlay: Overlay, labels: dict[str, str]) -> str:
    """Create an overlay's volume and return its name.

    The changes are in volumes too, because the kernel leaves files of root's among them.
    """
    name = f"assay-{sha256(bytes(overlay.mount_point))[:24]}"
    changes, work = (
        api.create_volume(f"{name}-{part}", labels=labels)["Mountpoint"]
        for part in ("changes", "work")
    )
    options = f"lowerdir={overlay.source},upperdir={changes},workdir={work},redirect_dir=on"
    mount = {"type": "overlay", "device": "overlay", "o": options}
    api.create_volume(name, "local", mount, labels)
    return name


def _give_to_user(api: docker.APIClient, container: str, target: PurePosixPath, user: str) -> None:
    """Give a new volume, which is root's, to the job's user.

    This mounts it too, and so fails if a start would.
    """
    folder = tarfile.TarInfo(target.name)
    folder.type, folder.mode = tarfile.DIRTYPE, 0o755
    folder.uid, folder.gid = map(int, user.split(":"))
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.addfile(folder)
    api.put_archive(container, str(target.parent), archive.getvalue())
