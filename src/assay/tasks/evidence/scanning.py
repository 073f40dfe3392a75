"""Finds many excerpts in one document, in one pass where a search for each would be slow."""

from collections import defaultdict
from collections.abc import Callable, Collection

Visit = Callable[[bytes, int], bool]
"""It is called with an excerpt and where it starts, and returns True if it needs no later place."""

_FEW_EXCERPTS = 24
_FEW_BYTES = 32_000


def scan(text: bytes, excerpts: Collection[bytes], visit: Visit) -> None:
    """Visits each excerpt's places from first to last. No excerpt may be empty."""
    if len(excerpts) > _FEW_EXCERPTS and len(text) > _FEW_BYTES:
        from assay.tasks.evidence.rolling import scan_by_hash  # NumPy is slow to import

        by_window = defaultdict(list)
        for excerpt in excerpts:
            by_window[1 << len(excerpt).bit_length() - 1].append(excerpt)
        scan_by_hash(text, by_window, visit)
        return
    for excerpt in excerpts:
        start = text.find(excerpt)
        while start >= 0 and not visit(excerpt, start):
            start = text.find(excerpt, start + 1)
