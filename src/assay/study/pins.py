"""Digests of Assay's own code, by what it can affect.

A folder is covered whole but for the files that are named, so a new file is pinned by default.
Every file of the package is in some pin, or else is exempt by name.
"""

import os
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from msgspec import Struct

from assay.files import fingerprint, sha256

PACKAGE = Path(__file__).parents[1]

ANALYSIS_REVISION = 1
"""Raised when a release changes a figure or a column. `bundles/revisions.py` says how."""

# These start jobs, talk to the user, or make a study's inputs, which the plan commits to.
_OUTSIDE = """
    __init__.py py.typed console.py dag.py terminal.py cli/* interop/* mining/* workflow/*
"""
# These make the plan, which has its own hash, or keep bytes safe without reading their meaning.
_NO_PIN = """
    study/*config.py study/schemas/* study/yaml_file.py study/template.py study/pins.py
    study/digests.py study/layout.py study/anchors.py record/ledger.py record/blobs.py
    record/inherited.py record/integrity.py record/checkpoints.py record/signer.py
    record/witness.py record/remote.py record/authority.py record/stamps.py record/sightings.py
    record/survey.py record/locking.py record/protocol.py
    runs/anchoring.py runs/status.py runs/overview.py runs/projection.py
"""
_GRADING_ONLY = """
    runs/scoring.py runs/marking.py runs/qualifying.py tasks/junit.py tasks/plant*.py
    tasks/qualification.py tasks/evidence/metric.py tasks/evidence/marks.py
    tasks/verdicts.py tasks/reruns.py tasks/gold_tests.py tasks/report_files.py
"""
_ANALYSIS_ONLY = """
    study/analysis.py study/accounting.py costs/billing.py costs/components.py
    costs/price_tables.py record/trust.py record/timeline.py record/history.py
"""
_COVERS = {
    "execution": """runs/* gateway/* harnesses/* sandboxes/* tasks/* costs/* record/* study/*
        git.py files.py""",
    "grading": f"""{_GRADING_ONLY} tasks/* sandboxes/* git.py files.py record/outputs.py
        study/plan.py study/parts.py study/tasks.py study/environments.py""",
    "analysis": """tables/* stats/* costs/* record/* study/* gateway/conversation.py
        gateway/events.py gateway/transcript.py bundles/* tasks/evidence/marks.py
        tasks/evidence/stored.py errors.py files.py""",
}
_LEAVES = {
    "execution": f"{_NO_PIN} {_GRADING_ONLY} {_ANALYSIS_ONLY}",
    "grading": "",
    "analysis": f"{_NO_PIN} study/providers.py study/logins.py study/setup_files.py",
}


class Pins(Struct, frozen=True):
    execution: str
    grading: str
    analysis: str
    version: str = ""
    """Of Assay. Empty where 0.2.0 or an earlier one wrote it."""
    revision: int = 0
    """Of the analysis. It is 0 up to 0.3.0."""


def pinned_files(pin: str) -> list[str]:
    """By their paths in the package."""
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
