"""Verifies a whole record on disk, and hands its signed head to the anchors."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import msgspec

from assay.common.files import write_atomically
from assay.common.terminal import say
from assay.errors import AssayError
from assay.record.anchors.checkpoints import (
    head_checkpoint,
    is_signed,
    known_roots,
    verify_own_checkpoints,
)
from assay.record.anchors.signer import require_extension, sign_onward
from assay.record.anchors.timeline import lasting_anchors, plan_sizes
from assay.record.anchors.witness import GitWitness, Unavailable
from assay.record.blobs import damaged
from assay.record.store import Record
from assay.study.anchors import Witness
from assay.study.layout import CONFIG


class Anchor(Protocol):
    """An outside party that vouches for checkpoints: a git witness or a time-stamping authority."""

    def receipt(self, checkpoint: Path) -> Path:
        """Return the path of the file that exists once the anchor has taken the checkpoint."""

    def held(self) -> set[int]:
        """Return the sizes of the checkpoints that it has, each checked against the ledger."""

    def check(self) -> None:
        """Raise unless the anchor answers now, and knows no other history."""

    def submit(self, checkpoint: Path) -> None:
        """Hand over a checkpoint, and write its receipt."""


def verify(record: Record, intact_blobs: Iterable[str] = ()) -> int:
    """Verify the checkpoints, and every blob but `intact_blobs`. Return how many blobs were read.

    Opening the record has already verified the chain and the rules.
    """
    verify_own_checkpoints(record)
    unchecked = record.state.blobs
    for name in intact_blobs:
        unchecked.pop(name, None)
    record.blobs.verify(unchecked)
    return len(unchecked)


def verify_surveyed(record: Record, survey: Iterator[str], *, thorough: bool) -> None:
    """Do as `verify` does, given the lines of `blob_checks.survey`, and cache the result.

    Little is left to do if the head and the blobs are as they were last time. The head stands for
    every line, since opening the record has verified the chain.
    """
    if not record.frozen:
        return
    path, found = record.study.cache / f"{record.study.name}.verified", next(survey, "")
    cached = None
    with suppress(OSError, msgspec.DecodeError):
        cached = msgspec.json.decode(path.read_bytes(), type=tuple[str, str, dict[int, bytes]])
    if cached and cached[:2] == (record.ledger.head, found) and not thorough:
        known_roots(record).update(cached[2])
        verify_own_checkpoints(record)
        return
    head, size = record.ledger.head, record.ledger.size
    if verify(record, survey) == 0 and record.ledger.size == size:
        write_atomically(path, msgspec.json.encode((head, found, known_roots(record))))


def is_anchored(record: Record) -> bool:
    """Return whether the head is signed and held by every anchor. Raise on a rival history."""
    held = [_holds_head(record, witness) for witness in record.plan.design.witnesses]
    return all(held) and is_signed(record) and not record.ledger.torn


def check_anchors(record: Record, witnesses: Iterable[Witness]) -> None:
    """Raise unless every anchor answers. Call it first, so that no change is left half made."""
    if record.frozen:
        require_extension(record)
    try:
        for witness in witnesses:
            _anchor_for(record, witness).check()
    except Unavailable as error:
        advice = "Nothing was changed. Run the same command when it is back."
        raise AssayError(f"{error} {advice} {_how_to_drop(record)}") from None


def anchor(record: Record) -> None:
    """Sign the head, and hand it to each anchor. One that is down does not hold up the others."""
    design = record.plan.design
    anchors = [_anchor_for(record, witness) for witness in design.witnesses]
    done = is_signed(record) and not record.ledger.torn
    checkpoint = head_checkpoint(record) if done else sign_onward(record)
    if record.state.blocks_to_run(design):
        # A later copy may have bought them, so each witness is asked again too.
        require_extension(record)
    else:
        anchors = [each for each in anchors if not each.receipt(checkpoint).exists()]
    failures = []
    for each in anchors:
        try:
            each.submit(checkpoint)
        except Unavailable as error:
            failures.append(str(error))
    if failures:
        advice = "No run is lost, and the record stands. When it is back, `assay run` goes on."
        raise AssayError(" ".join([*failures, advice, _how_to_drop(record)]))


def _holds_head(record: Record, witness: Witness) -> bool:
    remote = _anchor_for(record, witness)
    try:
        held = remote.held()
    except Unavailable as error:
        if delivered := remote.receipt(head_checkpoint(record)).exists():
            say(f"{error} It took this head earlier; whether it holds a later one is unchecked.")
        return delivered
    claimed = record.state.has_runs and witness in lasting_anchors(record)
    if claimed and not any(size in plan_sizes(record) for size in held):
        raise damaged(f"nothing shows that {witness.name} saw the plan before the first run")
    return record.ledger.size in held and remote.receipt(head_checkpoint(record)).exists()


def _anchor_for(record: Record, witness: Witness) -> Anchor:
    if witness.git:
        return GitWitness(record, witness)
    from assay.record.anchors.authority import Authority  # It is slow to import.

    return Authority(record, witness)


def _how_to_drop(record: Record) -> str:
    advice = f"If it is gone for good, remove it from `witnesses` in {CONFIG}"
    if record.state.has_runs:
        return f"{advice} and run `assay amend -m WHY`: the study loses any label that it earned."
    return f"{advice}."
