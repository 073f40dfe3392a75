"""File digests, remembered for as long as the file cannot have changed."""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from assay.common.files import write_atomically

# A file changed twice within one tick of a coarse clock keeps its ctime.
SETTLED_NS = 2 * 10**9


def digest_file(path: str | Path, prefix: bytes = b"") -> str:
    """Return the SHA-256 of `prefix` followed by the file's bytes."""
    digest = hashlib.sha256(prefix)
    # The set-up of pathlib or `file_digest` would cost more than hashing a small blob.
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        while chunk := file.read(1 << 16):
            digest.update(chunk)
    return digest.hexdigest()


class Digests:
    """A cache of digests.

    It is keyed by inode, size and ctime, which unlike mtime no program can set back.
    """

    def __init__(self, cache: Path | None = None) -> None:
        self._cache = cache
        self._known: dict[str, str] = {}
        self._seen: dict[str, str] = {}
        if cache:
            with suppress(FileNotFoundError, msgspec.DecodeError):
                self._known = msgspec.json.decode(cache.read_bytes(), type=dict[str, str])

    def of(self, path: str | Path, prefix: bytes = b"") -> str:
        """Return `digest_file(path, prefix)`, reading the file only if it may have changed."""
        status = os.stat(path)  # noqa: PTH116
        tag = hashlib.sha256(prefix).hexdigest()[:16] if prefix else ""
        key = f"{status.st_ino} {status.st_size} {status.st_ctime_ns} {tag}"
        digest = self._known.get(key) or self._seen.get(key) or digest_file(path, prefix)
        if time.time_ns() - status.st_ctime_ns > SETTLED_NS:
            self._seen[key] = digest
        return digest

    def save(self) -> None:
        """Keep the digests that were asked for, and forget the rest."""
        if self._cache and self._seen.keys() != self._known.keys():
            write_atomically(self._cache, msgspec.json.encode(self._seen))
