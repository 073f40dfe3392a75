"""Rabin-Karp for many excerpts at once. Hashes only propose places; the bytes decide."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]

_BASE = 0x9E3779B97F4A7C15
_CHUNK_BYTES = 1 << 16  # so that the arrays stay in the processor's cache
_MAX_EXCERPT_BYTES = 1 << 14


@cache
def _powers(base: int) -> Hashes:
    return np.full(_CHUNK_BYTES + _MAX_EXCERPT_BYTES, base, np.uint64).cumprod().view(np.uint64)


class _Chunk:
    """Gives the hash of any span in constant time, from running sums modulo 2**64."""

    def __init__(self, data: bytes) -> None:
        self.size = len(data)
        self._sums = np.zeros(self.size + 1, np.uint64)
        values = np.frombuffer(data, np.uint8) + np.uint64(1)
        np.cumsum(values * _powers(_BASE)[: self.size], out=self._sums[1:])
        self._undo = _powers(pow(_BASE, -1, 1 << 64)) * np.uint64(_BASE)

    def spans(self, starts: NDArray[np.intp], lengths: NDArray[np.intp] | int) -> Hashes:
        ends = self._sums.take(starts + lengths, mode="clip")
        return (ends - self._sums.take(starts)) * self._undo.take(starts)

    def windows(self, length: int) -> Hashes:
        count = max(0, min(_CHUNK_BYTES, self.size - length + 1))
        hashes = self._sums[length : length + count] - self._sums[:count]
        hashes *= self._undo[:count]
        return hashes


def _hash_each(excerpts: list[bytes], window: int) -> tuple[Hashes, Hashes]:
    """Return the hashes of the excerpts' first `window` bytes, and those of the whole excerpts."""
    heads, wholes = [], []
    step = _CHUNK_BYTES // (2 * window)
    for first in range(0, len(excerpts), step):
        batch = excerpts[first : first + step]
        lengths = np.array(list(map(len, batch)), np.intp)
        starts, chunk = np.cumsum(lengths) - lengths, _Chunk(b"".join(batch))
        heads.append(chunk.spans(starts, window))
        wholes.append(chunk.spans(starts, lengths))
    return np.concatenate(heads), np.concatenate(wholes)


class _Group:
    """Excerpts at least `window` bytes long, and less than twice that."""

    def __init__(self, window: int, excerpts: list[bytes]) -> None:
        self._window = window
        bits = len(excerpts).bit_length() + 5
        self._shift = np.uint64(64 - bits)
        heads, wholes = _hash_each(excerpts, window)
        self.waiting = dict(zip(excerpts, self._slots(wholes).tolist(), strict=True))
        self._wanted = np.zeros(1 << bits, np.int32)
        np.add.at(self._wanted, list(self.waiting.values()), 1)
        by_head = defaultdict(set)
        for slot, excerpt in zip(self._slots(heads).tolist(), excerpts, strict=True):
            by_head[slot].add(len(excerpt))
        # Each head's lengths lie in a row that ends in 0.
        lengths: list[int] = []
        self._rows = np.zeros(1 << bits, np.int32)
        for slot, sizes in by_head.items():
            self._rows[slot] = len(lengths) + 1
            lengths += [*sizes, 0]
        self._lengths = np.array([0, *lengths], np.intp)
        self._is_head = self._rows > 0

    def _slots(self, hashes: Hashes) -> NDArray[np.int64]:
        hashes >>= self._shift
        return hashes.view(np.int64)

    def candidates(self, chunk: _Chunk) -> Iterator[tuple[int, int]]:
        """Yield the start and length of each span whose hash is that of a waiting excerpt."""
        slots = self._slots(chunk.windows(self._window))
        starts = np.flatnonzero(self._is_head.take(slots, mode="wrap"))
        rows = self._rows.take(slots.take(starts))
        while starts.size:
            lengths = self._lengths.take(rows)
            likely = np.flatnonzero(self._wanted.take(self._slots(chunk.spans(starts, lengths))))
            yield from zip(starts[likely].tolist(), lengths[likely].tolist(), strict=True)
            rows += 1
            more = np.flatnonzero(self._lengths.take(rows))
            starts, rows = starts.take(more), rows.take(more)

    def finish(self, excerpt: bytes) -> None:
        self._wanted[self.waiting.pop(excerpt)] -= 1


def scan_by_hash(
    text: bytes, by_window: Mapping[int, list[bytes]], visit: Callable[[bytes, int], bool]
) -> None:
    """Do as `scanning.scan` does, for excerpts that are grouped by their window's size."""
    groups = [_Group(window, excerpts) for window, excerpts in by_window.items()]
    overlap = 2 * max(by_window)
    for offset in range(0, len(text), _CHUNK_BYTES):
        if not (groups := [group for group in groups if group.waiting]):
            return
        data = text[offset : offset + _CHUNK_BYTES + overlap]
        chunk = _Chunk(data)
        for group in groups:
            for start, length in group.candidates(chunk):
                excerpt = data[start : start + length]
                if excerpt in group.waiting and visit(excerpt, offset + start):
                    group.finish(excerpt)
