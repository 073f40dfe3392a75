"""Reads the header of an Inspect log: the settings of the run, and its own figures."""

import math
import re
from typing import Any, NamedTuple

from msgspec import Struct, field

from assay.interop.reading import OwnRate, cell_name, model_settings
from assay.interop.settings import EVERY_TASK, Variant, stated
from assay.interop.source import Choices

_OPERATIONAL = {
    "adaptive_connections",
    "attempt_timeout",
    "batch",
    "cache",
    "cache_prompt",
    "max_connections",
    "max_retries",
    "max_transient_retries",
    "stream_idle_timeout",
    "timeout",
}
"""The settings of generation that Inspect itself ignores when it asks whether two runs are one."""
_EFFORT = ("reasoning_effort", "effort", "reasoning_mode", "reasoning_tokens")
_LIMITS = ("time", "working", "message", "turn", "token", "cost")
_MEANS = ("accuracy", "mean")


class ScoreName(NamedTuple):
    """The name of one score of a sample."""

    scorer: str
    key: str | None = None
    """The key, where the scorer gives a dictionary."""

    def __str__(self) -> str:
        return ".".join(filter(None, self))


class _Eval(Struct):
    task: str
    model: str
    task_version: int | str = 0
    task_args: dict[str, Any] = {}
    solver: str | None = None
    solver_args: dict[str, Any] | None = None
    model_generate_config: dict[str, Any] = {}
    model_base_url: str | None = None
    model_args: dict[str, Any] = {}
    model_roles: dict[str, Any] | None = None
    config: dict[str, Any] = {}
    packages: dict[str, str] = {}


class _Step(Struct):
    solver: str
    params: dict[str, Any] = {}


class _Plan(Struct):
    steps: list[_Step] = []
    config: dict[str, Any] = {}


class _Metric(Struct):
    value: Any = None


class _Result(Struct):
    name: str
    scorer: str | None = None
    reducer: str | None = None
    metrics: dict[str, _Metric] = {}


class _Headline(Struct):
    scorer: str | None = None
    score: str | None = None


class _Results(Struct):
    scores: list[_Result] = []
    headline: _Headline | None = None


class Header(Struct, kw_only=True):
    """The fields of an Inspect log that describe the whole evaluation."""

    eval: _Eval
    status: str = "started"
    plan: _Plan = field(default_factory=_Plan)
    results: _Results | None = None

    def has_headline(self, name: ScoreName) -> bool:
        headline = self.results and self.results.headline
        return bool(headline and _matches(name, headline.scorer, headline.score))


def benchmark_of(header: Header) -> str:
    return re.split("[/@]", header.eval.task)[-1]


def variant_of(header: Header, score: ScoreName, choices: Choices, example: str) -> Variant:
    """Return a log's settings. Limits, prompts and sampling hold for its benchmark alone."""
    run = header.eval
    generation = {
        name: value
        for config in (run.model_generate_config, header.plan.config)
        for name, value in config.items()
        if value is not None and name not in _OPERATIONAL
    }
    everywhere = {
        **model_settings(run.model),
        **{name: generation.pop(name, None) for name in _EFFORT},
        "version": run.packages.get("inspect_ai"),
        "model_base_url": run.model_base_url,
        "model_args": run.model_args,
        "solver": run.solver,
        "solver_args": run.solver_args,
    }
    here = {
        **{f"{name}_limit": run.config.get(f"{name}_limit") for name in _LIMITS},
        **generation,
        "task_args": run.task_args,
        "task_version": run.task_version or None,
        "plan": [(step.solver, step.params) for step in header.plan.steps],
        "model_roles": run.model_roles,
        "score": str(score),
        **choices.scale,
    }
    name = cell_name(re.split("[/@]", run.solver or "")[-1], run.model)
    settings = {EVERY_TASK: stated(everywhere), benchmark_of(header): stated(here)}
    return Variant(name, settings, example=example)


def own_rates(header: Header, score: ScoreName, cell: str, samples: int) -> list[OwnRate]:
    """Return the log's stated mean of a score, once for each way in which it reduces epochs."""
    rates = []
    for result in header.results.scores if header.results else ():
        name = next((each for each in _MEANS if each in result.metrics), None)
        if name and _matches(score, result.scorer, result.name):
            value = result.metrics[name].value
            if isinstance(value, int | float) and math.isfinite(value):
                reducer = result.reducer or next(
                    iter(header.eval.config.get("epochs_reducer") or ()), "mean"
                )
                how = f"{name}, with epochs reduced by {reducer}" if reducer != "mean" else name
                rates.append(OwnRate(cell, value * samples, samples, benchmark_of(header), how))
    return rates


def _matches(name: ScoreName, scorer: str | None, score: str | None) -> bool:
    """Return whether a result is of this score. It is named for its key, or else its scorer."""
    return scorer in (None, name.scorer) and score in (None, name.key or name.scorer)
