"""Stores blobs: write-once files that are named by the SHA-256 of their stored bytes.

The ledger is public and holds those names, so a guess at private content could be tested against
them. Private content is therefore stored with a salt, placed where readers of its format skip it.
"""

import gzip
import hmac
import io
import re
from collections.abc import Callable
from pathlib import Path

from assay.common.files import sha256, write_atomically
from assay.errors import IntegrityError
from assay.record.entries import Blob
from assay.study.digests import digest_file
from assay.study.layout import Study

GZIPPED = frozenset(
    {"transcript", "stdout", "stderr", "test_log", "test_report", "dialogue", "report"}
)
_JSON = frozenset({"tests", "calls", "marks", "operations", "tunnel", "corpus_requests"})
_PUBLIC = frozenset({"plan", "reason", "pool", "finding", "import", "figures"})
_BLANKS = bytes.maketrans(b"01", b" \t")
_SALT_IN_JSON = re.compile(rb"[ \t]{128}")
_SALT_LINE = re.compile(rb"assay-salt [0-9a-f]{32}\n")


def pack(kind: str, content: bytes, key: str = "") -> tuple[Blob, bytes]:
    """Return a blob's name and stored bytes. Under one `key`, equal contents get equal names."""
    # A plan's texts bring salts of their own.
    private = kind not in _PUBLIC and not kind.startswith("plan_")
    if (key and private) or _salt_in(kind, content):
        salt = hmac.digest(key.encode(), f"{kind} {sha256(content)}".encode(), "sha256")[:16]
        stored = _with_salt(kind, content, salt)
    else:
        stored = gzip.compress(content, 6, mtime=0) if kind in GZIPPED else content
    return Blob(kind, sha256(stored)), stored


def unpack(kind: str, stored: bytes) -> bytes:
    """Return the content of a stored blob, without its salt or compression."""
    if kind in GZIPPED:
        return gzip.decompress(stored)
    return stored[len(_salt_in(kind, stored)) :]


def _with_salt(kind: str, content: bytes, salt: bytes) -> bytes:
    """Add a salt: as gzip's file name, as white space before JSON, or else as a first line."""
    if kind in GZIPPED:
        stored = io.BytesIO()
        with gzip.GzipFile(salt.hex(), "wb", 6, stored, mtime=0) as file:
            file.write(content)
        return stored.getvalue()
    if kind in _JSON:
        return f"{int.from_bytes(salt):0128b}".encode().translate(_BLANKS) + content
    return f"assay-salt {salt.hex()}\n".encode() + content


def _salt_in(kind: str, data: bytes) -> bytes:
    """Return the salt that the data starts with, if any.

    Content that happens to start as a salt does is always salted, so that it comes back whole.
    """
    found = kind not in GZIPPED and (_SALT_IN_JSON if kind in _JSON else _SALT_LINE).match(data)
    return found[0] if found else b""


class Blobs:
    """The blobs of one study's record. Each is checked against its digest when it is read."""

    def __init__(
        self,
        study: Study,
        salt: Callable[[], str] = str,
        require_in_place: Callable[[], None] = lambda: None,
    ) -> None:
        """`salt` returns the salt of the plan in force.

        `require_in_place` raises if the record has been taken away, or another put in its place.
        """
        self._salt = salt
        self._study = study
        self._require_in_place = require_in_place
        self._folder = str(study.record / "blobs")

    def put(self, kind: str, content: bytes) -> Blob:
        return self.put_packed(*pack(kind, content, self._salt()))

    def put_packed(self, blob: Blob, stored: bytes) -> Blob:
        """Store what `pack` returned, unless it is already there."""
        if not self.path(blob).exists():
            self._require_in_place()
            write_atomically(self.path(blob), stored, durable=True)
        return blob

    def get(self, blob: Blob) -> bytes:
        try:
            stored = self.path(blob).read_bytes()
        except FileNotFoundError:
            self._require_in_place()
            raise self._damaged(blob, "is missing") from None
        if sha256(stored) != blob.sha256:
            raise self._damaged(blob, "has changed")
        return unpack(blob.kind, stored)

    def verify(self, kinds: dict[str, str]) -> None:
        """Raise if one of these blobs is missing or has changed. `kinds` maps digests to kinds."""
        for digest, kind in kinds.items():
            try:
                if digest_file(self._locate(digest)) != digest:
                    raise self._damaged(Blob(kind, digest), "has changed")
            except FileNotFoundError:
                raise self._damaged(Blob(kind, digest), "is missing") from None

    def path(self, blob: Blob) -> Path:
        return Path(self._locate(blob.sha256))

    def _locate(self, digest: str) -> str:
        return f"{self._folder}/{digest[:2]}/{digest}"

    def _damaged(self, blob: Blob, how: str) -> IntegrityError:
        return damaged(f"{self._study.show(self.path(blob))} ({blob.kind}) {how}")


def damaged(what: str) -> IntegrityError:
    """Return the error for a record that fails a check. `what` is a clause that says how."""
    message = f"Integrity check failed: {what}. Restore the record from a copy."
    return IntegrityError(message, finding=f"{what}.")
