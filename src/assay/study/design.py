"""The design: everything in the user's files that is frozen.

These structs are stored in the record. Add fields with defaults; never rename or reinterpret one.
"""

import re
from collections import Counter
from functools import cached_property
from itertools import combinations
from typing import Literal

from msgspec import UNSET, Struct, UnsetType, convert, to_builtins
from msgspec.structs import replace

from assay.common.files import fingerprint
from assay.study.accounting import Accounting
from assay.study.analysis import Contrast, DeclaredAnalysis, Measure, Side, default_family
from assay.study.anchors import Witness
from assay.study.cells import Cell, Limits
from assay.study.contamination import Contamination
from assay.study.environments import Environment
from assay.study.keys import MAIN, Block, Key
from assay.study.parts import EVIDENCE, ROLES, SYNTHESIS, Parts, Variance
from assay.study.phases import Phase
from assay.study.prices import Price
from assay.study.providers import Api
from assay.study.tasks import Task

EARNED_LABELS = re.compile(r"witnessed|time.?stamped|self.?attested", re.IGNORECASE)
"""The labels that only the record can give. A label that a user types may not hold one."""

_PLACEHOLDER = "#"
"""The first character of a placeholder for a task of an unlocked pool. No id starts so."""


class Script(Struct, frozen=True):
    """How a scripted model behaves."""

    solves: float = 0.5
    commands: tuple[str, ...] | None = None
    by_task: float | UnsetType = UNSET
    """The share of runs whose luck is the task's own.

    It is unset by default, to keep older config hashes.
    """


class Series(Struct, frozen=True):
    """The runs of one cell, in one phase and decomposition."""

    phase: str
    decomposition: str
    cell: str


class Import(Struct, frozen=True):
    """A set of results that were made elsewhere, and what they add to the study."""

    digest: str
    series: tuple[Series, ...]
    task_labels: dict[str, dict[str, str]]
    labels: tuple[str, ...]
    synthesized: bool


class RunningOrder(Struct, frozen=True):
    """Every block in running order, the rank of each, and the number of planned keys."""

    blocks: list[Block]
    ranks: dict[Block, int]
    n_keys: int


