"""`assay verify --regrade`: scores every run again, from what the bundle has opened."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial

import msgspec
from msgspec.structs import replace

from assay.bundles.kinds import KINDS, kinds_of_file
from assay.bundles.opening import Bundle
from assay.bundles.tasks import Means, Reopened, reopen
from assay.common.terminal import say
from assay.errors import AssayError
from assay.execution.jobs import Interrupts, run_interruptibly
from assay.execution.score_evidence import score_output
from assay.grading.runner import Expected
from assay.grading.verdicts import GoldFails, Grader
from assay.record.entries import Blob, Verdict, blob_of
from assay.record.replay import Attempt
from assay.study.keys import Key
from assay.study.pins import grading_pin
from assay.study.tasks import ExternalSource
from assay.tables.output.text import plural
from assay.tasks.evidence.task import EvidenceTask

_NAMES_SHOWN = 5


@dataclass
class Regraded:
    checked: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)


def regrade(bundle: Bundle, means: Means) -> Regraded:
    """Raises unless every score comes out as the ledger has it."""
    record, found = bundle.record, Regraded()
    design = record.plan.design
    if not design.cells:
        raise AssayError("its results were all imported, so it has no tasks to regrade them on.")
    if lacking := [kind for kind in KINDS if kind in _needs(bundle) - {*bundle.manifest.included}]:
        raise AssayError(f"--regrade needs {', '.join(lacking)}, which its author has withheld.")
    suite = reopen(bundle, means)
    if design.has_packets:
        differences = _rescore(bundle, suite, found)
    else:
        differences = run_interruptibly(partial(_retest, bundle, suite, found))
    pinned = record.plan.environments
    moved = sorted(name for name, each in suite.pinned_environments.items() if each != pinned[name])
    caveats = [f"Environment {name} was not the very one that the plan pins." for name in moved]
    codes = {each.grade.code for each in record.state.final.values() if each.grade}
    if (codes | {each.score.code for each in record.state.scores.values()}) - {grading_pin()}:
        caveats.append("Your grading code is not the very one that gave the ledger's scores.")
    if differences:
        more = f"; and {len(differences) - _NAMES_SHOWN} more" * (len(differences) > _NAMES_SHOWN)
        listed = "; ".join(differences[:_NAMES_SHOWN]) + more
        raise AssayError(" ".join([f"regrading differs from the ledger: {listed}.", *caveats]))
    found.unchecked += caveats + ["The scores of imported runs."] * bool(design.imports)
    return found


def _needs(bundle: Bundle) -> set[str]:
    record = bundle.record
    design = record.plan.design
    if design.has_packets:
        return {"gold", "answers"}
    needed = {"gold", "tests", "patches"}
    for task in design.tasks.values():
        foreign = isinstance(task.source, ExternalSource)
        needed |= kinds_of_file("", foreign=True) if foreign else {"commands"}
    lacks = not record.is_whole(record.state.plans[-1])
    if lacks and b'"withheld:' in msgspec.json.encode(design.environments):
        needed.add("settings")
    return needed


def _rescore(bundle: Bundle, suite: Reopened, found: Regraded) -> list[str]:
    record, differences = bundle.record, []
    design, state = record.plan.design, record.state
    outputs: dict[str, list[Key]] = defaultdict(list)
    for output in design.parts.all_outputs():
        if output in state.scores and state.is_finished(design, output.block):
            outputs[output.task].append(output)
    for task, own in outputs.items():
        evidence_task = EvidenceTask(suite.with_source(task), task)
        for output in own:
            was, (now, _) = state.scores[output].score, score_output(record, evidence_task, output)
            if replace(now, code=was.code) != was:
                f1s = f"{was.f1_a} and {was.f1_b}, and now {now.f1_a} and {now.f1_b}"
                differences.append(f"{output} had the F1s {f1s}")
    count = plural(sum(map(len, outputs.values())), "output")
    found.checked.append(f"{count}: scored again from the answers and the gold, to the same F1s.")
    return differences


async def _retest(
    bundle: Bundle, suite: Reopened, found: Regraded, interrupts: Interrupts
) -> list[str]:
    record, differences = bundle.record, []
    graded: dict[str, list[Attempt]] = defaultdict(list)
    for key in record.state.counted_keys(record.plan.design):
        if record.state.final[key].grade:
            graded[key.task].append(record.state.final[key])
    for number, (task, attempts) in enumerate(sorted(graded.items()), 1):
        say(f"[{number}/{len(graded)}] regrading {task}")
        prepared = suite.with_source(task).prepared(task)
        expected = record.decode(Blob("tests", record.plan.tests[task]), Expected)
        if prepared.task_files.snapshot.commit != expected.base:
            raise AssayError(f"the base of task {task} is not the commit that qualified.")
        grader = Grader(prepared, expected, qualified=task not in record.plan.design.refusals)
        verdicts: dict[Blob | None, Verdict] = {None: "apply_error"}
        for attempt in attempts:
            if (patch := blob_of(attempt.files, "patch")) and patch not in verdicts:
                stop, content = interrupts.new_event(), record.blobs.get(patch)
                try:
                    verdicts[patch] = (await grader.grade(content, stop)).verdict
                except GoldFails as error:
                    raise AssayError(f"task {task} cannot be regraded here: {error}") from None
            assert attempt.grade
            if (was := attempt.grade.verdict) != verdicts[patch]:
                differences.append(f"{attempt.start.key} was {was}, and is now {verdicts[patch]}")
    count = plural(sum(map(len, graded.values())), "verdict")
    found.checked.append(f"{count}: the same, when the tests were run again on each patch.")
    return differences
