"""A stop-loss that is lowered in the config takes effect while the study runs."""

from decimal import Decimal
from functools import lru_cache

import msgspec
from msgspec.structs import replace

from assay.common.terminal import say
from assay.costs.prices import dollars
from assay.errors import AssayError
from assay.record.entries import Invocation
from assay.record.store import Record
from assay.study.layout import CONFIG, Study
from assay.study.yaml.file import YamlFile

_SCHEMA = {
    "type": "object",
    "properties": {
        "study": {"type": "string"},
        "limits": {"type": "object", "properties": {"stop_loss_usd": {"type": "number"}}},
    },
}
"""This checks only what is read here, so that it accepts a zero, and a mistake elsewhere."""


def follow_config(record: Record) -> None:
    """Logs the invocation again with a lowered stop-loss, so that every worker sees it."""
    if (declared := declared_stop_loss(record.study)) is None or not _is_lower(declared, record):
        return
    with record.ledger.writing() as state:
        if not _is_lower(declared, record):  # Another worker was first.
            return
        latest = next(
            each.body for each in reversed(state.events) if isinstance(each.body, Invocation)
        )
        operations = replace(record.operations, stop_loss_usd=declared)
        blob = record.blobs.put("operations", msgspec.json.encode(operations))
        record.ledger.append(replace(latest, stop_loss_usd=declared), blob)
    say(f"{CONFIG} has changed. The stop-loss is now {dollars(declared)}.")


def declared_stop_loss(study: Study) -> Decimal | None:
    """Returns the config's stop-loss, or None if it has none or is half edited."""
    try:
        status = (study.root / CONFIG).stat()
    except OSError:
        return None
    return _read(study, (status.st_ino, status.st_size, status.st_ctime_ns))


@lru_cache(maxsize=1)
def _read(study: Study, version: object) -> Decimal | None:
    try:
        values = YamlFile(study.root / CONFIG, CONFIG).read(_SCHEMA)
    except (AssayError, OSError):
        return None
    usd = values.get("limits", {}).get("stop_loss_usd")
    is_valid = values.get("study") == study.name and usd is not None and usd >= 0
    return Decimal(str(usd)) if is_valid else None


def _is_lower(usd: Decimal, record: Record) -> bool:
    logged = record.operations.stop_loss_usd
    return logged is not None and usd < logged
