"""Decides from the outcomes of a worker's packets whether its evidence can be pooled."""

from collections.abc import Collection
from typing import Literal

from assay.record.entries import Outcome

Status = Literal["pooled", "no_survivors", "missing"]


def pool_status(outcomes: Collection[Outcome | None]) -> Status:
    """Return the status of both outputs, given the outcome of every planned packet.

    None stands for a packet that has no final attempt.
    """
    if not outcomes or None in outcomes or "infra" in outcomes:
        return "missing"
    return "pooled" if "completed" in outcomes else "no_survivors"
