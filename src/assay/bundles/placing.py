"""Puts a bundle in its place whole, and over nothing but an earlier one of the same study."""

import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from assay.bundles.folder import CLONE
from assay.bundles.manifest import MANIFEST, Manifest
from assay.bundles.opening import open_bundle
from assay.common.files import FINDER_FILE, remove_tree
from assay.errors import AssayError
from assay.lifecycle.validation import StudyState

_ELSEWHERE = "Name a new folder."


@contextmanager
def drafting(out: Path, study_state: StudyState, manifest: Manifest) -> Iterator[Path]:
    """Yield a folder to fill, which replaces `out` if the block ends without an error."""
    target = out.resolve()
    _refuse_study_folders(out, target, study_state)
    if target.exists() and {path.name for path in target.iterdir()} - {CLONE, FINDER_FILE}:
        _require_earlier_bundle(out, study_state, manifest)
    draft, old = (target.with_name(f".{secrets.token_hex(8)}.{end}") for end in ("draft", "old"))
    draft.mkdir(parents=True)
    try:
        yield draft
        if target.exists():
            target.rename(old)
        draft.rename(target)
        if (old / CLONE).exists():
            (old / CLONE).rename(target / CLONE)
        remove_tree(old)
    finally:
        remove_tree(draft)


def _refuse_study_folders(out: Path, target: Path, study_state: StudyState) -> None:
    root, operations = study_state.record.study.root, study_state.declaration.operations
    for name in filter(None, ("record", "secrets", operations.tasks, *operations.repos.values())):
        if target.is_relative_to((root / name).resolve()):
            raise AssayError(f"{out} lies within {name}, which is part of the study. {_ELSEWHERE}")


def _require_earlier_bundle(out: Path, study_state: StudyState, manifest: Manifest) -> None:
    """Refuse a folder that is not an untouched bundle of this study, since all is replaced."""
    if not (out / MANIFEST).exists():
        raise AssayError(f"{out} is not empty, and is no bundle. {_ELSEWHERE}")
    with tempfile.TemporaryDirectory() as scratch:
        try:
            earlier = open_bundle(out, Path(scratch))
        except AssayError as error:
            raise AssayError(
                f"{out} is not a bundle as it was published: {error} {_ELSEWHERE}"
            ) from None
        published = earlier.record.ledger.path.read_bytes()
    with study_state.record.ledger.path.open("rb") as ledger:
        if ledger.read(len(published)) != published:
            raise AssayError(f"{out} is the bundle of another study or history. {_ELSEWHERE}")
    if lost := [kind for kind in earlier.manifest.included if kind not in manifest.included]:
        raise AssayError(
            f"{out} already shows {', '.join(lost)}. Add `--include {','.join(lost)}`, or name a "
            "new folder."
        )
