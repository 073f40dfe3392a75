"""Implements `assay prompts`, which lists flagged prompts and has cells rewrite and review them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from assay.common.files import write_atomically
from assay.common.terminal import say
from assay.errors import AssayError, printable
from assay.execution.jobs import no_invocation, run_interruptibly
from assay.messages.status import describe_spend
from assay.mining import questions
from assay.mining.consulting import REVIEW, WRITE, Consultant
from assay.mining.folder import EDITED, Review, TaskFolder, prompt_digest
from assay.mining.labelling import MinedSuite
from assay.record.integrity import anchor
from assay.study.config.reader import Config
from assay.study.providers import SCRIPTED
from assay.study.yaml.file import suggest
from assay.workspaces.task_files import TaskFiles


@dataclass
class _Revision:
    """What the cells made of one task."""

    original: str
    """The prompt that was there."""
    prompt: str
    writers: dict[str, str] = field(default_factory=dict)
    reviews: dict[str, Review] = field(default_factory=dict)
    remark: str = ""


def check_prompts(
    root: Path, named: tuple[str, ...], writer: str | None, reviewer: str | None
) -> str:
    """Rewrite and review the prompts if cells are named, and return the report to print."""
    suite = MinedSuite(root)
    if not suite.folders:
        raise AssayError("The study has no task that `assay mine` made.")
    for name in named:
        if name not in suite.folders:
            raise AssayError(f"{name!r} is not a mined task; {suggest(name, suite.folders)}")
    names, lines = list(dict.fromkeys(named or suite.folders)), []
    with no_invocation(suite.config.study):
        suite.relabel()
        if writer or reviewer:
            _check_cells(suite.config, writer, reviewer)
            lines = _consult(suite, _without_runs(suite, names, bool(named)), writer, reviewer)
    folders = {name: suite.folders[name] for name in names}
    flagged = [f"{name}  {flag}" for name, folder in folders.items() for flag in folder.flags]
    kinds = Counter(f"prompt: {each.author}, review: {each.review}" for each in folders.values())
    counts = [f"{count} task(s) with {kind}" for kind, count in kinds.most_common()]
    return printable("\n".join([*(flagged or ["No task is flagged."]), *counts, *lines]))


def _check_cells(config: Config, writer: str | None, reviewer: str | None) -> None:
    if writer == reviewer:
        raise AssayError("A cell cannot review its own prompts. Name another with --reviewer.")
    for name in filter(None, (writer, reviewer)):
        config.file.require(name, config.cells, "a cell", ("cells",))
        cell = config.cells[name]
        if not cell.model or cell.provider == SCRIPTED or cell.login:
            cause = "to write or review prompts it needs a real model, reached with a key."
            raise config.file.error(("cells", name), cause)


def _without_runs(suite: MinedSuite, names: list[str], named: bool) -> list[str]:
    """Leave out the tasks that have runs. Refuse if the user named one, or if none is left."""
    with_runs = suite.with_runs()
    left = [name for name in names if name not in with_runs]
    if not left or (named and left != names):
        task = next(name for name in names if name in with_runs)
        raise AssayError(
            f"Task {task} has runs, which answered its prompt as it is. Nothing was spent. "
            "Start afresh under a new `study` name."
        )
    if left != names:
        say(f"Leaving {len(names) - len(left)} task(s) as they are, because they have runs.")
    return left


def _consult(
    suite: MinedSuite, names: list[str], writer: str | None, reviewer: str | None
) -> list[str]:
    """Revise each prompt. No file changes until every answer is in, so the plan stays frozen."""
    consultant, revisions = Consultant(suite.config), {}
    editor = _PromptEditor(suite.config, consultant, writer, reviewer)
    for number, name in enumerate(names, 1):
        say(f"[{number}/{len(names)}] {name}")
        revisions[name] = editor.revise(suite.folders[name], suite.task_files(name))
    for name, revision in revisions.items():
        _save_revision(suite.folders[name], revision)
    lines = [
        f"{name}  {revision.remark}" for name, revision in revisions.items() if revision.remark
    ]
    record = consultant.record
    lines.append(f"Bought {consultant.bought} answer(s).")
    if consultant.bought:
        anchor(record)
        lines.append(describe_spend(record, record.operations.stop_loss_usd))
    if suite.relabel():
        then = "amend -m WHY" if record.state.has_runs else "freeze"
        lines.append(f"Read the prompts, then commit to them with `assay {then}`.")
    return lines


def _save_revision(folder: TaskFolder, revision: _Revision) -> None:
    notes = folder.notes
    writers, reviews = notes.writers | revision.writers, notes.reviews | revision.reviews
    folder.save_notes(replace(notes, writers=writers, reviews=reviews))
    if folder.prompt != revision.original:
        revision.remark = "left as it is: it was edited meanwhile"
    elif revision.prompt != revision.original:
        write_atomically(folder.path / "prompt.md", revision.prompt.encode())


@dataclass(frozen=True)
class _PromptEditor:
    """Has one cell write a task's prompt, and another review it."""

    config: Config
    consultant: Consultant
    writer: str | None
    reviewer: str | None

    def revise(self, folder: TaskFolder, task_files: TaskFiles) -> _Revision:
        """Write and review a prompt. A rejected one is written once more, given the objection."""
        revision = _Revision(folder.prompt, folder.prompt)
        if self.writer and folder.author == EDITED:
            revision.remark = "not rewritten: you edited it"
        rejected = None
        for _ in range(2):
            if self.writer and not revision.remark:
                self._write(
                    revision, questions.writing_request(task_files, folder.notes.draft, rejected)
                )
            review = self._review(revision, task_files)
            if not review or review.approved or not self.writer or revision.remark:
                break
            rejected = revision.prompt, review.reasons
        return revision

    def _write(self, revision: _Revision, question: str) -> None:
        assert self.writer
        answer = self._ask(WRITE, self.writer, question, questions.read_prompt)
        if prompt := questions.read_prompt(answer):
            revision.prompt = prompt
            revision.writers[prompt_digest(prompt)] = self._model(self.writer)
        else:
            revision.remark = f"not rewritten: cell {self.writer} gave no whole prompt"

    def _review(self, revision: _Revision, task_files: TaskFiles) -> Review | None:
        if not self.reviewer:
            return None
        question = questions.review_request(task_files, revision.prompt)
        answer = self._ask(REVIEW, self.reviewer, question, questions.read_verdict)
        if not (verdict := questions.read_verdict(answer)):
            revision.remark = f"not reviewed: cell {self.reviewer} gave no verdict"
            return None
        revision.reviews[prompt_digest(revision.prompt)] = review = Review(
            self._model(self.reviewer), *verdict
        )
        return review

    def _ask(self, phase: str, cell: str, question: str, usable: Callable[[str], object]) -> str:
        if not self.consultant.has(cell, question):
            self.consultant.open()
        return run_interruptibly(partial(self.consultant.ask, phase, cell, question, usable))

    def _model(self, cell: str) -> str:
        return self.config.cells[cell].model or ""
