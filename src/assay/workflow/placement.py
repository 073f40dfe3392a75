"""Where the workflow's jobs run, on which Python, and with what resources."""

import sys
from collections.abc import Callable

from assay.common.files import locked
from assay.common.launch import HAND_OVER, LAUNCH
from assay.errors import AssayError, printable
from assay.lifecycle.declaration import Declaration
from assay.study.config.template import WORKFLOW
from assay.study.design import Design
from assay.study.keys import Block
from assay.study.layout import Study
from assay.study.operations import Operations
from assay.workflow import resources
from assay.workflow.cluster import Controller
from assay.workflow.internals import Snakemake, Wildcards

RuleResources = dict[str, int | Callable[[Wildcards], int]]
"""The value of a rule's `resources:`."""


class Placement:
    """Gives each rule its launcher and resources, for this machine or for a cluster.

    In a cluster's job there is no `declaration`, and its resources have been granted already.
    """

    def __init__(self, snakemake: Snakemake, study: Study, declaration: Declaration | None) -> None:
        self.conda: str | None = None
        """The environment's file, under `--sdm conda`."""
        self.launcher: tuple[str, ...] = HAND_OVER if declaration else LAUNCH
        """The words that go before the script in a job's command."""
        self._snakemake, self._study, self._declaration = snakemake, study, declaration
        self._controller: Controller | None = None
        if snakemake.uses_conda:
            from assay.workflow import conda

            self.conda = conda.environment_file(study, WORKFLOW)
            self.launcher = conda.launcher(study)
        if snakemake.is_on_node:
            self.launcher += (str(WORKFLOW / "scripts/on_node.py"),)

    def require_locks(self) -> None:
        """Raise an error that says so if the study's file system has no locks."""
        with locked(self._study.cache / "probe", wait=False):
            pass

    def start(self) -> None:
        try:
            if self._snakemake.uses_cluster:
                self._controller = Controller(self._study)
        except (AssayError, OSError) as error:
            sys.exit(printable(str(error)))

    def finish(self) -> None:
        if self._controller:
            self._controller.close()

    @property
    def commit_threads(self) -> int:
        """How many tasks are qualified at once: one for each core, if they fit in memory."""
        cores, limit_mb = self._snakemake.cores, self._snakemake.memory_limit_mb
        if limit_mb is None or not self._qualifying_mb:
            return cores
        return max(1, min(cores, (limit_mb - resources.OWN_MB) // self._qualifying_mb))

    @property
    def to_commit(self) -> RuleResources:
        return {"mem_mb": resources.OWN_MB + self.commit_threads * self._qualifying_mb}

    @property
    def to_run(self) -> RuleResources:
        return self._for_blocks(resources.to_run)

    @property
    def to_grade(self) -> RuleResources:
        return self._for_blocks(resources.to_grade)

    @property
    def to_bookkeep(self) -> RuleResources:
        """The resources of a job that starts no sandbox."""
        return {"mem_mb": resources.OWN_MB}

    @property
    def _qualifying_mb(self) -> int:
        return resources.qualifying_mb(self._declaration.design) if self._declaration else 0

    def _for_blocks(
        self, needs: Callable[[Design, Operations, Block], resources.Resources]
    ) -> RuleResources:
        snakemake, declaration = self._snakemake, self._declaration
        if declaration and not snakemake.may_use_cluster and snakemake.memory_limit_mb is None:
            # Nothing is scheduled by it, and one figure for all blocks keeps a large DAG quick.
            return {"mem_mb": resources.largest_block_mb(declaration.design)}
        known: dict[object, resources.Resources] = {}

        def needs_of(wildcards: Wildcards) -> resources.Resources:
            if declaration is None:
                return resources.Resources()
            design = declaration.design
            block = Block(wildcards.phase, wildcards.task, int(wildcards.repeat))
            task = design.tasks.get(block.task)
            alike = (block.phase, block.repeat, task and task.environment)
            group = block if design.has_packets else alike
            if group not in known:
                known[group] = needs(design, declaration.operations, block)
            return known[group]

        declared: RuleResources = {"mem_mb": lambda wildcards: needs_of(wildcards).mem_mb}
        if snakemake.may_use_cluster:  # Only a cluster reads these, and each slows the DAG.
            declared["runtime"] = lambda wildcards: needs_of(wildcards).minutes
            declared["cpus_per_task"] = 2  # The worker must not slow an agent that is on the clock.
        return declared
