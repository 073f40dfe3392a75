"""Implements `assay import`, which adds results to a study: all of the sources, or none."""

import json
import math
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from assay.common.files import write_atomically
from assay.errors import AssayError, printable
from assay.interop.loading import load
from assay.interop.reading import SourceReading
from assay.interop.settings import slug
from assay.interop.source import NO_CHOICES, Choices, Source, check_count
from assay.interop.study_cells import StudyCells
from assay.interop.summary import describe_cells, describe_own_rates
from assay.lifecycle.freezing import amend
from assay.lifecycle.validation import validate_study
from assay.record.imports import (
    FOLDER,
    Imported,
    Run,
    attachment_path,
    describe_key,
    read_imports,
    save_import,
)
from assay.record.store import Record
from assay.study.config.reader import Config
from assay.study.design import EARNED_LABELS
from assay.study.digests import Digests
from assay.study.keys import MAIN
from assay.study.layout import CONFIG, Study
from assay.study.tasks import Task
from assay.tasks.loading import load_tasks

_CONFIG = """\
study: {study}    # its runs are the files in imports/

# Every pair of cells is compared, unless you name the contrasts:
# contrasts: [{pair}]

# To be able to conclude "equivalent", say what difference is too small to matter:
# analysis:
#   margin: 0.05    # five points
"""
_IGNORED = "# Never ignore imports/ or record/.\n.snakemake/\nlogs/\nresults/\n"

Addition = tuple[Source, SourceReading]


def import_results(
    sources: Sequence[str],
    root: Path,
    *,
    label: str | None,
    cores: int,
    choices: Choices = NO_CHOICES,
) -> str:
    """Import each `[CELL=]PATH` into the study at `root`, and return what to tell the user.

    The study is made if there is none. If it has runs of its own, the import is an amendment.
    """
    if root.exists() and not root.is_dir():
        raise AssayError(f"{root} is a file. Name a folder for the study.")
    for option, text in (("--label", label or ""), ("--pool", " ".join(choices.pool))):
        if earned := EARNED_LABELS.search(text):
            raise AssayError(f"{option}: only the record can earn {earned[0]!r}.")
    config = Config(root) if (root / CONFIG).exists() else None
    has_runs = bool(config and Record(config.study).state.has_runs)
    if has_runs:
        validate_study(root)  # Otherwise the amendment would record other edits as well.
    earlier = {name: imported for name, _, imported in read_imports(root)}
    loaded = _load_all(sources, " ".join((label or "").split()), choices)
    study = config.study if config else Study(root, _study_name(root))
    cells = StudyCells(study, earlier, choices.pool)
    new, lines = _only_new(loaded, earlier, cells)
    if new:
        tasks = _own_tasks(config)
        _refuse_clashes(new, earlier, config)
        _refuse_other_tasks(new, tasks)
        _drop_disputed_labels(new, earlier, tasks)
        _write(root, _name_files(new, earlier), cells, cores, as_amendment=has_runs)
        lines += _describe(new, earlier, config, tasks)
        lines += cells.describe_differences([reading for _, reading in new])
        if has_runs:
            lines.append("The study has runs of its own, so this is recorded as an amendment.")
    folder = shlex.quote(min(os.path.relpath(root), str(root), key=len))
    return printable("\n".join([*lines, f"Next: assay run -d {folder} results"]))


def _load_all(sources: Sequence[str], label: str, choices: Choices) -> list[Addition]:
    low, high = choices.score_range or (0, 1)
    if not -math.inf < low < high < math.inf:
        raise AssayError("--score-range takes two numbers, the lower first.")
    loaded = [load(source, choices) for source in dict.fromkeys(sources)]
    chose_score = choices.score or choices.score_range
    if chose_score and not any(reading.has_named_scores for _, reading in loaded):
        raise AssayError("--score and --score-range are for Harbor jobs and Inspect logs.")
    for _, reading in loaded:
        labels = [*reading.labels, label, *(f"pooled over {name}" for name in choices.pool)]
        if choices.score_range and reading.has_named_scores:
            labels.append(f"rewards of {low:g} to {high:g} scaled")
        reading.labels = list(dict.fromkeys(filter(None, labels)))
    return loaded


