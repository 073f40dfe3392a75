"""Proposes the numbers of tasks and repeats that buy the most power for a budget."""

from collections import Counter
from statistics import fmean

from assay.errors import AssayError
from assay.record.store import Record
from assay.stats.power import Market, best_design
from assay.stats.repeats import split_variance
from assay.stats.results import NotEstimable
from assay.study.analysis import ALPHA, ASSUMED_DEVIATION
from assay.study.design import Design
from assay.study.keys import MAIN
from assay.tables.data.analysis import Analysis
from assay.tables.definitions.pairs import paired_runs

_ANY_NUMBER = 100_000


def propose(design: Design, graded: Record | None, budget_usd: float) -> str:
    """Describe the best designs for a budget, in sentences.

    Costs and variances come from the `graded` record where it has them, or else from run caps and
    an assumed deviation.
    """
    if not budget_usd > 0:
        raise AssayError("--budget takes a number of dollars.")
    analysis = Analysis(graded) if graded else None
    family_size = design.largest_family()
    if not family_size:
        raise AssayError("A budget buys power only for a contrast, and the study has one cell.")
    block_usd, cost_source = _block_usd(design, analysis)
    task_variance, run_variance, spread_source = _variances(analysis)
    lines = [
        f"For ${budget_usd:,.2f}, at ${block_usd:,.4g} a task and repeat "
        f"({cost_source}), with {spread_source}:"
    ]
    n_tasks = len(design.tasks) or (len(analysis.matrices.tasks) if analysis else 0)
    for name, most in (
        (f"with the {n_tasks} tasks at hand", n_tasks),
        ("with more tasks", _ANY_NUMBER),
    ):
        best = best_design(
            budget_usd,
            Market(block_usd, most),
            task_variance,
            run_variance,
            ALPHA / family_size,
        )
        if isinstance(best, NotEstimable):
            lines.append(f"  {name}: {best.reason}.")
        elif most == n_tasks or (best.n_tasks > n_tasks and block_usd):
            lines.append(
                f"  {name}: {best.n_tasks:,} tasks and {best.repeats} repeat(s) "
                f"cost ${best.cost_usd:,.2f}, and"
                f" detect {100 * best.detectable_effect:.1f} points at 80% power."
            )
    return "\n".join(lines)


def _block_usd(design: Design, analysis: Analysis | None) -> tuple[float, str]:
    """Return the cost of one task and repeat in every cell, and where that figure comes from."""
    total, sources = 0.0, set()
    compared = {cell for contrast in design.contrasts() for cell in contrast.cells}
    blocks = len(design.blocks(MAIN))
    runs_of = Counter(key.cell for key in design.all_keys()) if design.has_packets else None
    for name in runs_of or design.cells or sorted(compared):
        # An evidence task takes many runs of each cell.
        each = runs_of[name] / blocks if runs_of else 1
        rows = analysis.rows_by_cell.get(name, []) if analysis else []
        known = [float(row.known_usd or 0) for row in rows if row.known_usd or row.cost_usd == 0]
        cell = design.cells.get(name)
        if known and (runs := sum(row.final for row in rows)):
            # An attempt with no known cost tends to be a long one, so it counts as the dearest.
            total += each * (sum(known) + (len(rows) - len(known)) * max(known)) / runs
            sources.add("mean costs so far")
        elif cell and cell.model and cell.limits.run_usd:
            total += each * float(cell.limits.run_usd)
            sources.add("run caps")
        elif cell is None or cell.model:
            way = "Run it once, or set limits.run_usd" if cell else "Leave it out of `contrasts`"
            raise AssayError(f"Cell {name} has no run of known cost to plan with. {way}.")
    return total, " and ".join(sorted(sources)) or "free"


def _variances(analysis: Analysis | None) -> tuple[float, float, str]:
    """Return the variance of a difference between tasks and between runs, and their source."""
    contrasts = (
        [item.spec for item in analysis.contrasts if item.spec.measure == "score"]
        if analysis
        else []
    )
    if analysis and contrasts:
        splits = [split_variance(*paired_runs(analysis, contrast)) for contrast in contrasts]
        if parts := [
            split for split in splits if not isinstance(split, NotEstimable) and split.total
        ]:
            return (
                fmean(max(0, part.task) for part in parts),
                fmean(part.single_run for part in parts),
                "this study's spread",
            )
        samples = (analysis.pair(contrast).differences for contrast in contrasts)
        if totals := [sample.deviation**2 for sample in samples if sample.varies]:
            half = fmean(totals) / 2
            return half, half, "this study's spread, taken as half from runs"
    half = ASSUMED_DEVIATION**2 / 2
    return (
        half,
        half,
        f"an assumed deviation of {ASSUMED_DEVIATION}, half of its variance from runs",
    )
