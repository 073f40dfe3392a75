"""The kind `evidence`: agents cite documents, and their pooled answers are scored by F1."""

import asyncio
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import msgspec

from assay.errors import AssayError
from assay.grading.qualification import DeclaredTests
from assay.grading.runner import PreparedTask
from assay.record.entries import Score
from assay.record.store import Record
from assay.study.design import Design
from assay.study.digests import Digests
from assay.study.keys import Key
from assay.study.parts import is_synthesis
from assay.study.plan import Plan
from assay.study.tasks import Folder
from assay.study.yaml.file import Schema, load_schema
from assay.tasks.agent_io import AgentInputs, Collected, FinishedWork
from assay.tasks.evidence.amendments import keep_decompositions, keep_syntheses
from assay.tasks.evidence.collecting import collect_answer
from assay.tasks.evidence.corpus import Corpus
from assay.tasks.evidence.inputs import packet_inputs, synthesis_inputs
from assay.tasks.evidence.scoring import score_output
from assay.tasks.evidence.task import CORPUS, GOLD, EvidenceTask
from assay.tasks.kind import Description, FoundTask, Qualification, TaskKind
from assay.tasks.suite import OpenTask
from assay.workspaces.objects import commit_index
from assay.workspaces.snapshot import make_snapshot
from assay.workspaces.task_files import TaskFiles


class EvidenceKind(TaskKind):
    files = (GOLD,)
    qualifies_if = "a verbatim excerpt must be able to earn each pair"
    result_blob = "answer"
    runs_tests = False
    needed_to_regrade = ("gold", "answers")
    source_folder = CORPUS

    def schema(self) -> Schema:
        return load_schema("evidence")

    def describe(self, task: FoundTask) -> Description:
        corpus = Corpus(task.path / CORPUS, f"{task.name}/{CORPUS}")
        if copies := corpus.holding(task.digests.of(task.path / GOLD), task.digests):
            raise AssayError(f"{CORPUS}/{copies[0]} is a copy of the gold key; move it out.")
        decompositions = task.settings.get("decompositions", {})
        return Description(
            Folder(corpus.digest(task.digests)),
            decompositions={name: len(each["packets"]) for name, each in decompositions.items()},
        )

    def prepare(self, task: OpenTask) -> PreparedTask:
        """Every agent starts in the same empty repository. There is no patch, gold or other."""
        empty = make_snapshot(task.study, "empty", commit_index)
        return PreparedTask(TaskFiles(empty, b"", b""), "", task.runtime_env, task.limits)

    async def qualify(
        self, task: OpenTask, declared: DeclaredTests, stop: asyncio.Event
    ) -> Qualification:
        try:
            commitments = _evidence(task).qualify()
        except AssayError as error:  # it has a line for each fault
            raise AssayError(str(error).replace("\n", "\n    ")) from None
        task.suite.prepared(task.name)  # a setup that fails must do so before any run
        return Qualification(msgspec.json.encode(commitments))

    def holds_elsewhere(self, task: OpenTask, text: str) -> bool:
        documents = _evidence(task).corpus.values()
        return text.encode() in task.read(GOLD) or any(text in each for each in documents)

    def check_runnable(self, design: Design) -> None:
        """A plan may be frozen with no decompositions, so that a planner's calls are recorded."""
        if bare := [name for name, task in design.tasks.items() if not task.decompositions]:
            raise AssayError(
                f"{len(bare)} task(s), such as {bare[0]}, have no decomposition. Nothing was "
                "spent. Write `decompositions:` in task.yaml, or draft them with `assay decompose`."
            )

    def check_amendment(self, record: Record, plan: Plan, new_tests: Mapping[str, bytes]) -> None:
        keep_syntheses(record, plan.design)
        if plan.design.has_packets:
            keep_decompositions(record, plan, new_tests)

    def agent_inputs(self, task: OpenTask, record: Record, key: Key) -> AgentInputs:
        make = synthesis_inputs if is_synthesis(key) else packet_inputs
        return make(record, _evidence(task), key)

    def collect(self, work: FinishedWork, record: Record, key: Key) -> Collected:
        return collect_answer(work, record, key)

    def score(
        self, task: OpenTask, record: Record, outputs: Collection[Key]
    ) -> Iterator[tuple[Score, bytes]]:
        opened = _evidence(task)
        for output in outputs:
            score, marks = score_output(record, opened, output)
            yield score, msgspec.json.encode(marks)

    def digest_source(self, folder: Path, shown: str) -> str:
        return Corpus(folder, shown).digest(Digests())


def _evidence(task: OpenTask) -> EvidenceTask:
    return EvidenceTask(task.suite, task.name)
