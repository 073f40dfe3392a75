"""The keys of an evidence study: packets, syntheses, and the outputs that are made of them.

`Variance` is stored in the record. Add fields with defaults; never rename or reinterpret one.
"""

from dataclasses import dataclass
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from assay.common.files import fingerprint
from assay.study.keys import MAIN, Block, Key

EVIDENCE = "evidence"
"""The kind of task that makes a design one with packets."""
SYNTHESIS = "synthesis"
"""The name of the phase, and of the cell that runs it."""
PLANNER = "planner"
ROLES = (SYNTHESIS, PLANNER)
"""The cells of an evidence study that are not compared."""
PRIMARY = 1
"""The number of the synthesis whose answer is Output B."""

_SEPARATOR = "+"  # which no cell's or decomposition's name can hold


class Variance(Struct, frozen=True):
    """How many outputs of each decomposition are synthesized again, and how often."""

    cells: int = 3
    calls: int = 2


@dataclass(frozen=True)
class Parts:
    """The packets, syntheses and outputs that a design plans. A study of other tasks has none."""

    packet_counts: dict[str, dict[str, int]]
    """How many packets there are, by task and decomposition."""
    repeats: dict[str, int]
    """How many repeats each worker's cell has."""
    variance: Variance | None
    """This is None if the study has no synthesis."""
    seed: str

    def keys(self, block: Block) -> list[Key]:
        """List a block's syntheses or its packets, according to its phase."""
        parts = self.syntheses if block.phase == SYNTHESIS else self.packets
        return [key for output in self.outputs(block) for key in parts(output)]

    def outputs(self, block: Block) -> list[Key]:
        """List what is scored of a task and repeat. Either phase's block gives the same."""
        return [
            output_key(block.task, cell, block.repeat, decomposition)
            for decomposition in self.packet_counts[block.task]
            for cell, repeats in self.repeats.items()
            if block.repeat <= repeats
        ]

    def all_outputs(self) -> list[Key]:
        return [
            output
            for task, decompositions in self.packet_counts.items()
            if decompositions
            for repeat in range(1, max(self.repeats.values()) + 1)
            for output in self.outputs(Block(MAIN, task, repeat))
        ]

    def packets(self, output: Key) -> list[Key]:
        count = self.packet_counts[output.task][output.part]
        return [packet_key(output, number) for number in range(1, count + 1)]

    def syntheses(self, output: Key) -> list[Key]:
        """List an output's syntheses, the primary one first."""
        if self.variance is None:
            return []
        extra = self.variance.calls if output in self.variance_subset else 0
        return [synthesis_key(output, PRIMARY + more) for more in range(extra + 1)]

    @cached_property
    def variance_subset(self) -> frozenset[Key]:
        """The outputs that are synthesized again. The seed decides, before any answer is seen."""
        size = self.variance.cells if self.variance else 0
        drawn: dict[str, list[Key]] = {}
        for output in sorted(self.all_outputs(), key=lambda key: fingerprint(self.seed, str(key))):
            drawn.setdefault(output.part, []).append(output)
        return frozenset(output for outputs in drawn.values() for output in outputs[:size])

    @cached_property
    def tasks_by_decomposition(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for task, decompositions in self.packet_counts.items():
            for name in decompositions:
                found.setdefault(name, []).append(task)
        return dict(sorted(found.items()))

    def count(self) -> int:
        """Count the keys without listing them, since there may be too many."""
        runs = sum(self.repeats.values())
        packets = runs * sum(sum(counts.values()) for counts in self.packet_counts.values())
        if self.variance is None:
            return packets
        outputs = [runs * len(tasks) for tasks in self.tasks_by_decomposition.values()]
        again = sum(min(count, self.variance.cells) for count in outputs)
        return packets + sum(outputs) + again * self.variance.calls


def output_key(task: str, cell: str, repeat: int, decomposition: str) -> Key:
    """Name what is scored: one worker's packets of one decomposition. It has no attempts."""
    return Key(MAIN, task, cell, repeat, decomposition)


def packet_key(output: Key, number: int) -> Key:
    return replace(output, part=f"{output.part}{_SEPARATOR}{number}")


def synthesis_key(output: Key, call: int = PRIMARY) -> Key:
    part = _SEPARATOR.join((output.part, output.cell, str(call)))
    return Key(SYNTHESIS, output.task, SYNTHESIS, output.repeat, part)


def is_synthesis(key: Key) -> bool:
    return key.phase == SYNTHESIS and bool(key.part)


def output_of(key: Key) -> Key:
    """Return the output that a packet or a synthesis belongs to."""
    decomposition, *rest = key.part.split(_SEPARATOR)
    cell = rest[0] if is_synthesis(key) else key.cell
    return output_key(key.task, cell, key.repeat, decomposition)


def number_of(key: Key) -> int:
    """Return a packet's place in its decomposition, or a synthesis's. Both count from 1."""
    return int(key.part.rpartition(_SEPARATOR)[2])
