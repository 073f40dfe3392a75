"""Gives every table its starting point: the attempts, and each contrast's values task by task."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from msgspec.structs import replace

from assay.common.files import fingerprint
from assay.record.store import Record
from assay.stats.sample import SCORE, Floats, Mask, Sample
from assay.study.analysis import Contrast, Convention, Selection, Side, Spec
from assay.study.design import Design, Series
from assay.tables.data.matrices import ScoreMatrices, ScoreMatrix, make_matrices
from assay.tables.data.observations import Row, at_other_prices, load_rows
from assay.tables.data.outputs import scored_rows
from assay.tables.data.preregistration import PLANNED, POST_HOC, Item, itemise, planned_design

T = TypeVar("T")
S = TypeVar("S", bound=Spec)


@dataclass(frozen=True, eq=False)
class Scores:
    """The values of one measure for one side of a contrast, over every task of the study."""

    runs: Floats
    """The values by task and repeat. A run that does not count is NaN."""
    scored: Mask
    means: Sample
    """Each task's mean. It is zero where a task has no score, so always select by `scored`."""
    pass_or_fail: bool


@dataclass(frozen=True)
class Paired:
    """The two sides of a contrast, on the tasks that they share."""

    tasks: Mask
    """The tasks that the contrast selects and that are scored on both sides."""
    dropped_tasks: int
    first: Sample
    second: Sample

    @cached_property
    def differences(self) -> Sample:
        return self.first - self.second


