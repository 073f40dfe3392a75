"""A private folder for each sandbox, locked for as long as its worker lives."""

import fcntl
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from assay.common.files import locked, remove_tree
from assay.sandboxes import allocation
from assay.sandboxes.base import SandboxError

_FULL_BYTES = 1 << 20
_OWNER = "owner"


def scratch_root() -> Path:
    """Return this user's private folder under TMPDIR, which holds every scratch folder."""
    # Not `gettempdir`, which passes over a full disk, and would hide the workspaces kept there.
    named = os.environ.get("TMPDIR", "")
    # A cluster's nodes may share TMPDIR but not its locks, and so must not sweep for each other.
    name = "-".join(filter(None, ("assay", str(os.getuid()), allocation.node())))
    root = Path(named if os.access(named, os.W_OK) else "/tmp").resolve() / name
    root.mkdir(0o700, exist_ok=True)
    status = root.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise SandboxError(f"{root} is open to other users. Remove it, or set TMPDIR.")
    return root


@contextmanager
def new_scratch() -> Iterator[Path]:
    """Yield a new, locked folder, and remove it afterwards unless `keep_scratch` was called."""
    folder = scratch_root() / f"assay-{secrets.token_hex(8)}"
    with ExitStack() as stack:
        stack.callback(_remove_if_emptied, folder)
        with locked(folder.with_name("lock")):  # or a sweep could take it before it is locked
            stack.enter_context(locked(folder / "lock"))
        stack.callback(_empty, folder)
        yield folder
    if allocation.is_ending():  # so its tests may have been killed, and prove nothing
        raise SandboxError(allocation.ENDED)


def _empty(folder: Path) -> None:
    """Remove all but the lock, since NFS cannot remove a folder that holds an open file."""
    if not (folder / _OWNER).exists():
        remove_tree(*(path for path in folder.glob("*") if path.name != "lock"))


def _remove_if_emptied(folder: Path) -> None:
    if not (folder / _OWNER).exists():
        with suppress(OSError):  # a sweep has it, or will
            (folder / "lock").unlink()
            folder.rmdir()


def keep_scratch(folder: Path, owner: Path) -> None:
    """Make the folder outlast its worker, and every study's sweeps, while `owner` exists."""
    link = folder / _OWNER
    if not link.exists() or link.readlink() == folder:  # a copy of a study does not take it over
        draft = folder / f".{secrets.token_hex(8)}.draft"
        draft.symlink_to(owner)
        draft.replace(link)


def keep_orphaned_scratch(folder: Path) -> None:
    """Keep a folder whose owner has moved, until `keep_scratch` names the new place."""
    if not (folder / _OWNER).exists():
        keep_scratch(folder, folder)


def discard_scratch(folder: Path) -> None:
    """Remove the folder, unless it is being kept for an owner."""
    if not (folder / _OWNER).exists():
        remove_tree(folder)


def is_full(folder: Path) -> bool:
    """Return whether the disk that holds the folder is all but full."""
    return shutil.disk_usage(folder).free < _FULL_BYTES


def is_abandoned(folder: Path) -> bool:
    """Return whether no living worker holds the folder's lock."""
    with locked(scratch_root() / "lock"):
        try:
            descriptor = os.open(folder / "lock", os.O_WRONLY)
        except FileNotFoundError:
            return True
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        finally:
            os.close(descriptor)
    return True


def abandoned_scratch() -> list[Path]:
    return [folder for folder in scratch_root().glob("assay-*") if is_abandoned(folder)]


def sweep_scratch() -> None:
    """Remove the folders that killed workers left, but for those that are being kept."""
    for folder in abandoned_scratch():
        discard_scratch(folder)
