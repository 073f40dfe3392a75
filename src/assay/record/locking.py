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
_NFS = ("nolock", "local_lock=all", "local_lock=flock", "nocto")  # nocto: stale reads under a lock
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
    """The mount that holds `folder`, in words, if it is known to protect only one machine."""
    real, found, depth = folder.resolve(), None, 0
    for line in MOUNTS.read_bytes().splitlines() if MOUNTS.exists() else ():
        _, escaped, kind, options, *_ = os.fsdecode(line).split(" ")
        point = Path(re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), escaped))
        if len(point.parts) >= depth and real.is_relative_to(point):  # a later one covers it
            bad = [
                each for each in _ONE_MACHINE_OPTIONS.get(kind, ()) if each in options.split(",")
            ]
            known = bad or kind in _ONE_MACHINE_KINDS
            found = f"{point} ({', '.join([kind, *bad])})" if known else None
            depth = len(point.parts)
    return found


@cache
def require_locks(study: Study) -> None:
    """Where they hold within one machine only, the record is kept to that machine."""
    folder, here = _locks(study), socket.gethostname()
    with locked(folder / "_probe"), locked(folder / "_probe", wait=False) as taken_twice:
        if taken_twice:
            raise AssayError(f"The file system of {study.record} ignores locks. {_MOVE}")
    if mount := one_machine_mount(folder):
        sign = folder / "_machine"
        if not sign.exists():
            write_atomically(sign, here.encode(), durable=True)
        if (other := sign.read_text()) != here:
            raise AssayError(
                f"The study has run on {other}, and {mount} cannot protect its ledger from two "
                f"machines. Nothing was spent. Go on there; or, once nothing runs there, remove "
                f"{study.show(sign)}."
            )


def require_shared_locks(study: Study) -> None:
    """For a cluster, as far as the mount's options tell."""
    if mount := one_machine_mount(study.record):
        raise AssayError(
            f"On {socket.gethostname()}, {mount} cannot protect the ledger from jobs on other "
            f"machines. {_MOVE}"
        )


def hold_controller_lock(study: Study, invocation: str) -> ExitStack:
    """The controller's lock, which each of its jobs must find taken."""
    stack, beacon = ExitStack(), _beacon(study, invocation)
    stack.callback(beacon.unlink, missing_ok=True)
    stack.enter_context(locked(beacon))
    return stack


def require_controller_lock(study: Study, invocation: str) -> None:
    # Shared, or two jobs that probe at once would take each other for the controller.
    with suppress(FileNotFoundError), _beacon(study, invocation).open("rb") as file:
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


def _beacon(study: Study, invocation: str) -> Path:
    return _locks(study) / f"_controller-{invocation}"


def _locks(study: Study) -> Path:
    return make_untracked(study.record / "locks")
