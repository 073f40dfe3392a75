"""Runs every declared test, and adjusts each within its family.

Post hoc tests never share a family with planned ones.
"""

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
from assay.tables.columns.scores import ContrastsRow, InteractionsRow, ModelsRow
from assay.tables.data.analysis import Analysis
from assay.tables.data.preregistration import Item
from assay.tables.definitions.common import identify, value, widest

_ADJUSTERS = {"holm": holm, "bh": benjamini_hochberg}
_NO_BOUND = "the cost of a run is unknown, and has no bound"
_T = TypeVar("_T")

TestRow = ContrastsRow | InteractionsRow | ModelsRow

Family = tuple[str, str, Adjustment]
"""A family is known by its name, whether it was planned, and its adjustment."""


@dataclass
class Findings:
    """The tested rows of three tables, in the order of their declarations.

    A row that has a `family` has `p_adjusted` and `family_size` too.
    """

    contrasts: list[ContrastsRow] = field(default_factory=list)
    """The contrasts on `attenuation` are among these."""
    interactions: list[InteractionsRow] = field(default_factory=list)
    models: list[ModelsRow] = field(default_factory=list)


def findings(analysis: Analysis) -> Findings:
    """Return the results of all tests, which are computed once for each analysis."""
    return analysis.cached("findings", lambda: _find(analysis))


def _find(analysis: Analysis) -> Findings:
    found, sizes = Findings(), Counter(item.spec.family for item in analysis.contrasts)
    families: dict[Family, list[TestRow]] = defaultdict(list)
    with_margin: dict[Family, list[ContrastsRow]] = defaultdict(list)

    for contrast in analysis.contrasts:
        row = _contrast(analysis, contrast, sizes[contrast.spec.family])
        found.contrasts.append(row)
        if name := row["family"]:
            families[_family(name, contrast)].append(row)
            if row["margin"]:
                with_margin[_family(name, contrast)].append(row)
    for split in analysis.items(lambda design: design.analysis.interactions):
        found.interactions.append(tested := _interaction(analysis, split))
        if name := tested["family"]:
            families[_family(name, split)].append(tested)
    for model in analysis.items(lambda design: design.analysis.models):
        for term in _model(analysis, model):
            found.models.append(term)
            if name := term["family"]:
                families[_family(name, model)].append(term)

    for (_, _, adjustment), members in families.items():
        adjusted = _adjust([member.get("p") for member in members], adjustment)
        for member, p in zip(members, adjusted, strict=True):
            member["p_adjusted"] = p
            member["adjustment"] = adjustment
            member["family_size"] = len(members)
    for (_, _, adjustment), rows in with_margin.items():
        adjusted = _adjust([row.get("p_equivalent") for row in rows], adjustment)
        for row, p in zip(rows, adjusted, strict=True):
            row["p_equivalent_adjusted"] = p
    return found


def _family(name: str, item: Item[Contrast] | Item[Interaction] | Item[Model]) -> Family:
    return name, item.analysis, item.design.analysis.adjustment(name)


def _adjust(p_values: list[float | None], adjustment: Adjustment) -> list[float | None]:
    """Adjust one family. A test that is not estimable counts towards its size, and stays None."""
    adjusted = _ADJUSTERS[adjustment](p_values)
    return [None if p is None else each for p, each in zip(p_values, adjusted, strict=True)]


def _contrast(analysis: Analysis, item: Item[Contrast], family_size: int) -> ContrastsRow:
    contrast = item.spec
    row = identify(ContrastsRow, item) | {"family": contrast.family, "margin": contrast.margin}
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
        row["ci90_low"], row["ci90_high"] = widest(each.interval for each in within)
    return row


def _estimable(results: Iterable[_T | NotEstimable]) -> list[_T]:
    """Return all of the results, or none if any is not estimable."""
    found = list(results)
    kept = [each for each in found if not isinstance(each, NotEstimable)]
    return kept if len(kept) == len(found) else []


def _least_favourable(p_values: list[float], effects: list[float]) -> float:
    """Return the p-value that holds at both bounds of the unknown calls.

    It is 1 if the effect changes sign between them.
    """
    return 1.0 if min(effects) < 0 < max(effects) else max(p_values)


def _interaction(analysis: Analysis, item: Item[Interaction]) -> InteractionsRow:
    spec, seed = item.spec, analysis.seed
    paired = analysis.pair(spec.contrast)
    labels = analysis.label(spec.label)[paired.tasks]
    differences, inside = paired.differences[labels != ""], labels[labels != ""] == spec.value
    row = identify(InteractionsRow, item, spec.contrast) | {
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
    row["ci_low"], row["ci_high"] = widest(
        interaction.interaction_interval(each, inside, seed) for each in extremes
    )
    return row | {
        "difference_inside": differences[inside].mean,
        "difference_outside": differences[~inside].mean,
        "interaction": value(interaction.interaction(differences, inside)),
        "p": _least_favourable([shuffle.p for shuffle in shuffles], effects),
        "p_method": shuffles[0].method,
        "p_stratified_sign_flip": _least_favourable([flip.p for flip in flips], effects),
    }


def _model(analysis: Analysis, item: Item[Model]) -> Iterator[ModelsRow]:
    model = item.spec
    sides = [analysis.scores(Side(cell), "", "score", model.convention) for cell in model.cells]
    scores = np.stack([each.runs for each in sides])
    cells, tasks, _ = counted = np.nonzero(np.isfinite(scores))

    def indicator(name: str) -> np.ndarray:
        where = dict(model.indicators[name])
        chosen = np.isin(model.cells, where.pop("cell", model.cells))
        return np.asarray(chosen[cells] & analysis.select(where)[tasks])

    terms = {
        term: np.all([indicator(name) for name in term.split(":")], axis=0) for term in model.terms
    }
    fit: Gee | NotEstimable
    if not all(each.pass_or_fail for each in sides):
        fit = NotEstimable("the scores are not all pass or fail")
    else:
        fit = gee(scores[counted], tasks, terms) if len(tasks) else NO_TASKS
    for term in (INTERCEPT, *model.terms):
        row: ModelsRow = {"name": model.name, "term": term, "family": model.tests.get(term)}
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
