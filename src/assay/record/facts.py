"""Holds what a ledger has said so far, and answers questions about it. Only replay changes it."""

from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal

from msgspec import Struct

from assay.record import entries
from assay.record.entries import Blob, Body
from assay.record.outputs import pool_status
from assay.study.design import Design
from assay.study.keys import Block, Key
from assay.study.parts import is_synthesis, output_of
from assay.study.pins import Pins


class Attempt(Struct, gc=False):
    """One attempt at a key, gathered from its start, finish and grade entries."""

    seq: int
    start: entries.Start
    finish: entries.Finish | None = None
    files: tuple[Blob, ...] = ()
    grade: entries.Grade | None = None
    grade_files: tuple[Blob, ...] = ()
    set_aside: tuple[entries.Grade, ...] = ()
    """The verdicts that a regrade has set aside."""
    voided: bool = False

    @property
    def gradable(self) -> bool:
        """Return whether it is a run that has ended, is not voided and is no `infra` failure."""
        ended = self.finish is not None and self.finish.outcome != "infra"
        return ended and not self.voided and not self.start.key.is_check

    @property
    def bears_on_a_score(self) -> bool:
        """Return whether a score depends on it.

        None depends on an infrastructure failure, unless that is part of an evidence task's output.
        """
        return bool(self.start.key.part or (self.finish and self.finish.outcome != "infra"))


@dataclass(frozen=True)
class Scored:
    """An evidence output's score, with its blobs."""

    score: entries.Score
    files: tuple[Blob, ...]


@dataclass(frozen=True)
class Intervention:
    """An amendment, a void or a regrade, and what existed when it was made."""

    seq: int
    body: entries.Amend | entries.Void | entries.Regrade
    files: tuple[Blob, ...]
    started: frozenset[str]
    """The phases that had runs."""
    scored: frozenset[str]
    """The phases that had scores."""

    @property
    def timing(self) -> str:
        return self.timing_for(*self.started)

    def timing_for(self, *phases: str) -> str:
        """Say whether it came before these phases' runs, after them, or after their scores."""
        return timing_of(self.started.intersection(phases), self.scored.intersection(phases))


def timing_of(started: object, scored: object) -> str:
    return "after scores" if scored else "after runs" if started else "before runs"


@dataclass(frozen=True)
class Reanalysis:
    """A change of the analysis code, and how far the study had got by then."""

    seq: int
    code: Pins
    files: tuple[Blob, ...]
    timing: str


class Event(Struct, frozen=True, gc=False):
    """An entry other than a start, a finish or a reservation."""

    seq: int
    body: Body
    files: tuple[Blob, ...]


