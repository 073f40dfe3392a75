"""Everything that the rules need to know of a study: their inputs, commands and targets."""

import os
import re
import shlex
import sys
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import ClassVar

from assay.common.hand_over import ADDRESS
from assay.common.launch import collect_seldom
from assay.errors import AssayError, ConfigError, Interrupted, printable
from assay.execution.copies import ask_before_buying_again
from assay.execution.jobs import JOB_LOG, take_turn
from assay.lifecycle.validation import StudyState, validate_study
from assay.messages.plan import describe_plan
from assay.record.backup import Backup, Displaced
from assay.record.cache import cache_record
from assay.record.integrity import is_anchored
from assay.study.config.reader import Config
from assay.study.config.template import WORKFLOW
from assay.study.keys import MAIN, Block
from assay.study.layout import CONFIG, POOLS, PROVENANCE
from assay.study.parts import SYNTHESIS
from assay.study.phases import Phase
from assay.study.pins import current_pins
from assay.study.yaml.file import load_schema
from assay.tables import FORMATS, TABLES, tables_for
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
from assay.workflow.internals import Hooks, Snakemake, Wildcards, force_rebuild
from assay.workflow.placement import Placement

RECEIPTS = ".assay/receipts"
"""Empty files that order the jobs. The work itself is in the record, which is no rule's output."""
PREREGISTRATION = "results/preregistration.md"


