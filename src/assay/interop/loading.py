"""Turns one `[CELL=]PATH` into runs that are fit to keep, whatever their format."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from assay.errors import AssayError
from assay.interop.formats import FORMATS
from assay.interop.reading import MAX_NAME, SourceReading, is_name, without_false_zeros
from assay.interop.settings import JOB, Variant, name_apart
from assay.interop.source import NO_CHOICES, Choices, Source, check_count, read_json
from assay.record.imports import MAX_REPEATS, describe_key
from assay.study.yaml.file import suggest


def load(argument: str, choices: Choices = NO_CHOICES) -> tuple[Source, SourceReading]:
    """Read one `[CELL=]PATH` by the first format that knows it, name its cells, and check it."""
    names, path = _split_argument(argument)
    source = Source(path, names[-1] if names else None, choices)
    reading = next(filter(None, (read(source) for read in FORMATS.values())), None)
    if reading is None:
        if path.is_file() and path.suffix != ".jsonl":
            read_json(path, Any)  # Broken JSON deserves its own message.
        raise AssayError(
            f"{path} is none of: {', '.join(FORMATS)}. A CSV or matrix file must be named itself."
        )
    if not reading.runs:
        raise AssayError(f"{path} holds no runs.")
    check_count(path, len(reading.runs))
    _name_cells(reading)
    if not reading.metered:
        reading.runs = without_false_zeros(reading.runs)
    if names:
        _apply_user_names(source, reading, names)
    _check_runs(source, reading)
    return source, reading


def _split_argument(argument: str) -> tuple[list[str], Path]:
    """Split the names from the path. A path may hold `=`, so the longest that exists is meant."""
    for cuts in range(min(argument.count("="), 2) + 1):
        *names, rest = argument.split("=", cuts)
        path = Path(rest).expanduser() if rest.startswith("~/") else Path(rest)
        if rest and (path.is_file() or path.is_dir()):
            return [name.strip() for name in names], path
    raise AssayError(f"There is no file or folder {rest or argument}.")


def _name_cells(reading: SourceReading) -> None:
    cells = reading.cells()
    reading.variants = {cell: reading.variants.get(cell) or Variant(cell, {}) for cell in cells}
    reading.rename(name_apart(reading.variants, {}))


def _apply_user_names(source: Source, reading: SourceReading, names: list[str]) -> None:
    """Apply `NEW=PATH`, or `NEW=OLD=PATH`, which also keeps only the cell OLD."""
    cells = reading.cells()
    match names:
        case [new, old] if old not in cells:
            raise AssayError(f"{source.path} has no cell {old!r}; {suggest(old, cells)}")
        case [new, old]:
            renamed = {old: new}
        case [new] if new in cells:
            renamed = {new: new}
        case [new] if len(cells) == 1:
            renamed = {cells[0]: new}
        case _:
            renamed = {cell: f"{names[0]}-{cell}" for cell in cells}
            reading.notes.append(f"It has no cell {names[0]}, so that is a prefix for all of them.")
    if not names[0]:
        raise AssayError(f"Put a cell's name before ={source.path}.")
    reading.rename(renamed)
    reading.named = True
    # Whoever gives two jobs one name has said what their source left unsaid.
    reading.variants = {
        cell: replace(each, name=cell).without([JOB]) for cell, each in reading.variants.items()
    }


def _check_runs(source: Source, reading: SourceReading) -> None:
    """Refuse bad names and repeated keys, and drop what no kept run uses."""
    runs = reading.runs
    tasks = {run.task for run in runs}
    for name in sorted(tasks.union(reading.cells())):
        if not is_name(name):
            raise AssayError(
                f"{source.path} has the name {name!r:.80}. A name is one line of "
                f"1 to {MAX_NAME} characters."
            )
    seen = set()
    for run in runs:
        if (key := (run.identity, run.attempt)) in seen:
            raise AssayError(
                f"{source.path} holds {describe_key(run)} twice. "
                "Import its parts one by one, each as CELL=PATH."
            )
        if not 1 <= run.repeat <= MAX_REPEATS:
            raise AssayError(
                f"{source.path} holds {describe_key(run)}; the limit is {MAX_REPEATS}."
            )
        seen.add(key)
    reading.task_labels = {
        task: each for task, each in reading.task_labels.items() if task in tasks and each
    }
    reading.tasks = {name: task for name, task in reading.tasks.items() if name in tasks}
    reading.stored = {blob: reading.stored[blob] for run in runs for blob in run.files}
