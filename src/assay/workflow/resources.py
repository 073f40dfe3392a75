"""The memory and time that a job asks for: enough for every try of every key to reach its caps."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from assay.execution.outages import PATIENCE
from assay.gateway.failures import MAX_WAIT_SECONDS
from assay.study.cells import Limits
from assay.study.design import Design
from assay.study.environments import Environment
from assay.study.keys import Block
from assay.study.operations import Operations
from assay.study.plan import MAX_RETRIES

OWN_MB = 2560
"""The memory for Snakemake, a worker whose transcript is at its limit, and overshoot."""
_JOB_SECONDS = 300
"""The time for a job to start, and to wait for its turn."""
_SANDBOX_SECONDS = 180
"""The time to stage a workspace, start its sandbox and take its patch."""
_TRIES = 1 + MAX_RETRIES


@dataclass(frozen=True)
class Resources:
    """What one block's job asks for."""

    mem_mb: int = OWN_MB
    minutes: int = _JOB_SECONDS // 60


def qualifying_mb(design: Design) -> int:
    """Return the memory that the sandboxes of one task may take while it is being qualified."""
    return _most_sandboxes(design.environments.values()) * design.limits.memory_mb


def largest_block_mb(design: Design) -> int:
    """Return enough memory to run or grade any block."""
    cells = (cell for phase in design.cells_by_phase.values() for cell in phase.values())
    most_mb = max([design.limits.memory_mb, *(cell.limits.memory_mb for cell in cells)])
    return OWN_MB + _most_sandboxes(design.environments.values()) * most_mb


def to_run(design: Design, operations: Operations, block: Block) -> Resources:
    """Return what a block needs to be run, with time to wait for failing providers."""
    cells = [design.cell_of(key) for key in design.keys(block)]
    agents = [cell for cell in cells if not cell.predictions]
    turns = [(cell.limits, cell.limits.wall_seconds + MAX_WAIT_SECONDS) for cell in agents]
    providers = {cell.provider for cell in agents} & operations.providers.keys()
    outages = sum(PATIENCE * operations.providers[name].retry_seconds for name in providers)
    return _enough(design, block, turns, outages)


def to_grade(design: Design, operations: Operations, block: Block) -> Resources:
    """Return what a block needs to be graded. Evidence is scored with no sandbox."""
    patches = 0 if design.has_packets else len(design.keys(block))
    return _enough(design, block, [(design.limits, design.limits.test_seconds)] * patches, 0)


def _enough(
    design: Design, block: Block, turns: list[tuple[Limits, float]], waiting_seconds: float
) -> Resources:
    """Add up `turns`, which run one after another. Each is a sandbox's limits and its seconds."""
    environments = _environments(design, block)
    sandboxes = _most_sandboxes(environments)
    starting = max(sum(it.start_seconds for it in each.services) for each in environments)
    seconds = _TRIES * sum(_SANDBOX_SECONDS + starting + cap for _, cap in turns)
    return Resources(
        OWN_MB + sandboxes * max((limits.memory_mb for limits, _ in turns), default=0),
        math.ceil((_JOB_SECONDS + waiting_seconds + seconds) / 60),
    )


def _most_sandboxes(environments: Iterable[Environment]) -> int:
    """Count a job's sandbox, one for each service, and one for the services' migrations."""
    return 1 + max((len(it.services) + bool(it.services) for it in environments), default=0)


def _environments(design: Design, block: Block) -> list[Environment]:
    """Return the environment of a block's task, or all of them until its pool is locked."""
    if task := design.tasks.get(block.task):
        return [design.environments[task.environment]]
    return list(design.environments.values())
