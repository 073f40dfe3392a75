"""`assay decompose`: a planner drafts packets from a task's prompt, and from nothing else."""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec
import yaml

from assay.common.files import decode_text, write_atomically
from assay.common.terminal import say
from assay.errors import AssayError
from assay.execution.jobs import no_invocation, open_suite, run_interruptibly
from assay.execution.model_probe import Answer, Query, ask
from assay.gateway.conversation import turns_of
from assay.lifecycle.invocation import commit_plan, log_invocation
from assay.lifecycle.validation import validate_study
from assay.record.checks import Finding
from assay.record.entries import blob_of
from assay.record.integrity import anchor
from assay.record.store import Record
from assay.study.config.reader import Config
from assay.study.parts import EVIDENCE, PLANNER
from assay.study.providers import SCRIPTED
from assay.study.yaml.file import YamlFile, load_schema, suggest
from assay.tasks.evidence.prompts import for_planner
from assay.tasks.evidence.task import Decomposition, EvidenceTask

DECOMPOSE = "_decompose"
"""The phase under which the record keeps the planner's calls."""
MOST_OUTPUT_TOKENS = 8192


@dataclass(frozen=True)
class Drafts:
    """The tasks that got a decomposition, and those for which the planner gave no usable one."""

    record: Record
    drafted: list[str]
    failed: list[str]


def decompose(root: Path, named: tuple[str, ...], name: str, packets: int) -> Drafts:
    """Draft a decomposition of each task, and return the text to print.

    No file changes until every answer is in.
    """
    config = Config(root)
    with no_invocation(config.study):
        tasks = _choose(config, named, name)
        study_state = commit_plan(config.study, 1, then="Decompositions can be added after that.")
        record = study_state.record
        if record.state.closed:
            raise AssayError("The study is closed, so nothing more can be bought in it.")
        log_invocation(study_state, 1, to_call=True)
        opened, drafts = [EvidenceTask(open_suite(record), task) for task in tasks], {}
        try:
            for number, each in enumerate(opened, 1):
                say(f"[{number}/{len(tasks)}] {each.name}")
                drafts[each.name] = _draft(record, name, for_planner(each.prompt, packets))
        finally:
            anchor(record)
        for each in opened:
            if draft := drafts[each.name]:
                _write_down(each.folder / "task.yaml", name, draft)
    failed = [task for task in tasks if not drafts[task]]
    return Drafts(record, [task for task in tasks if drafts[task]], failed)


def read_draft(text: str) -> Decomposition | None:
    """Return the last JSON object of the right shape, since a model's reasoning comes first."""
    for start in reversed([at for at, character in enumerate(text) if character == "{"]):
        with suppress(ValueError, RecursionError, msgspec.ValidationError):
            draft = msgspec.convert(json.JSONDecoder().raw_decode(text, start)[0], Decomposition)
            texts = (*draft.packets, draft.synthesis)
            if draft.packets and all(each.strip() and b"\0" not in each.encode() for each in texts):
                return draft
    return None


def _choose(config: Config, named: tuple[str, ...], name: str) -> list[str]:
    """List the tasks to draft for: those named, or else all that lack this decomposition."""
    design = validate_study(config.study.root).declaration.design
    if not design.has_packets:
        raise AssayError("The study has no evidence task to decompose.")
    planner = design.cells.get(PLANNER)
    if planner is None or planner.provider == SCRIPTED or planner.model in design.scripted:
        cause = "name a real model to draft with, as in `planner: {model: anthropic/NAME}`."
        raise config.file.error((PLANNER,) if planner else (), cause)
    for task in named:
        if task not in design.tasks:
            raise AssayError(f"{task!r} is not a task; {suggest(task, design.tasks)}")
        if name in design.tasks[task].decompositions:
            raise AssayError(f"Task {task} has a decomposition {name}. Give another --name.")
    left = [task for task, each in design.tasks.items() if name not in each.decompositions]
    if not left:
        raise AssayError(f"Every task has a decomposition {name}. Give another --name.")
    return list(dict.fromkeys(named)) or left


def _draft(record: Record, name: str, question: str) -> Decomposition | None:
    """Ask the planner, unless the record has its answer. Return None if that is of no use."""
    model = record.plan.design.cells[PLANNER].model or ""
    question = f"{question}\n\n(Plan {name}, by {model})"
    if draft := _recorded(record, question):
        return draft

    def judge(answer: Answer) -> Finding:
        return Finding("passed" if read_draft(answer.text) else "inconclusive", model)

    query = Query(DECOMPOSE, PLANNER, model, question, MOST_OUTPUT_TOKENS)
    answer, _ = run_interruptibly(partial(ask, record, query, judge))
    if answer.result.outcome == "infra":
        raise AssayError(
            f"The planner gave no answer. {answer.result.note}\nNo task was changed. "
            "Put that right, and run the same command: earlier answers are kept."
        )
    return read_draft(answer.text)


def _recorded(record: Record, question: str) -> Decomposition | None:
    """Find the draft that the record holds for a question, so that it is never bought again."""
    for attempt in record.state.attempts.values():
        transcript, finish = blob_of(attempt.files, "transcript"), attempt.finish
        if attempt.start.key.phase == DECOMPOSE and transcript and finish:
            asked, *turns = turns_of(record.blobs.get(transcript))
            said = "\n".join(turn.text for turn in turns if turn.role == "assistant")
            if asked.text == question and finish.cause != "drift" and (draft := read_draft(said)):
                return draft
    return None


def _write_down(path: Path, name: str, draft: Decomposition) -> None:
    """Add a decomposition to task.yaml. The first is appended, which keeps the file's comments."""
    values = YamlFile(path, str(path)).read(load_schema(EVIDENCE))
    text = decode_text(path.read_bytes()).replace("\r\n", "\n")
    added = {
        "decompositions": values.get("decompositions", {}) | {name: msgspec.to_builtins(draft)}
    }
    root = yaml.compose(text, yaml.CSafeLoader)
    in_blocks = isinstance(root, yaml.MappingNode) and not root.flow_style and "\n..." not in text
    if in_blocks and "decompositions" not in values:
        text = f"{text.rstrip()}\n{_dump(added)}"
    else:
        text = _dump(values | added)
    write_atomically(path, text.encode())


def _dump(values: object) -> str:
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True, width=100)
