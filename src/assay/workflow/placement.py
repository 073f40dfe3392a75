"""Where the workflow's jobs run: here or on a cluster, and on which Python."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from assay.common.files import locked
from assay.common.launch import HAND_OVER, LAUNCH
from assay.errors import AssayError, printable
from assay.lifecycle.declaration import Declaration
from assay.study.design import Design
from assay.study.keys import Block
from assay.study.layout import Study
from assay.study.operations import Operations
from assay.workflow import resources
from assay.workflow.cluster import Controller


class Placement:
    def __init__(self, workflow: Any, study: Study, declaration: Declaration | None) -> None:
        """A cluster's job reads the Snakefile too. It has its resources, and no `declaration`."""
        self.conda: str | None = None
        """The environment's file, under `--sdm conda`."""
        self.launcher: tuple[str, ...] = HAND_OVER if declaration else LAUNCH
        """What goes before a script, in a job's command."""
        self._workflow, self._study, self._declaration = workflow, study, declaration
        self._controller: Controller | None = None
        if any(each.name == "CONDA" for each in workflow.deployment_settings.deployment_method):
            from assay.workflow import conda

            self.conda = conda.environment_file(study, Path(workflow.basedir))
            self.launcher = conda.launcher(study)
        if workflow.remote_exec:
            self.launcher += (str(Path(workflow.basedir, "scripts/on_node.py")),)

    @property
    def on_cluster(self) -> bool:
        """Snakemake knows its executor only once it has read the Snakefile."""
        return bool(self._workflow.non_local_exec)

    def require_locks(self) -> None:
        with locked(self._study.cache / "probe", wait=False):  # it says if there are no locks
            pass

    def start(self) -> None:
        try:
            if self.on_cluster:
                self._controller = Controller(self._study)
        except (AssayError, OSError) as error:
            sys.exit(printable(str(error)))

    def finish(self) -> None:
        if self._controller:
            self._controller.close()

    @property
    def to_run(self) -> dict[str, Any]:
        return self._resources(resources.to_run)

    @property
    def to_grade(self) -> dict[str, Any]:
        return self._resources(resources.to_grade)

    def _resources(
        self, needs: Callable[[Design, Operations, Block], resources.Resources]
    ) -> dict[str, Any]:
        if self._workflow.resource_settings.nodes is None:  # no cluster: a large DAG is quicker
            return {}
        known: dict[object, resources.Resources] = {}

        def of(wildcards: Any) -> resources.Resources:
            if self._declaration is None:
                return resources.Resources()
            design = self._declaration.design
            block = Block(wildcards.phase, wildcards.task, int(wildcards.repeat))
            task = design.tasks.get(block.task)
            alike = (block.phase, block.repeat, task and task.environment)
            kind = block if design.has_packets else alike
            if kind not in known:
                known[kind] = needs(design, self._declaration.operations, block)
            return known[kind]

        return {
            "mem_mb": lambda wildcards: of(wildcards).mem_mb,
            "runtime": lambda wildcards: of(wildcards).minutes,
            "cpus_per_task": 2,  # the worker and its gateway must not slow an agent on the clock
        }
