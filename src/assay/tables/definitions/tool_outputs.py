"""Measures how long tools' outputs were, and how often a model was shown only a part."""

from collections.abc import Iterator

from assay.tables.columns.runs import ToolOutputsRow
from assay.tables.data.analysis import Analysis
from assay.tables.data.traces.summaries import Lengths, Summary
from assay.tables.definitions.common import share


def tool_outputs(analysis: Analysis) -> Iterator[ToolOutputsRow]:
    for (cell, phase), paid in analysis.paid_by_phase.items():
        own = [row.repriced for row in paid if row.repriced and not row.is_check]
        if seen := [each.summary for each in own if each.spend.calls or each.summary.tool_calls]:
            settings = analysis.design.cells.get(cell)
            cap = settings.tool_output_chars if settings else None
            yield {"cell": cell, "phase": phase, "tool_output_chars": cap, **_count(seen)}


def _count(summaries: list[Summary]) -> ToolOutputsRow:
    tool_calls = sum(each.tool_calls for each in summaries)
    cut, whole = sum(each.cut for each in summaries), sum(each.whole for each in summaries)
    never_shown = sum(each.never_shown for each in summaries)
    unknown = tool_calls - cut - whole - never_shown
    unreadable = sum(not each.readable for each in summaries)
    # With no tool call in sight, an agent may be taking its commands from the model's prose.
    sure = whole and not unknown and not unreadable
    row: ToolOutputsRow = {
        "n_attempts": len(summaries),
        "tool_calls": tool_calls,
        "any_cut": "yes" if cut else "no" if sure else "unknown",
        "cut": cut,
        "whole": whole,
        "unknown": unknown,
        "never_shown": never_shown,
        "attempts_with_cut": sum(each.cut > 0 for each in summaries),
        "unreadable_attempts": unreadable,
    }
    shown, raw = [each.shown for each in summaries], [each.raw for each in summaries]
    row["n_shown"], row["mean_shown_chars"], row["max_shown_chars"] = _lengths(shown)
    row["n_raw"], row["mean_raw_chars"], row["max_raw_chars"] = _lengths(raw)
    return row


def _lengths(lengths: list[Lengths]) -> tuple[int, float | None, int | None]:
    """Return the number of outputs, their mean length and their greatest length."""
    count = sum(each.count for each in lengths)
    longest = max(each.longest for each in lengths) if count else None
    return count, share(sum(each.total for each in lengths), count), longest
