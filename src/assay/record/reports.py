"""Defines what a harness says of its own attempt: its usage, and tool output that it cut.

It is stored as a `report` blob. Add fields with defaults; never rename or reinterpret one.
"""

from decimal import Decimal

from msgspec import Struct

from assay.record.entries import Usage


class ToolOutput(Struct, frozen=True, omit_defaults=True):
    """What one tool call printed, before the harness cut it for the model."""

    call_id: str
    """The tool call's id in the model's answer. It is empty if the harness does not keep it."""
    text: str | None = None
    """The whole output, or None if the harness kept only a part."""
    raw_chars: int | None = None


class Report(Struct, frozen=True, omit_defaults=True):
    """A harness's own account, which is a cross-check on the gateway's. None means not stated."""

    usage: Usage | None = None
    """The tokens, as five counts that do not overlap, whatever the harness's own convention."""
    cost_usd: Decimal | None = None
    tool_outputs: tuple[ToolOutput, ...] = ()
    """The outputs, in the order of their calls."""
