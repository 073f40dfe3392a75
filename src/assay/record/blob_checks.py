"""Finds the blobs that still match their digests, without reading those that are unchanged.

Such a listing is called a survey. For each folder of blobs, a cache keeps one digest of its files'
names, inodes, sizes and ctimes.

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

FileStatus = tuple[str, int, int, int]
"""A file's name, inode, size and ctime."""
CachedFolder = tuple[int, str]
"""A ctime, and a digest of the statuses of the files no newer than it. All were intact."""


@contextmanager
def surveying(study: Study, *, thorough: bool) -> Iterator[Iterator[str]]:
    """Yield the lines of `survey`. For a large record, another process makes them meanwhile."""
    blobs, ledger = study.record / "blobs", study.record / "ledger.jsonl"
    if not ledger.exists():
        yield iter(())
        return
    cache = study.cache / f"{study.name}.blobs.json"
    if ledger.stat().st_size < _LARGE_LEDGER_BYTES:
        yield iter(survey(blobs, cache, thorough=thorough))
        return
    command = [sys.executable, "-Pm", __name__, str(blobs), str(cache)]
    if thorough:
        command.append("thorough")
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as process:
        try:
            assert process.stdout
            yield map(str.rstrip, process.stdout)
        finally:
            process.kill()


def survey(blobs: Path, cache: Path, *, thorough: bool) -> list[str]:
    """Return a digest of the intact blobs' names, and then each name. `thorough` reads them all."""
    known: dict[str, CachedFolder] = {}
    with suppress(OSError, msgspec.DecodeError):
        known = msgspec.json.decode(cache.read_bytes(), type=dict[str, CachedFolder])
    intact, now_known = [], dict[str, CachedFolder]()
    for folder in sorted(blobs.glob("[0-9a-f][0-9a-f]")):
        with suppress(OSError):  # The caller reads what is left out, and reports it.
            names, now_known[folder.name] = _check_folder(
                folder, None if thorough else known.get(folder.name)
            )
            intact += names
    if now_known != known:
        write_atomically(cache, msgspec.json.encode(now_known))
    return [hashlib.sha256(" ".join(intact).encode()).hexdigest(), *intact]


def _check_folder(folder: Path, known: CachedFolder | None) -> tuple[list[str], CachedFolder]:
    """Return the names of the folder's intact blobs, and its new entry in the cache."""
    settled, statuses = time.time_ns() - digests.SETTLED_NS, _statuses(folder)
    since, digest = known or (-1, "")
    old = [file for file in statuses if file[3] <= since]
    if known and _digest(old) == digest:
        if len(old) == len(statuses):
            return [file[0] for file in statuses], known
    else:
        since = -1
    intact = [
        file
        for file in statuses
        if file[3] <= since or digests.digest_file(f"{folder}/{file[0]}") == file[0]
    ]
    kept = [file for file in intact if file[3] < settled]
    latest = max((file[3] for file in kept), default=-1)
    return [file[0] for file in intact], (latest, _digest(kept))


def _statuses(folder: Path) -> list[FileStatus]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        prefix, statuses = folder.name, []
        for name in sorted(os.listdir(descriptor)):  # noqa: PTH208
            if name.startswith(prefix):
                status = os.stat(name, dir_fd=descriptor)
                statuses.append((name, status.st_ino, status.st_size, status.st_ctime_ns))
        return statuses
    finally:
        os.close(descriptor)


def _digest(statuses: list[FileStatus]) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(statuses)).hexdigest()


if __name__ == "__main__":
    found = survey(Path(sys.argv[1]), Path(sys.argv[2]), thorough=len(sys.argv) > 3)
    print("\n".join(found))
