"""Digests of the results that Assay wrote, so that one edited by hand is never up to date.

They guard against a slip. Against an author who forges them too, there is `assay verify`.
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
    """`name` is from the study's folder. The receipt comes first, since other jobs look for it."""
    receipt = _receipt(study, name, sha256(content))
    receipt.parent.mkdir(exist_ok=True)
    receipt.touch()
    write_atomically(study.root / name, content)


def altered_results(study: Study) -> list[str]:
    found = _digests(study, _cache(study))
    return [name for name, digest in found.items() if not _receipt(study, name, digest).exists()]


def forget_results(study: Study) -> None:
    """Before they are built again. Without any receipt, nothing is known to have been edited."""
    if _folder(study).exists() and (altered := altered_results(study)):
        more = f" and {len(altered) - _NAMED} more" * (len(altered) > _NAMED)
        say(f"Not as Assay wrote it: {', '.join(altered[:_NAMED])}{more}. Rebuilding results/.")
    remove_tree(_folder(study))


def remember_digests(study: Study) -> None:
    """Only the study's own invocations do, since to read another's must not change it."""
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
