"""The result tables, which are computed from the record and never change it.

`columns/` declares each table, `data/` reads the record, `definitions/` computes the rows, and
`output/` writes and reads the files. A Snakefile imports this module, so it must not import pandas.
"""

from collections.abc import Callable
from dataclasses import dataclass

from assay.study.contamination import Contamination
from assay.study.design import Design
from assay.tables.columns import RowType, costs, evidence, history, runs, scores

FORMATS = ("csv", "md", "tex")


@dataclass(frozen=True)
class Table:
    """A table's columns, where its rows are computed, and which studies have it."""

    row_type: RowType
    module: str
    """The module in `definitions/` with a function of the table's name. It is imported on use."""
    applies: Callable[[Design], object] = lambda design: True


def _has_evidence(design: Design) -> bool:
    return "score_b" in design.measures() or any(design.decompositions())


def _has_mixed_families(design: Design) -> bool:
    return any((design.analysis.families, design.analysis.interactions, design.analysis.models))


def _calls_other_models(design: Design) -> bool:
    return any(cell.other_models for cell in design.cells.values())


def _has_residuals(design: Design) -> bool:
    return bool(design.analysis.residuals or design.accounting.billing)


def _controls_contamination(design: Design) -> bool:
    marked = any(task.published or task.canaries for task in design.tasks.values())
    return marked or design.contamination != Contamination()


TABLES = {
    "runs": Table(runs.RunsRow, "attempts"),
    "outcomes": Table(runs.OutcomesRow, "attempts"),
    "missing": Table(runs.MissingRow, "attempts"),
    "ceilings": Table(runs.CeilingsRow, "attempts"),
    "timing": Table(runs.TimingRow, "attempts"),
    "amendments": Table(history.AmendmentsRow, "interventions"),
    "voids": Table(history.VoidsRow, "interventions"),
    "execution": Table(history.ExecutionRow, "execution"),
    "corrections": Table(history.CorrectionsRow, "corrections"),
    "checks": Table(history.ChecksRow, "checks"),
    "served_models": Table(history.ServedModelsRow, "checks", lambda design: design.cells),
    "eligibility": Table(history.EligibilityRow, "checks", _controls_contamination),
    "evidence": Table(evidence.EvidenceRow, "attempts", _has_evidence),
    "completion": Table(evidence.CompletionRow, "packets", lambda design: design.has_packets),
    "packets": Table(evidence.PacketsRow, "packets", lambda design: design.has_packets),
    "zeros": Table(evidence.ZerosRow, "packets", lambda design: design.has_packets),
    "instability": Table(evidence.InstabilityRow, "packets", lambda design: design.synthesizes),
    "rates": Table(scores.RatesRow, "rates"),
    "conventions": Table(scores.ConventionsRow, "rates"),
    "panels": Table(scores.PanelsRow, "rates", Design.label_values),
    "pass_at_k": Table(scores.PassAtKRow, "rates"),
    "contrasts": Table(scores.ContrastsRow, "contrasts"),
    "attenuation": Table(scores.AttenuationRow, "contrasts", _has_evidence),
    "interactions": Table(
        scores.InteractionsRow, "contrasts", lambda design: design.analysis.interactions
    ),
    "models": Table(scores.ModelsRow, "contrasts", lambda design: design.analysis.models),
    "families": Table(scores.FamiliesRow, "contrasts", _has_mixed_families),
    "mcnemar": Table(scores.McnemarRow, "pairs"),
    "paired_pass_at_k": Table(scores.PairedPassAtKRow, "pairs"),
    "variance": Table(scores.VarianceRow, "pairs"),
    "power": Table(scores.PowerRow, "pairs"),
    "screening": Table(scores.ScreeningRow, "screening", lambda design: design.analysis.screening),
    "reweighted": Table(
        scores.ReweightedRow, "screening", lambda design: design.analysis.screening
    ),
    "costs": Table(costs.CostsRow, "costs"),
    "costs_by_phase": Table(costs.CostsByPhaseRow, "costs"),
    "costs_by_model": Table(costs.CostsByModelRow, "spending", _calls_other_models),
    "cost_components": Table(costs.CostComponentsRow, "spending"),
    "repriced_costs": Table(
        costs.RepricedCostsRow, "costs", lambda design: design.accounting.price_tables
    ),
    "cost_ratios": Table(costs.CostRatiosRow, "ratios"),
    "reconciliation": Table(costs.ReconciliationRow, "reconciliation"),
    "billing": Table(costs.BillingRow, "billing", lambda design: design.accounting.billing),
    "residuals": Table(costs.ResidualsRow, "billing", _has_residuals),
    "tool_outputs": Table(runs.ToolOutputsRow, "tool_outputs", lambda design: design.cells),
}


def tables_for(*designs: Design) -> list[str]:
    """Return the names of the tables that apply to any of these designs."""
    return [name for name, table in TABLES.items() if any(map(table.applies, designs))]
