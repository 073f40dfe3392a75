"""What a finished study left out, or lost to a provider's error. The closing lines say so."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from assay.record.imports import last_attempts
from assay.record.store import Record

_PROVIDERS_ERRORS = ("request_rejected", "context_overflow", "content_policy")
_MOST_CELLS = 8

Loss = tuple[str, str]
"""A cell and a cause."""


def describe_losses(record: Record) -> list[str]:
    """One sentence for each kind of loss that the study had."""
    design, state, lines = record.plan.design, record.state, []
    finals = [(key.cell, state.final[key].finish) for key in state.counted_keys(design)]
    ends = [(cell, finish.outcome, finish.cause or "") for cell, finish in finals if finish]
    if design.unqualified == "drop" and design.refusals:
        lines.append(f"Dropped, because they did not qualify: {len(design.refusals)} task(s).")
    if dropped := [(cell, cause) for cell, outcome, cause in ends if outcome == "infra"]:
        advice = "To buy them again, use `assay void -m WHY --outcome infra`."
        lines.append(f"Dropped with no score, after every retry failed: {_count(dropped)} {advice}")
    if unscored := list(_unscored_imports(record)):
        lines.append(f"Dropped, because they were imported with no score: {_count(unscored)}")
    if died := [(cell, cause) for cell, _, cause in ends if cause in _PROVIDERS_ERRORS]:
        lines.append(f"Ended by a provider's error, and graded as they stood: {_count(died)}")
    return lines


def _unscored_imports(record: Record) -> Iterator[Loss]:
    for imported in record.imports:
        for run in last_attempts(imported.runs).values():
            if run.score is None:
                yield run.cell, ""


def _count(losses: list[Loss]) -> str:
    """As in "3 run(s), 2 of cell a (provider) and 1 of cell b (sandbox)."."""
    causes: dict[str, set[str]] = defaultdict(set)
    for cell, cause in losses:
        causes[cell].add(cause)
    counts = Counter(cell for cell, _ in sorted(losses))
    parts = []
    for cell, count in counts.most_common(_MOST_CELLS):
        named = ", ".join(sorted(filter(None, causes[cell])))
        parts.append(f"{count} of cell {cell}" + f" ({named})" * bool(named))
    if others := len(counts) - len(parts):
        parts.append(f"the rest of {others} other cell(s)")
    return f"{len(losses)} run(s); {', '.join(parts)}."
