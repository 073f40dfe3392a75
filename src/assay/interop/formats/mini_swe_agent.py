"""Reads mini-swe-agent's `<instance>.traj.json` files, graded by the SWE-bench reports there."""

from pathlib import Path
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from assay.costs.usage import read_usage, total_usage
from assay.errors import AssayError
from assay.interop.dialogue import dialogue
from assay.interop.formats import swebench
from assay.interop.reading import Amount, SourceReading, cell_name, dollars, model_settings
from assay.interop.settings import EVERY_TASK, Variant, stated
from assay.interop.source import Source, read_json
from assay.record.entries import Outcome, Usage, blob_of
from assay.record.imports import Run

_HARNESS = "mini-swe-agent"
_SUFFIX = ".traj.json"
_OUTCOMES: dict[str | None, Outcome] = {
    "Submitted": "completed",
    "LimitsExceeded": "ceiling_tool_calls",
    "TimeExceeded": "ceiling_wallclock",
    "RepeatedFormatError": "parse_failure",
    "ContextWindowExceededError": "agent_error",
}
"""Any other status names an exception from the provider or the container."""


class _Stats(Struct):
    instance_cost: Amount | None = None
    api_calls: int | None = None


class _Config(Struct):
    model: dict[str, Any] = {}
    agent: dict[str, Any] = {}
    environment: dict[str, Any] = {}


class _Info(Struct):
    exit_status: str | None = None
    submission: str | None = None
    mini_version: str | None = None
    model_stats: _Stats = field(default_factory=_Stats)
    config: _Config = field(default_factory=_Config)


class _Trajectory(Struct):
    info: _Info
    messages: list[dict[str, Any]] = []
    instance_id: str | None = None


def read(source: Source) -> SourceReading | None:
    if source.path.is_dir():
        paths = [path for path in source.files if path.name.endswith(_SUFFIX)]
        graders = [source]
    elif str(source.document.get("trajectory_format")).startswith(_HARNESS):
        paths = [source.path]
        names = (f"{source.name.removesuffix(_SUFFIX)}.{swebench.REPORT}", swebench.REPORT)
        graders = [Source(each) for each in map(source.path.with_name, names) if each.is_file()]
    else:
        return None
    if not paths:
        return None
    reading = next(filter(None, map(swebench.read, graders)), SourceReading(_HARNESS))
    graded, reading = reading.runs, SourceReading(_HARNESS, stored=reading.stored)
    reports = {run.task: run for run in graded}
    if not reports:
        raise AssayError(
            f"{source.path} has trajectories but no verdicts. Grade them with SWE-bench, then "
            "import a folder that holds both them and its reports."
        )
    if len(reports) < len(graded):
        raise AssayError(f"{source.path} holds two reports of a task. Import one run at a time.")
    reading.runs = [_run(source, path, reports, reading) for path in paths]
    if len(cells := set(reading.cells()) - {_HARNESS}) == 1:
        # A trajectory that ended before its agent was made does not name the model.
        reading.runs = [replace(run, cell=min(cells)) for run in reading.runs]
    reading.count_every_run()
    if source.path.is_dir() and (left := reports.keys() - {run.task for run in reading.runs}):
        reading.notes.append(f"{len(left)} report(s) have no trajectory, and are left out.")
    return reading


def _cell(source: Source, path: Path, info: _Info, reading: SourceReading) -> str:
    config = info.config
    if not (model := str(config.model.get("model_name") or "")):
        return _HARNESS
    settings = {
        **model_settings(model),
        "version": info.mini_version,
        **{name: value for name, value in config.model.items() if name != "model_name"},
        **{name: value for name, value in config.agent.items() if name != "output_path"},
        # Its other settings, such as the image, are each task's own.
        **{name: config.environment.get(name) for name in ("env", "forward_env", "timeout")},
    }
    name, values = cell_name(_HARNESS, model), {EVERY_TASK: stated(settings)}
    return reading.cell_for(source, Variant(name, values, example=source.show(path)))


def _run(source: Source, path: Path, reports: dict[str, Run], reading: SourceReading) -> Run:
    trajectory = read_json(path, _Trajectory)
    info, cost = trajectory.info, trajectory.info.model_stats.instance_cost
    task = trajectory.instance_id or path.name.removesuffix(_SUFFIX)
    outcome = _OUTCOMES.get(info.exit_status, "infra")
    limit = info.config.agent.get("cost_limit")
    if (
        outcome == "ceiling_tool_calls"
        and isinstance(limit, int | float)
        and 0 < limit <= (cost or 0)
    ):
        outcome = "ceiling_budget"
    # After anything but a submission, that field holds an error's text.
    patch = (info.submission or "") if outcome == "completed" else ""
    report = reports.get(task, Run(task, "", cause="no report"))
    verdict, cause = report.verdict, report.cause
    if outcome == "infra":
        verdict, cause = None, info.exit_status
    elif not patch.strip() and verdict != "pass":
        verdict, cause = "fail", "empty patch"
    files = report.files + reading.attach("dialogue", dialogue(trajectory.messages))
    if outcome != "infra" and not blob_of(files, "patch"):
        files += reading.attach("patch", patch.encode(errors="replace"))
    return Run(
        task,
        _cell(source, path, info, reading),
        outcome=outcome if verdict else "infra",
        cause=cause,
        verdict=verdict,
        score=float(verdict == "pass") if verdict else None,
        cost_usd=dollars(cost),
        usage=_usage(trajectory),
        files=files,
    )


def _usage(trajectory: _Trajectory) -> Usage | None:
    """Add up a trajectory's tokens. They are unknown unless every call left its counts."""
    usages = []
    for message in trajectory.messages:
        match message:
            case {"extra": {"response": {"usage": {"prompt_tokens": _} as raw}}}:
                # LiteLLM counts cache writes in the prompt, and gives them Anthropic's name.
                details = raw.get("prompt_tokens_details")
                if isinstance(details, dict) and raw.get("cache_creation_input_tokens"):
                    details["cache_write_tokens"] = raw["cache_creation_input_tokens"]
                usages.append(read_usage("chat", raw))
            case {"usage": dict() as raw} | {"extra": {"response": {"usage": dict() as raw}}}:
                usages.append(read_usage("responses", raw))
    known = [usage for usage in usages if usage]
    calls = max(len(usages), trajectory.info.model_stats.api_calls or 0)
    return total_usage(known) if known and len(known) == calls else None
