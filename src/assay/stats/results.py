"""Defines what the statistical functions return.

Data that support no answer give `NotEstimable`. Only a caller's mistake, such as arrays of
different lengths, raises.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class NotEstimable:
    """The data support no answer, for this reason."""

    reason: str


@dataclass(frozen=True)
class Interval:
    """A confidence interval, and the name of the method that gave it."""

    low: float
    high: float
    method: str


@dataclass(frozen=True)
class PValue:
    """A p-value, and the name of the method that gave it."""

    p: float
    method: str


NO_TASKS = NotEstimable("no tasks")
ONE_TASK = NotEstimable("fewer than two tasks")
NO_VARIATION = NotEstimable("every task has the same value")
