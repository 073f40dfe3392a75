"""Remembers what the key last signed, beside the key and so outside the record.

A crash leaves entries that no checkpoint covers, and the next command signs them. Without this it
would also sign entries that someone had edited, and whose checkpoints they had deleted.
"""

from contextlib import suppress
from pathlib import Path

from assay.common.files import write_atomically
from assay.errors import IntegrityError
from assay.record.anchors.checkpoints import ledger_roots, sign_head
from assay.record.store import Record
from assay.study.layout import Study


def sign_onward(record: Record) -> Path:
    """Sign the head, if it extends all that was signed here before."""
    with record.ledger.writing():
        require_extension(record)
        checkpoint = sign_head(record)
        with suppress(OSError):  # The secrets may be mounted read-only.
            if record.study.secrets.exists():
                summary = _summary(record, int(checkpoint.name))
                write_atomically(_path(record.study), summary, durable=True)
    return checkpoint


def require_extension(record: Record) -> None:
    """Raise unless the ledger extends what the key last signed here."""
    path = _path(record.study)
    if not path.exists():
        return
    last = path.read_bytes()
    record.ledger.refresh()
    size = last.partition(b" ")[0]
    if not (size.isdigit() and int(size) <= record.ledger.size) or last != _summary(
        record, int(size)
    ):
        show = record.study.show
        raise IntegrityError(
            f"Integrity check failed: {show(record.ledger.path)} does not extend what its key last "
            "signed here. Restore the record from its latest copy. If only an older one is left, "
            f"delete {show(path)}: the runs that it lacks are then bought again."
        )


def forget(study: Study) -> None:
    """Forget what was signed, so that a new record can begin under an old name."""
    if _path(study).exists():
        _path(study).unlink()


def _summary(record: Record, size: int) -> bytes:
    root = ledger_roots(record, {size, record.ledger.size})[size]
    return f"{size} {root.hex()}\n".encode()


def _path(study: Study) -> Path:
    return study.secrets / "last-signed"
