"""Tells a cell whose every run is rejected from an agent that made one bad request.

A cell is on probation until one of its runs can be graded. Meanwhile a run that dies of a rejected
request is not final: its key is put on hold, and other tasks go first. If those die too, the set-up
is at fault and the study pauses. If one does not, the held keys run again, and then they count.
"""

from assay.errors import AssayError
from assay.record.store import Record
from assay.study.keys import Block, Key

FIRST_RUNS = 3
"""How many of a cell's runs must die of a rejection before the study pauses."""


def is_proven(record: Record, cell: str) -> bool:
    """Whether any run of the cell has got far enough to be graded."""
    return any(key.cell == cell and each.gradable for key, each in record.state.final.items())


def is_on_probation(record: Record, key: Key) -> bool:
    """A cell with too few runs left to show a pattern is not on probation."""
    record.ledger.refresh()
    if key.is_check or is_proven(record, key.cell):
        return False
    return len(_awaited(record, key)) >= FIRST_RUNS


def is_on_hold(record: Record, key: Key) -> bool:
    return _was_just_rejected(record, key) and is_on_probation(record, key)


def blocks_off_hold(record: Record, phase: str) -> list[Block]:
    """The blocks whose jobs left a key on hold that may now run."""
    record.ledger.refresh()
    keys = [key for key in record.state.by_key if _was_just_rejected(record, key)]
    free = (key.block for key in keys if key.phase == phase and not is_on_probation(record, key))
    return list(dict.fromkeys(free))


def pause_if_all_rejected(record: Record, key: Key, said: str) -> None:
    """Only keys that are rejected for the first time count, so that a new start tries new tasks."""
    if not is_on_probation(record, key):
        return
    awaited = _awaited(record, key)
    held = [each for each in awaited if _was_just_rejected(record, each)]
    new = sum(_count_rejections(record, each) == 1 for each in held)
    if new >= FIRST_RUNS or len(held) == len(awaited):
        raise AssayError(
            f"The study is paused, because every run of cell {key.cell} has died of a rejected "
            f"request. None of them counts against it, and no retry was used.\n{said}\n"
            "Put the cell's set-up right, and run the same command. If the set-up is right, the "
            "same command tries more tasks, and such runs count once one of them gets through."
        )


def _awaited(record: Record, key: Key) -> list[Key]:
    """The unfinished keys of the same cell and phase."""
    state, design = record.state, record.plan.design
    keys = (each for block in design.blocks(key.phase) for each in design.keys(block))
    return [each for each in keys if each.cell == key.cell and state.awaits(design, each)]


def _was_just_rejected(record: Record, key: Key) -> bool:
    """Whether the key's latest attempt is an early rejection of this invocation."""
    if (
        not (attempts := record.state.by_key.get(key))
        or attempts[-1].seq < record.state.invocation_seq
    ):
        return False
    return bool((finish := attempts[-1].finish) and finish.cause == "early_rejection")


def _count_rejections(record: Record, key: Key) -> int:
    finishes = (each.finish for each in record.state.by_key[key])
    return sum(bool(finish and finish.cause == "early_rejection") for finish in finishes)
