"""Computes what screening found, and weights results on its pool back to the whole suite."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from assay.stats.discordance import agreement
from assay.stats.repeats import run_variances
from assay.stats.results import NotEstimable
from assay.stats.reweighting import reweight
from assay.stats.sample import Floats
from assay.study.analysis import Screening, Side
from assay.tables.columns.scores import ReweightedRow, ScreeningRow
from assay.tables.data.analysis import Analysis
from assay.tables.data.preregistration import PLANNED, POST_HOC, Item
from assay.tables.definitions.common import ends, identify, value
from assay.tables.definitions.pairs import paired_runs

_STRATA = np.array(["both_fail", "discordant", "both_pass", ""])


def screening(analysis: Analysis) -> Iterator[ScreeningRow]:
    for item in _screenings(analysis):
        first, second = _passed(analysis, item.spec)
        row: ScreeningRow = {
            "first": item.spec.cells[0],
            "second": item.spec.cells[1],
            "phase": item.spec.phase,
            "analysis": item.analysis,
        }
        counts = agreement(first, second)
        if isinstance(counts, NotEstimable):
            yield row | {"reason": counts.reason}
            continue
        yield row | {
            "n_tasks": counts.n_pairs,
            "dropped_tasks": int((np.isnan(first) != np.isnan(second)).sum()),
            "both_pass": counts.both_pass,
            "both_fail": counts.both_fail,
            "discordant": counts.first_only + counts.second_only,
            "agreement": counts.share,
            "kappa": value(counts.kappa),
            "first_rate": (counts.both_pass + counts.first_only) / counts.n_pairs,
            "second_rate": (counts.both_pass + counts.second_only) / counts.n_pairs,
        }


def reweighted(analysis: Analysis) -> Iterator[ReweightedRow]:
    for screened in _screenings(analysis):
        yield from _reweight(analysis, screened)


def _reweight(analysis: Analysis, screened: Item[Screening]) -> Iterator[ReweightedRow]:
    passes = np.sum(_passed(analysis, screened.spec), axis=0)
    strata = _STRATA[np.nan_to_num(passes, nan=3).astype(int)]
    for item in analysis.contrasts:
        contrast = item.spec
        if screened.spec.phase in (*contrast.first.phases, *contrast.second.phases):
            continue  # those runs chose the pool, so they are biased within each stratum
        paired = analysis.pair(contrast)
        known = strata[paired.tasks] != ""
        sizes = Counter(strata[analysis.select(contrast.where) & (strata != "")].tolist())
        noise = run_variances(*paired_runs(analysis, contrast))[known]
        pool = paired.differences[known]
        result = reweight(pool, strata[paired.tasks][known].tolist(), sizes, noise)
        row = identify(ReweightedRow, item) | {
            "n_tasks": len(pool),
            "n_suite": sizes.total(),
            "dropped_tasks": paired.dropped_tasks + int((~known).sum()),
            "analysis": item.analysis if screened.analysis == PLANNED else POST_HOC,
        }
        if isinstance(result, NotEstimable):
            yield row | {"reason": result.reason}
            continue
        row["suite_low"], row["suite_high"] = ends(result.suite)
        row["population_low"], row["population_high"] = ends(result.population)
        yield row | {
            "pool_difference": pool.mean,
            "difference": result.estimate,
            "suite_error": result.suite_error,
            "population_error": result.population_error,
        }


def _screenings(analysis: Analysis) -> list[Item[Screening]]:
    return analysis.items(lambda design: filter(None, [design.analysis.screening]))


def _passed(analysis: Analysis, spec: Screening) -> tuple[Floats, Floats]:
    """Return, for each cell, 1 where it passed every graded run of a task and 0 where it did not.

    A task with no graded run is NaN.
    """
    sides = (
        analysis.scores(Side(cell, (spec.phase,)), "", "score", "all_graded") for cell in spec.cells
    )
    first, second = (np.where(side.scored, side.means.values == 1, np.nan) for side in sides)
    return first, second
