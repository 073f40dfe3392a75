"""Reads SWE-bench results: a run's report, reports of single instances, and folders of logs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct, ValidationError, convert
from msgspec.structs import replace

from assay.errors import AssayError
from assay.interop.reading import OwnRate, SourceReading
from assay.interop.source import Source, is_plain_file, peek, read_bytes, read_json
from assay.record.entries import Verdict
from assay.record.imports import Run

REPORT = "report.json"
_LOG = "run_instance.log"
_NO_REPORT = "no report"
_GENERIC_NAMES = ("results", "eval_results", "report", "final_report", "logs")
"""These say nothing of whose results they are, so the folder above names the cell."""
_FAULTS: dict[bytes, Verdict] = {
    b">>>>> Patch Apply Failed": "apply_error",
    b"Test timed out after": "timeout",
}


class _Instance(Struct):
    resolved: bool
    patch_exists: bool
    patch_successfully_applied: bool = True
    infra_failure: bool = False
    infra_failure_reason: str | None = None


class _Summary(Struct):
    resolved_ids: list[str]
    unresolved_ids: list[str]
    empty_patch_ids: list[str] = []
    error_ids: list[str] = []
    incomplete_ids: list[str] = []
    infra_failure_ids: list[str] = []
    failure_reasons: dict[str, str] = {}


def read(source: Source) -> SourceReading | None:
    reading = SourceReading("swebench")
    if source.path.is_dir():
        summaries = [path for path in source.files if _is_summary_in(source.path, path)]
        logs = [path for path in source.files if path not in summaries]
        by_folder = _read_instances(logs, reading)
    elif _summary_fields(source.document):
        summaries, by_folder = [source.path], {}
    elif _is_instance_report(source.document):
        summaries, by_folder = [], _read_instances([source.path], reading, named=True)
    elif isinstance(source.document.get("resolved"), list):
        raise AssayError(
            f"{source.path} lists the resolved instances but not the unresolved ones, so it gives "
            "no rate. Import the run's folder, with its logs."
        )
    else:
        return None
    cells = _name_cells(by_folder)
    runs = {cells[folder]: {run.task: run for run in each} for folder, each in by_folder.items()}
    if sum(map(len, runs.values())) < sum(map(len, by_folder.values())):
        raise AssayError(f"{source.path} holds two reports of a task. Import one run at a time.")
    names = _name_cells(path.resolve().with_suffix("") for path in summaries)
    summarised = set()
    for path in summaries:
        stem = path.resolve().with_suffix("")
        own = (cells[folder] for folder in by_folder if _summarises(stem, folder))
        only = len(summaries) == len(by_folder) == 1
        cell = next(iter(runs) if only else own, names[stem])
        summarised.add(cell)
        never_run = _add_summary(path, runs.setdefault(cell, {}), reading)
        if never_run:
            reading.own_rates.append(OwnRate(cell, 0, never_run))
    if runs.keys() - summarised and source.path.is_dir():
        reading.notes.append(
            "SWE-bench keeps no log of an empty patch, so such failures are missing. "
            "To count them, put the run's report at the top of the folder."
        )
    reading.runs = [replace(run, cell=cell) for cell, each in runs.items() for run in each.values()]
    reading.count_every_run()
    return reading if runs else None


def _is_summary_in(folder: Path, path: Path) -> bool:
    """Return whether it is a run's report: at the top, or in `results/` as on leaderboards."""
    if path.suffix != ".json" or not (path.parent == folder or path.parent.name == "results"):
        return False
    document = peek(path)
    is_flat = all(isinstance(value, bool) for value in document.values())
    return bool(_summary_fields(document)) and (path.stem == "eval_results" or not is_flat)


def _summary_fields(document: dict[str, Any]) -> dict[str, Any] | None:
    """Return a run's report by SWE-bench's names, whichever relative of SWE-bench wrote it."""
    match document:
        case {"resolved_ids": _}:
            return document
        case {"resolved": list() as resolved, "unresolved_ids": _}:  # Multi-SWE-bench
            return document | {"resolved_ids": resolved}
        case {"ids_resolved": resolved, "ids_unresolved": unresolved}:  # SWE-smith
            return {"resolved_ids": resolved, "unresolved_ids": unresolved}
    # SWE-bench Pro has only a verdict for each instance.
    verdicts = document.values()
    if verdicts and all(isinstance(it, bool) for it in verdicts) and "resolved" not in document:
        return {
            "resolved_ids": [task for task, resolved in document.items() if resolved],
            "unresolved_ids": [task for task, resolved in document.items() if not resolved],
        }
    return None


def _summarises(summary: Path, logs: Path) -> bool:
    """Return whether a run's report, given without its suffix, is of this folder of logs."""
    return summary.name == f"{logs.name}.{logs.parent.name}" or _named_folder(
        summary
    ) == _named_folder(logs)


def _named_folder(path: Path) -> Path:
    """Return the path itself or its nearest parent whose name is not a generic one."""
    return next(each for each in (path, *path.parents) if each.name not in _GENERIC_NAMES)


