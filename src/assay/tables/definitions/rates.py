"""Computes how well each cell did. Tasks weigh the same, whatever their repeats."""

from collections.abc import Iterator
from typing import get_args

import numpy as np

from assay.record.configurations import count_configurations
from assay.stats import repeats
from assay.stats.intervals import rate_interval
from assay.stats.sample import SCORE, Floats, Sample
from assay.study.analysis import Convention, Side
from assay.study.design import Series
from assay.tables.columns import project
from assay.tables.columns.scores import ConventionsRow, PanelsRow, PassAtKRow, RatesRow
from assay.tables.data.analysis import Analysis, Scores
from assay.tables.definitions.common import ends

MAX_PANEL_VALUES = 50
_MOST_K = 10


def rates(analysis: Analysis) -> Iterator[RatesRow]:
    for measure in _measures(analysis):
        for series in analysis.primary_series():
            rate = _rate(analysis, series, measure, analysis.convention)
            yield project(rate, ConventionsRow, RatesRow) | _caveats(analysis, series, measure)


def conventions(analysis: Analysis) -> Iterator[ConventionsRow]:
    for measure in _measures(analysis):
        for series in analysis.matrices.by_series:
            for convention in get_args(Convention):
                yield _rate(analysis, series, measure, convention)


def panels(analysis: Analysis) -> Iterator[PanelsRow]:
    for label, values in analysis.design.label_values().items():
        for label_value in values if len(values) <= MAX_PANEL_VALUES else ():
            inside = analysis.label(label) == label_value
            for series in analysis.primary_series():
                scores = _scores(analysis, series, "score", analysis.convention)
                if len(means := scores.means[inside & scores.scored]):
                    low, high = ends(rate_interval(means))
                    yield {
                        "by": label,
                        "value": label_value,
                        "cell": series.cell,
                        "n_tasks": len(means),
                        "rate": means.mean,
                        "ci_low": low,
                        "ci_high": high,
                        "decomposition": series.decomposition,
                    }


def pass_at_k(analysis: Analysis) -> Iterator[PassAtKRow]:
    for series in analysis.primary_series():
        scores = _scores(analysis, series, "score", analysis.convention)
        planned = _scores(analysis, series, "score", "planned")
        for k in ks(scores):
            any_of, all_of = chances(analysis, scores, k)
            any_planned, _ = chances(analysis, planned, k)
            known = np.isfinite(any_of)
            low, high = ends(rate_interval(Sample(any_of[known], SCORE)))
            yield {
                "cell": series.cell,
                "k": k,
                "n_tasks": int(known.sum()),
                "pass_at_k": float(any_of[known].mean()),
                "ci_low": low,
                "ci_high": high,
                "pass_hat_k": float(all_of[known].mean()),
                "pass_at_k_planned": float(np.nanmean(any_planned)),
                "dropped_tasks": int((planned.scored & ~known).sum()),
                "decomposition": series.decomposition,
            }


def ks(scores: Scores) -> list[int]:
    """Return each k to report pass@k for. There is none unless the scores are pass or fail."""
    most = int(np.isfinite(scores.runs).sum(axis=1).max()) if scores.pass_or_fail else 0
    return [k for k in range(1, most + 1) if k <= _MOST_K or k == most]


def chances(analysis: Analysis, scores: Scores, k: int) -> tuple[Floats, Floats]:
    """Return, for each task, the chance that any of k runs passes and the chance that all do.

    Both are NaN for a task with fewer runs.
    """

    def make() -> tuple[Floats, Floats]:
        enough = repeats.having_repeats(k, scores.runs)
        any_of, all_of = np.full((2, len(enough)), np.nan)
        any_of[enough] = repeats.pass_at_k(scores.runs[enough], k).values
        all_of[enough] = repeats.pass_hat_k(scores.runs[enough], k).values
        return any_of, all_of

    return analysis.cached((scores, k), make)


def _measures(analysis: Analysis) -> list[str]:
    return [measure for measure in analysis.design.measures() if measure != "attenuation"]


def _scores(analysis: Analysis, series: Series, measure: str, convention: Convention) -> Scores:
    side = Side(series.cell, () if series.phase == analysis.phase else (series.phase,))
    return analysis.scores(side, series.decomposition, measure, convention)


def _rate(
    analysis: Analysis, series: Series, measure: str, convention: Convention
) -> ConventionsRow:
    scores = _scores(analysis, series, measure, convention)
    planned, means = analysis.matrices.by_series[series].planned, scores.means[scores.scored]
    n_runs = int(np.isfinite(scores.runs).sum())
    low, high = ends(rate_interval(means))
    return {
        "cell": series.cell,
        "phase": series.phase,
        "convention": convention,
        "n_tasks": len(means),
        "rate": means.mean if len(means) else None,
        "ci_low": low,
        "ci_high": high,
        "n_runs": n_runs,
        "dropped_runs": int(planned.sum()) - n_runs,
        "dropped_tasks": int((planned.any(axis=1) & ~scores.scored).sum()),
        "measure": measure,
        "decomposition": series.decomposition,
    }


def _caveats(analysis: Analysis, series: Series, measure: str) -> RatesRow:
    """Return what could bias a rate: dropped runs, voided runs and mixed configurations."""
    planned = analysis.matrices.by_series[series].planned
    runs = _scores(analysis, series, measure, analysis.convention).runs
    tasks = planned.any(axis=1)
    rows = [row for row in analysis.rows_by_cell[series.cell] if row.phase == series.phase]
    rows = [row for row in rows if not row.part or row.decomposition == series.decomposition]

    def rate_if_dropped_score(assumed: int) -> float | None:
        filled = np.where(planned & np.isnan(runs), assumed, runs)[tasks]
        return float(np.nanmean(filled, axis=1).mean()) if tasks.any() else None

    caveats: RatesRow = {
        "rate_if_dropped_fail": rate_if_dropped_score(0),
        "rate_if_dropped_pass": rate_if_dropped_score(1),
        "voided_runs": sum(row.voided for row in rows),
    }
    if any(row.counted and row.config_hash for row in rows):
        caveats["n_configs"] = count_configurations(analysis.record, series.cell, series.phase)
    return caveats
