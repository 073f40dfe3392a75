"""Checks a whole record, and anchors its head."""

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
    def receipt(self, checkpoint: Path) -> Path:
        """The file that exists once it has taken the checkpoint."""

    def held(self) -> set[int]:
        """The sizes of the checkpoints that it has taken, each checked against the ledger."""

    def check(self) -> None:
        """Raises unless it answers now, and knows no other history."""

    def submit(self, checkpoint: Path) -> None: ...


def verify(record: Record, sound_blobs: Iterable[str] = ()) -> int:
    """Opening the record has verified the chain and the rules; this checks the rest on disk.

    Returns how many blobs it had to read.
    """
    verify_own_checkpoints(record)
    doubtful = record.state.blobs
    for name in sound_blobs:
        doubtful.pop(name, None)
    record.blobs.verify(doubtful)
    return len(doubtful)


def verify_surveyed(record: Record, survey: Iterator[str], *, thorough: bool) -> None:
    """As `verify`, less what it found before of this very head and these very blobs.

    The head stands for every line, since opening the record has verified the chain.
    """
    if not record.frozen:
        return
    path, found = record.study.cache / f"{record.study.name}.verified", next(survey, "")
    memo = None
    with suppress(OSError, msgspec.DecodeError):
        memo = msgspec.json.decode(path.read_bytes(), type=tuple[str, str, dict[int, bytes]])
    if memo and memo[:2] == (record.ledger.head, found) and not thorough:
        known_roots(record).update(memo[2])
        verify_own_checkpoints(record)
        return
    head, size = record.ledger.head, record.ledger.size
    if verify(record, survey) == 0 and record.ledger.size == size:
        write_atomically(path, msgspec.json.encode((head, found, known_roots(record))))


def is_anchored(record: Record) -> bool:
    """Whether the head is signed and held by every anchor. Raises on a rival history."""
    held = [_holds_head(record, witness) for witness in record.plan.design.witnesses]
    return all(held) and is_signed(record) and not record.ledger.torn


def check_anchors(record: Record, witnesses: Iterable[Witness]) -> None:
    """Before a change is appended, so that none is left half made."""
    if record.frozen:
        require_extension(record)
    try:
        for witness in witnesses:
            _open(record, witness).check()
    except Unavailable as error:
        advice = "Nothing was changed. Run the same command when it is back."
        raise AssayError(f"{error} {advice} {_how_to_drop(record)}") from None


def anchor(record: Record) -> None:
    """Sign the head, and hand it to each anchor. One that is down does not hold up the others."""
    design = record.plan.design
    anchors = [_open(record, witness) for witness in design.witnesses]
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
    opened = _open(record, witness)
    try:
        held = opened.held()
    except Unavailable as error:
        if delivered := opened.receipt(head_checkpoint(record)).exists():
            say(f"{error} It took this head earlier; whether it holds a later one is unchecked.")
        return delivered
    claimed = record.state.has_runs and witness in lasting_anchors(record)
    if claimed and not any(size in plan_sizes(record) for size in held):
        raise damaged(f"nothing shows that {witness.name} saw the plan before the first run")
    return record.ledger.size in held and opened.receipt(head_checkpoint(record)).exists()


def _open(record: Record, witness: Witness) -> Anchor:
    if witness.git:
        return GitWitness(record, witness)
    from assay.record.anchors.authority import Authority  # slow to import

    return Authority(record, witness)


def _how_to_drop(record: Record) -> str:
    advice = f"If it is gone for good, remove it from `witnesses` in {CONFIG}"
    if record.state.has_runs:
        return f"{advice} and run `assay amend -m WHY`: the study loses any label that it earned."
    return f"{advice}."
