"""Refuses a file system whose locks would let two workers buy one run, or fork the ledger."""

import fcntl
import os
import re
import socket
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

from assay.common.files import locked, make_untracked, write_atomically
from assay.errors import AssayError
from assay.study.layout import Study

MOUNTS = Path("/proc/self/mounts")
# With nocto, a read can be stale even under a lock.
_NFS = ("nolock", "local_lock=all", "local_lock=flock", "nocto")
_ONE_MACHINE_OPTIONS = {
    "nfs": _NFS,
    "nfs4": _NFS,
    "lustre": ("localflock", "noflock"),
    "gfs2": ("localflocks",),
    "ocfs2": ("localflocks",),
    "cifs": ("nobrl",),
    "smb3": ("nobrl",),
}
_ONE_MACHINE_KINDS = ("fuse.sshfs", "fuse.s3fs", "fuse.gcsfuse", "fuse.rclone")
_MOVE = "Nothing was spent. Move the study to a file system whose locks reach every machine."


def one_machine_mount(folder: Path) -> str | None:
    """Describe the mount that holds `folder`, if its locks are known to reach only one machine."""
    real, found, depth = folder.resolve(), None, 0
    for line in MOUNTS.read_bytes().splitlines() if MOUNTS.exists() else ():
        _, escaped, kind, options, *_ = os.fsdecode(line).split(" ")
        point = Path(re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), escaped))
        if len(point.parts) >= depth and real.is_relative_to(point):  # A later mount hides it.
            bad = [
                each for each in _ONE_MACHINE_OPTIONS.get(kind, ()) if each in options.split(",")
            ]
            known = bad or kind in _ONE_MACHINE_KINDS
            found = f"{point} ({', '.join([kind, *bad])})" if known else None
            depth = len(point.parts)
    return found


@cache
def require_locks(study: Study) -> None:
    """Raise unless locks work. If they reach only one machine, keep the record to that one."""
    folder, here = _locks_folder(study), socket.gethostname()
    with locked(folder / "_probe"), locked(folder / "_probe", wait=False) as taken_twice:
        if taken_twice:
            raise AssayError(f"The file system of {study.record} ignores locks. {_MOVE}")
    if mount := one_machine_mount(folder):
        owner_file = folder / "_machine"
        if not owner_file.exists():
            write_atomically(owner_file, here.encode(), durable=True)
        if (other := owner_file.read_text()) != here:
            raise AssayError(
                f"The study has run on {other}, and {mount} cannot protect its ledger from two "
                f"machines. Nothing was spent. Go on there; or, once nothing runs there, remove "
                f"{study.show(owner_file)}."
            )


def require_shared_locks(study: Study) -> None:
    """Raise if the mount's options show that its locks do not reach other machines."""
    if mount := one_machine_mount(study.record):
        raise AssayError(
            f"On {socket.gethostname()}, {mount} cannot protect the ledger from jobs on other "
            f"machines. {_MOVE}"
        )


def hold_controller_lock(study: Study, invocation: str) -> ExitStack:
    """Take a lock that the controller's jobs must find taken. Close the stack to free it."""
    stack, path = ExitStack(), _controller_lock(study, invocation)
    stack.callback(path.unlink, missing_ok=True)
    stack.enter_context(locked(path))
    return stack


def require_controller_lock(study: Study, invocation: str) -> None:
    """Raise unless this job can see its controller's lock, which proves that locks are shared."""
    # Shared, or two jobs that probe at once would take each other for the controller.
    with suppress(FileNotFoundError), _controller_lock(study, invocation).open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return
    raise AssayError(
        f"A job on {socket.gethostname()} does not see the lock that its controller holds in "
        f"{study.show(study.record)}. Unless the controller has ended, this file system cannot "
        "protect the ledger. The job spent nothing. Move the study to one whose locks reach every "
        "machine."
    )


def _controller_lock(study: Study, invocation: str) -> Path:
    return _locks_folder(study) / f"_controller-{invocation}"


def _locks_folder(study: Study) -> Path:
    return make_untracked(study.record / "locks")
