"""Further views of each contrast of scores. None of them is adjusted, or draws a conclusion."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np
import pandas as pd
from msgspec.structs import replace

from assay.stats import discordance
from assay.stats.power import can_reject, detectable_effect, normal_detectable_effect
from assay.stats.repeats import split_variance
from assay.stats.results import NotEstimable
from assay.stats.sample import Floats
from assay.study.analysis import ALPHA, Contrast
from assay.tables.data.analysis import Analysis
from assay.tables.data.preregistration import Item
from assay.tables.definitions.findings import findings
from assay.tables.definitions.rates import chances, ks
from assay.tables.frames import SCOPE, Cells, frame, identify, value


def mcnemar(analysis: Analysis) -> pd.DataFrame:
    def test(item: Item[Contrast]) -> Cells:
        runs = paired_runs(analysis, item.spec)
        exact, clustered = discordance.mcnemar(*runs), discordance.durkalski(*runs)
        if isinstance(exact, NotEstimable) or isinstance(clustered, NotEstimable):
            return identify(item) | {"reason": "no run counts in both cells"}
        return identify(item) | {
            "n_tasks": clustered.n_tasks,
            "n_pairs": int(np.isfinite(runs[0] - runs[1]).sum()),
            "first_only": exact.first_only,
            "second_only": exact.second_only,
            "p": exact.p,
            "p_asymptotic": exact.p_asymptotic,
            "durkalski_chi2": clustered.chi_squared,
            "durkalski_p": clustered.p,
        }

    columns = """first second n_tasks n_pairs first_only second_only p p_asymptotic
        durkalski_chi2 durkalski_p"""
    return frame(f"{columns} {SCOPE} reason", map(test, _pass_or_fail(analysis)))


def paired_pass_at_k(analysis: Analysis) -> pd.DataFrame:
    """Over the tasks that have k runs in both cells."""

    def rows() -> Iterator[Cells]:
        for item in _pass_or_fail(analysis):
            sides, selected = analysis.sides(item.spec), analysis.select(item.spec.where)
            shared = set.intersection(
                *(set(analysis.keep((side, "ks"), partial(ks, side))) for side in sides)
            )
            for k in sorted(shared - {1}):
                found = [chances(analysis, side, k) for side in sides]
                both = selected & np.isfinite(found[0][0] + found[1][0])
                row = identify(item) | {"k": k, "n_tasks": int(both.sum())}
                planned = analysis.sides(replace(item.spec, convention="planned"))
                filled = [chances(analysis, side, k)[0] for side in planned]
                due = selected & np.isfinite(filled[0] + filled[1])
                for name, (any_of, all_of), any_planned in zip(
                    ("first", "second"), found, filled, strict=True
                ):
                    row[f"{name}_pass_at_k"] = _mean(any_of[both])
                    row[f"{name}_pass_hat_k"] = _mean(all_of[both])
                    row[f"{name}_pass_at_k_planned"] = _mean(any_planned[due])
                yield row

    columns = """first second k n_tasks first_pass_at_k second_pass_at_k first_pass_hat_k
        second_pass_hat_k first_pass_at_k_planned second_pass_at_k_planned"""
    return frame(f"{columns} {SCOPE}", rows())


def variance(analysis: Analysis) -> pd.DataFrame:
    """Whether a task's difference varies more from run to run, or from task to task."""

    def split(item: Item[Contrast]) -> Cells:
        parts = split_variance(*paired_runs(analysis, item.spec))
        if isinstance(parts, NotEstimable):
            return identify(item) | {"reason": parts.reason}
        return identify(item) | {
            "n_tasks": parts.n_tasks,
            "total_variance": parts.total,
            "run_variance": parts.run,
            "task_variance": parts.task,
            "run_share": value(parts.run_share),
        }

    items = analysis.contrasts if len(analysis.book.repeats) > 1 else []
    columns = "first second n_tasks total_variance run_variance task_variance run_share"
    return frame(f"{columns} {SCOPE} reason", map(split, items))


def power(analysis: Analysis) -> pd.DataFrame:
    """What a next study could detect, at the spread that this one saw. Never observed power."""

    def detectable(item: Item[Contrast], tested: Cells) -> Cells:
        differences = analysis.pair(item.spec).differences
        n, alpha = len(differences), ALPHA / tested["family_size"]
        row = identify(item) | {"n_tasks": n}
        if not differences.varies:
            return row | {"reason": "the differences show no spread"}
        spread = differences.deviation
        return row | {
            "deviation": spread,
            "detectable_effect": _scaled(n, ALPHA, spread),
            "detectable_effect_normal": normal_detectable_effect(n, spread, ALPHA),
            "detectable_in_family": _scaled(n, alpha, spread),
            "detectable_with_twice_the_tasks": _scaled(2 * n, alpha, spread),
        }

    columns = """first second n_tasks deviation detectable_effect detectable_effect_normal
        detectable_in_family detectable_with_twice_the_tasks"""
    rows = map(detectable, analysis.contrasts, findings(analysis).contrasts)
    return frame(f"{columns} {SCOPE} reason", rows)


def paired_runs(analysis: Analysis, contrast: Contrast) -> tuple[Floats, Floats]:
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


def _scaled(n_tasks: int, alpha: float, deviation: float) -> float | None:
    return deviation * _in_deviations(n_tasks, alpha) if can_reject(n_tasks, alpha) else None


@cache
def _in_deviations(n_tasks: int, alpha: float) -> float:
    return detectable_effect(n_tasks, 1, alpha)
