"""`assay verify --regrade`: scores every run again, from what the bundle has opened."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial

import msgspec
from msgspec.structs import replace

from assay.bundles.kinds import KINDS, kinds_of_file
from assay.bundles.opening import Bundle
from assay.bundles.tasks import BundleSuite, RegradeOptions, reopen
from assay.common.terminal import say
from assay.errors import AssayError
from assay.execution.jobs import Interrupts, run_interruptibly
from assay.grading.verdicts import GoldFails
from assay.record.entries import Blob, Verdict, blob_of
from assay.record.facts import Attempt
from assay.study.keys import Key
from assay.study.pins import grading_pin
from assay.tables.output.text import plural
from assay.tasks import load_kind

_NAMES_SHOWN = 5


@dataclass
class Regraded:
    """What a regrade checked and what it could not, as lines for the reader."""

    checked: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)


def regrade(bundle: Bundle, options: RegradeOptions) -> Regraded:
    """Score every run again, and raise unless each comes out as the ledger has it."""
    record, found = bundle.record, Regraded()
    design = record.plan.design
    if not design.cells:
        raise AssayError("its results were all imported, so it has no tasks to regrade them on.")
    if lacking := [kind for kind in KINDS if kind in _needs(bundle) - {*bundle.manifest.included}]:
        raise AssayError(f"--regrade needs {', '.join(lacking)}, which its author has withheld.")
    suite = reopen(bundle, options)
    differences = _rescore(bundle, suite, found)
    differences += run_interruptibly(partial(_retest, bundle, suite, found))
    pinned = record.plan.environments
    moved = sorted(name for name, each in suite.pinned_environments.items() if each != pinned[name])
    caveats = [f"Environment {name} was not the very one that the plan pins." for name in moved]
    codes = {each.grade.code for each in record.state.final.values() if each.grade}
    if (codes | {each.score.code for each in record.state.scores.values()}) - {grading_pin()}:
        caveats.append("Your grading code is not the very one that gave the ledger's scores.")
    if differences:
        listed = "; ".join(differences[:_NAMES_SHOWN])
        if len(differences) > _NAMES_SHOWN:
            listed += f"; and {len(differences) - _NAMES_SHOWN} more"
        raise AssayError(" ".join([f"regrading differs from the ledger: {listed}.", *caveats]))
    found.unchecked += caveats
    if design.imports:
        found.unchecked.append("The scores of imported runs.")
    return found


def _needs(bundle: Bundle) -> set[str]:
    """Return what the bundle must include for its tasks to be regraded."""
    record, needed = bundle.record, set[str]()
    design = record.plan.design
    withholds = b'"withheld:' in msgspec.json.encode(design.environments)
    lacks_settings = withholds and not record.is_whole(record.state.plans[-1])
    for task in design.tasks.values():
        kind = load_kind(task.kind)
        needed.update(kind.needed_to_regrade)
        if kind.runs_tests:
            needed |= kinds_of_file("", foreign=True) if task.is_whole else {"commands"}
            if lacks_settings:
                needed.add("settings")
    return needed


def _rescore(bundle: Bundle, suite: BundleSuite, found: Regraded) -> list[str]:
    """Score each pooled output again, and describe those that differ."""
    record, differences = bundle.record, []
    design, state = record.plan.design, record.state
    outputs: dict[str, list[Key]] = defaultdict(list)
    for output in design.parts.all_outputs():
        if output in state.scores and state.is_finished(design, output.block):
            outputs[output.task].append(output)
    for name, own in outputs.items():
        task = suite.with_source(name).open(name)
        for output, (now, _) in zip(own, task.kind.score(task, record, own), strict=True):
            was = state.scores[output].score
            if replace(now, code=was.code) != was:
                f1s = f"{was.f1_a} and {was.f1_b}, and now {now.f1_a} and {now.f1_b}"
                differences.append(f"{output} had the F1s {f1s}")
    if outputs:
        count = plural(sum(map(len, outputs.values())), "output")
        found.checked.append(
            f"{count}: scored again from the answers and the gold, to the same F1s."
        )
    return differences


async def _retest(
    bundle: Bundle, suite: BundleSuite, found: Regraded, interrupts: Interrupts
) -> list[str]:
    """Grade each attempt that has a verdict again, and describe those that differ."""
    record, differences = bundle.record, []
    graded: dict[str, list[Attempt]] = defaultdict(list)
    for key in record.state.counted_keys(record.plan.design):
        if record.state.final[key].grade:
            graded[key.task].append(record.state.final[key])
    for number, (name, attempts) in enumerate(sorted(graded.items()), 1):
        say(f"[{number}/{len(graded)}] regrading {name}")
        task = suite.with_source(name).open(name)
        grader = task.kind.grader(task, record)
        verdicts: dict[Blob | None, Verdict] = {None: "apply_error"}
        for attempt in attempts:
            result = blob_of(attempt.files, task.kind.result_blob)
            if result and result not in verdicts:
                stop, content = interrupts.new_event(), record.blobs.get(result)
                try:
                    verdicts[result] = (await grader.grade(content, stop)).verdict
                except GoldFails as error:
                    raise AssayError(f"task {name} cannot be regraded here: {error}") from None
            assert attempt.grade
            if (was := attempt.grade.verdict) != verdicts[result]:
                differences.append(f"{attempt.start.key} was {was}, and is now {verdicts[result]}")
    if graded:
        count = plural(sum(map(len, graded.values())), "verdict")
        found.checked.append(f"{count}: the same, when the tests were run again on each patch.")
    return differences
