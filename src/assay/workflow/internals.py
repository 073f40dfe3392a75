"""Every use of Snakemake that goes beyond the documented language of a Snakefile.

Snakemake has no types, and may change any of this in a minor release. So `pyproject.toml` allows
only the tested range, and `tests/workflow/test_internals.py` tries each use for real.
"""

import logging
import os
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from time import time, time_ns
from typing import Any, Protocol

from snakemake.io import IOFile
from snakemake.logging import logger

ROUTINE_EVENTS = ("job_info", "job_started", "job_finished", "progress", "resources_info")
ROUTINE_LINES = (
    "Select jobs",
    "Touching",
    "Removing output",
    "Using shell",
    "Rules claiming",
    "Activating conda",
)
_ROUTINE = re.compile("|".join((*ROUTINE_LINES, r"Job \d+ has been submitted", "Submitted job")))


class Wildcards(Protocol):
    """The wildcards of a job, which Snakemake passes to input and resource functions."""

    def __getattr__(self, name: str) -> str: ...


@dataclass(frozen=True)
class Hooks:
    """What the controller does before the first job, and after the last."""

    on_start: Callable[[], None]
    on_success: Callable[[], None]
    on_error: Callable[[], None]


class Snakemake:
    """A typed view of Snakemake's `workflow`. Make it while Assay's Snakefile is being read."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        self._has_hooks = False
        self.is_controller: bool = workflow.is_main_process
        """False in a cluster's job, which reads the Snakefile too."""
        self.is_on_node: bool = workflow.remote_exec
        self.is_dry_run: bool = workflow.output_settings.dryrun
        self.is_verbose: bool = workflow.output_settings.verbose
        self.is_embedded = len(workflow.included_stack) > 1
        """Whether a user's Snakefile includes Assay's, or uses it as a module."""
        self.is_module = not workflow.modifier.is_main_snakefile()
        self.moves_outputs: bool = workflow.modifier.modify_path("a", "output") != "a"
        """Whether the user's `module` has a `prefix`."""
        self.config: dict[str, object] = workflow.config
        self.cores: int = workflow.resource_settings.cores or os.cpu_count() or 1
        self.may_use_cluster = workflow.resource_settings.nodes is not None
        methods = workflow.deployment_settings.deployment_method
        self.uses_conda = any(method.name == "CONDA" for method in methods)
        limit = workflow.global_resources.get("mem_mb").value
        self.memory_limit_mb: int | None = limit if isinstance(limit, int) else None
        """The N of `--resources mem_mb=N`."""

    @property
    def uses_cluster(self) -> bool:
        """Whether jobs go to other machines. This is known only after the Snakefile is read."""
        return bool(self._workflow.non_local_exec)

    @property
    def possible_targets(self) -> set[str]:
        """The words of the command line, since a Snakefile is told nothing of its targets."""
        return set(sys.argv[1:]) - {""}

    @property
    def makes_report(self) -> bool:
        return "--report" in sys.argv

    def add_hooks(self, hooks: Hooks) -> bool:
        """Run these before the user's own hooks. Return False if they were added already.

        A Snakefile has one `onstart:`, which a user's would replace, and a module's is ignored. So
        call this from an input function, when every Snakefile has been read.
        """
        if self._has_hooks:
            return False
        self._has_hooks = True
        workflow = self._workflow
        workflow._onstart = _chain(hooks.on_start, workflow._onstart)
        workflow._onsuccess = _chain(hooks.on_success, workflow._onsuccess)
        workflow._onerror = _chain(hooks.on_error, workflow._onerror)
        return True

    def rerun_by_mtime_alone(self, outputs: Iterable[str]) -> None:
        """Have Snakemake forget the inputs and commands that made these files.

        Those change once blocks have finished, and so would rebuild results that are current.
        Assay's profile turns that trigger off, but a user's Snakefile does not get the profile.
        """
        if {trigger.name for trigger in self._workflow.rerun_triggers} != {"MTIME"}:
            for output in outputs:
                self._workflow.persistence.cleanup_metadata(IOFile(output))


def force_rebuild(stamp: Path, output: Path) -> None:
    """Make `stamp` newer than `output`, so that the rule which has both runs again.

    Only mtime triggers a rerun with no metadata and under any flag.
    """
    stamp.write_text(str(time_ns()))  # Snakemake overlooks a newer input with the same checksum.
    if output.exists() and output.stat().st_mtime >= stamp.stat().st_mtime:
        os.utime(output, (time() - 60,) * 2)


def filter_console(keep: Callable[[logging.LogRecord], bool]) -> None:
    """Filter what Snakemake prints on the terminal. Its log file still gets every line."""
    for handler in logger.handlers:
        if handler.name == "DefaultStreamHandler":
            handler.addFilter(keep)


def is_routine(line: logging.LogRecord) -> bool:
    """Tell whether a line of Snakemake's only says that a job is starting or has finished."""
    return getattr(line, "event", None) in ROUTINE_EVENTS or bool(_ROUTINE.match(str(line.msg)))


def _chain(ours: Callable[[], None], theirs: Callable[[object], None]) -> Callable[[object], None]:
    def hook(log: object) -> None:
        ours()
        theirs(log)

    return hook
