"""Keeps a digest of each result that Assay wrote, so that one edited by hand is rebuilt.

These receipts guard against a slip. `assay verify` guards against an author who forges them too.
"""

from contextlib import suppress
from pathlib import Path

from assay.common.files import remove_tree, sha256, write_atomically
from assay.common.terminal import say
from assay.study.digests import Digests
from assay.study.layout import Study
from assay.tables import FORMATS, TABLES
from assay.tables.output.report_files import FIGURES, REPORT

_OTHERS = (
    "results/plan.json",
    "results/preregistration.md",
    "results/costs/calls.csv",
    "results/costs/attempts.json",
    REPORT,
    *FIGURES,
)
_NAMED = 3


def write_result(study: Study, name: str, content: bytes) -> None:
    """Write a result at `name`, a path from the study's folder, with its receipt.

    The receipt is written first, since another job may check the file as soon as it exists.
    """
    receipt = _receipt(study, name, sha256(content))
    receipt.parent.mkdir(exist_ok=True)
    receipt.touch()
    write_atomically(study.root / name, content)


def altered_results(study: Study) -> list[str]:
    """Return the results whose contents have no receipt."""
    found = _digests(study, _cache(study))
    return [name for name, digest in found.items() if not _receipt(study, name, digest).exists()]


def forget_results(study: Study) -> None:
    """Delete the receipts before a rebuild, and name any result that was edited."""
    if _folder(study).exists() and (altered := altered_results(study)):
        more = f" and {len(altered) - _NAMED} more" if len(altered) > _NAMED else ""
        say(f"Not as Assay wrote it: {', '.join(altered[:_NAMED])}{more}. Rebuilding results/.")
    remove_tree(_folder(study))


def remember_digests(study: Study) -> None:
    """Cache the results' digests.

    Only a study's own invocations do this, since reading another study must not change it.
    """
    _digests(study, cache := _cache(study))
    cache.save()


def _cache(study: Study) -> Digests:
    return Digests(study.cache / "results.json")


def _digests(study: Study, cache: Digests) -> dict[str, str]:
    tables = (f"results/tables/{name}.{suffix}" for name in TABLES for suffix in FORMATS)
    found = {}
    for name in (*tables, *_OTHERS):
        with suppress(FileNotFoundError):
            found[name] = cache.of(study.root / name)
    return found


def _receipt(study: Study, name: str, digest: str) -> Path:
    return _folder(study) / f"{name.rpartition('/')[2]}.{digest}"


def _folder(study: Study) -> Path:
    return study.cache / "written"
