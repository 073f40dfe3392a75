"""Opens a study's record: its ledger, its blobs and the plan in force."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from copy import copy
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from assay.common.files import locked, make_untracked
from assay.record.blobs import Blobs
from assay.record.entries import Blob, Start
from assay.record.facts import Attempt
from assay.record.imports import Imported
from assay.record.ledger import Ledger
from assay.record.replay import State
from assay.study.keys import MAIN, Block, Key
from assay.study.layout import Study
from assay.study.operations import Operations
from assay.study.pins import analysis_pin
from assay.study.plan import Plan
from assay.study.plan_text import SETTINGS, Texts, join_plan, split_plan
from assay.study.secrets import SALT, read_secret

T = TypeVar("T")


class _TextBlobs(Struct):
    """The fields of a stored plan that name the blobs of its private text."""

    texts: dict[str, str] = {}
    digests: dict[str, str] = {}


class Record:
    """A study's record. Opening it verifies the chain and replays it into `state`."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.ledger = Ledger(study)
        self.blobs = Blobs(
            study, lambda: self.plan.salt if self.frozen else "", self.ledger.require_in_place
        )
        self.state = self.ledger.state
        self._decoded: dict[tuple[Blob, object], Any] = {}
        self._plans: dict[Blob, Plan] = {}

    @property
    def frozen(self) -> bool:
        return bool(self.state.plans)

    @property
    def plan_hash(self) -> str:
        return self.state.plans[-1].sha256

    @property
    def plan(self) -> Plan:
        """Return the plan in force, which is the frozen one or the latest amendment."""
        return self._open_plan(self.state.plans[-1])

    @property
    def plan_history(self) -> list[Plan]:
        """Return the frozen plan, then each amended one."""
        return list(map(self._open_plan, self.state.plans))

    @property
    def imports(self) -> list[Imported]:
        """Return the imported results that the plan in force names."""
        described = self.plan.design.imports.values()
        return [self.decode(Blob("import", each.digest), Imported) for each in described]

    @property
    def operations(self) -> Operations:
        """Return the operational settings that the latest invocation logged."""
        assert self.state.operations
        return self.decode(self.state.operations, Operations)

    @property
    def analysis_code(self) -> str:
        """Return the analysis pin that its results state. A bundle overrides this with its own."""
        return analysis_pin()

    def with_state(self, state: State) -> "Record":
        """Return a view of this record as of an earlier state. It is for reading only."""
        view = copy(self)
        view.state, view._plans = state, {}
        return view

    def decode(self, blob: Blob, shape: type[T]) -> T:
        """Return a JSON blob as a value of this type. The value is cached and shared."""
        if (blob, shape) not in self._decoded:
            self._decoded[blob, shape] = msgspec.json.decode(self.blobs.get(blob), type=shape)
        value: T = self._decoded[blob, shape]
        return value

    def setup_file(self, digest: str) -> bytes:
        """Return a file that a cell adds, or its predictions, by the digest that the cell has."""
        return self.blobs.get(Blob("setup", self.plan.setup_blob(digest)))

    def holds(self, blob: Blob) -> bool:
        """Return whether the blob is here. A study holds every one, but a bundle withholds some."""
        return True

    def extract(
        self, topic: str, sources: Sequence[Blob | None], shape: type[T], read: Callable[[], T]
    ) -> T:
        """Return the numbers that `read` takes from private blobs.

        A bundle carries these numbers in place of the blobs, so they must include no text.
        """
        return read()

    def is_whole(self, plan: Blob) -> bool:
        """Return whether the text of a plan's settings is here, as its config hashes require."""
        return all(self.holds(blob) for blob in self._text_blobs(plan) if blob.kind == SETTINGS)

    def put_plan(self, plan: Plan) -> list[Blob]:
        """Store a plan. Return the `plan` blob, then the blobs of its private text."""
        unlocked = replace(plan, design=replace(plan.design, pools={}))
        earlier = [
            text for each in self.state.plans for text in self._texts_of(self._text_blobs(each))
        ]
        blobs = split_plan(unlocked, read_secret(self.study, SALT), earlier)
        return [self.blobs.put(kind, content) for kind, content in blobs.items()]

    def _text_blobs(self, plan: Blob) -> list[Blob]:
        return [Blob(*each) for each in self.decode(plan, _TextBlobs).texts.items()]

    def _texts_of(self, blobs: Iterable[Blob]) -> Texts:
        held = filter(self.holds, blobs)
        return [text for blob in held for text in self.decode(blob, Texts)]

    def _open_plan(self, blob: Blob) -> Plan:
        if blob not in self._plans:
            texts = self._texts_of(self._text_blobs(blob))
            digests = (Blob(*each) for each in self.decode(blob, _TextBlobs).digests.items())
            plan = join_plan(self.blobs.get(blob), texts, self._texts_of(digests))
            self._plans[blob] = replace(plan, design=replace(plan.design, pools=self.state.pools))
        return self._plans[blob]

    def ungraded(self, block: Block) -> list[Attempt]:
        """Return the attempts of a finished block that lack a verdict under today's criteria."""
        design = self.plan.design
        if design.has_packets or not self.state.have_ended(design, keys := design.keys(block)):
            return []
        criteria = self.plan.criteria(block.task)
        return [
            attempt
            for attempt in map(self.state.final.__getitem__, keys)
            if not (attempt.grade and attempt.grade.criteria == criteria) and attempt.gradable
        ]

    def unscored(self, block: Block) -> list[Key]:
        """Return the evidence outputs of a finished `main` block that lack a current score."""
        design, state = self.plan.design, self.state
        if not (design.has_packets and block.phase == MAIN and state.is_finished(design, block)):
            return []
        criteria = self.plan.criteria(block.task)
        return [
            output
            for output in design.parts.outputs(block)
            if not (was := state.scores.get(output))
            or (was.score.starts, was.score.criteria) != (state.basis(design, output), criteria)
        ]

    def lacks_scores(self, block: Block) -> bool:
        return bool(self.ungraded(block) or self.unscored(block))

    def start(self, key: Key) -> int:
        """Record the start of the key's next attempt. Returns its `seq`."""
        with self.ledger.writing() as state:
            self.journal_path(0).parent.mkdir(exist_ok=True)
            number = len(state.by_key.get(key, ())) + 1
            return self.ledger.append(Start(key, number, self.plan.config_hash(key)))

    def claim(self, block: Block, *, wait: bool = False) -> AbstractContextManager[bool]:
        """Lock a block, and yield whether that worked. Only the holder may work on the block."""
        self.ledger.require_in_place()
        name = f"{block.phase}+{block.task}+{block.repeat}"
        return locked(make_untracked(self.study.record / "locks") / name, wait=wait)

    def journal_path(self, start_seq: int) -> Path:
        """Return where a running attempt writes its calls, until they become blobs."""
        return self.study.record / "open" / str(start_seq)
