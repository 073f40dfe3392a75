"""Cleans up what a killed worker left: its attempt, its reservation and its sandbox.

If the worker had saved a result (see `saved_results`), that is stored, and the agent does not run
again. Otherwise the attempt is recorded as `killed`, which uses no retry.
"""

from contextlib import suppress
from decimal import Decimal

from assay.common.files import remove_tree
from assay.errors import AssayError
from assay.execution.disk_space import find_full_disk
from assay.execution.result import AttemptResult, finish_attempt
from assay.execution.saved_results import find_saved, keep_workspace, load_saved
from assay.record.entries import Reserve
from assay.record.locking import require_locks
from assay.record.store import Record
from assay.sandboxes import load_sandbox
from assay.sandboxes.base import Sandbox, SandboxError
from assay.sandboxes.scratch import abandoned_scratch, discard_scratch, sweep_scratch
from assay.study.keys import Block


def recover(record: Record, block: Block) -> None:
    """Finishes a block's open attempts, and releases its money.

    The caller must have claimed the block, which shows that its last worker is dead.
    """
    record.ledger.refresh()
    for attempt in [each for key, each in record.state.running.items() if key.block == block]:
        _settle(record, attempt.seq)
    with record.ledger.writing() as state:
        if block in state.holds:
            record.ledger.append(Reserve(block, Decimal(0)))


def _settle(record: Record, seq: int) -> None:
    """Stores the result that a dead worker had saved, or else records the attempt as killed."""
    # This import is late to avoid a cycle: `attempt` imports `budget`, which imports this module.
    from assay.execution.attempt import store_result

    result = AttemptResult.of("killed")
    if scratch := find_saved(record, seq):
        keep_workspace(record, seq, scratch)  # The study may have moved.
    if scratch and (saved := load_saved(scratch)):
        load_sandbox(record.plan.sandbox).reap()  # Nothing may be alive as the patch is taken.
        try:
            store_result(record, seq, scratch, saved)
        except (AssayError, OSError) as error:
            if folder := find_full_disk(record):
                raise AssayError(
                    f"The disk that holds {folder} is full, and a finished run is waiting. "
                    "Free some space, and run the same command."
                ) from None
            note = f"Its agent had ended, but its workspace could not be read: {error}"
            result = AttemptResult.of("machine", note)
    if record.state.attempts[seq].finish is None:
        finish_attempt(record, seq, result)
    if scratch:
        discard_scratch(scratch)


def recover_all(record: Record) -> None:
    """Recovers every block whose worker has died."""
    record.ledger.refresh()
    require_locks(record.study)  # Without locks, a live worker would be taken for dead.
    for block in sorted(_busy(record), key=str):
        with record.claim(block) as abandoned:
            if abandoned:
                recover(record, block)
    _remove_spent_journals(record)


def require_quiet(record: Record) -> None:
    """Raises if any worker is still running."""
    recover_all(record)
    if busy := _busy(record):
        raise AssayError(f"{len(busy)} block(s) are still running. Let them finish, or stop them.")


def sweep(sandbox: Sandbox) -> None:
    """Removes the sandboxes and scratch folders that dead workers have left."""
    sandbox.reap()
    sweep_scratch()


def sweep_if_need_be(record: Record) -> None:
    """Sweeps again if a worker has died since this invocation began."""
    _remove_spent_journals(record)
    if abandoned_scratch():
        with suppress(SandboxError):  # The job itself will wait for the engine.
            sweep(load_sandbox(record.plan.sandbox))


def _remove_spent_journals(record: Record) -> None:
    """Removes the journals of workers that were killed just after they had written a finish."""
    for journal in record.journal_path(0).parent.glob("[0-9]*"):
        if (attempt := record.state.attempts.get(int(journal.name))) and attempt.finish:
            remove_tree(journal)


def _busy(record: Record) -> set[Block]:
    return {*record.state.holds, *(key.block for key in record.state.running)}
