"""Which blobs still hold what their names say, without reading those that cannot have changed.

Each folder's cache is one digest of its files' names, inodes, sizes and ctimes.
Usage: python -m assay.record.blob_checks BLOBS CACHE [thorough]
"""

import hashlib
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from assay.common.files import write_atomically
from assay.study import digests
from assay.study.layout import Study

_LARGE_LEDGER_BYTES = 4 << 20

Stamp = tuple[str, int, int, int]
Known = tuple[int, str]
"""A ctime, and the digest of the stamps that were no later: all of sound files."""


@contextmanager
def surveying(study: Study, *, thorough: bool) -> Iterator[Iterator[str]]:
    """Yields the survey's lines, lazily. A large record's are made on another core."""
    blobs, ledger = study.record / "blobs", study.record / "ledger.jsonl"
    if not ledger.exists():
        yield iter(())
        return
    cache = study.cache / f"{study.name}.blobs.json"
    if ledger.stat().st_size < _LARGE_LEDGER_BYTES:
        yield iter(survey(blobs, cache, thorough=thorough))
        return
    command = [sys.executable, "-Pm", __name__, str(blobs), str(cache), *["thorough"] * thorough]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as other:
        try:
            assert other.stdout
            yield map(str.rstrip, other.stdout)
        finally:
            other.kill()


def survey(blobs: Path, cache: Path, *, thorough: bool) -> list[str]:
    """A digest of the sound blobs' names, and then each name."""
    known: dict[str, Known] = {}
    with suppress(OSError, msgspec.DecodeError):
        known = msgspec.json.decode(cache.read_bytes(), type=dict[str, Known])
    sound, now_known = [], dict[str, Known]()
    for folder in sorted(blobs.glob("[0-9a-f][0-9a-f]")):
        with suppress(OSError):  # the caller reads what is left out, and names what is wrong
            names, now_known[folder.name] = _check(
                folder, None if thorough else known.get(folder.name)
            )
            sound += names
    if now_known != known:
        write_atomically(cache, msgspec.json.encode(now_known))
    return [hashlib.sha256(" ".join(sound).encode()).hexdigest(), *sound]


def _check(folder: Path, known: Known | None) -> tuple[list[str], Known]:
    settled, stamps = time.time_ns() - digests.SETTLED_NS, _stamps(folder)
    since, digest = known or (-1, "")
    old = [stamp for stamp in stamps if stamp[3] <= since]
    if known and _digest(old) == digest:
        if len(old) == len(stamps):
            return [stamp[0] for stamp in stamps], known
    else:
        since = -1
    sound = [
        stamp
        for stamp in stamps
        if stamp[3] <= since or digests.digest_file(f"{folder}/{stamp[0]}") == stamp[0]
    ]
    kept = [stamp for stamp in sound if stamp[3] < settled]
    latest = max((stamp[3] for stamp in kept), default=-1)
    return [stamp[0] for stamp in sound], (latest, _digest(kept))


def _stamps(folder: Path) -> list[Stamp]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        prefix, stamps = folder.name, []
        for name in sorted(os.listdir(descriptor)):  # noqa: PTH208
            if name.startswith(prefix):
                status = os.stat(name, dir_fd=descriptor)
                stamps.append((name, status.st_ino, status.st_size, status.st_ctime_ns))
        return stamps
    finally:
        os.close(descriptor)


def _digest(stamps: list[Stamp]) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(stamps)).hexdigest()


if __name__ == "__main__":
    found = survey(Path(sys.argv[1]), Path(sys.argv[2]), thorough=len(sys.argv) > 3)
    print("\n".join(found))
