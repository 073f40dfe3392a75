"""A study as Python sees it. Only `Study.run` can spend money or change the record."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from assay.api.running import run_workflow
from assay.api.transcripts import read_messages
from assay.errors import AssayError, Halted, IntegrityError, NotFound, Unfinished
from assay.gateway.dialects.messages import Message
from assay.lifecycle.status import Status, read_status
from assay.lifecycle.validation import StudyState, load_study, validate_study
from assay.record.audit import audit
from assay.record.integrity import is_anchored
from assay.record.store import Record
from assay.study.config.reader import Config
from assay.study.keys import Key
from assay.study.yaml.file import suggest
from assay.tables import tables_for
from assay.tables.data.preregistration import planned_design

if TYPE_CHECKING:
    import pandas as pd


def open(directory: str | os.PathLike[str] = ".") -> Study:
    """Open the study in a folder. It raises `ConfigError` unless that holds a valid config."""
    return Study(Config(Path(directory).expanduser().resolve()).study.root)


@dataclass(frozen=True)
class Study:
    """A study's folder. Make one with `assay.open`.

    Each method reads the folder afresh and verifies the record, so nothing that it returns is
    stale. Any of them raises `IntegrityError` if the record does not check out, and `ConfigError`
    if a file of the study is invalid.
    """

    root: Path

    def status(self) -> Status:
        """Return the study's progress, spending and failures so far. It never holds a score."""
        return read_status(load_study(self.root))

    def runs(self) -> pd.DataFrame:
        """Return the table `runs` at any stage, with each run's `key` as its first column.

        It has one row for each attempt that has ended. `verdict`, `score` and `counted` are
        missing until the study is finished. It raises `Unfinished` if no plan is frozen yet.
        """
        import pandas as pd

        from assay.tables.frames import compute_frame

        study_state = load_study(self.root)
        if not study_state.record.frozen:
            raise Unfinished(f"Study {study_state.record.study.name} has no runs yet.")
        finished = _is_finished(study_state)
        if finished:
            audit(study_state.record)
        runs = compute_frame(study_state.record, "runs")
        if not finished:
            for column in ("verdict", "score", "counted"):
                runs[column] = pd.Series(index=runs.index, dtype=runs[column].dtype)
        runs.insert(0, "key", _keys(runs))
        return runs

    def tables(self) -> list[str]:
        """Return the names of the tables that this study has."""
        return _table_names(load_study(self.root))

    def table(self, name: str) -> pd.DataFrame:
        """Return a table, computed from the record. A value that is unknown is missing, never 0.

        It raises `NotFound` for a name that is not in `tables()`, and `Unfinished` until the study
        is sealed, graded and witnessed. It buys nothing, and does not write to results/.
        """
        from assay.tables.frames import compute_frame

        study_state = validate_study(self.root)
        if name not in (names := _table_names(study_state)):
            raise NotFound(f"The study has no table {name!r}; {suggest(name, names)}")
        if not _is_finished(study_state):
            raise Unfinished(
                f"Study {study_state.record.study.name} has no tables until it is sealed, graded "
                f"and witnessed. It has {len(study_state.to_run)} block(s) left to run. "
                "Call run() or use `assay run` to finish it; status() and runs() work now."
            )
        audit(study_state.record)
        return compute_frame(study_state.record, name)

    def transcript(self, key: str, *, attempt: int | None = None) -> list[Message]:
        """Return a run's conversation with its model, at any stage of the study.

        `key` is PHASE/TASK/CELL/REPEAT. As for `assay void`, it may be cut short or hold shell
        patterns, but it must match just one run. `attempt` counts from 1, and defaults to the
        last that has ended. It raises `NotFound` if there is no such run or transcript.
        """
        return read_messages(load_study(self.root).record, key, attempt)

    def run(self, *arguments: str, cores: int | None = None, quiet: bool = False) -> Status:
        """Run the study as `assay run` does, wait for it, and return its status. This spends money.

        `arguments` are that command's targets and flags. Progress goes to standard error unless
        `quiet` is set. Ctrl-C or a notebook's interrupt stops the study, and keeps its finished
        runs. It then raises KeyboardInterrupt, or `Interrupted` in any thread but the main one.
        It raises `Halted` at the stop-loss, and `AssayError` for any other failure.
        """
        flags = () if cores is None else (f"--cores={cores}",)
        earlier_invocation = self._latest_invocation()
        failure = run_workflow(self.root, (*arguments, *flags), quiet=quiet)
        # If the gate stopped the run, it raises the same error here, with its own class.
        status = read_status(validate_study(self.root))
        if failure is None:
            return status
        halted_now = status.halt and self._latest_invocation() != earlier_invocation
        raise Halted(failure) if halted_now else AssayError(failure)

    def _latest_invocation(self) -> int | None:
        try:
            return Record(Config(self.root).study).state.invocation_seq
        except IntegrityError:  # `assay run` may be able to restore the ledger.
            return None


def _is_finished(study_state: StudyState) -> bool:
    return study_state.complete and is_anchored(study_state.record)


def _table_names(study_state: StudyState) -> list[str]:
    """List the tables of today's design, and those that the preregistered one promised."""
    designs = [study_state.declaration.design]
    if study_state.committed and (planned := planned_design(study_state.record)):
        designs.append(planned)
    return tables_for(*designs)


def _keys(runs: pd.DataFrame) -> pd.Series[str]:
    import pandas as pd

    # An imported evidence run names its decomposition, and no part.
    parts = runs["part"].fillna("")
    parts = parts.where(parts != "", runs["decomposition"].fillna(""))
    places = zip(runs["phase"], runs["task"], runs["cell"], runs["repeat"], parts, strict=True)
    return pd.Series([str(Key(*place)) for place in places], index=runs.index, dtype="string")
