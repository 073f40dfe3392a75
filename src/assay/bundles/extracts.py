"""`extracts.json` holds the numbers that tables need from private blobs, and none of their text.

It is the same whatever a bundle includes. Add fields with defaults; never rename one.
"""

from collections.abc import Iterator

from msgspec import Raw, Struct
from msgspec.structs import replace

from assay.bundles.manifest import Digest
from assay.costs.calls import Call, read_calls, total_spend
from assay.errors import AssayError
from assay.record.blobs import Blobs
from assay.record.entries import Blob, blob_of
from assay.record.facts import Attempt
from assay.record.store import Record
from assay.tables.data.repricing import had_login

EXTRACTS = "extracts.json"


class Extracts(Struct, frozen=True):
    """The content of `extracts.json`."""

    calls: dict[Digest, list[Call]] = {}
    """Maps each `calls` blob in which an agent could have put words to its calls without them."""
    numbers: dict[str, Raw] = {}
    """Each key is a topic and a digest of the blobs that the numbers come from."""


def extract_calls(record: Record) -> dict[str, list[Call]]:
    """Work out `Extracts.calls` from the author's whole record."""
    found = {}
    for attempt, blob in _with_calls(record):
        calls = read_calls(record.blobs.get(blob))
        if (plain := _without_words(record, attempt, calls)) != calls:
            found[blob.sha256] = plain
    return found


def check_calls(record: Record, extracts: Extracts, originals: Blobs | None) -> None:
    """Check extracted calls against the ledger's sums, and against the blobs if those are open."""
    left = set(extracts.calls)
    for attempt, blob in _with_calls(record) if left else ():
        if (calls := extracts.calls.get(blob.sha256)) is None or not attempt.finish:
            continue
        left.discard(blob.sha256)
        spend, stated = total_spend(calls, record.plan.prices), attempt.finish.spend
        same = (spend.calls, spend.usage) == (stated.calls, stated.usage)
        if originals:
            same &= calls == _without_words(record, attempt, read_calls(originals.get(blob)))
        if not same:
            raise AssayError(f"{EXTRACTS} misstates the calls of ledger entry {attempt.seq}.")
    if left:
        raise AssayError(f"{EXTRACTS} holds calls that no attempt made.")


def _with_calls(record: Record) -> Iterator[tuple[Attempt, Blob]]:
    for attempt in record.state.attempts.values():
        if blob := blob_of(attempt.files, "calls"):
            yield attempt, blob


def _without_words(record: Record, attempt: Attempt, calls: list[Call]) -> list[Call]:
    """Remove what an agent chose: a refused model's name, and names from a login's own logs."""
    if had_login(record, attempt):
        calls = [replace(call, served_model=None, credential=None) for call in calls]
    return [replace(it, refused_model="withheld") if it.refused_model else it for it in calls]
