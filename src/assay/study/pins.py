"""Digests of Assay's own code, by what it can affect.

A folder is covered whole but for the files that are named, so a new file is pinned by default.
Every file of the package is in some pin, or else is exempt by name.
"""

import os
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from msgspec import Struct

from assay.common.files import fingerprint, sha256

PACKAGE = Path(__file__).parents[1]

ANALYSIS_REVISION = 1
"""Raised when a release changes a figure or a column. `bundles/revisions.py` says how."""

# These start jobs, talk to the user, or make a study's inputs, which the plan commits to.
_OUTSIDE = """
    __init__.py py.typed common/terminal.py api/* cli/* messages/* interop/* mining/* workflow/*
    shipped/*
"""
# These make the plan, which has its own hash, or keep bytes safe without reading their meaning.
_NO_PIN = """
    study/config/* study/yaml/* study/pins.py study/digests.py study/layout.py study/anchors.py
    record/ledger.py record/blobs.py record/backup.py record/cache.py record/integrity.py
    record/blob_checks.py record/locking.py record/audit.py record/anchors/authority.py
    record/anchors/checkpoints.py record/anchors/checks.py record/anchors/remote.py
    record/anchors/signer.py record/anchors/stamps.py record/anchors/witness.py
    lifecycle/status.py lifecycle/overview.py
"""
_GRADING_ONLY = """
    grading/* execution/grade_block.py lifecycle/qualifying.py
    tasks/evidence/scoring.py tasks/evidence/metric.py tasks/evidence/marks.py
"""
_ANALYSIS_ONLY = """
    study/analysis.py study/accounting.py costs/billing.py costs/components.py
    costs/price_tables.py record/anchors/trust.py record/anchors/timeline.py record/history.py
    lifecycle/reanalysis.py
"""
_IN_A_SANDBOX = "tasks/* workspaces/* environments/* sandboxes/* common/git.py common/files.py"
_COVERS = {
    "execution": f"""{_IN_A_SANDBOX} execution/* lifecycle/* gateway/* harnesses/* costs/* record/*
        study/* common/*""",
    "grading": f"""{_GRADING_ONLY} {_IN_A_SANDBOX} record/outputs.py study/plan.py study/parts.py
        study/tasks.py study/environments.py""",
    "analysis": """tables/* report/* stats/* costs/* record/* study/* gateway/conversation.py
        gateway/dialects/*
        gateway/events.py gateway/transcript.py bundles/* tasks/evidence/marks.py
        tasks/evidence/stored.py errors.py common/files.py lifecycle/reanalysis.py""",
}
_LEAVES = {
    "execution": f"{_NO_PIN} {_GRADING_ONLY} {_ANALYSIS_ONLY} common/terminal.py",
    "grading": "",
    "analysis": f"{_NO_PIN} study/providers.py study/logins.py",
}


class Pins(Struct, frozen=True):
    execution: str
    grading: str
    analysis: str
    version: str = ""
    """The version of Assay. It is empty in the oldest records."""
    revision: int = 0
    """The revision of the analysis. It is 0 up to 0.3.0."""


def pinned_files(pin: str) -> list[str]:
    """Return the files that a pin covers, by their paths in the package."""
    covers, leaves = _COVERS[pin].split(), _LEAVES[pin].split()
    return [
        name
        for name in _sources()
        if any(fnmatchcase(name, each) for each in covers)
        and not any(fnmatchcase(name, each) for each in leaves)
    ]


def unaccounted_files() -> list[str]:
    """The files that no pin covers and that are not exempt. There must be none."""
    pinned, exempt = (
        {name for pin in _COVERS for name in pinned_files(pin)},
        f"{_NO_PIN} {_OUTSIDE}",
    )
    return [
        name
        for name in _sources()
        if name not in pinned and not any(fnmatchcase(name, each) for each in exempt.split())
    ]


@cache
def _sources() -> list[str]:
    found = []
    for folder, folders, files in os.walk(PACKAGE):
        folders[:] = [name for name in folders if name != "__pycache__"]
        within = Path(folder).relative_to(PACKAGE)
        found += [f"{within / name}" for name in files if name[0] != "." and name[-1] != "~"]
    return sorted(found)


@cache
def _digest(pin: str) -> str:
    files = pinned_files(pin)
    return fingerprint({name: sha256((PACKAGE / name).read_bytes()) for name in files})[:16]


def grading_pin() -> str:
    return _digest("grading")


def analysis_pin() -> str:
    return _digest("analysis")


def execution_pin() -> str:
    return _digest("execution")


@cache
def current_pins() -> Pins:
    from importlib.metadata import version  # slow to import

    pins = execution_pin(), grading_pin(), analysis_pin()
    return Pins(*pins, version("agent-assay"), ANALYSIS_REVISION)
