"""Reads Inspect's `.eval` archives and JSON logs. An epoch is a repeat."""

import math
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from assay.costs.usage import total_usage
from assay.errors import AssayError
from assay.interop.dialogue import dialogue
from assay.interop.formats.inspect_header import (
    Header,
    ScoreName,
    benchmark_of,
    own_rates,
    variant_of,
)
from assay.interop.reading import Amount, Count, SourceReading, dollars, verdict_of
from assay.interop.source import (
    RANGE_ADVICE,
    Choices,
    Source,
    check_size,
    parse_json,
    peek,
    read_json,
)
from assay.record.entries import Outcome, Usage
from assay.record.imports import Run
from assay.study.yaml.file import suggest

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

_VALUES = {"c": 1, "p": 0.5, "i": 0, "n": 0, "yes": 1, "true": 1, "no": 0, "false": 0}
_LIMITS: dict[str, Outcome] = {
    "time": "ceiling_wallclock",
    "working": "ceiling_wallclock",
    "message": "ceiling_tool_calls",
    "turn": "ceiling_tool_calls",
    "token": "ceiling_budget",
    "cost": "ceiling_budget",
    "operator": "infra",
}
_LOG_NAME = re.compile(r"\d{4}-\d\d-\d\dT\d\d[-:]\d\d[-:]\d\d.*_.*\.json")
_HEADERS = ("header.json", "_journal/start.json")


class _Usage(Struct):
    input_tokens: Count = 0
    output_tokens: Count = 0
    total_tokens: Count = 0
    input_tokens_cache_read: Count | None = None
    input_tokens_cache_write: Count | None = None
    total_cost: Amount | None = None


class _Score(Struct):
    value: Any
    explanation: str | None = None


class _Limit(Struct):
    type: str


class _Message(Struct):
    role: str
    content: Any = None
    tool_calls: list[Any] | None = None


class _Sample(Struct):
    id: str | int
    epoch: int
    scores: dict[str, _Score] | None = None
    messages: list[_Message] = []
    attachments: dict[str, str] = {}
    model_usage: dict[str, _Usage] = {}
    working_time: Amount | None = None
    limit: _Limit | None = None
    error: Any = None
    invalidation: Any = None


class _Log(Header):
    samples: list[_Sample] | None = None


def read(source: Source) -> SourceReading | None:
    paths = [path for path in source.files if _is_log(path, named=path == source.path)]
    if not paths:
        return None
    reading = SourceReading("inspect", has_named_scores=True)
    for path in paths:
        if not zipfile.is_zipfile(path):
            log = read_json(path, _Log)
            _add_log(source, path, log, log.samples or (), reading)
            continue
        try:
            with zipfile.ZipFile(path) as archive:
                header = next(name for name in _HEADERS if name in archive.namelist())
                log = parse_json(f"{path}: {header}", _read_member(path, archive, header), _Log)
                _add_log(source, path, log, _samples(path, archive), reading)
        except StopIteration:
            raise AssayError(f"{path} is an archive, but no Inspect log. Unpack it.") from None
        except (zipfile.BadZipFile, zlib.error, ZstdError, EOFError, RuntimeError) as error:
            raise AssayError(f"{path} cannot be unpacked: {error}.") from None
    reading.runs.sort(key=lambda run: (reading.variants[run.cell].name, run.task, run.repeat))
    return reading


def _is_log(path: Path, *, named: bool) -> bool:
    if path.suffix == ".eval" or (named and zipfile.is_zipfile(path) and path.suffix != ".xlsx"):
        return True
    if _LOG_NAME.fullmatch(path.name):  # One that is cut short must not go unnoticed.
        return True
    return (named or path.suffix == ".json") and isinstance(peek(path).get("eval"), dict)


def _read_member(path: Path, archive: zipfile.ZipFile, name: str) -> bytes:
    check_size(f"{path}: {name}", archive.getinfo(name).file_size)
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size)


def _samples(path: Path, archive: zipfile.ZipFile) -> Iterator[_Sample]:
    # A sample that was logged again is a second member of the same name, and the last one holds.
    for name in dict.fromkeys(archive.namelist()):
        if name.startswith("samples/") and name.endswith(".json"):
            yield parse_json(f"{path}: {name}", _read_member(path, archive, name), _Sample)


def _add_log(
    source: Source, path: Path, log: _Log, samples: Iterable[_Sample], reading: SourceReading
) -> None:
    benchmark = benchmark_of(log)
    names: dict[ScoreName, None] = {}
    read = []
    for sample in samples:
        # Many data sets number their samples from 1.
        run = Run(f"{benchmark}/{sample.id}", "", sample.epoch)
        reading.task_labels[run.task] = {"benchmark": benchmark}
        scores = dict(_scores(sample))
        names |= dict.fromkeys(scores)
        read.append((_with_details(run, sample, reading), sample.id, scores))
    if not names:
        raise AssayError(f"{path} holds no scored sample. Score it with `inspect score`.")
    name = _choose_score(path, log, list(names), source.choices.score)
    cell = reading.cell_for(source, variant_of(log, name, source.choices, source.show(path)))
    for run, sample_id, scores in read:
        place, score = f"{path}: sample {sample_id}", scores.get(name)
        value = _parse_score(place, score.value, source.choices) if score else None
        reading.runs.append(_with_grade(replace(run, cell=cell), value, score, reading))
    reading.own_rates += own_rates(log, name, cell, len({run.task for run, *_ in read}))
    if len(names) > 1 and not source.choices.score:
        reading.notes.append(
            f"Of the scores in {path.name} ({', '.join(map(str, names)):.200}), {name} is used. "
            "Choose another with --score."
        )
    if log.status != "success":
        reading.notes.append(f"{path.name} has the status {log.status}, so it may lack samples.")