def _only_new(
    loaded: list[Addition], earlier: dict[str, Imported], cells: StudyCells
) -> tuple[list[Addition], list[str]]:
    """Name the cells, and return the new sources, with a line for each that the study has."""
    # Without the key, settings that are the same would seem to differ and get new names.
    found_in = [
        _imported_as(reading, earlier) if cells.key_is_lost else None for _, reading in loaded
    ]
    cells.name([each for each, existing in zip(loaded, found_in, strict=True) if not existing])
    new, lines = [], []
    for (source, reading), existing in zip(loaded, found_in, strict=True):
        if name := existing or _imported_as(reading, earlier):
            lines.append(f"{source.name} is already in {FOLDER}/{name}.json: nothing to add.")
        else:
            cells.refuse_unchecked(source, reading)
            new.append((source, reading))
    return new, lines


def _imported_as(reading: SourceReading, earlier: dict[str, Imported]) -> str | None:
    """Return the name of the earlier import that holds the same runs, if there is one."""
    same = (
        name
        for name, each in earlier.items()
        if len(each.runs) == len(reading.runs)
        and set(each.labels) >= set(reading.labels)
        and _without_files(each.runs) == _without_files(reading.runs)
    )
    return next(same, None)


def _without_files(runs: Sequence[Run]) -> set[Run]:
    """Drop the runs' files, which get another salt, and so another name, at each reading."""
    return {replace(run, files=()) for run in runs}


def _own_tasks(config: Config | None) -> dict[str, Task]:
    if not (config and config.cells and config.tasks_path):
        return {}
    return {name: each.task for name, each in load_tasks(config, b"", Digests()).items()}


def _refuse_clashes(
    new: list[Addition], earlier: dict[str, Imported], config: Config | None
) -> None:
    """Refuse a cell that the config already has, and a key that two sources hold."""
    owners = {
        run.identity: f"{FOLDER}/{name}.json" for name, each in earlier.items() for run in each.runs
    }
    for source, reading in new:
        if config and config.study.root == source.path.resolve():
            raise AssayError(f"{source.path} is the study itself. Name another folder for --into.")
        rename = f"Import it under another name, as NAME={shlex.quote(str(source.path))}"
        for cell in reading.cells():
            if config and cell in config.cells:
                raise AssayError(
                    f"{source.path} has a cell {cell}, and so has {CONFIG}. {rename}, "
                    f"or that cell alone as NAME={shlex.quote(f'{cell}={source.path}')}."
                )
        for run in reading.runs:
            if owner := owners.get(run.identity):
                raise AssayError(
                    f"{source.path} and {owner} both hold {describe_key(run)}. "
                    f"{rename}, or remove one of them."
                )
        owners |= dict.fromkeys((run.identity for run in reading.runs), str(source.path))
        check_count("With this import the study", len(owners))


def _refuse_other_tasks(new: list[Addition], own: dict[str, Task]) -> None:
    """Refuse a task that starts from other code than the study's task of that name."""
    known = dict(own)
    for source, reading in new:
        for name, task in reading.tasks.items():
            if known.setdefault(name, task).source != task.source:
                raise AssayError(
                    f"Task {name} starts from other code in {source.path} than in this study, "
                    "so their runs cannot be paired. Rename this study's task, or import into a "
                    "new folder."
                )


def _drop_disputed_labels(
    new: list[Addition], earlier: dict[str, Imported], own: dict[str, Task]
) -> None:
    """Drop the task labels on which sources disagree.

    In a file of one cell every column is constant within a task, so even `model` looks like a
    label.
    """
    values = defaultdict(set)
    for labelled in (
        {name: task.labels for name, task in own.items()},
        *(each.task_labels for each in earlier.values()),
        *(reading.task_labels for _, reading in new),
    ):
        for task, labels in labelled.items():
            for name, value in labels.items():
                values[name, task].add(value)
    for _, reading in new:
        disputed = {
            name
            for task, labels in reading.task_labels.items()
            for name in labels
            if len(values[name, task]) > 1
        }
        for name in sorted(disputed):
            reading.notes.append(f"Its label {name} is dropped: the study has other values of it.")
            for labels in reading.task_labels.values():
                labels.pop(name, None)


