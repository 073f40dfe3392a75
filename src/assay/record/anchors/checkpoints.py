"""Signs and verifies checkpoints: C2SP signed notes over the RFC 6962 root of the ledger's lines.

A checkpoint's size is the number of entries that it covers, and is also its file's name.
"""

import base64
import hashlib
import re
from collections.abc import Collection, Iterable
from itertools import islice
from pathlib import Path
from weakref import WeakKeyDictionary

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from assay.common.files import write_atomically
from assay.common.terminal import say
from assay.record.blobs import damaged
from assay.record.entries import Rekey
from assay.record.store import Record
from assay.study.layout import Study
from assay.study.secrets import SIGNING_KEY, ensure_secret

MAX_BYTES = 65_536
"""The limit on a checkpoint or a stamp. Honest ones are far smaller."""

_ED25519 = b"\x01"
_SIZE = re.compile(r"[1-9][0-9]{0,17}")
_ROOTS: WeakKeyDictionary[Record, dict[int, bytes]] = WeakKeyDictionary()
"""Each record's Merkle roots, by size. A ledger only grows, so none is worked out twice."""


def merkle_roots(leaves: Iterable[bytes], sizes: Collection[int]) -> dict[int, bytes]:
    """Return the root over the first n leaves for each n in `sizes`, in one pass."""
    sha256 = hashlib.sha256
    level = [sha256(b"\x00" + leaf).digest() for leaf in islice(leaves, max(sizes, default=0))]
    roots: dict[int, bytes] = {}
    height = 0
    while level:
        # Each set bit of a size is a full subtree, which lies left of those of the lower bits.
        for size in sizes:
            if size >> height & 1:
                peak = level[(size >> height) - 1]
                roots[size] = (
                    sha256(b"\x01" + peak + roots[size]).digest() if size in roots else peak
                )
        pairs = zip(level[::2], level[1::2], strict=False)
        level = [sha256(b"\x01" + left + right).digest() for left, right in pairs]
        height += 1
    return roots | {0: sha256().digest()}


def verifier_key(study: Study, plan_hash: str) -> str:
    """Return the public half of the study's key. Its name is the origin of every checkpoint."""
    origin = f"assay/{study.name}/{plan_hash[:16]}"
    key = _ED25519 + _private_key(study).public_key().public_bytes_raw()
    key_id = hashlib.sha256(origin.encode() + b"\n" + key).hexdigest()[:8]
    return f"{origin}+{key_id}+{base64.b64encode(key).decode()}"


def sign_note(study: Study, verifier: str, text: bytes) -> bytes:
    name, key_id, _ = verifier.split("+", 2)
    signature = bytes.fromhex(key_id) + _private_key(study).sign(text)
    return text + f"\n\N{EM DASH} {name} {base64.b64encode(signature).decode()}\n".encode()


def open_note(note: bytes, verifier: str) -> bytes | None:
    """Return a note's text if this key signed it, and otherwise None."""
    name, _, rest = verifier.partition("+")
    key_id, _, key = rest.partition("+")
    text, _, signatures = note.rpartition(b"\n\n")
    start = f"\N{EM DASH} {name} ".encode()
    for line in signatures.split(b"\n")[:-1]:
        try:
            signature = base64.b64decode(line.removeprefix(start), validate=True)
            if line == start + base64.b64encode(signature) and signature[:4].hex() == key_id:
                public = Ed25519PublicKey.from_public_bytes(base64.b64decode(key)[1:])
                public.verify(signature[4:], text + b"\n")
                return text + b"\n"
        except (InvalidSignature, ValueError):
            continue
    return None


def checkpoint_folder(record: Record) -> Path:
    return record.study.record / "checkpoints"


def checkpoint_paths(record: Record) -> list[Path]:
    """Return the paths of the record's checkpoints, oldest first."""
    paths = (path for path in checkpoint_folder(record).glob("*") if _SIZE.fullmatch(path.name))
    return sorted(paths, key=lambda path: int(path.name))


