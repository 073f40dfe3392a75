"""Reads leaderboard response matrices: a JSON line for each cell, with a response for each task."""

import random
from typing import Annotated

from msgspec import Meta, Struct

from assay.errors import AssayError
from assay.interop.reading import Count, SourceReading, verdict_of
from assay.interop.source import Source, check_count, parse_json, read_text
from assay.record.imports import MAX_REPEATS, Run, UnitScore


class _Trials(Struct):
    successes: Count
    trials: Annotated[int, Meta(ge=0, le=MAX_REPEATS)]


class _Row(Struct):
    subject_id: str
    responses: dict[str, UnitScore | bool | _Trials | None]


def read(source: Source) -> SourceReading | None:
    if source.path.is_dir():
        return None
    lines = read_text(source.path).split("\n")
    first = next(filter(None, map(str.strip, lines)), "")
    if not (first.startswith("{") and '"subject_id"' in first):
        return None
    reading = SourceReading("matrix")
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        place = f"{source.path} line {number}"
        row = parse_json(place, line, _Row)
        for task, response in row.responses.items():
            reading.runs += (
                Run(task, row.subject_id, repeat, verdict=verdict_of(score), score=score)
                for repeat, score in enumerate(_scores(place, row.subject_id, task, response), 1)
            )
            check_count(source.path, len(reading.runs))
    if any(run.repeat > 1 for run in reading.runs):
        reading.notes.append(
            "It gives only counts, so runs are numbered at random: a repeat's number means nothing."
        )
    return reading


def _scores(place: str, cell: str, task: str, response: float | _Trials | None) -> list[float]:
    if not isinstance(response, _Trials):
        return [] if response is None else [float(response)]
    if response.successes > response.trials:
        raise AssayError(f"{place}: task {task} has more successes than trials.")
    scores = [1.0] * response.successes + [0.0] * (response.trials - response.successes)
    # Were passes numbered first, tests that pair runs by repeat would be biased.
    random.Random(f"{cell}/{task}").shuffle(scores)
    return scores
