"""The steps that end a phase or a study: seal it, lock the next pool, close it and check it."""

from collections import Counter
from pathlib import Path

import msgspec

from assay.common.files import write_atomically
from assay.common.terminal import say
from assay.errors import AssayError
from assay.execution.jobs import no_invocation
from assay.execution.recovery import require_quiet
from assay.lifecycle.validation import StudyState, validate_study
from assay.record import entries, integrity
from assay.record.entries import Pool
from assay.record.integrity import anchor
from assay.record.pools import STRATA, draw_pool
from assay.record.store import Record
from assay.study.layout import POOLS, Study
from assay.study.phases import PoolLock


def seal(study: Study, phase: str) -> None:
    """Hash everything again, and fix the phase's outputs before any score exists."""
    record = validate_study(study.root, thorough=True).record
    if phase in record.state.sealed:
        return
    require_quiet(record)
    with record.ledger.writing() as state:
        if unfinished := state.blocks_to_run(record.plan.design, phase):
            raise AssayError(
                f"{len(unfinished)} block(s) are unfinished, so {phase} cannot be sealed. "
                "Run the same command to go on."
            )
        record.ledger.append(entries.Seal(phase, state.count_attempts(phase)))


def checksum(study: Study) -> Record:
    """Check, just before analysis, that the record is complete, intact, signed and witnessed."""
    study_state = validate_study(study.root)
    if not study_state.complete or not integrity.is_anchored(study_state.record):
        raise AssayError("The record has moved on since it was witnessed. Run the same command.")
    return study_state.record


def close(root: Path, reason: str) -> StudyState:
    """End a study for good on its finished blocks. Return its state from before that."""
    study_state = validate_study(root)
    record = study_state.record
    if not study_state.committed:
        raise AssayError("The study has not started, so there is nothing to close.")
    with no_invocation(record.study):
        require_quiet(record)
        design = record.plan.design
        if not study_state.to_run:
            raise AssayError(
                "The study has no runs left to make. Build its tables with `assay run`."
            )
        if len(study_state.to_run) == len(design.blocks()):
            raise AssayError("No block has finished, so a closed study would have nothing to show.")
        integrity.check_anchors(record, design.witnesses)
        record.ledger.append(entries.Close(), record.blobs.put("reason", reason.encode()))
    integrity.anchor(record)
    return study_state


def lock_pool(study: Study, phase: str) -> None:
    """Choose a phase's tasks from an earlier phase's verdicts, by the rule in the plan.

    The choice is witnessed before the phase's first run, and a copy is written to results/pools.
    """
    record = validate_study(study.root).record
    with record.ledger.writing() as state:
        if phase not in state.pools:
            lock = _choose_pool(record, phase)
            blob = record.blobs.put("pool", msgspec.json.format(msgspec.json.encode(lock)) + b"\n")
            record.ledger.append(Pool(phase, lock.source, tuple(lock.tasks)), blob)
            kinds = Counter(lock.tasks.values())
            say(
                f"The pool of {phase} is locked as {blob.sha256[:16]}: {len(lock.tasks)} tasks ("
                + ", ".join(f"{kinds[stratum]} {stratum}" for stratum in STRATA)
                + f") of the {sum(lock.screened.values())} that {lock.source} judged."
            )
    anchor(record)
    write_atomically(study.root / POOLS / f"{phase}.json", record.blobs.get(state.locks[phase]))


def _choose_pool(record: Record, name: str) -> PoolLock:
    design, state = record.plan.design, record.state
    phase = design.phases[name]
    assert phase.pool and phase.source
    if any(map(record.ungraded, design.blocks(phase.source))):
        raise AssayError(f"{phase.source} is not graded yet. Run the same command.")
    grades = ((key, state.final[key].grade) for key in state.counted_keys(design))
    lock = draw_pool(design, name, {key: grade.score for key, grade in grades if grade})
    if not lock.tasks:
        raise AssayError(
            f"No task has a verdict from both {' and '.join(phase.pool.cells)} in {phase.source}, "
            f"so {name} has no pool. See `assay status`; `assay void` has runs made again."
        )
    return lock
