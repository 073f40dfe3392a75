"""Reads the ledger again in order, for what its final state no longer shows."""

from collections.abc import Iterable, Iterator
from itertools import islice

from assay.common.files import sha256
from assay.record.entries import BODY_DECODERS, ENTRY_DECODER
from assay.record.replay import State
from assay.record.store import Record


def head_at(record: Record, size: int) -> str | None:
    """Return the digest of line number `size`, or None if the ledger has no such line."""
    if not 0 < size <= record.ledger.size:
        return None
    with record.ledger.path.open("rb") as lines:
        return sha256(next(islice(lines, size - 1, None)))


def records_at(record: Record, sizes: Iterable[int]) -> Iterator[Record]:
    """Yield the record as it was at each of these sizes, which must rise.

    The views share one state, so each is valid only until the next is yielded.
    """
    state, done = State(), 0
    with record.ledger.path.open("rb") as lines:
        for size in sizes:
            for entry in map(ENTRY_DECODER.decode, islice(lines, size - done)):
                state.apply(entry, BODY_DECODERS[entry.type].decode(entry.body))
            done = size
            yield record.with_state(state)
