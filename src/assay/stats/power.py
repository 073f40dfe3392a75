"""Works out what a design can detect, and how many tasks a question needs.

The t test's power stands in for the sign-flip test's, which is a little lower on pass/fail scores.

Pass the alpha that one contrast must reach, which is 0.05 over the size of a Holm family.
"""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from math import floor, isnan, sqrt

from scipy.special import nctdtr, ndtri, stdtrit

from assay.stats.results import ONE_TASK, NotEstimable
from assay.stats.sample import Sample

_MAX_TASKS = 1_000_000


@dataclass(frozen=True)
class Settlement:
    """The size of study that would settle a comparison."""

    n_tasks: int
    """The number of tasks in all, including those already run."""
    by: str
    """What that many would show: `difference` or `equivalence`."""


@dataclass(frozen=True)
class Market:
    """The prices and the limits within which a design is chosen."""

    block_usd: float
    """The cost of one repeat of one task, in every cell."""
    max_tasks: int
    max_repeats: int = 10
    task_usd: float = 0.0
    """The cost that is paid once per task, whatever its repeats."""


@dataclass(frozen=True)
class Proposal:
    """A design, what it costs, and the least effect that it detects."""

    n_tasks: int
    repeats: int
    cost_usd: float
    detectable_effect: float


def detectable_effect(n_tasks: int, deviation: float, alpha: float, power: float = 0.8) -> float:
    """Return the least mean difference that a two-sided paired t test finds with this power."""
    from scipy.optimize import brentq  # It is slow to import, and tables seldom need it.

    if n_tasks < 2:
        raise ValueError("a t test needs two tasks; ask can_reject first")
    enough = 4 * float(stdtrit(n_tasks - 1, 1 - alpha / 2)) + 4
    shift = brentq(lambda shift: _two_sided_power(n_tasks, shift, alpha) - power, 0, enough)
    return float(shift) * deviation / sqrt(n_tasks)


def normal_detectable_effect(
    n_tasks: int, deviation: float, alpha: float, power: float = 0.8
) -> float:
    """Return the textbook figure, 2.80 s/√n at the usual levels, which flatters few tasks."""
    return float(ndtri(1 - alpha / 2) + ndtri(power)) * deviation / sqrt(n_tasks)


def can_reject(n_tasks: int, alpha: float) -> bool:
    """Return whether the sign-flip test can reach alpha at all, even if every task agrees."""
    return bool(2.0 ** (1 - n_tasks) <= alpha)


def tasks_needed(
    effect: float, deviation: float, alpha: float, power: float = 0.8
) -> int | NotEstimable:
    """Return the fewest tasks that detect this effect."""
    return _fewest(lambda n: _detects(n, effect, deviation, alpha, power), start=2)


def tasks_to_settle(
    differences: Sample, alpha: float, margin: float | None = None, power: float = 0.8
) -> Settlement | NotEstimable:
    """Return the size of study that would show a difference, or equivalence if that is sooner.

    It assumes that the truth is what has been seen so far. It is a rough guide, since an unresolved
    mean is mostly noise.
    """
    if len(differences) < 2:
        return ONE_TASK
    effect, deviation = abs(differences.mean), differences.deviation
    reach = max(map(abs, differences.limits)) if differences.bounded else 0

    def differs(n: int) -> bool:
        nonzero = n * differences.n_nonzero // len(differences)  # Ties give the test nothing.
        return can_reject(nonzero, alpha) and _detects(n, effect, deviation, alpha, power)

    def matches(n: int) -> bool:
        error = sqrt((deviation**2 + reach**2 / n) / n)  # This counts the guard's made-up tasks.
        if margin is None or effect >= margin or not error:
            return False
        shifts = ((margin - effect) / error, (margin + effect) / error)
        return sum(_one_sided_power(n, shift, alpha) for shift in shifts) - 1 >= power

    n_tasks = _fewest(lambda n: differs(n) or matches(n), start=len(differences) + 1)
    if isinstance(n_tasks, NotEstimable):
        return n_tasks
    return Settlement(n_tasks, "difference" if differs(n_tasks) else "equivalence")


def best_design(
    budget_usd: float,
    market: Market,
    task_variance: float,
    single_run_variance: float,
    alpha: float,
) -> Proposal | NotEstimable:
    """Choose the tasks and repeats that detect the least effect at 80% power, within a budget.

    Repeats win only when tasks run out, or have a cost of their own.
    """
    if not max(0, task_variance) + single_run_variance > 0:
        return NotEstimable("there is no variance to plan with")
    proposals = []
    for repeats in range(1, market.max_repeats + 1):
        each_usd = market.task_usd + repeats * market.block_usd
        affordable = budget_usd / each_usd + 1e-9 if each_usd else market.max_tasks
        n_tasks = floor(min(market.max_tasks, affordable))
        if can_reject(n_tasks, alpha):
            deviation = sqrt(max(0, task_variance) + single_run_variance / repeats)
            effect = detectable_effect(n_tasks, deviation, alpha)
            proposals.append(Proposal(n_tasks, repeats, n_tasks * each_usd, effect))
    if not proposals:
        return NotEstimable("too few tasks can be had for any result to be significant")
    return min(proposals, key=lambda proposal: proposal.detectable_effect)


def _detects(n_tasks: int, effect: float, deviation: float, alpha: float, power: float) -> bool:
    if not (effect and can_reject(n_tasks, alpha)):
        return False
    if not deviation:
        return True
    return _two_sided_power(n_tasks, effect * sqrt(n_tasks) / deviation, alpha) >= power


def _two_sided_power(n_tasks: int, shift: float, alpha: float) -> float:
    return sum(_one_sided_power(n_tasks, side, alpha / 2) for side in (shift, -shift))


def _one_sided_power(n_tasks: int, shift: float, alpha: float) -> float:
    critical = stdtrit(n_tasks - 1, 1 - alpha)
    miss = float(nctdtr(n_tasks - 1, shift, critical))
    return float(shift > critical) if isnan(miss) else 1 - miss  # SciPy gives NaN far in a tail


def _fewest(suffices: Callable[[int], bool], start: int) -> int | NotEstimable:
    n_tasks = start + bisect_left(range(start, _MAX_TASKS + 1), True, key=suffices)
    if n_tasks > _MAX_TASKS:
        return NotEstimable("the effect is too near zero for a million tasks to show")
    return n_tasks
