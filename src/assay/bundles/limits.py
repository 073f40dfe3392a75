"""Refuses a plan that names a path, or that would take more than any real study to analyse."""

import re
from collections.abc import Iterator

from assay.errors import AssayError
from assay.lifecycle.declaration import MAX_KEYS
from assay.record.imports import MAX_REPEATS
from assay.record.store import Record
from assay.study.design import Design
from assay.study.tasks import Commit, ExternalSource, Folder, Releases, Task

MAX_CONTRASTS = 50_000
MAX_SCORES = 20_000_000
"""The limit on tasks times repeats times series. The analysis holds them all, run or not."""
_MAX_PLANS = 1000
_MAX_PHASES = 100

_NAME = re.compile(r"\w[\w.+@=,-]{0,149}")
_DIGEST = re.compile(r"[0-9a-f]{64}")
_COMMIT = re.compile(r"[0-9a-f]{7,40}|withheld:[0-9a-f]{64}")
_OR_WITHHELD = re.compile(r"(withheld:)?[0-9a-f]{64}")


def require_digest(text: str, holder: str) -> None:
    if not _DIGEST.fullmatch(text):
        raise AssayError(f"{holder} names {text!r}, which is not a SHA-256 digest.")


def check_plans(record: Record) -> None:
    _at_most(len(record.state.plans), _MAX_PLANS, "versions")
    for plan in record.plan_history:
        for text, form in _names(plan.design):
            if not form.fullmatch(text):
                raise AssayError(f"its plan holds {text!r}, which is not a plain name or digest.")
        _check_size(plan.design)
    design = record.plan.design
    runs = [run for imported in record.imports for run in imported.runs]
    tasks = {*design.tasks, *design.task_labels(), *(run.task for run in runs)}
    own = (cell.repeats for cells in design.cells_by_phase.values() for cell in cells.values())
    repeats = {*range(1, max(own, default=1) + 1), *(run.repeat for run in runs)}
    _at_most(len(tasks) * len(repeats) * len(design.series()), MAX_SCORES, "scores")


def _names(design: Design) -> Iterator[tuple[str, re.Pattern[str]]]:
    """Yield each name that could reach a path or a command line, with the form it must have."""
    yield design.study, _NAME
    for name, task in design.tasks.items():
        yield from ((each, _NAME) for each in (name, *task.files))
        yield from _source_names(task)
    yield from (
        (it.dockerfile, _OR_WITHHELD) for it in design.environments.values() if it.dockerfile
    )


def _source_names(task: Task) -> Iterator[tuple[str, re.Pattern[str]]]:
    match task.source:
        case Commit(base) | ExternalSource(str(base)):
            yield base, _COMMIT
        case Folder(digest):
            yield digest, _OR_WITHHELD
        case Releases(base=first, fixed=fixed):
            yield from ((each.sha256, _OR_WITHHELD) for each in (first, fixed))


def _check_size(design: Design) -> None:
    """Refuse a design that is too large. Each count is bounded before it is used."""
    _at_most(len(design.phases), _MAX_PHASES, "phases")
    counts = [
        *(cell.repeats for cell in design.cells.values()),
        *(phase.repeats for phase in design.phases.values() if phase.repeats is not None),
        *(count for task in design.tasks.values() for count in task.decompositions.values()),
        design.variance.calls,
    ]
    if design.variance.cells < 0 or not all(1 <= count <= MAX_REPEATS for count in counts):
        raise AssayError(f"its plan has repeats or packets outside 1 to {MAX_REPEATS:,}.")
    _at_most(design.count_keys(), MAX_KEYS, "runs")
    series = design.series()
    if design.analysis.contrasts is None:
        cells = len({each.cell for each in series})
        pairs = cells * (cells - 1) // 2 * len(design.decompositions()) * len(design.measures())
        _at_most(pairs, MAX_CONTRASTS, "contrasts")
    _at_most(len(design.analysis.contrasts or ()), MAX_CONTRASTS, "contrasts")


def _at_most(count: int, most: int, what: str) -> None:
    if count > most:
        raise AssayError(f"its plan has {count:,} {what}, and the limit is {most:,}.")
