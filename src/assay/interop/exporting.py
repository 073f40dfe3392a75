"""Implements `assay export`, which writes a study's sealed runs in another tool's format."""

from collections.abc import Callable
from pathlib import Path

from assay.errors import AssayError, printable
from assay.interop.predictions import write_predictions
from assay.lifecycle.validation import validate_study
from assay.record.store import Record
from assay.study.yaml.file import suggest

EXPORTS: dict[str, Callable[[Record, Path], str]] = {"swebench": write_predictions}


def export(root: Path, format: str, out: Path | None) -> str:
    """Write the files, and return what to tell the user."""
    if format not in EXPORTS:
        raise AssayError(f"The format {format!r} is not known; {suggest(format, EXPORTS)}")
    study_state = validate_study(root)
    record = study_state.record
    if not study_state.committed or (record.plan.design.cells and not study_state.sealed):
        raise AssayError("Only sealed runs are exported. Finish the study with `assay run`.")
    return printable(EXPORTS[format](record, out or root / "results/exports" / format))
