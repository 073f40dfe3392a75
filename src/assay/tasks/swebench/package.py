"""The official swebench package, fetched by pinned hash and never imported here.

Version 5 dropped the scripts that old records need, and one environment cannot hold two versions.
So each record is judged by the last release that was made for its kind.
"""

import subprocess
import sys
import zipfile
from pathlib import Path

import msgspec
from msgspec import Struct

from assay.common.files import building_once
from assay.errors import printable
from assay.sandboxes.base import SandboxError
from assay.study.tasks import Release
from assay.tasks.downloads import downloads, fetch
from assay.tasks.swebench.records import Instance

_FOR_OLD = Release("4.1.0", "1243776f720047cc9e20a427f7a52b75c13a07abda6154fb60fe77f82ec8af57")
_FOR_NEW = Release("5.0.2", "b7f0416a1e686eca22c2f749b5f816685a202835032f6683080e2b53545bbb62")
_UNIDIFF = Release("0.7.5", "c93bf2265cc1ba2a520e415ab05da587370bc2a3ae9e0414329f54f0c2fc09e8")
_DRIVER = Path(__file__).with_name("driver.py")


class DriverAnswer(Struct, frozen=True):
    """What the driver says: a record's script, or its reading of a log."""

    script: str = ""
    lacks: str = ""
    """What the package would need to run the record, if it cannot."""
    statuses: dict[str, str] = {}
    unmet: frozenset[str] | None = None
    """The required tests that count against the patch, or None if the log shows no results."""


def release_for(record: Instance) -> Release:
    return _FOR_NEW if record.eval_script else _FOR_OLD


def ask(record: Instance, log: str | None = None, seconds: float | None = None) -> DriverAnswer:
    """Ask the official package for a record's script or, given a log, for the results in it."""
    folders = (_unpacked("swebench", release_for(record)), _unpacked("unidiff", _UNIDIFF))
    question = {"record": record} | ({} if log is None else {"log": log})
    try:
        done = subprocess.run(
            [sys.executable, "-I", "-S", "-X", "utf8", _DRIVER, *folders],
            input=msgspec.json.encode(question),
            capture_output=True,
            timeout=seconds,
            start_new_session=True,
        )
    except subprocess.TimeoutExpired:
        return (
            DriverAnswer()
        )  # some parsers take quadratic time, and the patch's code wrote the log
    if done.returncode:
        said = printable(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])
        raise SandboxError(f"The swebench package failed on {record.instance_id}: {said}")
    return msgspec.json.decode(done.stdout, type=DriverAnswer)


def _unpacked(package: str, release: Release) -> Path:
    folder = downloads() / f"{release.sha256}-unpacked"
    with building_once(folder) as draft:
        if draft:
            with zipfile.ZipFile(fetch(package, release, ".whl")) as wheel:
                wheel.extractall(draft)
    return folder
