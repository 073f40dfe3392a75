"""Reads Harbor jobs: each trial's `result.json`, its ATIF trajectory and its verifier's output."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from statistics import fmean
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from assay.errors import AssayError
from assay.interop.dialogue import dialogue
from assay.interop.formats.harbor_outcomes import VERIFIER_TIMEOUT, ExceptionInfo, outcome_of
from assay.interop.formats.harbor_settings import (
    AgentInfo,
    TrialConfig,
    TrialLock,
    model_of,
    settings_of,
)
from assay.interop.reading import (
    Amount,
    Count,
    OwnRate,
    SourceReading,
    cell_name,
    dollars,
    verdict_of,
)
from assay.interop.settings import EVERY_TASK, JOB, Variant, stated
from assay.interop.source import RANGE_ADVICE, Choices, Source, is_plain_file, peek, read_json
from assay.record.entries import Usage
from assay.record.imports import Run
from assay.study.yaml.file import suggest

_RESULT = "result.json"
_WITHOUT_A_MODEL = ("oracle", "nop")


class _Spend(Struct):
    n_input_tokens: Count | None = None
    """This includes cache reads and writes."""
    n_cache_tokens: Count | None = None
    n_output_tokens: Count | None = None
    cost_usd: Amount | None = None


class _Rewards(Struct):
    rewards: dict[str, float] | None = None


class _Span(Struct):
    started_at: datetime | None = None
    finished_at: datetime | None = None


class _TrialPart(Struct, kw_only=True):
    """The fields that a whole trial shares with each step of a multi-step one."""

    agent_result: _Spend | None = None
    agent_execution: _Span | None = None
    verifier: _Span | None = None
    exception_info: ExceptionInfo | None = None


class _Trial(_TrialPart):
    task_name: str
    agent_info: AgentInfo
    id: str | None = None
    source: str | None = None
    task_checksum: str | None = None
    started_at: str | None = None
    config: TrialConfig = field(default_factory=TrialConfig)
    verifier_result: _Rewards | None = None
    step_results: list[_TrialPart] | None = None

    @property
    def model(self) -> str | None:
        return model_of(self.agent_info, self.config)

    @property
    def rewards(self) -> dict[str, float]:
        return (self.verifier_result and self.verifier_result.rewards) or {}

    @property
    def failure(self) -> ExceptionInfo | None:
        """Return the exception of the trial or a step, preferring one that voids the reward."""
        parts = (self, *(self.step_results or ()))
        failures = [part.exception_info for part in parts if part.exception_info]
        return max(failures, key=lambda each: each.voids_reward, default=None)


class _Evaluation(Struct):
    metrics: list[dict[str, Any]] = []


class _Statistics(Struct):
    evals: dict[str, _Evaluation] = {}


class _Job(Struct):
    stats: _Statistics = field(default_factory=_Statistics)


class _Lifetimes(Struct):
    ephemeral_1h_input_tokens: Count | None = None


class _Writes(Struct):
    cache_creation_input_tokens: Count | None = None
    cache_creation: _Lifetimes | None = None


class _Metrics(Struct):
    extra: _Writes | None = None


class _Step(Struct):
    source: str
    message: Any = None
    tool_calls: list[Any] | None = None
    observation: dict[str, Any] | None = None
    metrics: _Metrics | None = None


class _Trajectory(Struct):
    steps: list[_Step]


def read(source: Source) -> SourceReading | None:
    if "trial_name" in source.document:
        trials = {source.path: read_json(source.path, _Trial)}
    elif "n_total_trials" in source.document:
        return read(Source(source.path.parent, source.cell, source.choices))
    else:
        trials = dict(_find_trials(source)) if source.path.is_dir() else {}
    if not trials:
        return None
    _refuse_copies(trials)
    reading = SourceReading("harbor", has_named_scores=True)
    started = {path.parent for path in source.files if path.name == "config.json"}
    if left := sum(map(_is_trial, started - {path.parent for path in trials})):
        reading.notes.append(f"{left} trial(s) have no {_RESULT} yet, and are left out.")
    cells, rewards = (
        _assign_cells(source, trials, reading),
        _choose_rewards(source, trials, reading),
    )
    # Harbor does not number repeats.
    repeats: Counter[tuple[str, str]] = Counter()
    runs = {}
    for path, trial in sorted(trials.items(), key=lambda item: item[1].started_at or ""):
        if trial.source:
            reading.task_labels[trial.task_name] = {"benchmark": trial.source}
        repeats[key := (trial.task_name, cells[path])] += 1
        run = _with_grade(Run(*key, repeats[key]), path, trial, rewards[path], source.choices)
        runs[path] = _with_details(run, path, trial, reading)
    reading.own_rates = list(_own_rates(trials, runs, rewards))
    reading.runs = sorted(runs.values(), key=lambda r: (reading.variants[r.cell].name, r.task))
    return reading


def _assign_cells(
    source: Source, trials: dict[Path, _Trial], reading: SourceReading
) -> dict[Path, str]:
    """Return each trial's cell, keeping trials of different settings apart."""
    versions = defaultdict(set)
    for path, trial in trials.items():
        versions[_job_folder(path), trial.agent_info.name].add(trial.agent_info.known_version)
    alike: dict[tuple[str, frozenset[tuple[str, str]]], dict[Path, _Trial]] = defaultdict(dict)
    settings = {}
    for path, trial in trials.items():
        agent, lock = trial.agent_info, path.with_name("lock.json")
        version = agent.known_version
        # Harbor learns the version as it installs the agent, which a trial may not have reached.
        if not version and trial.failure and not trial.agent_execution:
            version = min(filter(None, versions[_job_folder(path), agent.name]), default=None)
        locked = read_json(lock, TrialLock) if is_plain_file(lock) else TrialLock()
        settings[path] = settings_of(agent, trial.config, locked, version)
        settings[path] |= stated({"score": source.choices.score, **source.choices.scale})
        alike[cell_name(agent.name, trial.model), frozenset(settings[path].items())][path] = trial
    cells = {}
    for (name, _), group in alike.items():
        for path, (value, hint) in _jobs_apart(source, group, reading).items():
            values = {EVERY_TASK: settings[path] | stated({JOB: value})}
            variant = Variant(name, values, {JOB: hint}, source.show(path))
            cells[path] = reading.cell_for(source, variant)
    return cells


