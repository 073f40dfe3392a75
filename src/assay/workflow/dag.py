"""What the Snakefile needs to know. Making a Dag is the gate: it runs on every invocation."""

import os
import shlex
import sys
import time
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from assay.common.hand_over import ADDRESS
from assay.common.launch import collect_seldom
from assay.errors import AssayError, printable
from assay.execution.copies import ask_before_buying_again
from assay.execution.jobs import INTERRUPTED, take_turn
from assay.lifecycle.validation import StudyState, validate_study
from assay.messages.plan import describe_plan
from assay.record.backup import Backup, Displaced
from assay.record.cache import cache_record
from assay.record.integrity import is_anchored
from assay.study.config.reader import Config
from assay.study.keys import MAIN, Block
from assay.study.layout import CONFIG, POOLS, PROVENANCE
from assay.study.parts import SYNTHESIS
from assay.study.phases import Phase
from assay.study.pins import current_pins
from assay.tables import FORMATS, tables_for
from assay.tables.data.preregistration import planned_design
from assay.tables.data.repricing import SPEND
from assay.tables.output.calls import CALLS
from assay.tables.output.provenance import PLAN, results_are_current
from assay.tables.output.receipts import remember_digests
from assay.tables.output.report_files import FIGURES, REPORT
from assay.tables.output.run_files import SUFFIXES, keys_with, run_file
from assay.workflow.anchoring import Anchoring
from assay.workflow.console import Console, say_last
from assay.workflow.fork_server import start_fork_server, warm_up
from assay.workflow.placement import Placement

RECEIPTS = ".assay/receipts"
"""Empty files that order the jobs. The work itself is in the record, which is no rule's output."""


def _literal(word: str) -> str:
    """Safe from both the shell and Snakemake's formatting."""
    return shlex.quote(word).replace("{", "{{").replace("}", "}}")


