"""The attempt of a `predictions` cell: its patch is taken from a file, and no agent runs."""

import io
from contextlib import suppress
from dataclasses import replace
from zipfile import ZipFile

from assay.common.files import fingerprint, locked, write_atomically
from assay.execution.result import AttemptResult, finish_attempt
from assay.record.store import Record
from assay.study.keys import Key
from assay.study.predictions import read_predictions
from assay.tasks.suite import Suite
from assay.workspaces.changes import DoesNotApply
from assay.workspaces.patch_file import read_patch


def take_prediction(record: Record, suite: Suite, key: Key) -> AttemptResult:
    """Records an attempt whose patch is the prediction for the key's task."""
    digest = record.plan.design.cell_of(key).predictions
    assert digest
    patch = prediction_of(record, digest, key.task)
    result = AttemptResult("completed")
    if patch is None:  # A leaderboard counts a missing prediction as unresolved.
        patch, result = b"", AttemptResult.of("no_prediction")
    with suppress(DoesNotApply):  # Such a patch is stored as it is, and gets `apply_error`.
        patch = read_patch(patch, suite.task_files(key.task).snapshot)
    with record.ledger.writing():
        seq = record.start(key)
        finish_attempt(record, seq, replace(result, files={"patch": patch}, elsewhere=True))
    return result


def prediction_of(record: Record, digest: str, task: str) -> bytes | None:
    """Returns a task's patch. The file may be large, so it is split once into an archive."""
    path = record.study.cache / "predictions" / f"{digest}.zip"
    with locked(path.with_suffix(".lock")):
        if not path.exists():
            patches = read_predictions(record.setup_file(digest))
            write_atomically(path, _archive(patches), durable=True)
    with ZipFile(path) as archive, suppress(KeyError):
        return archive.read(fingerprint(task))
    return None


def _archive(patches: dict[str, bytes]) -> bytes:
    content = io.BytesIO()
    with ZipFile(content, "w") as archive:
        for task, patch in patches.items():
            archive.writestr(fingerprint(task), patch)
    return content.getvalue()
