"""What the warm process does once, so that each of its jobs need not."""

from importlib import import_module

from assay.harnesses import load_harness
from assay.record.store import Record
from assay.runs.stop_loss import declared_stop_loss
from assay.sandboxes import load_sandbox
from assay.tasks import KINDS, load_kind


def warm_up(record: Record, since: int) -> None:
    """Blocks are at hand once a leg has been logged, after the first `since` entries."""
    record.ledger.refresh()
    if record.state.leg_seq >= since:
        _import_for_blocks(record)
        declared_stop_loss(record.study)
        record.state.first_unfinished(record.plan.design)


def _import_for_blocks(record: Record) -> None:
    design = record.plan.design
    import_module("assay.runs.block")
    import_module("assay.runs.scoring")
    load_sandbox(record.plan.sandbox)
    for kind in {task.kind for task in design.tasks.values()} & KINDS.keys():
        load_kind(kind)
    for cell in design.cells.values():
        load_harness(cell.harness)
        if cell.model:
            import_module("assay.runs.door")