def _read_instances(
    paths: Iterable[Path], reading: SourceReading, *, named: bool = False
) -> dict[Path, list[Run]]:
    """Read runs that have no cell yet, by the folder that holds their instances."""
    found: dict[Path, list[Run]] = defaultdict(list)
    for path in paths:
        if (named or path.name.endswith(REPORT)) and _is_instance_report(read_json(path, object)):
            folder, runs = path.resolve().parent, list(_read_report(path, reading))
            found[folder.parent if runs[0].task == folder.name else folder] += runs
        elif path.name == _LOG and not _is_instance_report(_report_beside(path)):
            folder = path.resolve().parent
            fault = _verdict_from_log(folder)
            run = _run(folder.name, fault, None if fault else _NO_REPORT)
            found[folder.parent].append(_with_logs(run, folder, reading))
    return found


def _report_beside(log: Path) -> dict[str, Any]:
    return peek(log.with_name(REPORT)) if is_plain_file(log.with_name(REPORT)) else {}


def _is_instance_report(document: object) -> bool:
    if not isinstance(document, dict):
        return False
    first = next(iter(document.values()), None)
    return "patch_exists" in (first if isinstance(first, dict) else document)


def _read_report(path: Path, reading: SourceReading) -> Iterator[Run]:
    folder = path.resolve().parent
    if "patch_exists" in peek(path):
        task = folder.name if path.name == REPORT else path.stem.removesuffix(".report")
        reports = {task: read_json(path, _Instance)}
    else:
        reports = read_json(path, dict[str, _Instance])
    for task, report in reports.items():
        if report.resolved:
            run = _run(task, "pass")
        elif report.infra_failure:
            run = _run(task, None, report.infra_failure_reason)
        elif not report.patch_exists:
            run = _run(task, "fail", "empty patch")
        elif report.patch_successfully_applied or report.infra_failure_reason:
            run = _run(task, "fail", report.infra_failure_reason)
        else:
            run = _run(task, "apply_error")
        alone = path.name == REPORT and len(reports) == 1
        yield _with_logs(run, folder, reading) if alone else run


def _add_summary(path: Path, runs: dict[str, Run], reading: SourceReading) -> int:
    """Add what a run's report says, and return how many of its instances have no run.

    An instance's log says more than the summary, but only the summary finds broken machines.
    """
    try:
        summary = convert(_summary_fields(read_json(path, dict[str, Any])), _Summary)
    except ValidationError as error:
        raise AssayError(f"{path} cannot be read: {error}.") from None
    reasons = summary.failure_reasons
    listed = [
        *(_run(task, "pass") for task in summary.resolved_ids),
        *(_run(task, "fail") for task in summary.unresolved_ids),
        *(_run(task, "fail", "empty patch") for task in summary.empty_patch_ids),
        *(
            _run(task, "timeout")
            if reasons.get(task) == "tests_timed_out"
            else _run(task, None, reasons.get(task, _NO_REPORT))
            for task in summary.error_ids
        ),
    ]
    if twice := [task for task, n in Counter(run.task for run in listed).items() if n > 1]:
        raise AssayError(f"{path} lists {twice[0]} twice.")
    broken = set(summary.infra_failure_ids)
    for stated in sorted(listed, key=lambda run: run.task):
        run = runs.setdefault(stated.task, stated)
        if run.cause == _NO_REPORT and stated.verdict:  # Some suites publish logs with no reports.
            run = runs[run.task] = replace(stated, files=run.files)
        if (run.verdict == "pass") != (stated.verdict == "pass"):
            raise AssayError(f"{path} and the logs beside it disagree on {run.task}.")
        if run.task in broken:
            runs[run.task] = replace(_run(run.task, None, reasons.get(run.task)), files=run.files)
    if left := len(set(summary.incomplete_ids) - runs.keys()):
        reading.notes.append(f"{left} instance(s) of {path.name} had no prediction, so no run.")
    return left


def _run(task: str, verdict: Verdict | None, cause: str | None = None) -> Run:
    if verdict is None:
        return Run(task, "", outcome="infra", cause=cause)
    return Run(task, "", cause=cause, verdict=verdict, score=float(verdict == "pass"))


def _verdict_from_log(folder: Path) -> Verdict | None:
    """Find the two failures that are the patch's doing, but after which no report is written."""
    log = read_bytes(folder / _LOG)
    return next((verdict for mark, verdict in _FAULTS.items() if mark in log), None)


def _with_logs(run: Run, folder: Path, reading: SourceReading) -> Run:
    patch = reading.attach("patch", folder / "patch.diff")
    return replace(run, files=patch + reading.attach("test_log", folder / "test_output.txt"))


def _name_cells(folders: Iterable[Path]) -> dict[Path, str]:
    """Give each folder the shortest name that tells it from the others.

    The layout is `<run>/<model>/<instance>`, or on the leaderboard `<name>/logs/<instance>`.
    """
    named = {folder: _named_folder(folder) for folder in folders}
    owners, names = set(named.values()), {}
    for folder, owner in named.items():
        others, depth = owners - {owner}, 1
        while any(other.parts[-depth:] == owner.parts[-depth:] for other in others):
            depth += 1
        names[folder] = ".".join(reversed(owner.parts[-depth:]))
    return names
