"""Tasks: load, stage, collect a patch, grade."""

from functools import cache
from pkgutil import resolve_name
from typing import Any

from assay.tasks.kind import Kind

# By name, so that a worker imports only the one that it uses.
KINDS = {
    "repository": "assay.tasks.repository.kind:RepositoryKind",
    "release": "assay.tasks.release.kind:ReleaseKind",
    "evidence": "assay.tasks.evidence.kind:EvidenceKind",
}
FORMATS = {
    "swebench": "assay.tasks.swebench.kind:SwebenchFormat",
    "harbor": "assay.tasks.harbor.kind:HarborFormat",
    "kattis": "assay.tasks.kattis.kind:KattisFormat",
}
"""Other tools' tasks."""


@cache
def load_kind(name: str) -> Kind[Any]:
    kind: Kind[Any] = resolve_name(KINDS[name])()
    return kind
