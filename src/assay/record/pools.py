"""Chooses a phase's pool of tasks, by applying its rule to the verdicts of its source phase."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from assay.study.design import Design
from assay.study.keys import Key
from assay.study.phases import PoolLock, Stratum, choose_pool

STRATA: tuple[Stratum, ...] = ("both_fail", "discordant", "both_pass")
"""The strata, indexed by how many of the two cells passed."""


def draw_pool(design: Design, name: str, scores: Mapping[Key, float]) -> PoolLock:
    """Draw a phase's pool from the scores of the runs that count. It may be empty."""
    phase = design.phases[name]
    assert phase.pool and phase.source
    repeats: dict[tuple[str, str], list[float]] = defaultdict(list)
    for key, score in scores.items():
        if key.phase == phase.source:
            repeats[key.task, key.cell].append(score)
    strata = {
        task: STRATA[sum(min(repeats[task, cell]) == 1 for cell in phase.pool.cells)]
        for task in design.candidates(name)
        if all(repeats[task, cell] for cell in phase.pool.cells)
    }
    counts = Counter(strata.values())
    screened = {stratum: counts[stratum] for stratum in STRATA}
    return PoolLock(name, phase.source, phase.pool, screened, choose_pool(strata, phase.pool.size))