class Analysis:
    """A record's attempts as rows and arrays. Each is computed on first use, and then cached."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.design = record.plan.design
        self.phase = self.design.primary_phase()
        self.convention = self.design.analysis.convention
        self.seed = int(fingerprint(self.design.seed)[:8], 16)
        self._planned = planned_design(record)
        self._cache: dict[object, Any] = {}

    @cached_property
    def paid(self) -> list[Row]:
        """Every attempt that can have cost money: those at runs, and the checks."""
        return load_rows(self.record)

    @cached_property
    def rows(self) -> list[Row]:
        """Every attempt at a run."""
        return [row for row in self.paid if not row.is_check]

    @cached_property
    def scored(self) -> list[Row]:
        """The rows that can have a score: in an evidence study, outputs and not packets."""
        return scored_rows(self.record, self.rows)

    @cached_property
    def matrices(self) -> ScoreMatrices:
        """The runs as arrays. A cell is not charged for runs of a set-up that it no longer has."""
        if not any(row.superseded for row in self.rows):
            return make_matrices(self.design, self.scored)
        current = [row for row in self.rows if not row.superseded]
        return make_matrices(self.design, scored_rows(self.record, current))

    @cached_property
    def rows_by_cell(self) -> dict[str, list[Row]]:
        return self._by_cell(self.rows)

    @cached_property
    def paid_by_cell(self) -> dict[str, list[Row]]:
        return self._by_cell(self.paid)

    @cached_property
    def paid_by_phase(self) -> dict[tuple[str, str], list[Row]]:
        """The paid attempts by cell and phase.

        Phases are in running order, and checks come last.
        """
        order = dict.fromkeys(series.phase for series in self.design.series())
        groups: dict[tuple[str, str], list[Row]] = {}
        for cell, rows in self.paid_by_cell.items():
            groups |= {(cell, phase): [] for phase in order}
            for row in rows:
                groups.setdefault((cell, row.phase), []).append(row)
        return {place: rows for place, rows in groups.items() if rows}

    def _by_cell(self, rows: list[Row]) -> dict[str, list[Row]]:
        """Group rows by the planned cells, then by any that an amendment removed."""
        cells: dict[str, list[Row]] = {cell: [] for cell in self.design.cell_names()}
        for row in rows:
            cells.setdefault(row.cell, []).append(row)
        return cells

    def under(self, price_table: str) -> "Analysis":
        """Return the same study as it would be under another price table."""

        def make() -> Analysis:
            other, table = Analysis(self.record), self.design.accounting.price_tables[price_table]
            other.paid = [at_other_prices(row, price_table, table) for row in self.paid]
            return other

        return self.cached(("under", price_table), make)

    def planned_price_table(self, name: str) -> bool:
        """Return whether a price table was planned.

        Prices chosen after scores can favour a cell.
        """
        then = self._planned.accounting.price_tables if self._planned else {}
        return then.get(name) == self.design.accounting.price_tables[name]

    @cached_property
    def contrasts(self) -> list[Item[Contrast]]:
        return self.items(Design.contrasts)

    def final_rows(self, cell: str) -> list[Row]:
        """Return the last attempt at each of a cell's counted runs in the primary phase.

        In an evidence study, return its outputs.
        """
        return self._final(self.cached("scored", lambda: self._by_cell(self.scored)).get(cell, []))

    def final_attempts(self, cell: str) -> list[Row]:
        """Return the same as `final_rows`, but with packets in place of outputs."""
        return self._final(self.rows_by_cell[cell])

    def _final(self, rows: list[Row]) -> list[Row]:
        return [row for row in rows if row.final and row.in_analysis and row.phase == self.phase]

    def primary_series(self) -> list[Series]:
        primary = (series for series in self.matrices.by_series if series.phase == self.phase)
        return sorted(primary, key=lambda series: series.decomposition)

    def items(self, listing: Callable[[Design], Iterable[S]]) -> list[Item[S]]:
        """Return what `listing` takes from a design, each marked planned or post hoc."""
        return itemise(self._planned, self.design, listing)

    def status_of(self, cell: str | None) -> str:
        """Return `planned` or `post hoc` for a row that describes this cell, or no one cell."""
        planned = self._planned
        if planned is None or planned.analysis.convention != self.convention:
            return POST_HOC
        return PLANNED if cell is None or cell in planned.cells else POST_HOC

    def cached(self, key: object, make: Callable[[], T]) -> T:
        """Return `make()`, computed once for each key. Thousands of pairs can share one value."""
        if key not in self._cache:
            self._cache[key] = make()
        value: T = self._cache[key]
        return value

    def matrix(self, side: Side, decomposition: str = "") -> ScoreMatrix:
        """Return one side's runs. If it names several phases, their repeats are side by side."""

        def make() -> ScoreMatrix:
            blank = ScoreMatrix.blank((len(self.matrices.tasks), len(self.matrices.repeats)))
            series = (
                Series(phase, decomposition, side.cell) for phase in side.phases or [self.phase]
            )
            return ScoreMatrix.pooled([self.matrices.by_series.get(each, blank) for each in series])

        return self.cached((side, decomposition), make)

    def scores(
        self, side: Side, decomposition: str, measure: str, convention: Convention
    ) -> Scores:
        def make() -> Scores:
            if measure != "attenuation":
                runs = self.matrix(side, decomposition).values(measure, convention)
                return _average(runs, bounded=measure.startswith("score"))
            a, b = self.both_outputs(side, decomposition, convention)
            return Scores(b.runs - a.runs, a.scored & b.scored, b.means - a.means, False)

        return self.cached((side, decomposition, measure, convention), make)

    def both_outputs(
        self, side: Side, decomposition: str, convention: Convention
    ) -> tuple[Scores, Scores]:
        """Return the scores of Outputs A and B, over the runs that have both.

        A repeat that lacks one would otherwise look like attenuation.
        """
        matrix = self.matrix(side, decomposition)
        a, b = (matrix.values(measure, convention) for measure in ("score", "score_b"))
        lacking = np.isnan(a + b)
        first, second = (_average(np.where(lacking, np.nan, each), bounded=True) for each in (a, b))
        return first, second

    def sides(self, contrast: Contrast) -> tuple[Scores, Scores]:
        scope = contrast.decomposition, contrast.measure, contrast.convention
        return self.scores(contrast.first, *scope), self.scores(contrast.second, *scope)

    def pair(self, contrast: Contrast) -> Paired:
        first, second = self.sides(contrast)
        selected = self.select(contrast.where)
        tasks = selected & first.scored & second.scored
        ours, theirs = (
            self.matrix(side, contrast.decomposition).planned.any(axis=1)
            for side in (contrast.first, contrast.second)
        )
        same_phases = contrast.first.phases == contrast.second.phases
        planned = selected & ((ours | theirs) if same_phases else (ours & theirs))
        return Paired(tasks, int((planned & ~tasks).sum()), first.means[tasks], second.means[tasks])

    def extremes(self, contrast: Contrast) -> tuple[Sample, ...]:
        """Return the paired differences at their lowest and highest, given calls of unknown cost.

        There is one sample if the differences are exact, and none if a cost has no bound.
        """
        paired = self.pair(contrast)
        if contrast.measure != "cost":
            return (paired.differences,)
        sides, part = (contrast.first, contrast.second), contrast.decomposition
        graded = self.pair(replace(contrast, measure="score")).tasks
        for matrix in (self.matrix(side, part) for side in sides):
            if (matrix.ran & np.isnan(matrix.most_cost))[graded].any():
                return ()
        first, second = (
            self.scores(side, part, "most_cost", contrast.convention).means[paired.tasks]
            for side in sides
        )
        low, high = paired.first - second, first - paired.second
        return (paired.differences,) if np.array_equal(low.values, high.values) else (low, high)

    def select(self, where: Selection) -> Mask:
        """Return which tasks have the label values that `where` asks for."""
        mask = np.ones(len(self.matrices.tasks), bool)
        for label, values in where.items():
            mask &= np.isin(self.label(label), values)
        return mask

    def label(self, name: str) -> np.ndarray:
        """Return each task's value of a label, which is empty where it has none."""
        labels = self.cached("labels", self.design.task_labels)
        return self.cached(
            ("label", name),
            lambda: np.array([labels.get(task, {}).get(name, "") for task in self.matrices.tasks]),
        )


def _average(runs: Floats, *, bounded: bool) -> Scores:
    """Average each task's runs. Scores are averaged as exact fractions."""
    counted = np.isfinite(runs)
    counts, totals = counted.sum(axis=1), np.nansum(runs, axis=1)
    pass_or_fail = bounded and bool(np.isin(runs[counted], (0, 1)).all())
    if pass_or_fail:
        means = Sample.of_counts(totals.astype(int), np.maximum(counts, 1))
    elif bounded:
        # A score is the decimal that was written down, so that ties are exact.
        exact = (
            [Fraction(repr(score)) for score in task[keep].tolist()]
            for task, keep in zip(runs, counted, strict=True)
        )
        means = Sample.of([sum(task, Fraction(0)) / max(len(task), 1) for task in exact], SCORE)
    else:
        means = Sample(totals / np.maximum(counts, 1))
    return Scores(runs, counts > 0, means, pass_or_fail)
