"""One job: the verdicts of a block, from its recorded patches; or its evidence's scores."""

from functools import partial

from assay.common.terminal import say
from assay.errors import AssayError
from assay.execution.disk_space import wait_for_space
from assay.execution.jobs import Interrupts, open_suite, run_interruptibly
from assay.execution.recovery import sweep_if_need_be
from assay.execution.score_evidence import mark_block
from assay.grading.qualification import name_some
from assay.grading.runner import Expected
from assay.grading.verdicts import GoldFails, Graded, Grader
from assay.record.cache import open_record
from assay.record.entries import Blob, Grade, Verdict, blob_of
from assay.record.replay import Attempt
from assay.record.store import Record
from assay.sandboxes.base import SandboxError
from assay.study.keys import Block
from assay.study.layout import Study
from assay.study.pins import grading_pin

_TRIES = 3


def grade_block(study: Study, planned: Block) -> None:
    record = open_record(study)
    if (block := record.plan.design.seated(planned)) is None:
        return
    with record.claim(block, wait=True):
        record.ledger.refresh()
        sweep_if_need_be(record)
        mark_block(record, block)
        if record.ungraded(block):
            run_interruptibly(partial(_grade_all, record, block))
            _report(record, block)


async def _grade_all(record: Record, block: Block, interrupts: Interrupts) -> None:
    plan = record.plan
    prepared = open_suite(record).prepared(block.task)
    expected = record.decode(Blob("tests", plan.tests[block.task]), Expected)
    if prepared.task_files.snapshot.commit != expected.base:
        raise AssayError(f"The base of task {block.task} is not the commit that qualified.")
    grader = Grader(prepared, expected, qualified=block.task not in plan.design.refusals)
    criteria, unjudged = plan.criteria(block.task), None
    for attempt in record.ungraded(block):
        patch = blob_of(attempt.files, "patch")
        verdict: Verdict
        files: tuple[Blob, ...]
        if patch is None:
            verdict, files = "apply_error", ()
        elif (twin := _graded_twin(record, block.task, patch, criteria)) and twin.grade:
            verdict, files = twin.grade.verdict, twin.grade_files
        else:
            try:
                graded = await _grade(record, grader, record.blobs.get(patch), interrupts)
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


async def _grade(record: Record, grader: Grader, patch: bytes, interrupts: Interrupts) -> Graded:
    """Tests cost no money, so they run again after the engine's restart or a full disk."""
    tries_left = _TRIES
    while True:
        await wait_for_space(record, interrupts)
        try:
            return await grader.grade(patch, interrupts.new_event())
        except SandboxError:
            interrupts.check()
            if not (tries_left := tries_left - 1):
                raise


def _graded_twin(record: Record, task: str, patch: Blob, criteria: str) -> Attempt | None:
    """The same bytes under the same criteria get the same verdict, without another test run."""
    for attempt in record.state.by_task[task]:
        graded = not attempt.voided and attempt.grade and attempt.grade.criteria == criteria
        if graded and patch in attempt.files:
            return attempt
    return None


def _report(record: Record, block: Block) -> None:
    graded, total = record.state.n_graded, record.state.n_gradable
    say(f"[{graded:{len(str(total))}}/{total}] {block}: graded")