def _jobs_apart(
    source: Source, trials: dict[Path, _Trial], reading: SourceReading
) -> dict[Path, tuple[str | None, str]]:
    """Return what else tells apart trials of the same stated settings, and a word for it.

    An agent may choose its own model, and skills may be built into a task's image. In both cases
    only the job shows which runs belong together.
    """
    jobs = {path: _job_folder(path) for path in trials}
    first = next(iter(trials.values()))
    if first.model or first.agent_info.name in _WITHOUT_A_MODEL:
        if not (changed := _changed_tasks(trials, dict.fromkeys(trials))):
            return dict.fromkeys(trials, (None, ""))
        reading.notes.append(f"{len(changed)} task(s) differ between trials, as {changed[0]} does.")
        # Jobs of one name, such as `with-skills` in each task's folder, stay together if they can.
        names = {path: job.name for path, job in jobs.items()}
        if not _changed_tasks(trials, names):
            return {path: (name, name) for path, name in names.items()}
    words = _distinguishing_words(source, jobs.values())
    ids = defaultdict(set)  # A job that was resumed has several.
    for path, trial in trials.items():
        ids[jobs[path]].add(trial.config.job_id)
    identities = {job: min(filter(None, each), default=str(job)) for job, each in ids.items()}
    return {path: (identities[job], words[job]) for path, job in jobs.items()}


def _job_folder(path: Path) -> Path:
    return path.resolve().parent.parent


