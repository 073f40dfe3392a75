"""Every declared test, adjusted within its family. Post hoc tests never share one with planned."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from assay.stats import interaction
from assay.stats.draws import DRAWS
from assay.stats.equivalence import equivalence
from assay.stats.gee import INTERCEPT, Gee, gee
from assay.stats.multiplicity import benjamini_hochberg, holm
from assay.stats.results import NO_TASKS, NotEstimable
from assay.stats.sample import Sample
from assay.stats.sign_flip import sign_flip
from assay.study.analysis import ALPHA, Adjustment, Contrast, Interaction, Model, Side
from assay.tables.data.analysis import Analysis
from assay.tables.data.preregistration import Item
from assay.tables.frames import Cells, identify, value, widest

_ADJUSTERS = {"holm": holm, "bh": benjamini_hochberg}
_NO_BOUND = "the cost of a run is unknown, and has no bound"
_T = TypeVar("_T")

Family = tuple[str, str, Adjustment]
"""Its name, whether it was planned, and its adjustment."""


@dataclass
class Findings:
    """Rows of tables. Those with a `family` have `p_adjusted` and `family_size`."""

    contrasts: list[Cells] = field(default_factory=list)
    interactions: list[Cells] = field(default_factory=list)
    models: list[Cells] = field(default_factory=list)


def findings(analysis: Analysis) -> Findings:
    return analysis.keep("findings", lambda: _find(analysis))


def _find(analysis: Analysis) -> Findings:
    found, sizes = Findings(), Counter(item.spec.family for item in analysis.contrasts)
    families: dict[Family, list[Cells]] = defaultdict(list)

    def enrol(row: Cells, item: Item[Contrast] | Item[Interaction] | Item[Model]) -> Cells:
        if name := row.get("family"):
            families[name, item.analysis, item.design.analysis.adjustment(name)].append(row)
        return row

    for contrast in analysis.contrasts:
        found.contrasts.append(
            enrol(_contrast(analysis, contrast, sizes[contrast.spec.family]), contrast)
        )
    for split in analysis.items(lambda design: design.analysis.interactions):
        found.interactions.append(enrol(_interaction(analysis, split), split))
    for model in analysis.items(lambda design: design.analysis.models):
        found.models += [enrol(row, model) for row in _model(analysis, model)]
    for (_, _, adjustment), rows in families.items():
        _adjust(rows, "p", adjustment)
        _adjust([row for row in rows if row.get("margin")], "p_equivalent", adjustment)
        for row in rows:
            row |= {"adjustment": adjustment, "family_size": len(rows)}
    return found


def _adjust(rows: list[Cells], column: str, adjustment: Adjustment) -> None:
    p_values = [row.get(column) for row in rows]
    for row, p, adjusted in zip(rows, p_values, _ADJUSTERS[adjustment](p_values), strict=True):
        row[f"{column}_adjusted"] = None if p is None else adjusted


def _contrast(analysis: Analysis, item: Item[Contrast], family_size: int) -> Cells:
    contrast = item.spec
    row = identify(item) | {"family": contrast.family, "margin": contrast.margin}
    if not len(analysis.pair(contrast).differences):
        return row | {"reason": "no task has a value in both cells"}
    if not (extremes := analysis.extremes(contrast)):
        return row | {"reason": _NO_BOUND}
    # Too few draws could never give a p small enough to survive a large family.
    draws = max(DRAWS, int(2 * family_size / ALPHA))
    tests = _estimable(sign_flip(each, analysis.seed, draws) for each in extremes)
    p = _least_favourable([test.p for test in tests], [each.mean for each in extremes])
    row |= {"p": p, "p_method": tests[0].method}
    if contrast.margin and (
        within := _estimable(equivalence(each, contrast.margin, ALPHA) for each in extremes)
    ):
        row |= {"p_equivalent": max(each.p for each in within)}
        row |= widest("ci90", [each.interval for each in within])
    return row


def _estimable(results: Iterable[_T | NotEstimable]) -> list[_T]:
    """All of the results, or none if any is not estimable."""
    found = list(results)
    kept = [each for each in found if not isinstance(each, NotEstimable)]
    return kept if len(kept) == len(found) else []


def _least_favourable(p_values: list[float], effects: list[float]) -> float:
    """A finding must hold at both bounds of the unknown calls, and in the same direction."""
    return 1.0 if min(effects) < 0 < max(effects) else max(p_values)


def _interaction(analysis: Analysis, item: Item[Interaction]) -> Cells:
    spec, seed = item.spec, analysis.seed
    paired = analysis.pair(spec.contrast)
    labels = analysis.label(spec.label)[paired.tasks]
    differences, inside = paired.differences[labels != ""], labels[labels != ""] == spec.value
    row = identify(item, spec.contrast) | {
        "family": spec.contrast.family,
        "by": spec.label,
        "value": spec.value,
        "n_inside": int(inside.sum()),
        "n_outside": int((~inside).sum()),
        "dropped_tasks": paired.dropped_tasks + int((labels == "").sum()),
    }
    if not (extremes := [each[labels != ""] for each in analysis.extremes(spec.contrast)]):
        return row | {"reason": _NO_BOUND}
    if extremes[1:]:  # The gap between the strata is at its bounds when they go opposite ways.
        extremes = [
            Sample(np.where(inside, one.values, other.values))
            for one, other in (extremes, extremes[::-1])
        ]
    shuffles = _estimable(interaction.label_shuffle(each, inside, seed) for each in extremes)
    flips = _estimable(interaction.stratified_sign_flip(each, inside, seed) for each in extremes)
    if not (shuffles and flips):
        return row | {"reason": "a stratum has no tasks"}
    effects = _estimable(interaction.interaction(each, inside) for each in extremes)
    return row | {
        "difference_inside": differences[inside].mean,
        "difference_outside": differences[~inside].mean,
        "interaction": value(interaction.interaction(differences, inside)),
        **widest("ci", [interaction.interaction_interval(each, inside, seed) for each in extremes]),
        "p": _least_favourable([shuffle.p for shuffle in shuffles], effects),
        "p_method": shuffles[0].method,
        "p_stratified_sign_flip": _least_favourable([flip.p for flip in flips], effects),
    }


def _model(analysis: Analysis, item: Item[Model]) -> Iterator[Cells]:
    model = item.spec
    sheets = [analysis.scores(Side(cell), "", "score", model.convention) for cell in model.cells]
    scores = np.stack([each.runs for each in sheets])
    cells, tasks, _ = counted = np.nonzero(np.isfinite(scores))

    def indicator(name: str) -> np.ndarray:
        where = dict(model.indicators[name])
        chosen = np.isin(model.cells, where.pop("cell", model.cells))
        return np.asarray(chosen[cells] & analysis.select(where)[tasks])

    terms = {
        term: np.all([indicator(name) for name in term.split(":")], axis=0) for term in model.terms
    }
    fit: Gee | NotEstimable
    if not all(each.pass_or_fail for each in sheets):
        fit = NotEstimable("the scores are not all pass or fail")
    else:
        fit = gee(scores[counted], tasks, terms) if len(tasks) else NO_TASKS
    for term in (INTERCEPT, *model.terms):
        row: Cells = {"name": model.name, "term": term, "family": model.tests.get(term)}
        row |= {"convention": model.convention, "analysis": item.analysis}
        if isinstance(fit, NotEstimable):
            yield row | {"reason": fit.reason}
            continue
        coefficient = fit.coefficients[term]
        yield row | {
            "log_odds": coefficient.log_odds,
            "standard_error": coefficient.standard_error,
            "p": coefficient.p,
            "correlation": value(fit.correlation),
            "n_tasks": fit.n_tasks,
            "n_runs": fit.n_runs,
            "p_method": fit.method,
        }
