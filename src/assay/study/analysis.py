"""The analysis that a study declares. It is part of the design, and so frozen with the plan."""

from typing import ClassVar, Literal, Protocol

from msgspec import Struct

ALPHA = 0.05
"""The error rate of each family of tests."""

ASSUMED_DEVIATION = 0.4
"""The standard deviation of per-task differences that planning assumes.

It is typical of pass/fail suites.
"""

Convention = Literal["all_graded", "pass_fail", "planned"]
Measure = Literal["score", "score_b", "attenuation", "cost", "time"]
Adjustment = Literal["holm", "bh"]
Selection = dict[str, tuple[str, ...]]
"""A filter on tasks: for each label, the values that are selected."""


class Spec(Protocol):
    """Any one analysis that a study declares, such as a contrast or a model."""

    @property
    def cells(self) -> tuple[str, ...]: ...

    @property
    def families(self) -> tuple[str, ...]:
        """The families to which its tests belong."""


class Side(Struct, frozen=True):
    """One side of a contrast: a cell, in some phases."""

    cell: str
    phases: tuple[str, ...] = ()
    """The phases whose runs are pooled as repeats. Empty means the primary phase."""

    def __str__(self) -> str:
        return f"{self.cell} ({'+'.join(self.phases)})" if self.phases else self.cell


class Contrast(Struct, frozen=True, omit_defaults=True):
    """A planned comparison of two cells on one measure."""

    first: Side
    second: Side
    convention: Convention
    family: str
    measure: Measure = "score"
    decomposition: str = ""
    where: Selection = {}
    margin: float | None = None
    name: str = ""

    @property
    def families(self) -> tuple[str, ...]:
        return (self.family,)

    @property
    def cells(self) -> tuple[str, ...]:
        return self.first.cell, self.second.cell


class Interaction(Struct, frozen=True):
    """A test of whether a contrast differs between the tasks with a label's value and the rest."""

    contrast: Contrast
    label: str
    value: str

    @property
    def families(self) -> tuple[str, ...]:
        return self.contrast.families

    @property
    def cells(self) -> tuple[str, ...]:
        return self.contrast.cells


class Model(Struct, frozen=True):
    """A logistic GEE model of whether a run passes."""

    name: str
    cells: tuple[str, ...]
    indicators: dict[str, Selection]
    """Each is 1 for a run that matches all of its selection, by `cell` or by a task's label."""
    terms: tuple[str, ...]
    """Indicators, or products of them such as `native:contest`."""
    convention: Convention
    tests: dict[str, str] = {}
    """The family of each term that is a declared test."""

    @property
    def families(self) -> tuple[str, ...]:
        return tuple(self.tests.values())


class Screening(Struct, frozen=True):
    """The phase and the two cells whose verdicts sorted the suite into strata."""

    cells: tuple[str, str]
    phase: str = "screening"
    families: ClassVar[tuple[str, ...]] = ()


class Residual(Struct, frozen=True):
    """Billed dollars that no run explains, and shares of them to try on the first cell."""

    first: str
    second: str
    usd: float
    shares: tuple[float, ...] = (0.0, 0.5, 1.0)
    families: ClassVar[tuple[str, ...]] = ()

    @property
    def cells(self) -> tuple[str, ...]:
        return self.first, self.second


class DeclaredAnalysis(Struct, frozen=True):
    """Everything that `contrasts:` and `analysis:` declare."""

    convention: Convention = "all_graded"
    margin: float | None = None
    families: dict[str, Adjustment] = {}
    contrasts: tuple[Contrast, ...] | None = None
    """The declared contrasts. None means every pair of cells."""
    interactions: tuple[Interaction, ...] = ()
    models: tuple[Model, ...] = ()
    screening: Screening | None = None
    residuals: tuple[Residual, ...] = ()

    def adjustment(self, family: str) -> Adjustment:
        return self.families.get(family, "holm")


def default_family(measure: str, decomposition: str) -> str:
    return f"{measure} {decomposition}".strip()
