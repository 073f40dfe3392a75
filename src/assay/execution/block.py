"""The job that runs a block: it tries each unfinished key until the key is final.

After each attempt it goes on, waits or pauses the study, as the attempt's cause requires.
"""

import time
from collections import Counter
from functools import partial

from assay.common.terminal import say
from assay.costs.prices import dollars
from assay.errors import AssayError, Halted
from assay.execution.attempt import run_attempt
from assay.execution.budget import Budget
from assay.execution.disk_space import wait_for_space
from assay.execution.jobs import Interrupts, open_suite, run_interruptibly
from assay.execution.outages import wait_out
from assay.execution.predicted import take_prediction
from assay.execution.probation import blocks_off_hold, is_on_hold, is_proven, pause_if_all_rejected
from assay.execution.recovery import recover, sweep_if_need_be
from assay.execution.result import name_outcome
from assay.record.cache import open_record
from assay.record.store import Record
from assay.sandboxes import allocation
from assay.study.keys import Block, Key
from assay.study.layout import Study

OUTAGE_KEYS = 5
"""How many keys in a row may fail at one provider before the study pauses."""
_TEMPORARY = ("engine", "disk_full", "suspended")
_MOST_TEMPORARY = 3
"""How many temporary failures of one key pause the study. Its own agent may fill the disk."""
_POLL_SECONDS = 0.02
_GRACE_SECONDS = 30
"""How long to wait for an earlier block whose job has not shown up, as in a cluster's queue."""


def run_block(study: Study, planned: Block) -> None:
    """Runs a block of the plan. It does nothing if the block has been given no task."""
    record = open_record(study)
    if (block := record.plan.design.resolve_block(planned)) is None:
        return
    unproven = not all(is_proven(record, key.cell) for key in record.plan.design.keys(block))
    _claim_and_run(record, block)
    # These runs may have ended a cell's probation, after other jobs had left its keys on hold.
    for other in blocks_off_hold(record, block.phase) if unproven else ():
        _claim_and_run(record, other)


def _claim_and_run(record: Record, block: Block) -> None:
    """Claims the block, recovers whatever a dead worker left of it, and runs the rest."""
    # This waits for any worker that outlived its controller and is still buying these runs.
    with record.claim(block, wait=True):
        recover(record, block)
        sweep_if_need_be(record)
        if _unfinished(record, block):
            run_interruptibly(partial(_run_keys, record, block))


async def _run_keys(record: Record, block: Block, interrupts: Interrupts) -> None:
    await _wait_for_turn(record, block, interrupts)
    budget, temporary_failures = Budget(record, block), Counter[Key]()
    try:
        while keys := _unfinished(record, block):
            key = keys[0]
            interrupts.check()
            await wait_for_space(record, interrupts)
            await budget.reserve(keys, interrupts)
            if record.plan.design.cell_of(key).predictions:
                result = take_prediction(record, open_suite(record), key)
            else:
                result = await run_attempt(record, open_suite(record), key, budget, interrupts)
            _print_progress(record, key)
            goes_on = not result.pauses and result.cause != "interrupted"
            if result.cause in _TEMPORARY:
                temporary_failures[key] += 1
                goes_on = temporary_failures[key] < _MOST_TEMPORARY
            elif result.cause == "early_rejection":
                pause_if_all_rejected(record, key, result.note)
            elif result.cause == "outage":
                budget.release()
                goes_on = await wait_out(record, key, interrupts)
            if not goes_on:
                interrupts.check()
                raise AssayError(
                    f"The study is paused, and no retry was used. {result.note}\n"
                    "Put that right, and run the same command to go on."
                )
            if result.cause == "provider" and _fails_on_many_keys(record, key):
                raise AssayError(
                    f"The study is paused, to save its retries. {result.note}\n"
                    "Run the same command when the provider is back."
                )
    finally:
        budget.release()


def _fails_on_many_keys(record: Record, key: Key) -> bool:
    """Whether this invocation's latest attempts at the key's provider all failed, on many keys.

    This catches what a probe cannot see: a login's outage, or one that spares small requests.
    """
    cells, failed = record.plan.design.cells, set()
    for attempt in reversed(record.state.runs()):
        if attempt.seq < record.state.invocation_seq:
            break
        if attempt.finish and cells[attempt.start.key.cell].provider == cells[key.cell].provider:
            if attempt.finish.cause != "provider":
                break
            failed.add(attempt.start.key)
    return len(failed) >= OUTAGE_KEYS


def _unfinished(record: Record, block: Block) -> list[Key]:
    state, design = record.state, record.plan.design
    keys = [] if state.closed else design.running_order(block)
    return [key for key in keys if state.awaits(design, key) and not is_on_hold(record, key)]


async def _wait_for_turn(record: Record, block: Block, interrupts: Interrupts) -> None:
    """Waits until the block before this one has started.

    Snakemake launches jobs in order, but they race. If the study halts, the finished blocks must be
    the first in the plan's random order, or they would not be a fair sample.
    """
    state, design = record.state, record.plan.design
    order = design.running
    earlier = reversed(order.blocks[state.first_unfinished(design) : order.ranks[block]])
    alike = (each for each in earlier if each.phase == block.phase)
    previous = next((each for each in alike if not state.is_finished(design, each)), None)
    give_up = time.monotonic() + _GRACE_SECONDS
    while previous and not state.halt and not _has_started(record, previous):
        with record.claim(previous) as absent:
            if not absent:
                give_up = time.monotonic() + 1
        if time.monotonic() > give_up:
            break
        await interrupts.sleep(1 if allocation.node() else _POLL_SECONDS)  # Spare a file server.
        record.ledger.refresh()
    if state.halt:
        raise Halted


def _has_started(record: Record, block: Block) -> bool:
    state, design = record.state, record.plan.design
    return state.is_finished(design, block) or any(
        attempt.seq > state.invocation_seq or attempt.finish is None
        for key in design.keys(block)
        for attempt in state.by_key.get(key, ())
    )


def _print_progress(record: Record, key: Key) -> None:
    state, finish = record.state, record.state.by_key[key][-1].finish
    assert finish
    total = record.plan.design.running.n_keys
    unknown = finish.spend.unknown_calls or finish.elsewhere
    cost = "cost unknown" if unknown else dollars(finish.spend.cost_usd)
    stop_loss = record.operations.stop_loss_usd
    spent = dollars(state.charged_usd) + (f" of {dollars(stop_loss)}" if stop_loss else "")
    if state.unknown_calls:
        spent = f"at most {spent}"
    design = record.plan.design
    scripted = " (scripted)" if design.cell_of(key).model in design.scripted else ""
    progress = f"[{min(len(state.final), total):{len(str(total))}}/{total}]"
    say(f"{progress} {key}: {name_outcome(finish)}, {cost}; {spent} in all{scripted}")
