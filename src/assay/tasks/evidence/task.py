"""An evidence task, opened for use. Each piece is checked against the plan as it is read.

`Commitments` is stored in the record. Add fields with defaults; never rename or reinterpret one.
"""

from functools import cached_property
from pathlib import Path

from msgspec import Struct, convert

from assay.common.files import fingerprint
from assay.errors import AssayError
from assay.study.digests import Digests
from assay.study.tasks import Folder
from assay.tasks.evidence.corpus import Corpus
from assay.tasks.evidence.gold import Gold, read_gold
from assay.tasks.evidence.qualification import qualify
from assay.tasks.suite import OpenTask

CORPUS, GOLD = "corpus", "gold.json"


class Decomposition(Struct, frozen=True):
    """One way to split a task: a prompt for each packet, and one for the synthesis."""

    packets: tuple[str, ...]
    synthesis: str = ""


class Commitments(Struct, frozen=True):
    """A hash of each piece of a task, so that any one can be disclosed and checked alone."""

    corpus: str
    gold: str
    """This one is salted."""
    decompositions: dict[str, str]


class EvidenceTask(OpenTask):
    """An open task, with the pieces that only an evidence task has."""

    @property
    def folder(self) -> Path:
        return self.suite.path(self.name)

    @cached_property
    def prompt(self) -> str:
        return self.suite.prompt(self.name).decode()

    @cached_property
    def decompositions(self) -> dict[str, Decomposition]:
        return convert(self.settings.get("decompositions", {}), dict[str, Decomposition])

    @cached_property
    def corpus(self) -> Corpus:
        corpus = Corpus(self.folder / CORPUS, self._show(CORPUS))
        if Folder(corpus.digest(Digests(self.study.cache / "digests.json"))) != self.spec.source:
            raise AssayError(f"{self._show(CORPUS)} has changed since the plan was frozen.")
        return corpus

    @cached_property
    def gold(self) -> Gold:
        return read_gold(self.read(GOLD), self._show(GOLD))

    def qualify(self) -> Commitments:
        """Check that a perfect score is possible, and return what the plan commits to."""
        told = [packet for each in self.decompositions.values() for packet in each.packets]
        qualify(self.gold, self.corpus, "\n".join([self.prompt, *told]))
        assert isinstance(self.spec.source, Folder)
        plans = {name: fingerprint(each) for name, each in self.decompositions.items()}
        return Commitments(self.spec.source.digest, self.spec.files[GOLD], plans)

    def _show(self, name: str) -> str:
        return self.study.show(self.folder / name)
