"""An evidence task, opened for use. Each piece is checked against the plan as it is read.

`Commitments` is stored in the record. Add fields with defaults; never rename or reinterpret one.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec import Struct, convert

from assay.common.files import fingerprint
from assay.errors import AssayError
from assay.study.digests import Digests
from assay.study.parts import EVIDENCE
from assay.study.tasks import Folder
from assay.study.yaml.file import YamlFile, load_schema
from assay.tasks.evidence.corpus import Corpus
from assay.tasks.evidence.gold import Gold, read_gold
from assay.tasks.evidence.kind import CORPUS, GOLD
from assay.tasks.evidence.qualification import qualify
from assay.tasks.suite import Suite


class Decomposition(Struct, frozen=True):
    packets: tuple[str, ...]
    synthesis: str = ""


class Commitments(Struct, frozen=True):
    """A hash for each piece, so that any one can be disclosed and checked alone."""

    corpus: str
    gold: str
    """Salted."""
    decompositions: dict[str, str]


@dataclass(frozen=True)
class EvidenceTask:
    suite: Suite
    task: str

    @property
    def folder(self) -> Path:
        return self.suite.study.root / self.suite.operations.tasks / self.task

    @cached_property
    def prompt(self) -> str:
        return self.suite.prompt(self.task).decode()

    @cached_property
    def decompositions(self) -> dict[str, Decomposition]:
        self.suite.read(self.task, "task.yaml")
        file = YamlFile(self.folder / "task.yaml", self._show("task.yaml"))
        values = file.read(load_schema(EVIDENCE)).get("decompositions", {})
        return convert(values, dict[str, Decomposition])

    @cached_property
    def corpus(self) -> Corpus:
        corpus = Corpus(self.folder / CORPUS, self._show(CORPUS))
        digest = corpus.digest(Digests(self.suite.study.cache / "digests.json"))
        if Folder(digest) != self.suite.design.tasks[self.task].source:
            raise AssayError(f"{self._show(CORPUS)} has changed since the plan was frozen.")
        return corpus

    @cached_property
    def gold(self) -> Gold:
        return read_gold(self.suite.read(self.task, GOLD), self._show(GOLD))

    def holds(self, text: str) -> bool:
        """In its gold key or its corpus."""
        in_gold = text.encode() in self.suite.read(self.task, GOLD)
        return in_gold or any(text in document for document in self.corpus.values())

    def qualify(self) -> Commitments:
        told = [packet for each in self.decompositions.values() for packet in each.packets]
        qualify(self.gold, self.corpus, "\n".join([self.prompt, *told]))
        task = self.suite.design.tasks[self.task]
        assert isinstance(task.source, Folder)
        plans = {name: fingerprint(each) for name, each in self.decompositions.items()}
        return Commitments(task.source.digest, task.files[GOLD], plans)

    def _show(self, name: str) -> str:
        return self.suite.study.show(self.folder / name)