class Dag:
    """What the Snakefile knows of the study. Making one is the gate, on every invocation.

    A cluster's job makes one too, but it does not open the record, and sees no blocks or phases.
    """

    block_constraints: ClassVar = {"phase": "[^/]+", "task": "[^/]+", "repeat": r"\d+"}
    table_pattern = "|".join(TABLES)
    run_file_pattern = "|".join(SUFFIXES)
    figures = FIGURES

    def __init__(self, workflow: object) -> None:
        self.folder_targets: dict[str, list[str]] = {}
        """The files of each folder that can be a target, under each spelling of its path."""
        self.run_folders: dict[str, str] = {}
        """The path of each folder of single runs' files, under each spelling."""
        self.tables: list[str] = []
        self.tables_at_once = False
        """Whether one job writes all the tables, as it does unless only a few are wanted."""
        self._stale_stamp: list[str] = []
        self._state: StudyState | None = None
        self._snakemake = Snakemake(workflow)
        collect_seldom()
        os.environ.pop(ADDRESS, None)  # Otherwise a cluster's job would leave its allocation.
        try:
            self._study = Config(Path.cwd()).study
            self._console = Console(self._study, verbose=self._snakemake.is_verbose)
            if self._snakemake.is_controller:
                self._refuse_overrides()
                self._open_study()
            declaration = self._state.declaration if self._state else None
            self.placement = Placement(self._snakemake, self._study, declaration)
        except (AssayError, OSError) as error:
            sys.exit(printable(str(error)))

    # Targets and commands

    @property
    def default_rule(self) -> str:
        """The name of the first rule, which leaves `all` free for a user's own Snakefile."""
        return "assay_all" if self._snakemake.is_embedded else "all"

    @property
    def default_targets(self) -> list[str]:
        """The tables; and under `--report`, which shows only targets, the figures too."""
        has_figures = self._snakemake.makes_report and (self._study.root / REPORT).exists()
        return self._folders["results" if has_figures else "results/tables"]

    @property
    def table_files(self) -> list[str]:
        return [f"results/tables/{name}.{suffix}" for name in self.tables for suffix in FORMATS]

    @property
    def pooled_phase_pattern(self) -> str:
        return "|".join(map(re.escape, self._pooled_phases)) or "(?!)"

    def command(self, script: str, *arguments: str) -> str:
        """Return a rule's shell command. It uses `exec`, so that signals reach the worker.

        The paths are not passed as `params`, because Snakemake imports pandas to store those.
        """
        words = (*self.placement.launcher, f"{WORKFLOW}/scripts/{script}.py", self._study.name)
        return " ".join([f"{JOB_LOG}={{log:q}}", "exec", *map(_quote, words), *arguments])

    # Input and priority functions

    def commit_input(self, wildcards: Wildcards) -> list[str]:
        """Return a file that is newer than every result, if the results must be made again.

        Every other rule depends on `commit`, so this is where Assay joins an invocation. One that
        builds only a user's unrelated files does not wait for the study, or report on it.
        """
        hooks = Hooks(self._on_start, self._on_success, self._on_error)
        if self._state and self._snakemake.add_hooks(hooks):
            self._snakemake.rerun_by_mtime_alone(self._lasting_outputs())
        return self._stale_stamp

    def run_receipts(self, wildcards: Wildcards) -> list[str]:
        blocks = (block for block in self._priorities if block.phase == wildcards.phase)
        return [f"{RECEIPTS}/run/{block}" for block in blocks]

    def grade_receipts(self, wildcards: Wildcards) -> list[str]:
        blocks = self._state.to_grade if self._state else []
        return [f"{RECEIPTS}/grade/{block}" for block in blocks if block.phase == wildcards.phase]

    def earlier_scores(self, wildcards: Wildcards) -> list[str]:
        """Return the last receipt of each earlier phase, since phases run one after another.

        A synthesis waits only for the witness, because no score may precede it.
        """
        phases = list(self._schedule)
        position = phases.index(wildcards.phase) if wildcards.phase in phases else 0
        step = "witness" if self._synthesizes else "scores"
        return [f"{RECEIPTS}/{step}/{phase}" for phase in phases[:position]]

    @property
    def later_witness(self) -> list[str]:
        """The witness of the synthesis, if there is one. Every score waits for it."""
        return [f"{RECEIPTS}/witness/{SYNTHESIS}"] if self._synthesizes else []

    def all_scores(self, wildcards: Wildcards) -> list[str]:
        phases = [MAIN] if self._synthesizes else self._schedule
        return [f"{RECEIPTS}/scores/{phase}" for phase in phases]

    @property
    def phase_opening(self) -> Callable[[Wildcards], list[str]] | list[str]:
        """What must be done before a phase's first run.

        A lone phase waits for nothing, and a large DAG is quicker to build with no function.
        """

        def inputs(wildcards: Wildcards) -> list[str]:
            pooled = wildcards.phase in self._pooled_phases
            return [f"{POOLS}/{wildcards.phase}.json"] if pooled else self.earlier_scores(wildcards)

        return inputs if len(self._schedule) > 1 else []

    def priority(self, wildcards: Wildcards) -> int:
        block = Block(wildcards.phase, wildcards.task, int(wildcards.repeat))
        return self._priorities.get(block, 0)

    def run_file_input(self, wildcards: Wildcards) -> str:
        """Refuse a mistyped run now, and not after the study has been bought."""
        path = f"results/{wildcards.kind}/{wildcards.key}.{wildcards.suffix}"
        if self._state and path not in self._run_files:
            alike = (file for file in self._run_files if file.split("/")[1] == wildcards.kind)
            example = f" One that is: {first}" if (first := min(alike, default=None)) else ""
            sys.exit(f"{path} is not a planned run's file.{example}")
        return PROVENANCE

    # The gate

    def _refuse_overrides(self) -> None:
        """Refuse settings that would otherwise be ignored. A user's own config is none of ours."""
        snakemake = self._snakemake
        refusal = f"Assay reads its settings from {CONFIG} alone, to freeze them."
        if snakemake.config and not snakemake.is_embedded:
            raise ConfigError(refusal)
        settings = snakemake.config.keys() & load_schema("config")["properties"].keys()
        if settings and snakemake.is_module:
            raise ConfigError(f"{refusal} Leave {min(settings)!r} out of the module's `config`.")
        if snakemake.moves_outputs:
            raise ConfigError(
                "Assay writes to results/ in the study's folder. Remove the `prefix`."
            )

    def _open_study(self) -> None:
        if not self._snakemake.is_dry_run:
            Backup(self._study).restore()
        state = self._state = validate_study(self._study.root)
        record = state.record
        cache_record(record)
        remember_digests(self._study)
        anchored = record.frozen and is_anchored(record)
        if not (anchored and state.complete and results_are_current(record)):
            stamp = self._study.cache / "stale"
            force_rebuild(stamp, self._study.root / PLAN)
            self._stale_stamp = [self._study.show(stamp)]
        planned = planned_design(record) if state.committed else None
        self.tables = tables_for(state.declaration.design, *filter(None, [planned]))
        words = self._snakemake.possible_targets
        for word in {*self._folders, *(f"results/{kind}" for kind in SUFFIXES), *words}:
            self._add_folder_target(word)
        none_left = not any((self._study.root / file).exists() for file in self.table_files)
        named = any(os.path.relpath(word).startswith("results/tables/") for word in words)
        self.tables_at_once = bool(self._stale_stamp or none_left) and not named
        if self._snakemake.is_dry_run:
            say_last(describe_plan(state))

    def _add_folder_target(self, spelling: str) -> None:
        """Make a target of this word, if it is one of the many ways to spell a result's folder."""
        path = os.path.relpath(spelling)
        top, kind, *within = (*path.split("/"), "")
        if path in self._folders:
            self.folder_targets[spelling] = self._folders[path]
        elif top == "results" and kind in SUFFIXES and (within == [""] or self._holds_runs(path)):
            self.run_folders[spelling] = path

    def _holds_runs(self, folder: str) -> bool:
        return any(file.startswith(f"{folder}/") for file in self._run_files)

    def _lasting_outputs(self) -> Iterator[str]:
        """Yield the outputs that stay in the DAG once the study has finished."""
        yield from {PLAN, PROVENANCE}.union(*self._folders.values())
        for phase in self._schedule:
            yield from (f"{RECEIPTS}/{step}/{phase}" for step in ("seal", "witness", "scores"))

    # Hooks

    def _on_start(self) -> None:
        assert self._state
        record = self._state.record
        try:
            self.placement.require_locks()
            take_turn(self._study)
            ask_before_buying_again(record, self._state.to_run)
        except (AssayError, OSError, KeyboardInterrupt) as error:
            sys.exit(printable(str(error) or str(Interrupted())))
        # On systems other than Linux, system libraries do not survive a fork.
        if sys.platform == "linux" and not self.placement.conda:
            current_pins()  # Jobs inherit this code, so pin it before any other is installed.
            start_fork_server(partial(warm_up, record, record.ledger.size))
        self._anchoring = Anchoring(record)
        self.placement.start()
        self._console.on_start()

    def _on_success(self) -> None:
        self._anchoring.stop()
        self.placement.finish()
        try:
            self._console.on_success()
        except Displaced as error:
            sys.exit(printable(str(error)))

    def _on_error(self) -> None:
        self._anchoring.stop()
        self._anchoring.anchor_new_runs()
        self.placement.finish()
        self._console.on_error(on_cluster=self._snakemake.uses_cluster)

    # What the study holds

    @property
    def _synthesizes(self) -> bool:
        return bool(self._state and self._state.declaration.design.synthesizes)

    @property
    def _schedule(self) -> dict[str, Phase]:
        return self._state.declaration.design.schedule if self._state else {}

    @property
    def _pooled_phases(self) -> list[str]:
        """The phases that have a pool, but for those whose study was closed before the lock."""
        state = self._state.record.state if self._state else None
        pooled = [name for name, phase in self._schedule.items() if phase.pool]
        return [name for name in pooled if not (state and state.closed) or name in state.pools]

    @cached_property
    def _folders(self) -> dict[str, list[str]]:
        tables = [*self.table_files, PREREGISTRATION]
        return {
            "results": [*tables, REPORT, *FIGURES],
            "results/figures": FIGURES,
            "results/tables": tables,
            "results/costs": [CALLS, SPEND],
            POOLS: [f"{POOLS}/{phase}.json" for phase in self._pooled_phases],
        }

    @cached_property
    def _priorities(self) -> dict[Block, int]:
        blocks = self._state.to_run if self._state else []
        return {block: len(blocks) - rank for rank, block in enumerate(blocks)}

    @cached_property
    def _run_files(self) -> set[str]:
        assert self._state
        design = self._state.declaration.design
        return {
            run_file(kind, key)
            for kind in SUFFIXES
            for key in keys_with(kind, design)
            if key.task in design.tasks
        }


def _quote(word: str) -> str:
    """Protect a word from both the shell and Snakemake's formatting."""
    return shlex.quote(word).replace("{", "{{").replace("}", "}}")