def _scores(sample: _Sample) -> Iterator[tuple[ScoreName, _Score]]:
    """Yield a sample's scores. A scorer that gives a dictionary gives one for each key."""
    for scorer, score in (sample.scores or {}).items():
        if isinstance(score.value, dict):
            for key, value in score.value.items():
                if value is not None:
                    yield ScoreName(scorer, key), replace(score, value=value)
        else:
            yield ScoreName(scorer), score


def _choose_score(path: Path, log: _Log, names: list[ScoreName], asked: str | None) -> ScoreName:
    """Choose the score that the user names, or else the log's headline, or else the first."""
    # Where a scorer of dictionaries could not score a sample, it leaves a bare NaN.
    keyed = {name.scorer for name in names if name.key}
    names = [name for name in names if name.key or name.scorer not in keyed]
    if not asked:
        return next((name for name in names if log.has_headline(name)), names[0])
    found = [name for name in names if str(name) == asked]
    found = found or [name for name in names if asked in (name.scorer, name.key)]
    if len(found) > 1:
        raise AssayError(f"In {path}, {asked!r} could be {' or '.join(map(str, found))}. Name one.")
    if not found:
        raise AssayError(f"{path} has no score {asked!r}; {suggest(asked, list(map(str, names)))}")
    return found[0]


def _with_grade(run: Run, value: float | None, score: _Score | None, reading: SourceReading) -> Run:
    explanation = (
        score.explanation.encode(errors="replace") if score and score.explanation else None
    )
    run = replace(run, files=reading.attach("test_log", explanation) + run.files)
    if value is None or run.outcome == "infra":
        return replace(run, outcome="infra")
    return replace(run, verdict=verdict_of(value), score=value)


def _with_details(run: Run, sample: _Sample, reading: SourceReading) -> Run:
    outcome: Outcome = "completed"
    cause = None
    if sample.limit:
        outcome, cause = _LIMITS.get(sample.limit.type, "agent_error"), f"{sample.limit.type} limit"
    elif sample.error:
        outcome, cause = "agent_error", "error"
    if sample.invalidation:
        outcome, cause = "infra", "invalidated"
    usages = sample.model_usage.values()
    messages = (_resolve_attachments(asdict(each), sample.attachments) for each in sample.messages)
    return replace(
        run,
        outcome=outcome,
        cause=cause,
        cost_usd=dollars(*(usage.total_cost for usage in usages)),
        usage=total_usage(map(_usage, usages)) if usages else None,
        wall_seconds=sample.working_time,
        tool_calls=sum(len(each.tool_calls or ()) for each in sample.messages),
        files=reading.attach("dialogue", dialogue(messages)),
    )


def _parse_score(place: str, value: Any, choices: Choices) -> float | None:
    """Read a score as Inspect does, but refuse what it would count as 0 with a warning."""
    try:
        number = float(_VALUES.get(str(value).lower(), value))
    except (TypeError, ValueError, OverflowError):
        number = math.inf
    if math.isnan(number):  # This is Inspect's mark for a sample that it could not score.
        return None
    if (score := choices.scaled(number)) is None:
        problem = f"{place} has the score {value!r:.80}, not C, P, I, N or from 0 to 1."
        raise AssayError(f"{problem} {RANGE_ADVICE}" if math.isfinite(number) else problem)
    return score


def _usage(usage: _Usage) -> Usage:
    read, written = usage.input_tokens_cache_read or 0, usage.input_tokens_cache_write or 0
    uncached = usage.input_tokens
    # Input excludes the cache, except in older logs of OpenAI's models. The total tells which.
    if usage.total_tokens == uncached + usage.output_tokens and uncached >= read + written:
        uncached -= read + written
    # Some providers count reasoning in the total only.
    output = max(usage.output_tokens, usage.total_tokens - uncached - read - written)
    return Usage(uncached, read, written, 0, output)


def _resolve_attachments(value: Any, attachments: dict[str, str]) -> Any:
    """Put back the long texts that a log stores once and refers to."""
    match value:
        case str() if value.startswith("attachment://"):
            return attachments.get(value.removeprefix("attachment://"), value)
        case list():
            return [_resolve_attachments(item, attachments) for item in value]
        case dict():
            return {name: _resolve_attachments(item, attachments) for name, item in value.items()}
    return value
