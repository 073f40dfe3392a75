"""Gathers the report's inputs: statistics from the CSV tables, and runs from the record."""

from collections.abc import Iterable
from functools import cached_property

from assay.record.store import Record
from assay.report.components import Parts, components_by_cell
from assay.report.selection import Shown, ShownContrasts, against_leaders, in_order
from assay.study.analysis import Contrast
from assay.tables import tables_for
from assay.tables.columns import R
from assay.tables.columns.costs import CostComponentsRow, CostsRow
from assay.tables.columns.scores import ContrastsRow, RatesRow
from assay.tables.data.analysis import Analysis
from assay.tables.data.preregistration import planned_design
from assay.tables.output.provenance import provenance
from assay.tables.output.reading import read_rows


class Results:
    def __init__(self, record: Record) -> None:
        self.record = record
        self.folder = record.study.root / "results"
        self.analysis = Analysis(record)
        self.source = provenance(record)
        self.table_names = tables_for(record.plan.design, *filter(None, [planned_design(record)]))
        self.rates = self.read(RatesRow)
        self.contrasts = self.read(ContrastsRow)
        self.costs = {row["cell"]: row for row in self.read(CostsRow)}

    def read(self, row_type: type[R]) -> list[R]:
        return read_rows(self.folder, row_type)

    @cached_property
    def selection(self) -> ShownContrasts:
        if self.analysis.design.analysis.contrasts is None:
            return against_leaders(self.contrasts, self.rates)
        return in_order(self.contrasts)

    @cached_property
    def components(self) -> dict[str, Parts]:
        return components_by_cell(self.read(CostComponentsRow))

    def declaration(self, shown: Shown) -> Contrast:
        """Return the contrast that a row is about. The table keeps the declared order."""
        declared = (item.spec for item in self.analysis.contrasts)
        return [each for each in declared if each.measure != "attenuation"][shown.place]

    def ranked(self, cells: Iterable[str]) -> list[str]:
        """Sort cells from the highest rate down, by the first rate that the table has for each."""
        rates = {
            row["cell"]: row["rate"] for row in reversed(self.rates) if row["rate"] is not None
        }
        return sorted(cells, key=lambda cell: -rates.get(cell, -1))