def _name_files(new: list[Addition], earlier: dict[str, Imported]) -> dict[str, Addition]:
    """Name each new import. They are numbered, since their order is the order of the cells."""
    last = max((int(found[0]) for name in earlier if (found := re.match(r"\d+", name))), default=0)
    return {
        f"{number:04}-{slug(Path(source.name).stem)[:50] or reading.format}": (source, reading)
        for number, (source, reading) in enumerate(new, last + 1)
    }


def _write(
    root: Path, new: dict[str, Addition], cells: StudyCells, cores: int, *, as_amendment: bool
) -> None:
    """Write the imports. On a failure, remove all that was made, unless the record names it."""
    readings = [reading for _, reading in new.values()]
    starter_files = {} if (root / CONFIG).exists() else _starter_files(root, readings)
    files = [
        *starter_files,
        *cells.key_files,
        *(root / FOLDER / f"{name}.json" for name in new),
        *(attachment_path(root, blob) for reading in readings for blob in reading.stored),
    ]
    made = {path for file in files for path in (file, *file.parents) if not path.exists()}
    try:
        for path, text in starter_files.items():
            write_atomically(path, text.encode())
        for name, (source, reading) in new.items():
            save_import(root, name, _to_imported(source, reading, cells), reading.stored)
        if as_amendment:
            amend(root, f"Imported {', '.join(source.name for source, _ in new.values())}.", cores)
    except BaseException as error:
        # A witness can fail once the amendment is in the record, which then needs these files.
        if not (
            as_amendment and new.keys() <= Record(Config(root).study).plan.design.imports.keys()
        ):
            for path in sorted(made, reverse=True):
                with suppress(OSError):
                    if path.is_dir():
                        path.rmdir()
                    else:
                        path.unlink()
        if isinstance(error, UnicodeEncodeError):
            raise AssayError(f"{error.object!r:.80} is not valid Unicode.") from None
        raise


def _study_name(root: Path) -> str:
    return slug(root.resolve().name.replace("+", "-"))[:100] or "study"


def _starter_files(root: Path, readings: list[SourceReading]) -> dict[Path, str]:
    """Return the config and the .gitignore of a new study."""
    cells = list(dict.fromkeys(cell for reading in readings for cell in reading.cells()))
    pair = json.dumps(cells[:2] if len(cells) > 1 else ["first", "second"])
    config = _CONFIG.format(study=json.dumps(_study_name(root), ensure_ascii=False), pair=pair)
    ignored = {} if (root / ".gitignore").exists() else {root / ".gitignore": _IGNORED}
    return {root / CONFIG: config, **ignored}


def _to_imported(source: Source, reading: SourceReading, cells: StudyCells) -> Imported:
    labelled = {task: labels for task, labels in reading.task_labels.items() if labels}
    runs, labels = tuple(reading.runs), tuple(reading.labels)
    name = printable(source.name)
    return Imported(1, reading.format, name, runs, labelled, labels, cells.to_store(reading))


def _describe(
    new: list[Addition], earlier: dict[str, Imported], config: Config | None, own: dict[str, Task]
) -> list[str]:
    tasks = defaultdict(set, {(MAIN, cell): set(own) for cell in (config.cells if config else ())})
    for runs in (*(each.runs for each in earlier.values()), *(reading.runs for _, reading in new)):
        for run in runs:
            tasks[run.phase, run.cell].add(run.task)
    lines = []
    for source, reading in new:
        labels = f"; labelled {', '.join(reading.labels)}" if reading.labels else ""
        lines.append(f"Imported {source.name} ({reading.format}{labels}).")
        lines += (f"  {note}" for note in reading.notes)
    added = (run for _, reading in new for run in reading.runs)
    rates = describe_own_rates([reading for _, reading in new])
    return [*lines, "Cells:", *describe_cells(added, tasks), *rates]
