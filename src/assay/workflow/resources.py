"""What a block's job asks of a cluster: enough for every retry of every key to reach its caps."""

import math
from dataclasses import dataclass

from assay.execution.outages import PATIENCE
from assay.gateway.failures import MAX_WAIT_SECONDS
from assay.study.cells import Limits
from assay.study.design import Design
from assay.study.environments import Environment
from assay.study.keys import Block
from assay.study.operations import Operations
from assay.study.plan import MAX_RETRIES

_OWN_MB = 2560
"""For Snakemake, a worker whose transcript is at its limit, and a sandbox that overshoots."""
_JOB_SECONDS = 300
"""To start, and to wait for its turn."""
_SANDBOX_SECONDS = 180
"""To stage a workspace, start its sandbox and take its patch."""
_TRIES = 1 + MAX_RETRIES


@dataclass(frozen=True)
class Resources:
    mem_mb: int = _OWN_MB
    minutes: int = _JOB_SECONDS // 60


def to_run(design: Design, operations: Operations, block: Block) -> Resources:
    cells = [design.cell_of(key) for key in design.keys(block)]
    agents = [cell for cell in cells if not cell.predictions]
    turns = [(cell.limits, cell.limits.wall_seconds + MAX_WAIT_SECONDS) for cell in agents]
    providers = {cell.provider for cell in agents} & operations.providers.keys()
    outages = sum(PATIENCE * operations.providers[name].retry_seconds for name in providers)
    return _enough(design, block, turns, outages)


def to_grade(design: Design, operations: Operations, block: Block) -> Resources:
    """Evidence is scored with no sandbox."""
    patches = 0 if design.has_packets else len(design.keys(block))
    return _enough(design, block, [(design.limits, design.limits.test_seconds)] * patches, 0)


def _enough(
    design: Design, block: Block, turns: list[tuple[Limits, float]], waiting_seconds: float
) -> Resources:
    """Each of `turns` is one sandbox, and the seconds that it may take. They do not overlap."""
    environments = _environments(design, block)
    # Each service has a sandbox's limits, and so have the migrations.
    sandboxes = 1 + max(len(each.services) + bool(each.services) for each in environments)
    starting = max(sum(it.start_seconds for it in each.services) for each in environments)
    seconds = _TRIES * sum(_SANDBOX_SECONDS + starting + cap for _, cap in turns)
    return Resources(
        _OWN_MB + sandboxes * max((limits.memory_mb for limits, _ in turns), default=0),
        math.ceil((_JOB_SECONDS + waiting_seconds + seconds) / 60),
    )


def _environments(design: Design, block: Block) -> list[Environment]:
    """Until its pool is locked, a block's task may be any."""
    if task := design.tasks.get(block.task):
        return [design.environments[task.environment]]
    return list(design.environments.values())
