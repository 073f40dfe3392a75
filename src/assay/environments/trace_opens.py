"""Runs a command in a sandbox, and lists what it opens among the files that were there before.

Usage: trace_opens.py LIST COMMAND...   Standard library only, for Python 3.7 or newer.
If anything may have been missed, LIST is not written.
"""

from __future__ import annotations

import ctypes
import os
import select
import struct
import subprocess
import sys

EVENT = struct.Struct("iIII")  # watch, mask, cookie, length of the name
IN_OPEN, IN_Q_OVERFLOW = 0x20, 0x4000


def main() -> int:
    libc = ctypes.CDLL(None)
    folders = [folder for folder, _, _ in os.walk(b".")]
    events = libc.inotify_init1(os.O_CLOEXEC)
    watches = {libc.inotify_add_watch(events, folder, IN_OPEN): folder for folder in folders}
    process = subprocess.Popen(sys.argv[2:])
    whole, opened = -1 not in watches, set()
    while whole:
        ended = process.poll() is not None
        if not select.select([events], [], [], 0 if ended else 0.05)[0]:
            if ended:
                break
            continue
        data, at = os.read(events, 1 << 20), 0
        while at < len(data):
            watch, mask, _, length = EVENT.unpack_from(data, at)
            at += EVENT.size + length
            if mask & IN_Q_OVERFLOW:
                whole = False
            elif mask & IN_OPEN:
                name = data[at - length : at].rstrip(b"\0")
                opened.add(os.path.normpath(watches[watch] + b"/" + name))
    if whole:
        with open(sys.argv[1], "wb") as listing:  # noqa: PTH123
            listing.write(b"\0".join(opened))
    code = process.wait()
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main())
