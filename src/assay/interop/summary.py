"""Writes what `assay import` says of the cells that it added."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from assay.interop.reading import OwnRate, SourceReading
from assay.record.imports import Run, last_attempts
from assay.tables.output.text import plural

_TASKS_SHOWN = 3


def describe_cells(added: Iterable[Run], tasks: Mapping[tuple[str, str], set[str]]) -> list[str]:
    """Return a line for each added cell. `tasks` has the whole study's, by phase and cell."""
    in_phase: dict[str, set[str]] = defaultdict(set)
    for (phase, _), each in tasks.items():
        in_phase[phase] |= each
    by_cell = defaultdict(list)
    for run in added:
        by_cell[run.cell].append(run)
    lines = []
    for cell, runs in by_cell.items():
        final = last_attempts(runs).values()
        infra = sum(run.outcome == "infra" for run in final)
        facts = [
            plural(len(final), "run"),
            plural(len({run.task for run in runs}), "task"),
            f"{infra:,} infra",
        ]
        if ungraded := sum(run.score is None for run in final) - infra:
            facts.append(f"{ungraded:,} more ungraded")
        facts.append(_cost(runs))
        phases = {run.phase for run in runs}
        if missing := sorted({t for phase in phases for t in in_phase[phase] - tasks[phase, cell]}):
            shown = list_first(missing, _TASKS_SHOWN)
            facts.append(f"lacks {plural(len(missing), 'task')} that other cells have ({shown})")
        lines.append(f"  {cell}: {', '.join(facts)}")
    return lines


def describe_own_rates(readings: Sequence[SourceReading]) -> list[str]:
    """Return a line for each rate that a source gives and that Assay's will not equal."""
    own: dict[tuple[str, str | None, str], list[OwnRate]] = defaultdict(list)
    scores: dict[tuple[str, str | None], dict[str, list[float]]] = defaultdict(dict)
    for reading in (each for each in readings if each.own_rates):
        for rate in reading.own_rates:
            own[rate.cell, rate.benchmark, rate.how].append(rate)
        for run in reading.runs:
            benchmark = reading.task_labels.get(run.task, {}).get("benchmark")
            if run.score is not None:
                for scope in {None, benchmark}:
                    scores[run.cell, scope].setdefault(run.task, []).append(run.score)
    lines = []
    for (cell, benchmark, how), parts in own.items():
        count, by_task = sum(each.count for each in parts), scores[cell, benchmark].values()
        theirs = _rate(sum(each.total for each in parts) / count)
        ours = _rate(fmean(map(fmean, by_task))) if by_task else "unknown"
        if theirs != ours:
            graded, how = sum(map(len, by_task)), how or f"of {count:,}"
            lines.append(
                f"  {cell}{f' on {benchmark}' if benchmark else ''}: the source's own rate is "
                f"{theirs} ({how}); Assay's is {ours} (of {graded:,})"
            )
    heading = "Rates that differ from the source's (Assay's is the mean over tasks of graded runs):"
    return [heading, *lines] if lines else []


def list_first(names: list[str], most: int) -> str:
    """Join the first few names, with an ellipsis if there are more."""
    return ", ".join([*names[:most], "..."] if len(names) > most else names)


def _rate(mean: float) -> str:
    return f"{mean:.1%}" if 0 <= mean <= 1 else f"{mean:.4g}"


def _cost(runs: list[Run]) -> str:
    known = sum(run.cost_usd is not None for run in runs)
    if known in (0, len(runs)):
        return "cost known" if known else "cost unknown"
    return f"cost known for {known:,} of {len(runs):,}"
