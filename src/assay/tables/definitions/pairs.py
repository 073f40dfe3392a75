"""Computes further views of each contrast. None of them is adjusted, or draws a conclusion."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np
from msgspec.structs import replace

from assay.stats import discordance
from assay.stats.power import can_reject, detectable_effect, normal_detectable_effect
from assay.stats.repeats import split_variance
from assay.stats.results import NotEstimable
from assay.stats.sample import Floats
from assay.study.analysis import ALPHA, Contrast
from assay.tables.columns.scores import McnemarRow, PairedPassAtKRow, PowerRow, VarianceRow
from assay.tables.data.analysis import Analysis
from assay.tables.data.preregistration import Item
from assay.tables.definitions.common import identify, value
from assay.tables.definitions.findings import findings
from assay.tables.definitions.rates import chances, ks


def mcnemar(analysis: Analysis) -> Iterator[McnemarRow]:
    for item in _pass_or_fail(analysis):
        runs = paired_runs(analysis, item.spec)
        exact, clustered = discordance.mcnemar(*runs), discordance.durkalski(*runs)
        if isinstance(exact, NotEstimable) or isinstance(clustered, NotEstimable):
            yield identify(McnemarRow, item) | {"reason": "no run counts in both cells"}
            continue
        yield identify(McnemarRow, item) | {
            "n_tasks": clustered.n_tasks,
            "n_pairs": int(np.isfinite(runs[0] - runs[1]).sum()),
            "first_only": exact.first_only,
            "second_only": exact.second_only,
            "p": exact.p,
            "p_asymptotic": exact.p_asymptotic,
            "durkalski_chi2": clustered.chi_squared,
            "durkalski_p": clustered.p,
        }


def paired_pass_at_k(analysis: Analysis) -> Iterator[PairedPassAtKRow]:
    for item in _pass_or_fail(analysis):
        sides, selected = analysis.sides(item.spec), analysis.select(item.spec.where)
        shared = set.intersection(
            *(set(analysis.cached((side, "ks"), partial(ks, side))) for side in sides)
        )
        for k in sorted(shared - {1}):
            (first_any, first_all), (second_any, second_all) = (
                chances(analysis, side, k) for side in sides
            )
            both = selected & np.isfinite(first_any + second_any)
            planned = analysis.sides(replace(item.spec, convention="planned"))
            first_planned, second_planned = (chances(analysis, side, k)[0] for side in planned)
            due = selected & np.isfinite(first_planned + second_planned)
            yield identify(PairedPassAtKRow, item) | {
                "k": k,
                "n_tasks": int(both.sum()),
                "first_pass_at_k": _mean(first_any[both]),
                "second_pass_at_k": _mean(second_any[both]),
                "first_pass_hat_k": _mean(first_all[both]),
                "second_pass_hat_k": _mean(second_all[both]),
                "first_pass_at_k_planned": _mean(first_planned[due]),
                "second_pass_at_k_planned": _mean(second_planned[due]),
            }


def variance(analysis: Analysis) -> Iterator[VarianceRow]:
    for item in analysis.contrasts if len(analysis.matrices.repeats) > 1 else []:
        parts = split_variance(*paired_runs(analysis, item.spec))
        if isinstance(parts, NotEstimable):
            yield identify(VarianceRow, item) | {"reason": parts.reason}
            continue
        yield identify(VarianceRow, item) | {
            "n_tasks": parts.n_tasks,
            "total_variance": parts.total,
            "run_variance": parts.run,
            "task_variance": parts.task,
            "run_share": value(parts.run_share),
        }


def power(analysis: Analysis) -> Iterator[PowerRow]:
    for item, tested in zip(analysis.contrasts, findings(analysis).contrasts, strict=True):
        differences = analysis.pair(item.spec).differences
        n, family_size = len(differences), tested["family_size"]
        if not differences.varies:
            yield identify(PowerRow, item) | {
                "n_tasks": n,
                "reason": "the differences show no spread",
            }
            continue
        assert family_size
        spread, alpha = differences.deviation, ALPHA / family_size
        yield identify(PowerRow, item) | {
            "n_tasks": n,
            "deviation": spread,
            "detectable_effect": _detectable(n, ALPHA, spread),
            "detectable_effect_normal": normal_detectable_effect(n, spread, ALPHA),
            "detectable_in_family": _detectable(n, alpha, spread),
            "detectable_with_twice_the_tasks": _detectable(2 * n, alpha, spread),
        }


def paired_runs(analysis: Analysis, contrast: Contrast) -> tuple[Floats, Floats]:
    """Return both sides' runs on the tasks that they share, padded with NaN to one shape."""
    first, second = analysis.sides(contrast)
    tasks = analysis.select(contrast.where) & first.scored & second.scored
    both = np.full((2, int(tasks.sum()), max(first.runs.shape[1], second.runs.shape[1])), np.nan)
    for padded, side in zip(both, (first, second), strict=True):
        padded[:, : side.runs.shape[1]] = side.runs[tasks]
    return both[0], both[1]


def _pass_or_fail(analysis: Analysis) -> Iterator[Item[Contrast]]:
    for item in analysis.contrasts:
        if all(side.pass_or_fail for side in analysis.sides(item.spec)):
            yield item


def _mean(values: Floats) -> float | None:
    return float(values.mean()) if len(values) else None


def _detectable(n_tasks: int, alpha: float, deviation: float) -> float | None:
    """Return the least effect that `n_tasks` detect, or None if no result could reach `alpha`."""
    return deviation * _in_deviations(n_tasks, alpha) if can_reject(n_tasks, alpha) else None


@cache
def _in_deviations(n_tasks: int, alpha: float) -> float:
    return detectable_effect(n_tasks, 1, alpha)
