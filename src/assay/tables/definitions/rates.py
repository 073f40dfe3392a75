"""How well each cell did. Tasks weigh the same, whatever their repeats."""

from collections.abc import Iterator
from typing import get_args

import numpy as np
import pandas as pd

from assay.record.configurations import count_configurations
from assay.stats import repeats
from assay.stats.intervals import rate_interval
from assay.stats.sample import SCORE, Floats, Sample
from assay.study.analysis import Convention, Side
from assay.study.design import Series
from assay.tables.data.analysis import Analysis, Scores
from assay.tables.frames import Cells, ends, frame

MAX_PANEL_VALUES = 50
_MOST_K = 10


def rates(analysis: Analysis) -> pd.DataFrame:
    columns = """cell n_tasks rate ci_low ci_high n_runs dropped_runs dropped_tasks
        rate_if_dropped_fail rate_if_dropped_pass n_configs measure decomposition convention
        voided_runs"""
    rows = (
        _rate(analysis, series, measure, analysis.convention) | _bounds(analysis, series, measure)
        for measure in _measures(analysis)
        for series in analysis.primary_series()
    )
    return frame(columns, rows)


def conventions(analysis: Analysis) -> pd.DataFrame:
    """Every phase's rates under all three conventions."""
    columns = """cell phase convention n_tasks rate ci_low ci_high n_runs dropped_runs
        dropped_tasks measure decomposition"""
    rows = (
        _rate(analysis, series, measure, convention)
        for measure in _measures(analysis)
        for series in analysis.book.sheets
        for convention in get_args(Convention)
    )
    return frame(columns, rows)


def panels(analysis: Analysis) -> pd.DataFrame:
    """Rates by label. They describe; only a declared interaction tests."""

    def rows() -> Iterator[Cells]:
        for label, values in analysis.design.label_values().items():
            for value in values if len(values) <= MAX_PANEL_VALUES else ():
                inside = analysis.label(label) == value
                for series in analysis.primary_series():
                    scores = _scores(analysis, series, "score", analysis.convention)
                    if len(means := scores.means[inside & scores.scored]):
                        yield {"by": label, "value": value} | _identify(series) | _summarise(means)

    return frame("by value cell n_tasks rate ci_low ci_high decomposition", rows())


def pass_at_k(analysis: Analysis) -> pd.DataFrame:
    def rows() -> Iterator[Cells]:
        for series in analysis.primary_series():
            scores = _scores(analysis, series, "score", analysis.convention)
            planned = _scores(analysis, series, "score", "planned")
            for k in ks(scores):
                (any_of, all_of), (any_planned, _) = (
                    chances(analysis, scores, k),
                    chances(analysis, planned, k),
                )
                known = np.isfinite(any_of)
                yield {
                    **_identify(series),
                    "k": k,
                    "n_tasks": int(known.sum()),
                    "dropped_tasks": int((planned.scored & ~known).sum()),
                    "pass_at_k": float(any_of[known].mean()),
                    **ends("ci", rate_interval(Sample(any_of[known], SCORE))),
                    "pass_hat_k": float(all_of[known].mean()),
                    "pass_at_k_planned": float(np.nanmean(any_planned)),
                }

    columns = """cell k n_tasks pass_at_k ci_low ci_high pass_hat_k pass_at_k_planned
        dropped_tasks decomposition"""
    return frame(columns, rows())


def ks(scores: Scores) -> list[int]:
    most = int(np.isfinite(scores.runs).sum(axis=1).max()) if scores.pass_or_fail else 0
    return [k for k in range(1, most + 1) if k <= _MOST_K or k == most]


def chances(analysis: Analysis, scores: Scores, k: int) -> tuple[Floats, Floats]:
    """For each task, that any of k runs passes and that all do. NaN if it has fewer runs."""

    def make() -> tuple[Floats, Floats]:
        enough = repeats.having_repeats(k, scores.runs)
        any_of, all_of = np.full((2, len(enough)), np.nan)
        any_of[enough] = repeats.pass_at_k(scores.runs[enough], k).values
        all_of[enough] = repeats.pass_hat_k(scores.runs[enough], k).values
        return any_of, all_of

    return analysis.keep((scores, k), make)


def _measures(analysis: Analysis) -> list[str]:
    return [measure for measure in analysis.design.measures() if measure != "attenuation"]


def _scores(analysis: Analysis, series: Series, measure: str, convention: Convention) -> Scores:
    side = Side(series.cell, () if series.phase == analysis.phase else (series.phase,))
    return analysis.scores(side, series.decomposition, measure, convention)


def _identify(series: Series) -> Cells:
    return {"cell": series.cell, "phase": series.phase, "decomposition": series.decomposition}


def _summarise(means: Sample) -> Cells:
    rate = means.mean if len(means) else None
    return {"n_tasks": len(means), "rate": rate} | ends("ci", rate_interval(means))


def _rate(analysis: Analysis, series: Series, measure: str, convention: Convention) -> Cells:
    scores, planned = (
        _scores(analysis, series, measure, convention),
        analysis.book.sheets[series].planned,
    )
    n_runs = int(np.isfinite(scores.runs).sum())
    return {
        **_identify(series),
        **_summarise(scores.means[scores.scored]),
        "measure": measure,
        "convention": convention,
        "n_runs": n_runs,
        "dropped_runs": int(planned.sum()) - n_runs,
        "dropped_tasks": int((planned.any(axis=1) & ~scores.scored).sum()),
    }


def _bounds(analysis: Analysis, series: Series, measure: str) -> Cells:
    """The least and the most that the rate could be, had every planned run been scored."""
    planned, runs = (
        analysis.book.sheets[series].planned,
        _scores(analysis, series, measure, analysis.convention).runs,
    )
    tasks = planned.any(axis=1)
    rows = [row for row in analysis.rows_by_cell[series.cell] if row.phase == series.phase]
    rows = [row for row in rows if not row.part or row.decomposition == series.decomposition]
    cells: Cells = {"n_configs": None}
    if any(row.counted and row.config_hash for row in rows):
        cells["n_configs"] = count_configurations(analysis.record, series.cell, series.phase)
    cells["voided_runs"] = sum(row.voided for row in rows)
    for column, assumed in (("rate_if_dropped_fail", 0), ("rate_if_dropped_pass", 1)):
        filled = np.where(planned & np.isnan(runs), assumed, runs)[tasks]
        cells[column] = float(np.nanmean(filled, axis=1).mean()) if tasks.any() else None
    return cells
