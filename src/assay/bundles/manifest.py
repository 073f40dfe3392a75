"""The manifest, `bundle.json`, says what a bundle includes and which tools made it.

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
"""The libraries that a table's digits or a figure's bytes can depend on."""
CHECKPOINT = re.compile(r"record/[^/]+/checkpoints/[1-9][0-9]*(\.[a-z]+-[0-9a-f]+(\.tsr)?)?")
"""Matches the path of a checkpoint, or of its time stamp or receipt."""
_LISTED = re.compile(rf"{CHECKPOINT.pattern}|results/.+|\w+\.(md|json)|\.git(attributes|ignore)")
"""The paths that a manifest may list. None is one that a library loads, like `matplotlibrc`."""

Digest = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
Name = Annotated[str, Meta(pattern=r"\A[^\W_][\w.-]{0,99}\Z")]
_Version = Annotated[str, Meta(pattern=r"\A[0-9A-Za-z][0-9A-Za-z.+_-]{0,63}\Z")]


class Tools(Struct, frozen=True):
    """The versions of Assay and of its libraries that made a bundle's results."""

    assay: _Version
    analysis: _Version
    """The pin of its analysis code."""
    libraries: dict[Name, _Version]
    revision: int = 0
    """The revision of the analysis. It is 0 up to 0.3.0."""

    @classmethod
    def here(cls) -> "Tools":
        libraries = {name: version(name) for name in _LIBRARIES}
        return cls(version("agent-assay"), analysis_pin(), libraries, ANALYSIS_REVISION)

    @property
    def requirements(self) -> str:
        """List pip requirements for known libraries alone, since the bundle may be hostile."""
        known = [name for name in _LIBRARIES if name in self.libraries]
        return " ".join(f"{name}=={self.libraries[name]}" for name in known)


class Origin(Struct, frozen=True):
    """How the tools that made a bundle compare with the reader's."""

    revision: int
    same_code: bool
    same_libraries: bool

    @classmethod
    def of(cls, theirs: Tools, record: Record) -> "Origin":
        """Compare them. The ledger overrules the manifest, so no forger can claim an old Assay."""
        ours, recorded = Tools.here(), record.state.analysis_code
        named = {(theirs.assay, theirs.analysis), (recorded.version, recorded.analysis)}
        same_code = (ours.assay, ours.analysis) in named
        revision = max(theirs.revision, recorded.revision, ours.revision if same_code else 0)
        return cls(revision, same_code, theirs.libraries == ours.libraries)


class _Format(Struct):
    format: int


class Manifest(Struct, frozen=True):
    """The content of `bundle.json`."""

    format: int
    study: Name
    ledger_head: Digest
    included: tuple[Name, ...]
    tools: Tools
    files: dict[str, Digest] = {}
    """The digest of every file to which neither the ledger nor the plan commits."""


def read_manifest(folder: Folder) -> Manifest:
    if (number := folder.decode(MANIFEST, _Format, _MAX_BYTES).format) != FORMAT:
        raise AssayError(f"{MANIFEST} is of format {number}. If a newer Assay wrote it, upgrade.")
    manifest = folder.decode(MANIFEST, Manifest)
    if unknown := {*manifest.included} - KINDS.keys():
        raise AssayError(f"{MANIFEST} includes {min(unknown)}, which this Assay does not know.")
    for name in manifest.files:
        if not _LISTED.fullmatch(require_inside(name, MANIFEST)):
            raise AssayError(f"{name} was added to it.")
    return manifest


def encode_manifest(manifest: Manifest) -> bytes:
    return msgspec.json.format(msgspec.json.encode(manifest)) + b"\n"


def sign(record: Record, manifest: bytes) -> bytes | None:
    """Sign a manifest as a C2SP note. Return None without the study's key, as in a clone."""
    seed, key = read_secret(record.study, SIGNING_KEY), _last_key(record)
    if seed is None or verifier_key(record.study, record.state.plans[0].sha256) != key:
        return None
    return sign_note(record.study, key, _text(manifest))


def is_signed(folder: Folder, record: Record) -> bool:
    """Tell whether the manifest has a signature. A wrong signature raises an error."""
    if SIGNATURE not in folder.sizes:
        return False
    if open_note(folder.read(SIGNATURE, 4096), _last_key(record)) != _text(folder.read(MANIFEST)):
        raise AssayError(f"{MANIFEST} has changed: {SIGNATURE} is not its signature.")
    return True


def _text(manifest: bytes) -> bytes:
    """Return the text to sign. It has two lines, so that it cannot pass for a checkpoint."""
    return f"assay bundle\n{sha256(manifest)}\n".encode()


def _last_key(record: Record) -> str:
    return key_at(record, record.ledger.size)
