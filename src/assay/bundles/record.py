"""Reads a bundle's record, which has only some of its blobs, and numbers in place of the rest."""

import gzip
import io
from collections.abc import Callable, Collection, Sequence
from itertools import islice
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Raw, Struct

from assay.bundles.extracts import EXTRACTS, Extracts
from assay.bundles.folder import MAX_BYTES
from assay.bundles.kinds import is_public, shows_blob
from assay.bundles.limits import require_digest
from assay.bundles.manifest import Manifest
from assay.common.files import fingerprint, sha256
from assay.errors import AssayError
from assay.record.blobs import GZIPPED, Blobs, unpack
from assay.record.entries import Blob
from assay.record.ledger import Ledger
from assay.record.store import Record
from assay.study.layout import Study

T = TypeVar("T")


class _Named(Struct, gc=False):
    files: tuple[Blob, ...]


def _shown_blobs(ledger: Ledger, included: Collection[str], extracts: Extracts) -> set[Blob]:
    """List the blobs that a bundle with these kinds holds.

    This reads the ledger again, since its state knows only one kind for the same bytes.
    """
    decode = msgspec.json.Decoder(_Named).decode
    with ledger.path.open("rb") as lines:
        named = {blob for line in islice(lines, ledger.size) for blob in decode(line).files}
    for blob in named:
        require_digest(blob.sha256, "the ledger")
    kinds = {kind for kind in {blob.kind for blob in named} if shows_blob(kind, included)}
    worded = () if "transcripts" in included else extracts.calls
    return {blob for blob in named if blob.kind in kinds} - {Blob("calls", each) for each in worded}


def blob_name(study: str, blob: Blob) -> str:
    return f"record/{study}/blobs/{blob.sha256[:2]}/{blob.sha256}"


class ShownBlobs(Blobs):
    """A bundle's blobs. It reads none that is withheld, so nothing built on it can leak one."""

    def __init__(self, study: Study, shown: set[Blob], calls: dict[str, bytes]) -> None:
        super().__init__(study)
        self.shown = shown
        self.originals: Blobs | None = None
        """The author's whole store. It is set only while numbers are being taken from it."""
        self._calls = calls

    def put_packed(self, blob: Blob, stored: bytes) -> Blob:
        """Store nothing, since a bundle is read-only."""
        return blob

    def get(self, blob: Blob) -> bytes:
        if blob.kind == "calls" and blob.sha256 in self._calls:
            return self._calls[blob.sha256]
        if blob not in self.shown:
            if self.originals:
                return self.originals.get(blob)
            raise AssayError(f"the results need a {blob.kind} blob that the bundle does not hold.")
        with self.path(blob).open("rb") as file:
            content = _read_within_limit(file, blob)
        if sha256(content) != blob.sha256:
            raise AssayError(f"the {blob.kind} blob {blob.sha256} has changed.")
        if blob.kind in GZIPPED:
            return _read_within_limit(gzip.GzipFile(fileobj=io.BytesIO(content)), blob)
        return unpack(blob.kind, content)


def _read_within_limit(file: io.BufferedIOBase, blob: Blob) -> bytes:
    pieces, size = [], 0
    while piece := file.read(1 << 16):
        pieces.append(piece)
        if (size := size + len(piece)) > MAX_BYTES:
            limit = f"the limit of {MAX_BYTES:,} bytes"
            raise AssayError(f"the {blob.kind} blob {blob.sha256} unpacks to more than {limit}.")
    return b"".join(pieces)


class BundledRecord(Record):
    """A bundle's record. Its study's root is a scratch folder, so the bundle is never written."""

    blobs: ShownBlobs

    def __init__(
        self,
        scratch: Path,
        bundle: Path,
        manifest: Manifest,
        extracts: Extracts,
        originals: Blobs | None = None,
    ) -> None:
        """The author passes `originals`, to take the numbers from there and not from `extracts`."""
        (scratch / "record").symlink_to(bundle.resolve() / "record")
        super().__init__(Study(scratch, manifest.study))
        self._analysis_code = manifest.tools.analysis
        encode = msgspec.json.Encoder().encode_lines
        calls = {digest: encode(each) for digest, each in extracts.calls.items()}
        shown = _shown_blobs(self.ledger, manifest.included, extracts)
        self.blobs = ShownBlobs(self.study, shown, calls)
        self.used = Extracts(extracts.calls, {})
        """The extracts that the results have needed so far."""
        self.on_trust: set[str] = set()
        """The topics of the numbers that could not be checked."""
        self._carried = extracts.numbers
        self._originals = originals

    @property
    def analysis_code(self) -> str:
        """Return the author's pin, so that results which agree are the same byte for byte."""
        return self._analysis_code

    def holds(self, blob: Blob) -> bool:
        return blob in self.blobs.shown

    def extract(
        self, topic: str, sources: Sequence[Blob | None], shape: type[T], read: Callable[[], T]
    ) -> T:
        private = [blob for blob in sources if blob and not is_public(blob.kind)]
        if not private:
            return read()
        key = f"{topic} {fingerprint([blob and blob.sha256 for blob in sources])[:32]}"
        if key not in self.used.numbers:
            self.used.numbers[key] = Raw(self._numbers(key, private, shape, read))
        return msgspec.json.decode(self.used.numbers[key], type=shape)

    def _numbers(
        self, key: str, private: list[Blob], shape: type[T], read: Callable[[], T]
    ) -> bytes:
        if self._originals:
            self.blobs.originals = self._originals
            try:
                return msgspec.json.encode(read())
            finally:
                self.blobs.originals = None
        if key not in self._carried:
            raise AssayError(f"{EXTRACTS} lacks the numbers of {key}.")
        carried = msgspec.json.encode(msgspec.json.decode(self._carried[key], type=shape))
        if not all(map(self.holds, private)):
            self.on_trust.add(key.split()[0])
        elif msgspec.json.encode(read()) != carried:
            blob = private[0]
            raise AssayError(f"{EXTRACTS} misstates the {blob.kind} blob {blob.sha256}.")
        return carried