def read_small(record: Record, path: Path) -> bytes:
    """Read a checkpoint or a stamp, and refuse one that is over the limit."""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise damaged(f"{record.study.show(path)} is not a file of at most {MAX_BYTES:,} bytes")
    return path.read_bytes()


def is_signed(record: Record) -> bool:
    return head_checkpoint(record).exists()


def sign_head(record: Record) -> Path:
    """Sign a checkpoint of the whole ledger, after a `rekey` entry if the key has changed."""
    with record.ledger.writing() as state:
        if not is_signed(record):
            verifier = verifier_key(record.study, state.plans[0].sha256)
            if verifier != key_at(record, record.ledger.size):
                record.ledger.append(Rekey(verifier))
                say(
                    f"The key that last signed this record is not here, so {verifier} signs it "
                    "now. Readers who hold only the earlier key will refuse it, until that key "
                    "signs a later amendment."
                )
            size = record.ledger.size
            text = _checkpoint_texts(record, {size})[size]
            note = sign_note(record.study, verifier, text)
            write_atomically(head_checkpoint(record), note, durable=True)
        return head_checkpoint(record)


def verify_own_checkpoints(record: Record) -> list[int]:
    """Verify the checkpoints in the record's folder. Return their sizes, smallest first."""
    paths = {record.study.show(path): path for path in checkpoint_paths(record)}
    notes = {place: read_small(record, path) for place, path in paths.items()}
    sizes = verify_checkpoints(record, notes)
    for place, size in sizes.items():
        if size != int(paths[place].name):
            raise damaged(f"{place} is the checkpoint of {size} entries, under another name")
    return list(sizes.values())


def verify_checkpoints(record: Record, notes: dict[str, bytes]) -> dict[str, int]:
    """Check that each note is a signed prefix of this ledger, and return the size of each.

    The notes are keyed by where they were found, which an error names.
    """
    record.ledger.refresh()
    ledger = record.study.show(record.ledger.path)
    sizes = {}
    for place, note in notes.items():
        size = b"".join(note.split(b"\n")[1:2])
        if not size.isdigit() or len(size) > 18 or int(size) == 0:
            raise damaged(f"{place} is not a checkpoint")
        sizes[place] = int(size)
        if sizes[place] > record.ledger.size:
            raise damaged(
                f"{place} covers {int(size)} entries, but {ledger} has {record.ledger.size}: "
                "it is an older copy, or was cut short"
            )
    texts = _checkpoint_texts(record, set(sizes.values()))
    for place, size_covered in sizes.items():
        if open_note(notes[place], key_at(record, size_covered)) != texts[size_covered]:
            raise damaged(f"{place} is not a signed checkpoint of {ledger}")
    return sizes


def known_roots(record: Record) -> dict[int, bytes]:
    """Return this record's cache of Merkle roots, which the caller may add to."""
    return _ROOTS.setdefault(record, {})


def ledger_roots(record: Record, sizes: set[int]) -> dict[int, bytes]:
    """Return the ledger's Merkle roots by size, with at least these sizes."""
    roots = known_roots(record)
    if unknown := sizes - roots.keys():
        with record.ledger.path.open("rb", buffering=1 << 20) as lines:
            roots |= merkle_roots(lines, unknown)
    return roots


def _checkpoint_texts(record: Record, sizes: set[int]) -> dict[int, bytes]:
    if not sizes:
        return {}
    origin = record.state.signing_keys[0].partition("+")[0]
    roots = ledger_roots(record, sizes)
    return {
        size: f"{origin}\n{size}\n{base64.b64encode(roots[size]).decode()}\n".encode()
        for size in sizes
    }


def key_at(record: Record, size: int) -> str:
    """Return the verifier key that must sign a checkpoint of this size."""
    keys = record.state.signing_keys
    return keys[max(seq for seq in keys if seq < size)]


def _private_key(study: Study) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(ensure_secret(study, SIGNING_KEY))


def head_checkpoint(record: Record) -> Path:
    return checkpoint_folder(record) / str(record.ledger.size)
