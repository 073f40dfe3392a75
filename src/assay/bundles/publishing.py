"""`assay publish` writes a finished study as a folder that holds only what its author chose."""

import tempfile
from collections.abc import Collection
from pathlib import Path

import msgspec
from msgspec.structs import replace

from assay.bundles.embargo import open_embargo
from assay.bundles.extracts import Extracts, extract_calls
from assay.bundles.folder import put
from assay.bundles.kinds import KINDS, kind_of_blob
from assay.bundles.leaks import refuse_leaks
from assay.bundles.limits import check_plans
from assay.bundles.manifest import (
    CHECKPOINT,
    FORMAT,
    MANIFEST,
    SIGNATURE,
    Manifest,
    Tools,
    encode_manifest,
    sign,
)
from assay.bundles.opening import open_bundle
from assay.bundles.placing import drafting
from assay.bundles.record import BundledRecord, blob_name
from assay.bundles.rendering import render
from assay.errors import AssayError
from assay.execution.jobs import no_invocation
from assay.lifecycle.rehearsal import is_rehearsal
from assay.lifecycle.validation import StudyState, validate_study
from assay.record.anchors.checkpoints import checkpoint_folder, key_at
from assay.record.anchors.trust import registered_hash
from assay.record.integrity import is_anchored
from assay.record.store import Record
from assay.study.config.reader import Config
from assay.study.digests import digest_file
from assay.study.pins import analysis_pin
from assay.study.plan import Plan
from assay.study.plan_text import bare_topics
from assay.study.secrets import SIGNING_KEY, read_secret


def publish(root: Path, out: Path, kinds: Collection[str] = ()) -> str:
    """Write a bundle that includes these kinds, and return what to tell the author."""
    included = tuple(kind for kind in KINDS if kind in kinds)
    with no_invocation(Config(root).study):
        study_state = _load_finished_study(root)
        record = study_state.record
        _refuse_bare_text(record, included)
        manifest = Manifest(FORMAT, record.study.name, record.ledger.head, included, Tools.here())
        with drafting(out, study_state, manifest) as draft:
            signed = _fill(draft, study_state, manifest)
            refuse_leaks(study_state, included, draft)
            with tempfile.TemporaryDirectory() as scratch:
                try:
                    open_bundle(draft, Path(scratch))
                except AssayError as error:
                    raise AssayError(
                        f"Nothing was published, as it would be refused: {error}"
                    ) from None
    return _summary(record, out, included, signed)


def _load_finished_study(root: Path) -> StudyState:
    study_state = validate_study(root, thorough=True)
    if is_rehearsal(study_state.record.study):
        raise AssayError("A rehearsal cannot be published. Publish the study itself.")
    if not study_state.complete or not is_anchored(study_state.record):
        raise AssayError(
            "Only a study that is graded and anchored can be published. Finish it with "
            "`assay run`; if it has halted for good, `assay close -m WHY` comes first."
        )
    unrecorded = study_state.record.state.analysis_code.analysis != analysis_pin()
    # A clone has no signing key, so it cannot record the change, and is not asked to.
    if unrecorded and read_secret(study_state.record.study, SIGNING_KEY):
        raise AssayError(
            "The analysis code has changed since the record named it. Delete results/ and run "
            "`assay run`, which records that and keeps every run, then publish."
        )
    check_plans(study_state.record)
    return study_state


def _refuse_bare_text(record: Record, included: Collection[str]) -> None:
    """Refuse an old plan that holds private text itself, unless those kinds are included.

    The chain starts at the plan's hash, so nothing can be cut out of the plan afterwards.
    """
    bare = {
        topic for blob in record.state.plans for topic in bare_topics(record.decode(blob, Plan))
    }
    if needed := sorted({*map(kind_of_blob, bare)} - {*included}):
        held = "; ".join(f"{kind} ({KINDS[kind]})" for kind in needed)
        raise AssayError(
            f"An earlier Assay froze this study, so its plan itself holds private text: {held}. "
            "No bundle can do without the plan. Read results/plan.json, then publish with "
            f"`--include {','.join(needed)}`."
        )


def _fill(draft: Path, study_state: StudyState, manifest: Manifest) -> bool:
    """Write the bundle's files into the draft, and return whether the manifest is signed."""
    whole, declaration = study_state.record, study_state.declaration
    place = f"record/{manifest.study}"
    put(draft, f"{place}/ledger.jsonl", whole.ledger.path)
    put(draft, f"{place}/head", msgspec.json.encode((whole.ledger.size, whole.ledger.head)))
    names = map(whole.study.show, checkpoint_folder(whole).iterdir())
    listed = list(filter(CHECKPOINT.fullmatch, names))
    for name in listed:
        put(draft, name, whole.study.root / name)
    open_embargo(whole.study, whole.plan.design, declaration.operations, manifest.included, draft)
    with tempfile.TemporaryDirectory() as scratch:
        extracts = Extracts(extract_calls(whole))
        record = BundledRecord(Path(scratch), draft, manifest, extracts, whole.blobs)
        for blob in record.blobs.shown:
            put(draft, blob_name(manifest.study, blob), whole.blobs.path(blob))
        for name, path in render(record, manifest).items():
            put(draft, name, path)
            listed.append(name)
    files = {name: digest_file(draft / name) for name in sorted(listed)}
    content = encode_manifest(replace(manifest, files=files))
    put(draft, MANIFEST, content)
    if signature := sign(whole, content):
        put(draft, SIGNATURE, signature)
    return bool(signature)


def _summary(record: Record, out: Path, included: tuple[str, ...], signed: bool) -> str:
    withheld = [kind for kind in KINDS if kind not in included]
    lines = [
        f"Published {record.study.name} in {out}. Its report is {out / 'results/report.html'}.",
        f"Included: {', '.join(included) or 'only the record and its results'}.",
        f"Withheld: {', '.join([*withheld, 'secrets'])}.",
        "Give readers these by another route, for `assay verify`:",
        f"  --plan-hash {registered_hash(record)}",
        f"  --key {key_at(record, record.ledger.size)}",
    ]
    if withheld and {"transcripts", "patches", "answers", "tests"} & {*included}:
        lines.append("Transcripts, patches, answers and tests' logs can quote what is withheld.")
    if not signed:
        lines.append(f"{MANIFEST} is not signed, as the study's signing key is not here.")
    return "\n".join(lines)
