"""Builds the data behind the page's grid: every attempt, and as much of its text as fits."""

import math
from collections import defaultdict

from msgspec import Struct

from assay.costs.prices import dollars
from assay.report.attachments import KINDS, Attachment, Attachments
from assay.report.grids import Grid, grids
from assay.report.results import Results
from assay.study.keys import Key
from assay.study.parts import is_synthesis, number_of, output_of
from assay.tables.data.observations import Row


class AttemptData(Struct, frozen=True, array_like=True):
    """One attempt. `assets/viewer.js` reads these fields in this order."""

    repeat: int
    attempt: int
    counted: bool
    outcome: str | None
    cause: str | None
    verdict: str | None
    score: float | None
    score_b: float | None
    cost: str | None
    wall_seconds: float | None
    tool_calls: int | None
    attachments: tuple[int, ...]
    part: str = ""
    """The packet or synthesis, in words."""


class Square(Struct, frozen=True, array_like=True):
    """One task in one cell: its mark, its mean score and its attempts."""

    mark: str
    mean: float | None
    runs: tuple[AttemptData, ...]


class GridData(Struct, frozen=True):
    """One grid of tasks by cells."""

    name: str
    cells: list[str]
    tasks: list[str]
    squares: list[list[int]]
    """Indexes into `Explorer.squares`, by task and cell. A large grid has few distinct ones."""


class Explorer(Struct, frozen=True):
    """The JSON that the page's scripts read."""

    blobs: str
    sheets: list[GridData]
    squares: list[Square]
    attachments: list[Attachment]
    labels: list[tuple[str, str]]


def explorer(results: Results) -> Explorer:
    record, analysis = results.record, results.analysis
    attachments, rows = Attachments(record.blobs, holds=record.holds), defaultdict(list)
    for row in analysis.scored:
        rows[row.phase, row.decomposition, row.task, row.cell].append(row)
    for row in (row for row in analysis.rows if row.part):
        output = output_of(_key(row))
        rows[output.phase, output.part, output.task, output.cell].append(row)
    squares: dict[Square, int] = {}

    def grid_data(grid: Grid) -> GridData:
        numbers: list[list[int]] = [[] for _ in grid.tasks]
        # If text runs out of room, it is the tasks on which the cells agree that go without.
        for place in (-grid.spreads().round(9)).argsort(kind="stable"):
            scores = grid.means[place].tolist(), grid.counts[place].tolist()
            for cell, mean, count in zip(grid.cells, *scores, strict=True):
                tried = rows.get((grid.phase, grid.decomposition, grid.tasks[place], cell), ())
                runs = tuple(_run(row, attachments) for row in tried)
                square = _square(mean, count, runs, grid.pass_or_fail)
                numbers[place].append(squares.setdefault(square, len(squares)))
        return GridData(grid.name, grid.cells, grid.tasks, numbers)

    sheets = [grid_data(grid) for grid in grids(results)]
    labels = [
        (task, ", ".join(f"{name}: {value}" for name, value in values.items()))
        for task, values in analysis.design.task_labels().items()
    ]
    blobs = record.study.show(record.study.record / "blobs")
    return Explorer(blobs, sheets, list(squares), attachments.embedded, labels)


def _square(mean: float, count: int, runs: tuple[AttemptData, ...], pass_or_fail: bool) -> Square:
    if math.isnan(mean):
        return Square("?" if runs else "·", None, runs)
    if mean in (0, 1):
        mark = "✓" if mean else "✗"
    else:
        mark = f"{round(mean * count)}/{count}" if pass_or_fail else f"{mean:.2f}".removeprefix("0")
    return Square(mark, round(mean, 4), runs)


def _run(row: Row, attachments: Attachments) -> AttemptData:
    cost = None if row.cost_usd is None else dollars(row.cost_usd)
    if cost is None and row.known_usd:
        cost = f"at least {dollars(row.known_usd)}"
    return AttemptData(
        row.repeat,
        row.attempt,
        row.counted,
        row.outcome,
        row.cause,
        row.verdict,
        row.score and round(row.score, 4),
        row.score_b and round(row.score_b, 4),
        cost,
        None if row.wall_seconds is None else round(row.wall_seconds, 1),
        row.tool_calls,
        tuple(attachments.add(blob) for blob in row.files if blob.kind in KINDS),
        _name_part(_key(row)) if row.part else "",
    )


def _key(row: Row) -> Key:
    return Key(row.phase, row.task, row.cell, row.repeat, row.part)


def _name_part(key: Key) -> str:
    return f"{'synthesis' if is_synthesis(key) else 'packet'} {number_of(key)}"
