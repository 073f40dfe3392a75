"""Opens a bundle, and checks all of it that need not be recomputed."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from assay.bundles.embargo import check_embargo
from assay.bundles.extracts import EXTRACTS, Extracts, check_calls
from assay.bundles.folder import Folder
from assay.bundles.limits import check_plans
from assay.bundles.manifest import MANIFEST, Manifest, Origin, is_signed, read_manifest
from assay.bundles.record import BundledRecord, blob_name
from assay.costs.calls import price_calls
from assay.errors import AssayError
from assay.record.anchors import checkpoints
from assay.record.audit import audit
from assay.record.blobs import Blobs

_MAX_LEDGER_BYTES = 2 << 30
_MAX_BLOB_BYTES = 1 << 30


@dataclass(frozen=True)
class Bundle:
    """A bundle whose files and record have been checked, though not yet its results."""

    folder: Folder
    manifest: Manifest
    record: BundledRecord
    signed: bool
    """True if the study's key signed the manifest."""
    open_files: int
    """The number of the tasks' files that it includes."""
    unaudited: list[str]
    """A sentence for each rule that could not be checked."""

    @cached_property
    def origin(self) -> Origin:
        return Origin.of(self.manifest.tools, self.record)


def open_bundle(root: Path, scratch: Path) -> Bundle:
    """Check a bundle, and write nothing in it. `scratch` must last as long as the result."""
    folder = Folder(root)
    manifest = read_manifest(folder)
    record = _open_record(folder, manifest, scratch)
    for blob in sorted(record.blobs.shown, key=lambda blob: blob.sha256):
        name = blob_name(manifest.study, blob)
        folder.claim(name, _MAX_BLOB_BYTES)
        folder.expect(name, blob.sha256, "the ledger")
    unaudited = _check_rules(record, manifest)
    signed = is_signed(folder, record)
    for name, digest in manifest.files.items():
        folder.expect(name, digest, MANIFEST)
    originals = Blobs(record.study) if "transcripts" in manifest.included else None
    check_calls(record, record.used, originals)
    open_files = check_embargo(record.plan.design, manifest.included, folder)
    if added := folder.unclaimed():
        more = f", and so were {len(added) - 1:,} more" if len(added) > 1 else ""
        raise AssayError(f"{added[0]} was added to it{more}.")
    return Bundle(folder, manifest, record, signed, open_files, unaudited)


def _open_record(folder: Folder, manifest: Manifest, scratch: Path) -> BundledRecord:
    """Open the record, and check the chain, the rules of replay and the signatures."""
    place = f"record/{manifest.study}"
    folder.claim(f"{place}/ledger.jsonl", _MAX_LEDGER_BYTES)
    folder.claim(f"{place}/head", 1024)
    for name in folder.under(f"{place}/checkpoints"):
        if name in manifest.files:
            folder.claim(name, checkpoints.MAX_BYTES)
    extracts = folder.decode(EXTRACTS, Extracts)
    record = BundledRecord(scratch, folder.root, manifest, extracts)
    if record.ledger.torn or record.ledger.head != manifest.ledger_head:
        raise AssayError(f"{place}/ledger.jsonl does not end at the head that {MANIFEST} names.")
    if not checkpoints.is_signed(record):
        raise AssayError(f"{place}/checkpoints/{record.ledger.size}, the last, is missing.")
    checkpoints.verify_own_checkpoints(record)
    return record


def _check_rules(record: BundledRecord, manifest: Manifest) -> list[str]:
    """Check the rules that need the plan, and return those that could not be checked."""
    check_plans(record)
    state, design = record.state, record.plan.design
    if design.study != manifest.study:
        raise AssayError(f"{MANIFEST} names another study than its plan does.")
    redacted = not all(map(record.is_whole, state.plans))
    unaudited = audit(record, redacted=redacted, pricer=price_calls)
    unfinished = state.blocks_to_run(design) or any(map(record.lacks_scores, design.blocks()))
    if unfinished or not state.sealed >= design.schedule.keys():
        raise AssayError("its study is not complete: some planned run has no seal or no score.")
    return unaudited
