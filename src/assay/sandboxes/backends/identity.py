"""Gives a job's user and host their names, without which ordinary tools fail."""

import os
from collections.abc import Iterable
from pathlib import Path

from assay.sandboxes.base import Mount
from assay.sandboxes.jobs import HOME

HOSTNAME = "sandbox"


def identity_mounts(scratch: Path, names: Iterable[str] = ()) -> list[Mount]:
    """Write passwd, group and hosts files, and return their mounts.

    They are the same under every back end: an image lacks this user, and the host's files name
    other people. `names` are further names for the loopback.
    """
    uid, gid = os.getuid(), os.getgid()
    files = {
        "passwd": [
            f"root:x:0:0:root:{HOME}:/bin/sh",
            *([f"agent:x:{uid}:{gid}:agent:{HOME}:/bin/sh"] if uid else []),
            "nobody:x:65534:65534:nobody:/nonexistent:/bin/false",
        ],
        "group": ["root:x:0:", *([f"agent:x:{gid}:"] if gid else []), "nogroup:x:65534:"],
        "hosts": [" ".join(("127.0.0.1", "localhost", HOSTNAME, *names)), "::1 localhost"],
    }
    for name, lines in files.items():
        if not (scratch / name).exists():  # a service may be reading it
            (scratch / name).write_text("\n".join(lines) + "\n")
    return [Mount(scratch / name, f"/etc/{name}") for name in files]
