"""How long tools' outputs were, and how often a model was shown only a part."""

from collections.abc import Iterator

import pandas as pd

from assay.tables.data.analysis import Analysis
from assay.tables.data.traces.summaries import Lengths, Summary
from assay.tables.frames import Cells, frame, share


def tool_outputs(analysis: Analysis) -> pd.DataFrame:
    """A probe of a cap says nothing unless `any_cut` is `yes` on one side of it."""

    def rows() -> Iterator[Cells]:
        for (cell, phase), paid in analysis.paid_by_phase.items():
            own = [row.repriced for row in paid if row.repriced and not row.is_check]
            if seen := [
                each.summary for each in own if each.spend.calls or each.summary.tool_calls
            ]:
                settings = analysis.design.cells.get(cell)
                cap = settings and settings.tool_output_chars
                yield {"cell": cell, "phase": phase, "tool_output_chars": cap} | _count(seen)

    columns = """cell phase tool_output_chars n_attempts tool_calls any_cut cut whole unknown
        never_shown attempts_with_cut n_shown mean_shown_chars max_shown_chars n_raw mean_raw_chars
        max_raw_chars unreadable_attempts"""
    return frame(columns, rows())


def _count(summaries: list[Summary]) -> Cells:
    cells: Cells = {
        name: sum(getattr(each, name) for each in summaries)
        for name in ("tool_calls", "cut", "whole", "never_shown")
    }
    unknown = cells["tool_calls"] - cells["cut"] - cells["whole"] - cells["never_shown"]
    unreadable = sum(not each.readable for each in summaries)
    # With no tool call in sight, an agent may be taking its commands from the model's prose.
    sure = cells["whole"] and not unknown and not unreadable
    return cells | {
        "n_attempts": len(summaries),
        "any_cut": "yes" if cells["cut"] else "no" if sure else "unknown",
        "unknown": unknown,
        "attempts_with_cut": sum(each.cut > 0 for each in summaries),
        "unreadable_attempts": unreadable,
        **_lengths("shown", [each.shown for each in summaries]),
        **_lengths("raw", [each.raw for each in summaries]),
    }


def _lengths(name: str, lengths: list[Lengths]) -> Cells:
    count = sum(each.count for each in lengths)
    return {
        f"n_{name}": count,
        f"mean_{name}_chars": share(sum(each.total for each in lengths), count),
        f"max_{name}_chars": max(each.longest for each in lengths) if count else None,
    }
