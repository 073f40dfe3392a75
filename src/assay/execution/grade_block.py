"""The job that grades a block: a verdict for each attempt, or a score for each pooled output."""

from functools import partial

from assay.common.terminal import say
from assay.errors import AssayError
from assay.execution.disk_space import wait_for_space
from assay.execution.jobs import Interrupts, open_suite, run_interruptibly
from assay.execution.recovery import sweep_if_need_be
from assay.grading.qualification import name_some
from assay.grading.verdicts import GoldFails, Graded
from assay.record.cache import open_record
from assay.record.entries import Blob, Grade, Verdict, blob_of
from assay.record.facts import Attempt
from assay.record.store import Record
from assay.sandboxes.base import SandboxError
from assay.study.keys import Block, Key
from assay.study.layout import Study
from assay.study.pins import grading_pin
from assay.tasks.kind import ResultGrader

_TRIES = 3


def grade_block(study: Study, planned: Block) -> None:
    """Record whatever the block lacks of its verdicts or scores."""
    record = open_record(study)
    if (block := record.plan.design.resolve_block(planned)) is None:
        return
    with record.claim(block, wait=True):
        record.ledger.refresh()
        sweep_if_need_be(record)
        if outputs := record.unscored(block):
            _score_outputs(record, block, outputs)
        if record.ungraded(block):
            run_interruptibly(partial(_grade_all, record, block))
            _report(record, block)


def _score_outputs(record: Record, block: Block, outputs: list[Key]) -> None:
    design = record.plan.design
    if unsealed := design.schedule.keys() - record.state.sealed:
        raise AssayError(f"{min(unsealed)} is not sealed, so nothing is scored. Run `assay run`.")
    task = open_suite(record).open(block.task)
    for score, marks in task.kind.score(task, record, outputs):
        record.ledger.append(score, record.blobs.put("marks", marks))
    total = len(design.parts.all_outputs())
    say(f"[{min(len(record.state.scores), total):{len(str(total))}}/{total}] {block}: scored")


async def _grade_all(record: Record, block: Block, interrupts: Interrupts) -> None:
    task = open_suite(record).open(block.task)
    grader = task.kind.grader(task, record)
    criteria, unjudged = record.plan.criteria(block.task), None
    for attempt in record.ungraded(block):
        result = blob_of(attempt.files, task.kind.result_blob)
        verdict: Verdict
        files: tuple[Blob, ...]
        if result is None:
            verdict, files = "apply_error", ()
        elif (twin := _graded_twin(record, block.task, result, criteria)) and twin.grade:
            verdict, files = twin.grade.verdict, twin.grade_files
        else:
            try:
                graded = await _grade(record, grader, record.blobs.get(result), interrupts)
            except GoldFails as error:
                unjudged = error
                continue
            if graded.expired:
                lost = name_some(graded.expired)
                say(f"{block}: the gold now fails on {lost} too, so that is not counted.")
            outputs = {"test_report": graded.report, "test_log": graded.log}
            verdict = graded.verdict
            files = tuple(record.blobs.put(kind, data) for kind, data in outputs.items() if data)
        score = float(verdict == "pass")
        record.ledger.append(Grade(attempt.seq, verdict, score, criteria, grading_pin()), *files)
    if unjudged:
        raise AssayError(
            f"A run of task {block.task} has no verdict, because {unjudged}\n"
            "No run is lost. If the machine is at fault, put that right and run the same command. "
            "If the test has expired, mend or remove the task, then `assay amend -m WHY`."
        )


async def _grade(
    record: Record, grader: ResultGrader, result: bytes, interrupts: Interrupts
) -> Graded:
    """Grade one result, trying again after a fault of the machine, since tests cost no money."""
    tries_left = _TRIES
    while True:
        await wait_for_space(record, interrupts)
        try:
            return await grader.grade(result, interrupts.new_event())
        except SandboxError:
            interrupts.check()
            if not (tries_left := tries_left - 1):
                raise


def _graded_twin(record: Record, task: str, result: Blob, criteria: str) -> Attempt | None:
    """Find an attempt with the same result, whose verdict serves without another test run."""
    for attempt in record.state.by_task[task]:
        graded = not attempt.voided and attempt.grade and attempt.grade.criteria == criteria
        if graded and result in attempt.files:
            return attempt
    return None


def _report(record: Record, block: Block) -> None:
    graded, total = record.state.n_graded, record.state.n_gradable
    say(f"[{graded:{len(str(total))}}/{total}] {block}: graded")