def _changed_tasks(trials: dict[Path, _Trial], groups: Mapping[Path, object]) -> list[str]:
    """Return the tasks that have more than one checksum within a group."""
    checksums = defaultdict(set)
    for path, trial in trials.items():
        checksums[groups[path], trial.task_name].add(trial.task_checksum)
    return sorted({task for (_, task), each in checksums.items() if len(each - {None}) > 1})


def _distinguishing_words(source: Source, jobs: Iterable[Path]) -> dict[Path, str]:
    """Name each job by the first folder on the way to it that leads to no other."""
    top = source.path.resolve().parent
    parts = {job: job.relative_to(top).parts if top in job.parents else () for job in jobs}
    uses = Counter(part for each in parts.values() for part in set(each))
    return {
        job: next((part for part in each if uses[part] == 1), "-".join(each[1:]) or job.name)
        for job, each in parts.items()
    }


def _choose_rewards(
    source: Source, trials: dict[Path, _Trial], reading: SourceReading
) -> dict[Path, float | None]:
    """Choose one reward of each trial. As in Harbor, one that is missing beside others is 0."""
    names: dict[str | None, set[str]] = defaultdict(set)
    for trial in trials.values():
        if source.choices.score or len(trial.rewards) > 1:
            names[trial.source].update(trial.rewards)
    chosen = {}
    for benchmark, each in names.items():
        if not each:
            continue
        name = chosen[benchmark] = source.choices.score or (
            "reward" if "reward" in each else min(each)
        )
        if name not in each:
            raise AssayError(f"{source.path} has no reward {name!r}; {suggest(name, sorted(each))}")
        if not source.choices.score:
            reading.notes.append(
                f"Of the rewards {', '.join(sorted(each)):.200}, {name} is used. "
                "Choose another with --score."
            )
    rewards: dict[Path, float | None] = dict.fromkeys(trials)
    for path, trial in trials.items():
        if trial.rewards:
            rewards[path] = trial.rewards.get(chosen.get(trial.source, min(trial.rewards)), 0.0)
    return rewards


def _own_rates(
    trials: dict[Path, _Trial], runs: dict[Path, Run], rewards: dict[Path, float | None]
) -> Iterator[OwnRate]:
    """Yield the parts of Harbor's own rate.

    Its mean counted a missing reward as 0 until release 0.26, which leaves it out. Trials do not
    name the release, so the mean that the job states shows which rule it used.
    """
    groups = defaultdict(list)
    for path, trial in trials.items():
        groups[_job_folder(path), trial.agent_info.name, trial.model, trial.source].append(path)
    for (job, *_), paths in groups.items():
        every = {path: rewards[path] or 0.0 for path in paths}
        valid = {
            path: every[path]
            for path in paths
            if rewards[path] is not None and runs[path].outcome != "infra"
        }
        means = _stated_means(job) if valid and valid != every else []
        leaves_out = any(math.isclose(fmean(valid.values()), mean) for mean in means)
        yield from (
            OwnRate(runs[path].cell, every[path]) for path in (valid if leaves_out else every)
        )


def _stated_means(job: Path) -> list[float]:
    if not is_plain_file(job / _RESULT) or "n_total_trials" not in peek(job / _RESULT):
        return []
    evaluations = read_json(job / _RESULT, _Job).stats.evals.values()
    values = (value for each in evaluations for metric in each.metrics for value in metric.values())
    return [value for value in values if isinstance(value, int | float)]


def _refuse_copies(trials: dict[Path, _Trial]) -> None:
    """Refuse a trial that is here twice. It would pass for a repeat, and double its cost."""
    places: dict[str, Path] = {}
    for path, trial in trials.items():
        if trial.id and (first := places.setdefault(trial.id, path)) != path:
            raise AssayError(f"{first.parent} and {path.parent} are the same trial. Keep one.")


