"""Projections of the record. One function per table."""

from collections.abc import Callable
from dataclasses import dataclass

from assay.study.contamination import Contamination
from assay.study.design import Design

FORMATS = ("csv", "md", "tex")


@dataclass(frozen=True)
class Table:
    module: str
    """Holds a function of the table's name. Named, so that a Snakefile need not import pandas."""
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
    "runs": Table("attempts"),
    "outcomes": Table("attempts"),
    "missing": Table("attempts"),
    "ceilings": Table("attempts"),
    "timing": Table("attempts"),
    "amendments": Table("interventions"),
    "voids": Table("interventions"),
    "execution": Table("execution"),
    "corrections": Table("corrections"),
    "checks": Table("checks"),
    "served_models": Table("checks", lambda design: design.cells),
    "eligibility": Table("checks", _controls_contamination),
    "evidence": Table("attempts", _has_evidence),
    "completion": Table("packets", lambda design: design.has_packets),
    "packets": Table("packets", lambda design: design.has_packets),
    "zeros": Table("packets", lambda design: design.has_packets),
    "instability": Table("packets", lambda design: design.synthesizes),
    "rates": Table("rates"),
    "conventions": Table("rates"),
    "panels": Table("rates", Design.label_values),
    "pass_at_k": Table("rates"),
    "contrasts": Table("contrasts"),
    "attenuation": Table("contrasts", _has_evidence),
    "interactions": Table("contrasts", lambda design: design.analysis.interactions),
    "models": Table("contrasts", lambda design: design.analysis.models),
    "families": Table("contrasts", _has_mixed_families),
    "mcnemar": Table("pairs"),
    "paired_pass_at_k": Table("pairs"),
    "variance": Table("pairs"),
    "power": Table("pairs"),
    "screening": Table("screening", lambda design: design.analysis.screening),
    "reweighted": Table("screening", lambda design: design.analysis.screening),
    "costs": Table("costs"),
    "costs_by_phase": Table("costs"),
    "costs_by_model": Table("spending", _calls_other_models),
    "cost_components": Table("spending"),
    "repriced_costs": Table("costs", lambda design: design.accounting.price_tables),
    "cost_ratios": Table("ratios"),
    "reconciliation": Table("reconciliation"),
    "billing": Table("billing", lambda design: design.accounting.billing),
    "residuals": Table("billing", _has_residuals),
    "tool_outputs": Table("tool_outputs", lambda design: design.cells),
}


def tables_for(*designs: Design) -> list[str]:
    return [name for name, table in TABLES.items() if any(map(table.applies, designs))]
