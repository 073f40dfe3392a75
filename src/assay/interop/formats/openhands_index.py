"""Reads the OpenHands Index: `<model>/instance_results/<benchmark>.json`, and its metadata."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from assay.interop.reading import (
    Amount,
    OwnRate,
    SourceReading,
    cell_name,
    dollars,
    verdict_of,
    without_false_zeros,
)
from assay.interop.settings import Variant, stated
from assay.interop.source import Source, is_plain_file, read_json
from assay.record.imports import Run
from assay.tables.output.text import plural

_FOLDER = "instance_results"
_BENCHMARKS = ("swe-bench", "swe-bench-multimodal", "swt-bench", "commit0", "gaia")


class _Result(Struct):
    resolved: bool | None
    cost: Amount | None = None


class _Metadata(Struct):
    agent_name: str
    model: str
    agent_version: str | None = None


class _Entry(Struct):
    """One benchmark's part of `scores.json`."""

    benchmark: str
    score: float | None = None
    """The score, as a percentage."""
    agent_version: str | None = None


def read(source: Source) -> SourceReading | None:
    first = next(iter(source.document.values()), None)
    if isinstance(first, dict) and "resolved" in first:
        paths = [source.path]
    else:
        paths = [
            path
            for path in source.files
            if path.suffix == ".json" and path.absolute().parent.name == _FOLDER
        ]
    if not paths:
        return None
    reading = SourceReading("openhands-index")
    for path in paths:
        # One cell's cost can be known on one benchmark and not on the next.
        reading.runs += without_false_zeros(_runs(source, path, reading))
    benchmarks = sorted({labels["benchmark"] for labels in reading.task_labels.values()})
    if len(benchmarks) > 1:
        reading.notes.append(
            f"Rates pool {', '.join(benchmarks)}; the task label `benchmark` tells them apart."
        )
    versions: dict[str, set[str | None]] = defaultdict(set)
    for variant in reading.variants.values():
        versions[variant.name].update(each.get("version") for each in variant.settings.values())
    if varied := [name for name, each in versions.items() if len(each) > 1]:
        reading.notes.append(
            f"The agent's version depends on the benchmark in {plural(len(varied), 'cell')}, "
            f"as in {varied[0]}. Compare them on one benchmark at a time."
        )
    return reading


def _cell(source: Source, folder: Path, benchmark: str, reading: SourceReading) -> str:
    """Return a model's cell. The Index runs each benchmark apart, so a version holds for one."""
    metadata, scores = read_json(folder / "metadata.json", _Metadata), folder / "scores.json"
    entries = read_json(scores, list[_Entry]) if is_plain_file(scores) else []
    entry = next((each for each in entries if each.benchmark == benchmark), _Entry(benchmark))
    settings = {"model": metadata.model, "version": entry.agent_version or metadata.agent_version}
    name = cell_name(metadata.agent_name, metadata.model)
    cell = reading.cell_for(
        source, Variant(name, {benchmark: stated(settings)}, example=folder.name)
    )
    if entry.score is not None:
        reading.own_rates.append(OwnRate(cell, entry.score / 100, 1, benchmark, "scores.json"))
    return cell


def _runs(source: Source, path: Path, reading: SourceReading) -> Iterator[Run]:
    folder = path.resolve().parent
    in_place = folder.name == _FOLDER
    benchmark = path.stem if in_place or path.stem in _BENCHMARKS else None
    if in_place and (folder.parent / "metadata.json").is_file():
        cell = _cell(source, folder.parent, path.stem, reading)
    else:
        cell = folder.parent.name if in_place else folder.name if benchmark else path.stem
    for instance, result in read_json(path, dict[str, _Result]).items():
        # SWT-bench reuses SWE-bench's ids. Those stay bare, to pair with other sources of them.
        task = instance if benchmark in (None, "swe-bench") else f"{benchmark}/{instance}"
        if benchmark:
            reading.task_labels[task] = {"benchmark": benchmark}
        score = None if result.resolved is None else float(result.resolved)
        yield Run(
            task,
            cell,
            outcome="infra" if score is None else None,
            verdict=verdict_of(score),
            score=score,
            cost_usd=dollars(result.cost),
        )
