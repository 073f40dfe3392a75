"""`bundle.json`: what a bundle is of, what it includes, and what recomputes it.

Add fields with defaults; never rename or reinterpret one.
"""

import re
from importlib.metadata import version
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from assay.bundles.folder import Folder, require_inside
from assay.bundles.kinds import KINDS
from assay.common.files import sha256
from assay.errors import AssayError
from assay.record.anchors.checkpoints import key_at, open_note, sign_note, verifier_key
from assay.record.store import Record
from assay.study.pins import ANALYSIS_REVISION, analysis_pin
from assay.study.secrets import SIGNING_KEY, read_secret

MANIFEST, SIGNATURE = "bundle.json", "bundle.sig"
FORMAT = 1
_MAX_BYTES = 16 << 20
_LIBRARIES = ("numpy", "scipy", "pandas", "statsmodels", "matplotlib", "pillow")
"""Those that a table's digits or a figure's bytes can depend on."""
CHECKPOINT = re.compile(r"record/[^/]+/checkpoints/[1-9][0-9]*(\.[a-z]+-[0-9a-f]+(\.tsr)?)?")
"""One, or its stamp or receipt."""
_LISTED = re.compile(rf"{CHECKPOINT.pattern}|results/.+|\w+\.(md|json)|\.git(attributes|ignore)")
"""So no file that a library would load from the current folder, such as `matplotlibrc`."""

Digest = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
Name = Annotated[str, Meta(pattern=r"\A[^\W_][\w.-]{0,99}\Z")]
_Version = Annotated[str, Meta(pattern=r"\A[0-9A-Za-z][0-9A-Za-z.+_-]{0,63}\Z")]


class Tools(Struct, frozen=True):
    assay: _Version
    analysis: _Version
    """The pin of its analysis code."""
    libraries: dict[Name, _Version]
    revision: int = 0
    """Of the analysis. It is 0 up to 0.3.0."""

    @classmethod
    def here(cls) -> "Tools":
        libraries = {name: version(name) for name in _LIBRARIES}
        return cls(version("agent-assay"), analysis_pin(), libraries, ANALYSIS_REVISION)

    @property
    def requirements(self) -> str:
        """Only Assay's own libraries: a hostile bundle must not name what a reader installs."""
        known = [name for name in _LIBRARIES if name in self.libraries]
        return " ".join(f"{name}=={self.libraries[name]}" for name in known)


class Origin(Struct, frozen=True):
    """How the tools that made a bundle stand to the reader's."""

    revision: int
    same_code: bool
    same_libraries: bool

    @classmethod
    def of(cls, theirs: Tools, record: Record) -> "Origin":
        """The signed ledger overrules the manifest, so a forger cannot plead an earlier Assay."""
        ours, recorded = Tools.here(), record.state.analysis_code
        named = {(theirs.assay, theirs.analysis), (recorded.version, recorded.analysis)}
        same_code = (ours.assay, ours.analysis) in named
        revision = max(theirs.revision, recorded.revision, ours.revision * same_code)
        return cls(revision, same_code, theirs.libraries == ours.libraries)


class _Format(Struct):
    format: int


class Manifest(Struct, frozen=True):
    format: int
    study: Name
    ledger_head: Digest
    included: tuple[Name, ...]
    tools: Tools
    files: dict[str, Digest] = {}
    """Every file to which neither the ledger nor the plan commits."""


def read_manifest(folder: Folder) -> Manifest:
    if (number := folder.decode(MANIFEST, _Format, _MAX_BYTES).format) != FORMAT:
        raise AssayError(f"{MANIFEST} is of format {number}. If a newer Assay wrote it, upgrade.")
    manifest = folder.decode(MANIFEST, Manifest)
    for kind in sorted({*manifest.included} - KINDS.keys()):
        raise AssayError(f"{MANIFEST} includes {kind}, which this Assay does not know.")
    for name in manifest.files:
        if not _LISTED.fullmatch(require_inside(name, MANIFEST)):
            raise AssayError(f"{name} was added to it.")
    return manifest


def encode_manifest(manifest: Manifest) -> bytes:
    return msgspec.json.format(msgspec.json.encode(manifest)) + b"\n"


def sign(record: Record, manifest: bytes) -> bytes | None:
    """A C2SP note. None where the key of the last checkpoint is not at hand, as in a clone."""
    seed, key = read_secret(record.study, SIGNING_KEY), _last_key(record)
    if seed is None or verifier_key(record.study, record.state.plans[0].sha256) != key:
        return None
    return sign_note(record.study, key, _text(manifest))


def is_signed(folder: Folder, record: Record) -> bool:
    if SIGNATURE not in folder.sizes:
        return False
    if open_note(folder.read(SIGNATURE, 4096), _last_key(record)) != _text(folder.read(MANIFEST)):
        raise AssayError(f"{MANIFEST} has changed: {SIGNATURE} is not its signature.")
    return True


def _text(manifest: bytes) -> bytes:
    """Two lines, so that it cannot pass for a checkpoint."""
    return f"assay bundle\n{sha256(manifest)}\n".encode()


def _last_key(record: Record) -> str:
    return key_at(record, record.ledger.size)
