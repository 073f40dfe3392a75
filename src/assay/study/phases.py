"""A study's phases: which cells run on which tasks, and in what order.

These structs are stored in the record. Add fields with defaults; never rename or reinterpret one.
"""

from collections.abc import Mapping
from itertools import chain, zip_longest
from typing import Literal

from msgspec import Struct

from assay.common.files import sha256
from assay.study.analysis import Selection

Stratum = Literal["discordant", "both_pass", "both_fail"]


class PoolRule(Struct, frozen=True):
    """Chooses tasks by how two cells did on them in an earlier phase."""

    cells: tuple[str, str]
    size: int


class Phase(Struct, frozen=True):
    """One stage of a study: its cells, and the conditions that choose its tasks."""

    cells: tuple[str, ...]
    repeats: int | None = None
    limits: dict[str, float] = {}
    """If set, this and `repeats` override each cell's own."""
    source: str | None = None
    """The earlier phase whose tasks it takes."""
    tasks: tuple[str, ...] | None = None
    where: Selection = {}
    sample: int | None = None
    pool: PoolRule | None = None

    @property
    def choice(self) -> tuple[object, ...]:
        """The settings that decide the phase's tasks."""
        return self.source, self.tasks, self.where, self.sample, self.pool

    def admits(self, task: str, labels: Mapping[str, str]) -> bool:
        """Tell whether a task meets the phase's `tasks` and `where`."""
        named = self.tasks is None or task in self.tasks
        return named and all(labels.get(label) in values for label, values in self.where.items())


class PoolLock(Struct, frozen=True):
    """A chosen pool, as the `pool` blob holds it. The blob's digest is the lock's hash."""

    phase: str
    source: str
    rule: PoolRule
    screened: dict[Stratum, int]
    tasks: dict[str, Stratum]
    """The chosen tasks, in the order of their choosing."""


def choose_pool(strata: Mapping[str, Stratum], size: int) -> dict[str, Stratum]:
    """Choose every discordant task, then both-pass and both-fail tasks by turns, up to `size`.

    Each stratum is taken in the order of the SHA-256 of its tasks' ids.
    """
    ordered = sorted(strata, key=lambda task: sha256(task.encode()))
    discordant, passed, failed = (
        [task for task in ordered if strata[task] == stratum]
        for stratum in ("discordant", "both_pass", "both_fail")
    )
    by_turns = filter(None, chain.from_iterable(zip_longest(passed, failed)))
    return {task: strata[task] for task in [*discordant, *by_turns][:size]}