class Design(Struct, frozen=True, dict=True):
    """What a study runs and how it is analysed. A `Plan` adds what the freeze resolves."""

    study: str
    seed: str
    sandbox: tuple[str, ...]
    environments: dict[str, Environment]
    apis: dict[str, Api]
    """The API of each provider that a cell uses."""
    prices: dict[str, Price]
    scripted: dict[str, Script]
    cells: dict[str, Cell]
    limits: Limits
    witnesses: tuple[Witness, ...]
    tasks: dict[str, Task]
    imports: dict[str, Import] = {}
    label: str = ""
    """What every result must say, beside what Assay itself knows."""
    analysis: DeclaredAnalysis = DeclaredAnalysis()
    phases: dict[str, Phase] = {}
    """The declared phases, in running order. With none, `main` runs every cell on every task."""
    contamination: Contamination = Contamination()
    accounting: Accounting = Accounting()
    unqualified: Literal["stop", "drop", "keep"] = "stop"
    """What becomes of a task that does not qualify."""
    refusals: dict[str, str] = {}
    """Why each unqualified task did not qualify. The freeze finds these; no file declares them."""
    pools: dict[str, tuple[str, ...]] = {}
    """The tasks that the record has locked, by phase. It is empty in a stored plan."""
    variance: Variance = Variance()

    @cached_property
    def has_packets(self) -> bool:
        """Whether it is an evidence study."""
        return any(task.kind == EVIDENCE for task in self.tasks.values())

    @property
    def synthesizes(self) -> bool:
        return self.has_packets and SYNTHESIS in self.cells

    @cached_property
    def compared_cells(self) -> dict[str, Cell]:
        """The cells, less the synthesis and the planner of an evidence study."""
        roles = ROLES if self.has_packets else ()
        return {name: cell for name, cell in self.cells.items() if name not in roles}

    @cached_property
    def parts(self) -> Parts:
        return Parts(
            {name: task.decompositions for name, task in self.tasks.items()},
            {name: cell.repeats for name, cell in self.compared_cells.items()},
            self.variance if self.synthesizes else None,
            self.seed,
        )

    @cached_property
    def schedule(self) -> dict[str, Phase]:
        """Every phase in running order, with the implied `main` and synthesis."""
        phases = self.phases or {MAIN: Phase(tuple(self.compared_cells))}
        if not self.synthesizes:
            return phases
        most = max(cell.repeats for cell in self.compared_cells.values())
        return phases | {SYNTHESIS: Phase((SYNTHESIS,), most, source=MAIN)}

    @cached_property
    def cells_by_phase(self) -> dict[str, dict[str, Cell]]:
        """Each phase's cells, with the repeats and limits that they have there."""
        return {
            name: {
                cell: replace(
                    settings,
                    repeats=1 if settings.predictions else phase.repeats or settings.repeats,
                    limits=convert(
                        to_builtins(settings.limits) | phase.limits, Limits, strict=False
                    ),
                )
                for cell, settings in self.cells.items()
                if cell in phase.cells
            }
            for name, phase in self.schedule.items()
        }

    def phases_through_main(self) -> list[str]:
        """Return `main` and the phases before it, whose scores can bear on it."""
        phases = list(self.schedule)
        return phases[: phases.index(MAIN) + 1]

    def cell_of(self, key: Key) -> Cell:
        """Return the settings under which a key runs."""
        return self.cells_by_phase.get(key.phase, self.cells).get(key.cell) or self.cells[key.cell]

    def tasks_of(self, name: str) -> list[str]:
        """Return a phase's tasks.

        Until the pool that decides them is locked, they are placeholders (`#1`, `#2`...), as many
        as it can fill.
        """
        phase, candidates = self.schedule[name], self.candidates(name)
        if any(each not in self.pools for each in self._deciding_pools(name)):
            assert phase.source
            sizes = [phase.pool.size if phase.pool else phase.sample or len(candidates)]
            sizes += len(candidates), len(self.tasks_of(phase.source))
            return [_placeholder(n) for n in range(min(sizes))]
        if phase.pool:
            return [
                task
                for task in self.pools[name]
                if task in self.tasks and not self._is_dropped(task)
            ]
        if phase.sample:
            candidates.sort(key=lambda task: fingerprint(self.seed, "sample", name, task))
        return candidates[: phase.sample]

    def candidates(self, name: str) -> list[str]:
        """Return the tasks from which a phase's sample or pool is drawn."""
        phase = self.schedule[name]
        offered = [task for task in self.tasks if not self._is_dropped(task)]
        if phase.source:
            decided = all(each in self.pools for each in self._deciding_pools(phase.source))
            offered = (self.tasks_of if decided else self.candidates)(phase.source)
        return [task for task in offered if phase.admits(task, self.tasks[task].labels)]

    def blocks(self, phase: str | None = None) -> list[Block]:
        """Return the blocks in running order.

        It is random, but the same on every machine and after any amendment.
        """
        return [block for block in self.running.blocks if phase in (None, block.phase)]

    @property
    def running(self) -> RunningOrder:
        """The running order, which is worked out once for each set of locked pools."""
        if (pools := tuple(self.pools.items())) not in self._orders:
            blocks = [block for phase in self.schedule for block in self._order(phase)]
            ranks = {block: n for n, block in enumerate(blocks)}
            self._orders[pools] = RunningOrder(blocks, ranks, self.count_keys())
        return self._orders[pools]

    @cached_property
    def _orders(self) -> dict[object, RunningOrder]:
        return {}

    def _order(self, phase: str) -> list[Block]:
        most = max((cell.repeats for cell in self.cells_by_phase[phase].values()), default=0)
        # A pool's blocks are ordered by position, so that they keep their order after the lock.
        by_position = bool(self._deciding_pools(phase))
        sort_keys = {
            Block(phase, task, repeat): self._sort_key(
                Block(phase, _placeholder(n) if by_position else task, repeat)
            )
            for n, task in enumerate(self.tasks_of(phase))
            for repeat in range(1, most + 1)
        }
        return sorted(sort_keys, key=sort_keys.__getitem__)

    def resolve_block(self, block: Block) -> Block | None:
        """Return a job's block with its placeholder replaced by the task.

        Return None if the pool did not fill that place, or the task was dropped.
        """
        if not block.task.startswith(_PLACEHOLDER):
            return None if self._is_dropped(block.task) else block
        tasks = {_placeholder(n): task for n, task in enumerate(self.tasks_of(block.phase))}
        task = tasks.get(block.task)
        return replace(block, task=task) if task in self.tasks else None

    def keys(self, block: Block) -> list[Key]:
        """Return a block's keys.

        A synthesis is among them even if it turns out to have nothing to read.
        """
        if self.has_packets:
            return self.parts.keys(block)
        return [
            Key(block.phase, block.task, name, block.repeat)
            for name, cell in self.cells_by_phase[block.phase].items()
            if block.repeat <= cell.repeats
        ]

    def running_order(self, block: Block) -> list[Key]:
        """Return a block's keys in their seeded order."""
        return sorted(self.keys(block), key=self._sort_key)

    def all_keys(self) -> list[Key]:
        return [key for block in self.blocks() for key in self.keys(block)]

    def count_keys(self) -> int:
        if self.has_packets:
            return self.parts.count()
        return sum(
            len(self.tasks_of(phase)) * sum(cell.repeats for cell in cells.values())
            for phase, cells in self.cells_by_phase.items()
        )

    def series(self) -> list[Series]:
        """Return the study's own series, and then the imported ones."""
        own = (
            Series(phase, decomposition, name)
            for phase, cells in self.cells_by_phase.items()
            for decomposition in (self.parts.tasks_by_decomposition if self.has_packets else [""])
            for name in cells
            if name in self.compared_cells
        )
        imported = (series for each in self.imports.values() for series in each.series)
        return list(dict.fromkeys([*own, *imported]))

    def tasks_in(self, series: Series) -> list[str]:
        """Return the tasks of one of the study's own series.

        A task that lacks its decomposition is not among them.
        """
        if self.has_packets:
            return self.parts.tasks_by_decomposition[series.decomposition]
        return self.tasks_of(series.phase)

    def cell_names(self) -> list[str]:
        """Return the cells' names.

        The primary phase's come first, in the order of the config and then of the imports.
        """
        primary = self.primary_phase()
        ordered = sorted(self.series(), key=lambda series: series.phase != primary)
        declared = self.compared_cells if self.has_packets else ()
        return list(dict.fromkeys([*declared, *(series.cell for series in ordered)]))

    def primary_phase(self) -> str:
        """Return `main`, or the first phase of a study of imports that has no `main`."""
        phases = [series.phase for series in self.series()]
        return MAIN if MAIN in phases or not phases else phases[0]

    def decompositions(self) -> list[str]:
        return sorted({series.decomposition for series in self.series()})

    def measures(self) -> tuple[Measure, ...]:
        """Return the kinds of score that the study has."""
        synthesized = self.synthesizes or any(each.synthesized for each in self.imports.values())
        return ("score", "score_b", "attenuation") if synthesized else ("score",)

    def task_labels(self) -> dict[str, dict[str, str]]:
        """Return each task's labels, imported ones included.

        An import cannot give the study's own tasks a label that any of them uses.
        """
        taken = {label for task in self.tasks.values() for label in task.labels}
        merged = {name: dict(task.labels) for name, task in self.tasks.items()}
        for imported in self.imports.values():
            for task, labels in imported.task_labels.items():
                for label, value in labels.items():
                    if task not in self.tasks or label not in taken:
                        merged.setdefault(task, {}).setdefault(label, value)
        return merged

    def label_values(self) -> dict[str, list[str]]:
        """Return the values that each label takes."""
        values: dict[str, set[str]] = {}
        for labels in self.task_labels().values():
            for label, value in labels.items():
                values.setdefault(label, set()).add(value)
        return {label: sorted(each) for label, each in values.items()}

    def contrasts(self, declared: DeclaredAnalysis | None = None) -> list[Contrast]:
        """Return the declared contrasts, or else every pair on each score and decomposition."""
        declared = declared or self.analysis
        if declared.contrasts is not None:
            return list(declared.contrasts)
        phase, series, contrasts = self.primary_phase(), self.series(), []
        for decomposition in self.decompositions():
            here = (
                each
                for each in series
                if (each.phase, each.decomposition) == (phase, decomposition)
            )
            pairs = list(combinations((Side(each.cell) for each in here), 2))
            for measure in self.measures():
                family = default_family(measure, decomposition)
                contrasts += [
                    Contrast(
                        first,
                        second,
                        declared.convention,
                        family,
                        measure,
                        decomposition,
                        margin=declared.margin,
                    )
                    for first, second in pairs
                ]
        return contrasts

    def largest_family(self) -> int:
        """Return the most contrasts that share one error rate."""
        return max(Counter(contrast.family for contrast in self.contrasts()).values(), default=0)

    def _is_dropped(self, task: str) -> bool:
        return self.unqualified == "drop" and task in self.refusals

    def _deciding_pools(self, name: str) -> list[str]:
        """Return the phases whose pools decide this phase's tasks."""
        phase = self.schedule[name]
        earlier = self._deciding_pools(phase.source) if phase.source else []
        return [name, *earlier] if phase.pool else earlier

    def _sort_key(self, item: Block | Key) -> str:
        return fingerprint(self.seed, str(item))


def _placeholder(index: int) -> str:
    return f"{_PLACEHOLDER}{index + 1}"
