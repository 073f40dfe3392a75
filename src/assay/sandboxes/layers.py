"""Puts an environment's large folders in a workspace."""

import subprocess
import sys
from pathlib import Path

from assay.sandboxes.base import Layer, Overlay

_COPY = ["cp", "-pR"] if sys.platform == "darwin" else ["cp", "-a", "--reflink=auto"]


def copy_tree(source: Path | str, target: Path) -> None:
    """Copy a file or a folder with its links and times, cloning where the file system can."""
    done = subprocess.run([*_COPY, source, target], capture_output=True, start_new_session=True)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").partition("\n")[0]
        raise OSError(cause or f"cp exited with status {done.returncode}")


def plan_overlays(
    layers: tuple[Layer, ...], workspace: Path, workdirs: tuple[str, ...]
) -> tuple[Overlay, ...]:
    """Return the overlays that a back end must mount for these layers.

    A layer whose folder has a file already, such as a hidden test, is copied now instead.
    """
    overlays = []
    for layer in layers:
        place = workspace.resolve() / layer.place
        # A patch may have put a file or a link in the way, or at any folder above.
        if not place.is_dir() or place.resolve() != place:
            continue
        if any(place.iterdir()):
            _merge(layer.source, place)
        else:
            targets = tuple(f"{workdir}/{layer.place}" for workdir in workdirs)
            overlays.append(Overlay(layer.source, place, targets))
    return tuple(overlays)


def copy_overlays(overlays: tuple[Overlay, ...]) -> None:
    """Copy overlays into the workspace, where a back end cannot mount them."""
    for overlay in overlays:
        _merge(overlay.source, overlay.mount_point)


def _merge(source: Path, target: Path) -> None:
    """Copy `source` into `target`. What is in `target` stays, and no link there is followed."""
    if not any(target.iterdir()):
        copy_tree(f"{source}/.", target)
        return
    for entry in source.iterdir():
        place = target / entry.name
        if place.is_symlink():
            continue
        if not place.exists():
            copy_tree(entry, place)
        elif place.is_dir() and entry.is_dir() and not entry.is_symlink():
            _merge(entry, place)