@dataclass
class Facts:
    """The state of a study after some number of entries."""

    freeze: entries.Freeze | None = None
    plans: list[Blob] = field(default_factory=list)
    """The frozen plan, then each amended one."""
    interventions: list[Intervention] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    """Every entry but the starts, finishes and reservations, in order."""
    reanalyses: list[Reanalysis] = field(default_factory=list)
    pools: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The tasks of each phase's pool. Designs share this mapping, so it is only changed in place.
    """
    locks: dict[str, Blob] = field(default_factory=dict)
    """The `pool` blob of each phase that has a pool."""
    signing_keys: dict[int, str] = field(default_factory=dict)
    """The verifier keys, by the `seq` of the entry that brought each."""
    files: list[Blob] = field(default_factory=list)
    """The blobs of every entry, in order."""
    invocation_seq: int = -1
    operations: Blob | None = None
    halt: entries.Halt | None = None
    """The halt of the current invocation, if it has halted."""
    closed: bool = False
    sealed: set[str] = field(default_factory=set)
    started: set[str] = field(default_factory=set)
    scored: set[str] = field(default_factory=set)
    """`sealed`, `started` and `scored` hold the names of phases."""
    attempts: dict[int, Attempt] = field(default_factory=dict)
    """Every attempt, checks included, by the `seq` of its start."""
    checks: list[Attempt] = field(default_factory=list)
    by_key: dict[Key, list[Attempt]] = field(default_factory=dict)
    by_task: defaultdict[str, list[Attempt]] = field(default_factory=lambda: defaultdict(list))
    running: dict[Key, Attempt] = field(default_factory=dict)
    final: dict[Key, Attempt] = field(default_factory=dict)
    """The attempt that ended each key: a gradable one, or the key's last retry."""
    synthesized: set[Key] = field(default_factory=set)
    """The outputs that a synthesis has answered for. They are locked, and so are their packets."""
    scores: dict[Key, Scored] = field(default_factory=dict)
    """The latest score of each evidence output."""
    holds: dict[Block, Decimal] = field(default_factory=dict)
    """The money that each block has reserved and not yet spent."""
    charged_usd: Decimal = Decimal(0)
    largest_call_usd: defaultdict[str, Decimal] = field(
        default_factory=lambda: defaultdict(Decimal)
    )
    """The worst case of each cell's costliest call so far."""
    unknown_calls: int = 0
    n_gradable: int = 0
    n_graded: int = 0
    """`n_gradable` and `n_graded` count final attempts."""
    _finished_ranks: int = 0

    @property
    def has_runs(self) -> bool:
        return bool(self.started)

    @property
    def blobs(self) -> dict[str, str]:
        """Map the digest of every blob to its kind."""
        return {blob.sha256: blob.kind for blob in self.files}

    @property
    def analysis_code(self) -> Pins:
        """Return the pins that the latest `reanalyse` entry named, or else the freeze's."""
        assert self.freeze
        return self.reanalyses[-1].code if self.reanalyses else self.freeze.code

    @property
    def amendments(self) -> list[Intervention]:
        """Return the amendments. There is one for each plan after the first."""
        return [each for each in self.interventions if isinstance(each.body, entries.Amend)]

    @property
    def registered_index(self) -> int:
        """Return the index in `plans` of the plan that was in force at the first run."""
        return sum(amendment.timing == "before runs" for amendment in self.amendments)

    def runs(self) -> list[Attempt]:
        """Return the attempts that are not checks."""
        return [attempt for attempt in self.attempts.values() if not attempt.start.key.is_check]

    def count_attempts(self, phase: str) -> int:
        return sum(attempt.start.key.phase == phase for attempt in self.attempts.values())

    def is_finished(self, design: Design, block: Block) -> bool:
        return self.have_ended(design, design.keys(block))

    def have_ended(self, design: Design, keys: list[Key]) -> bool:
        """Return whether each of these keys has a final attempt, or needs none."""
        return not any(self.needs(design, key) for key in keys if key not in self.final)

    def first_unfinished(self, design: Design) -> int:
        """Return the rank of the first unfinished block under the plan in force.

        The search goes on from the last answer, since only an intervention or a new pool can lower
        it.
        """
        blocks = design.running.blocks
        while self._finished_ranks < len(blocks) and self.is_finished(
            design, blocks[self._finished_ranks]
        ):
            self._finished_ranks += 1
        return self._finished_ranks

    def awaits(self, design: Design, key: Key) -> bool:
        """Return whether the key still has to be run."""
        return key not in self.final and self.needs(design, key)

    def needs(self, design: Design, key: Key) -> bool:
        """Return whether the key must be run at all.

        Every key must, except a synthesis whose packets have all ended and left it nothing to read.
        """
        if not is_synthesis(key):
            return True
        outcomes = list(map(self.outcome_of, design.parts.packets(output_of(key))))
        return None in outcomes or pool_status(outcomes) == "pooled"

    def outcome_of(self, key: Key) -> entries.Outcome | None:
        attempt = self.final.get(key)
        return attempt.finish.outcome if attempt and attempt.finish else None

    def is_locked(self, attempt: Attempt) -> bool:
        """Return whether voiding it would buy another synthesis in place of one that answered."""
        key = attempt.start.key
        if is_synthesis(key):
            return attempt.gradable
        return bool(key.part) and output_of(key) in self.synthesized

    def basis(self, design: Design, output: Key) -> tuple[int, ...]:
        """Return the `seq` of each attempt that an evidence output's score must rest on."""
        keys = (*design.parts.packets(output), *design.parts.syntheses(output))
        return tuple(self.final[key].seq for key in keys if key in self.final)

    def counted_keys(self, design: Design) -> list[Key]:
        """Return the keys that results count: those of finished blocks, so that pairs are whole."""
        finished = (
            keys for keys in map(design.keys, design.blocks()) if self.have_ended(design, keys)
        )
        return [key for keys in finished for key in keys if key in self.final]

    def blocks_to_run(self, design: Design, phase: str | None = None) -> list[Block]:
        if self.closed:
            return []
        return [block for block in design.blocks(phase) if not self.is_finished(design, block)]
