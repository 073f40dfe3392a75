"""Keeps a copy of a study's folder from buying runs that another copy has bought.

Each paid attempt leaves a note in the user's cache, under the first line of its ledger, which all
copies share. A folder that was only moved has every attempt that the notes tell of.
"""

import os
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import click
import msgspec

from assay.common.files import fingerprint, locked, sha256, write_atomically
from assay.costs.prices import costs_money
from assay.errors import AssayError, printable
from assay.record.store import Record
from assay.study.keys import Block, Key
from assay.study.layout import shared_cache

BUY_AGAIN = "ASSAY_BUY_AGAIN"
"""The variable that allows it. The user's answer is kept there, so that it reaches every job."""
_HOW = (
    "Go on in that folder, or copy its record/ over this one. To buy them again all the same, run "
    f"the same command with {BUY_AGAIN}=1 in its environment."
)


class _Note(msgspec.Struct):
    attempt: int
    folder: bytes


def ask_before_buying_again(record: Record, blocks: list[Block]) -> None:
    """Raises unless none of these blocks' runs was bought elsewhere, or the user agrees."""
    if not record.frozen or _is_agreed() or not (notes := _notes(record)).exists():
        return
    design = record.plan.design
    keys = (key for block in blocks if block.task in design.tasks for key in design.keys(block))
    awaited = (key for key in keys if record.state.awaits(design, key))
    if not (buyers := [each for key in awaited if (each := _other_buyer(record, notes, key))]):
        return
    found = _describe(f"{len(buyers)} of the runs that are left here", buyers[0])
    if not (_has_terminal() and _confirm(f"{found} Buy them again?")):
        raise AssayError(f"{found} Nothing was spent. {_HOW}")
    os.environ[BUY_AGAIN] = "1"


def start_attempt(record: Record, key: Key) -> int:
    """Appends the attempt's `start`, unless another copy has just bought the same attempt."""
    plan = record.plan
    if not costs_money(plan.design, plan.design.cell_of(key), plan.prices):
        return record.start(key)
    record.ledger.require_in_place()
    notes = _notes(record)
    with ExitStack() as stack:
        with suppress(OSError):  # A cache that cannot be written must not stop a study.
            stack.enter_context(locked(notes / "lock"))
        if not _is_agreed() and (buyer := _other_buyer(record, notes, key)):
            raise AssayError(f"{_describe('runs that are left here', buyer)} {_HOW}")
        seq = record.start(key)
        note = _Note(len(record.state.by_key[key]), os.fsencode(record.study.root))
        with suppress(OSError):
            write_atomically(notes / _name(record, key), msgspec.json.encode(note))
    return seq


def _notes(record: Record) -> Path:
    with record.ledger.path.open("rb") as ledger:
        return shared_cache() / "purchases" / sha256(ledger.readline())[:32]


def _name(record: Record, key: Key) -> str:
    return fingerprint(key, record.plan.config_hash(key))[:32]


def _other_buyer(record: Record, notes: Path, key: Key) -> Path | None:
    """Returns the folder that started an attempt at this key which this record lacks.

    An older record in the same folder is not a copy. The backup and the signer deal with it.
    """
    with suppress(OSError, msgspec.DecodeError):
        note = msgspec.json.decode((notes / _name(record, key)).read_bytes(), type=_Note)
        buyer = Path(os.fsdecode(note.folder))
        if buyer != record.study.root and note.attempt > len(record.state.by_key.get(key, ())):
            return buyer
    return None


def _describe(runs: str, buyer: Path) -> str:
    return printable(f"Another copy of this study, {buyer}, has already bought {runs}.")


def _is_agreed() -> bool:
    return os.environ.get(BUY_AGAIN) == "1"


def _has_terminal() -> bool:
    """Whether the user can be asked. A background job that read its terminal would be stopped."""
    with suppress(OSError):
        return sys.stderr.isatty() and os.tcgetpgrp(0) == os.getpgrp()
    return False


def _confirm(question: str) -> bool:
    try:
        return click.confirm(question, err=True)
    except click.Abort:
        return False