def _find_trials(source: Source) -> Iterator[tuple[Path, _Trial]]:
    """Yield each trial. What lies inside one is the agent's work, and never another trial."""
    folders: set[Path] = set()
    for path in source.files:
        if path.name != _RESULT or not folders.isdisjoint(path.parents):
            continue
        if "trial_name" in peek(path) or _is_trial(path.parent):
            folders.add(path.parent)
            yield path, read_json(path, _Trial)


def _is_trial(folder: Path) -> bool:
    return is_plain_file(folder / "config.json") and "trial_name" in peek(folder / "config.json")


def _with_grade(run: Run, path: Path, trial: _Trial, reward: float | None, choices: Choices) -> Run:
    in_agent = bool(trial.agent_execution and not trial.verifier)
    outcome = outcome_of(trial.failure, rewarded=reward is not None, in_agent=in_agent)
    cause = trial.failure.exception_type if trial.failure else None
    if outcome == "infra":
        return replace(run, outcome=outcome, cause=cause or "no reward")
    if cause == VERIFIER_TIMEOUT:
        return replace(run, outcome=outcome, cause=cause, verdict="timeout", score=0.0)
    if (score := 0.0 if reward is None else choices.scaled(reward)) is None:
        raise AssayError(f"{path} has the reward {reward}, not from 0 to 1. {RANGE_ADVICE}")
    return replace(run, outcome=outcome, cause=cause, verdict=verdict_of(score), score=score)


def _with_details(run: Run, path: Path, trial: _Trial, reading: SourceReading) -> Run:
    """Add a trial's cost, usage, time and files to its run."""
    parts: list[_TrialPart] = [trial] if trial.agent_result else trial.step_results or [trial]
    spends = [part.agent_result or _Spend() for part in parts]
    trajectory = path.parent / "agent/trajectory.json"
    steps = read_json(trajectory, _Trajectory).steps if _is_unlinked(trajectory) else []
    log = path.parent / "verifier/test-stdout.txt"
    return replace(
        run,
        cost_usd=dollars(*(spend.cost_usd for spend in spends)),
        usage=_usage(spends, steps),
        wall_seconds=_seconds(parts),
        tool_calls=sum(len(step.tool_calls or ()) for step in steps) if steps else None,
        files=reading.attach("test_log", log if _is_unlinked(log) else None)
        + reading.attach("dialogue", dialogue(_messages(steps))),
    )


def _is_unlinked(path: Path) -> bool:
    return is_plain_file(path) and not path.parent.is_symlink()


def _usage(spends: list[_Spend], steps: list[_Step]) -> Usage | None:
    if any(spend.n_input_tokens is None or spend.n_output_tokens is None for spend in spends):
        return None
    # Only the trajectory tells cache writes from other input.
    writes = [step.metrics.extra for step in steps if step.metrics and step.metrics.extra]
    written = sum(each.cache_creation_input_tokens or 0 for each in writes)
    hour = sum(e.cache_creation.ephemeral_1h_input_tokens or 0 for e in writes if e.cache_creation)
    read = sum(spend.n_cache_tokens or 0 for spend in spends)
    uncached = sum(spend.n_input_tokens or 0 for spend in spends) - read - written
    output = sum(spend.n_output_tokens or 0 for spend in spends)
    possible = uncached >= 0 and written >= hour and uncached + read + written + output > 0
    return Usage(uncached, read, written - hour, hour, output) if possible else None


def _seconds(parts: list[_TrialPart]) -> float | None:
    seconds = 0.0
    for span in (part.agent_execution for part in parts):
        if not (span and span.started_at and span.finished_at):
            return None
        seconds += span.finished_at.timestamp() - span.started_at.timestamp()
    return round(seconds, 3) if seconds >= 0 else None


def _messages(steps: list[_Step]) -> Iterator[dict[str, Any]]:
    for step in steps:
        role = "assistant" if step.source == "agent" else step.source
        yield {"role": role, "content": step.message, "tool_calls": step.tool_calls}
        yield {"role": "tool", "content": (step.observation or {}).get("results")}