class Dag:
    def __init__(self, workflow: Any) -> None:
        self.staleness: list[str] = []
        """An input that is newer than every result, if results must be made again."""
        self.folder_targets: dict[str, list[str]] = {}
        """The files of each folder, under each spelling."""
        self.run_folders: dict[str, str] = {}
        """Likewise the folders of single runs' files, which one job writes at once."""
        self.tables: list[str] = []
        self.tables_at_once = False
        """Tables share most of their work, so one job makes them unless only a few are wanted."""
        self._study_state: StudyState | None = None
        collect_seldom()
        os.environ.pop(ADDRESS, None)  # or a cluster's job would leave its allocation
        self._scripts = Path(workflow.basedir) / "scripts"
        try:
            self._study = Config(Path.cwd()).study
            self.console = Console(self._study, verbose=workflow.output_settings.verbose)
            if workflow.is_main_process:  # a cluster's jobs read the Snakefile too
                self._open(workflow)
            declaration = self._study_state.declaration if self._study_state else None
            self.placement = Placement(workflow, self._study, declaration)
        except (AssayError, OSError) as error:
            sys.exit(printable(str(error)))

    @property
    def table_files(self) -> list[str]:
        return [f"results/tables/{name}.{suffix}" for name in self.tables for suffix in FORMATS]

    @property
    def default_targets(self) -> list[str]:
        """Snakemake's own report shows only targets, so for it the figures are among them."""
        built = "--report" in sys.argv and (self._study.root / REPORT).exists()
        return self._folders["results" if built else "results/tables"]

    def command(self, script: str, *arguments: str) -> str:
        """With `exec`, so that signals reach the worker and not a shell.

        Not one of `params`: to store those, Snakemake imports pandas.
        """
        words = (*self.placement.launcher, str(self._scripts / f"{script}.py"), self._study.name)
        return " ".join(["exec", *map(_literal, words), *arguments])

    def on_start(self) -> None:
        assert self._study_state
        try:
            self.placement.require_locks()
            take_turn(self._study)
            ask_before_buying_again(self._study_state.record, self._study_state.to_run)
        except (AssayError, OSError, KeyboardInterrupt) as error:
            sys.exit(printable(str(error) or INTERRUPTED))
        # Elsewhere than on Linux, system libraries do not survive a fork.
        if sys.platform == "linux" and not self.placement.conda:
            record = self._study_state.record
            current_pins()  # of the code that jobs inherit, whatever is installed later
            start_fork_server(partial(warm_up, record, record.ledger.size))
        self._anchoring = Anchoring(self._study_state.record)
        self.placement.start()
        self.console.on_start()

    def on_success(self) -> None:
        self._anchoring.stop()
        self.placement.finish()
        try:
            self.console.on_success()
        except Displaced as error:
            sys.exit(printable(str(error)))

    def on_error(self) -> None:
        self._anchoring.stop()
        self._anchoring.anchor_new_runs()
        self.placement.finish()
        self.console.on_error(on_cluster=self.placement.on_cluster)

    def run_receipts(self, wildcards: Any) -> list[str]:
        blocks = (block for block in self._priorities if block.phase == wildcards.phase)
        return [f"{RECEIPTS}/run/{block}" for block in blocks]

    def grade_receipts(self, wildcards: Any) -> list[str]:
        blocks = self._study_state.to_grade if self._study_state else []
        return [f"{RECEIPTS}/grade/{block}" for block in blocks if block.phase == wildcards.phase]

    def earlier_scores(self, wildcards: Any) -> list[str]:
        """Phases run one after another. Evidence is only witnessed: no score precedes synthesis."""
        phases = list(self._schedule)
        at = phases.index(wildcards.phase) if wildcards.phase in phases else 0
        step = "witness" if self._synthesizes else "scores"
        return [f"{RECEIPTS}/{step}/{phase}" for phase in phases[:at]]

    def later_witness(self, wildcards: Any) -> list[str]:
        """What a phase's scores wait for, beyond its own witness."""
        return [f"{RECEIPTS}/witness/{SYNTHESIS}"] * self._synthesizes

    def all_scores(self, wildcards: Any) -> list[str]:
        phases = [MAIN] if self._synthesizes else self._schedule
        return [f"{RECEIPTS}/scores/{phase}" for phase in phases]

    def phase_opening(self, wildcards: Any) -> list[str]:
        """What must be done before a phase's first run."""
        pooled = wildcards.phase in self.pooled_phases
        return [f"{POOLS}/{wildcards.phase}.json"] if pooled else self.earlier_scores(wildcards)

    @property
    def pooled_phases(self) -> list[str]:
        """A study that was closed before a lock has no use for it."""
        state = self._study_state.record.state if self._study_state else None
        pooled = [name for name, phase in self._schedule.items() if phase.pool]
        return [name for name in pooled if not (state and state.closed) or name in state.pools]

    def priority(self, wildcards: Any) -> int:
        block = Block(wildcards.phase, wildcards.task, int(wildcards.repeat))
        return self._priorities.get(block, 0)

    def run_file_input(self, wildcards: Any) -> str:
        """A mistyped run would otherwise be found out only after the study had been bought."""
        path = f"results/{wildcards.kind}/{wildcards.key}.{wildcards.suffix}"
        if self._study_state and path not in self._run_files:
            alike = (file for file in self._run_files if file.split("/")[1] == wildcards.kind)
            example = f" One that is: {first}" if (first := min(alike, default=None)) else ""
            sys.exit(f"{path} is not a planned run's file.{example}")
        return PROVENANCE

    def _open(self, workflow: Any) -> None:
        if workflow.config:
            raise AssayError(f"Assay reads its settings from {CONFIG} alone, to freeze them.")
        if not workflow.output_settings.dryrun:
            Backup(self._study).restore()
        study_state = self._study_state = validate_study(self._study.root)
        record = study_state.record
        cache_record(record)
        remember_digests(self._study)
        anchored = record.frozen and is_anchored(record)
        if not (anchored and study_state.complete and results_are_current(record)):
            self._mark_stale()
        planned = planned_design(record) if study_state.committed else None
        self.tables = tables_for(study_state.declaration.design, *filter(None, [planned]))
        # Snakemake tells a Snakefile nothing of its targets, and a folder has many spellings.
        words = set(sys.argv[1:]) - {""}
        for word in {*self._folders, *(f"results/{kind}" for kind in SUFFIXES), *words}:
            self._admit_folder(word)
        none_left = not any((self._study.root / file).exists() for file in self.table_files)
        named = any(os.path.relpath(word).startswith("results/tables/") for word in words)
        self.tables_at_once = bool(self.staleness or none_left) and not named
        if workflow.output_settings.dryrun:
            say_last(describe_plan(study_state))

    def _mark_stale(self) -> None:
        """Through mtime, the one rerun trigger that works with no metadata and under any flag."""
        stamp, plan = self._study.cache / "stale", self._study.root / PLAN
        # Snakemake overlooks a newer input that still reads the same.
        stamp.write_text(str(time.time_ns()))
        if plan.exists() and plan.stat().st_mtime >= stamp.stat().st_mtime:
            os.utime(plan, (time.time() - 60,) * 2)
        self.staleness = [self._study.show(stamp)]

    def _admit_folder(self, spelling: str) -> None:
        path = os.path.relpath(spelling)
        top, kind, *within = (*path.split("/"), "")
        if path in self._folders:
            self.folder_targets[spelling] = self._folders[path]
        elif top == "results" and kind in SUFFIXES and (within == [""] or self._holds_runs(path)):
            self.run_folders[spelling] = path

    def _holds_runs(self, folder: str) -> bool:
        return any(file.startswith(f"{folder}/") for file in self._run_files)

    @property
    def _synthesizes(self) -> bool:
        return bool(self._study_state and self._study_state.declaration.design.synthesizes)

    @property
    def _schedule(self) -> dict[str, Phase]:
        return self._study_state.declaration.design.schedule if self._study_state else {}

    @cached_property
    def _folders(self) -> dict[str, list[str]]:
        return {
            "results": [*self.table_files, REPORT, *FIGURES],
            "results/figures": FIGURES,
            "results/tables": self.table_files,
            "results/costs": [CALLS, SPEND],
            POOLS: [f"{POOLS}/{phase}.json" for phase in self.pooled_phases],
        }

    @cached_property
    def _priorities(self) -> dict[Block, int]:
        blocks = self._study_state.to_run if self._study_state else []
        return {block: len(blocks) - rank for rank, block in enumerate(blocks)}

    @cached_property
    def _run_files(self) -> set[str]:
        assert self._study_state
        design = self._study_state.declaration.design
        return {
            run_file(kind, key)
            for kind in SUFFIXES
            for key in keys_with(kind, design)
            if key.task in design.tasks
        }
