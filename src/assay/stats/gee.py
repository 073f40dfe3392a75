"""Fits a logistic regression of runs, clustered by task. It is statsmodels' GEE, with checks."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from assay.stats.lattice import as_p
from assay.stats.results import NotEstimable
from assay.stats.sample import Floats

INTERCEPT = "(Intercept)"
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True)
class Coefficient:
    """The estimate of one term of the model."""

    log_odds: float
    standard_error: float
    """The uncorrected sandwich estimate, which is too small when tasks are few."""
    p: float


@dataclass(frozen=True)
class Gee:
    """A fitted model. `correlation` is that between the runs of one task."""

    coefficients: Mapping[str, Coefficient]
    correlation: float | NotEstimable
    n_tasks: int
    n_runs: int
    method: str


def gee(passed: ArrayLike, tasks: ArrayLike, terms: Mapping[str, ArrayLike]) -> Gee | NotEstimable:
    """Fit the model. `passed`, `tasks` and each term have one entry per run.

    An interaction is a term that is the product of two others. The intercept is added here.
    """
    outcome = np.asarray(passed, dtype=float)
    if not np.isin(outcome, (0, 1)).all():
        raise ValueError("a run is 1 or 0")
    design = np.column_stack([np.ones(len(outcome)), *map(np.asarray, terms.values())])
    names, clusters = np.unique(np.asarray(tasks), return_inverse=True)
    if len(names) <= design.shape[1]:
        return NotEstimable("no more tasks than coefficients")
    if np.linalg.matrix_rank(design) < design.shape[1]:
        return NotEstimable("rank loss: a term is constant, or follows from the others")
    if _separated(outcome, design):
        return NotEstimable("separation: some group of runs all pass or all fail")
    return _fit(outcome, design, clusters, [INTERCEPT, *terms])


def _separated(outcome: Floats, design: Floats) -> bool:
    """Return whether some direction fits a run better and none worse, so no maximum exists.

    statsmodels would report convergence, a huge coefficient and a small error.
    """
    from scipy.optimize import linprog

    signed = np.unique(design / np.abs(design).max(axis=0) * (2 * outcome - 1)[:, None], axis=0)
    best = linprog(-signed.sum(axis=0), A_ub=-signed, b_ub=np.zeros(len(signed)), bounds=(-1, 1))
    return best.fun is None or bool(-best.fun > _NEGLIGIBLE)


def _fit(
    outcome: Floats, design: Floats, clusters: np.ndarray, names: list[str]
) -> Gee | NotEstimable:
    # Imported here because it takes seconds, and most studies fit no model.
    from statsmodels.genmod import cov_struct, families  # type: ignore[import-untyped]
    from statsmodels.genmod.generalized_estimating_equations import (  # type: ignore[import-untyped]
        GEE,
    )

    sizes = np.bincount(clusters)
    largest = int(sizes.max())
    structure = cov_struct.Exchangeable() if largest > 1 else cov_struct.Independence()
    model = GEE(outcome, design, clusters, family=families.Binomial(), cov_struct=structure)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # What it warns of is checked below.
        try:
            fit = model.fit(maxiter=100, ctol=1e-8, ddof_scale=0)  # 0 gives geepack's moments
        except (ValueError, np.linalg.LinAlgError):
            fit = None
        if fit is None or not fit.converged:
            return NotEstimable("the fit did not converge")
        estimates, errors = fit.params, fit.bse
    correlation: float | NotEstimable = NotEstimable("every task has one run")
    if largest > 1:
        correlation = float(structure.dep_params)
        if not -1 / (largest - 1) + _NEGLIGIBLE < correlation < 1 - _NEGLIGIBLE:
            return NotEstimable("the correlation within tasks is at or beyond its limit")
    if not (errors * np.abs(design).max(axis=0) > _NEGLIGIBLE).all():
        return NotEstimable("a term's effect is the same on every task, so it has no error")
    coefficients = {
        name: Coefficient(float(estimate), float(error), as_p(2 * ndtr(-abs(estimate / error))))
        for name, estimate, error in zip(names, estimates, errors, strict=True)
    }
    method = "gee, exchangeable" if largest > 1 else "gee, independent"
    return Gee(coefficients, correlation, len(sizes), len(outcome), method)
