"""Starts an invocation: commits the plan, logs the start, and checks the machine and models."""

from collections.abc import Callable
from functools import partial

import msgspec

from assay.common.terminal import say
from assay.errors import AssayError
from assay.execution.jobs import Interrupts, run_interruptibly
from assay.execution.recovery import recover_all, sweep
from assay.lifecycle import machine
from assay.lifecycle.checks.canaries import describe_emissions, probe_canaries, stop_on_emission
from assay.lifecycle.checks.drift_gate import pass_drift_gate
from assay.lifecycle.freezing import freeze
from assay.lifecycle.pricing import is_paid, settle_prices
from assay.lifecycle.validation import StudyState, validate_study
from assay.record.entries import Invocation
from assay.record.integrity import anchor
from assay.sandboxes import load_sandbox
from assay.study.layout import Study
from assay.study.pins import current_pins
from assay.study.secrets import SALT, read_secret
from assay.tasks import kinds_in
from assay.tasks.suite import Suite


def prepare_invocation(
    study: Study, cores: int, announce: Callable[[StudyState], None] = lambda study_state: None
) -> StudyState:
    """Commit the plan, and check this machine and the models, before any run is bought.

    If there is work to do, `announce` is called before the first call to a model.
    """
    study_state = commit_plan(study, cores)
    for kind in kinds_in(study_state.declaration.design).values():
        kind.check_runnable(study_state.declaration.design)
    if study_state.to_grade:
        log_invocation(study_state, cores, to_call=bool(study_state.to_run))
        announce(study_state)
    if study_state.to_run:
        run_interruptibly(partial(_check_models, study_state))
    return study_state


def commit_plan(study: Study, cores: int, *, then: str = "") -> StudyState:
    """Freeze a free study if need be, recover from any crash, and anchor the record.

    A paid study that is not frozen is refused, and `then` is added to that advice.
    """
    study_state = validate_study(study.root)
    declaration = study_state.declaration
    prices = settle_prices(
        declaration, study_state.record.plan if study_state.committed else None
    ).prices
    if not study_state.committed:
        if is_paid(declaration.design, prices):
            raise AssayError(
                "This study costs money, and its plan is not frozen as it now stands. Nothing "
                f"was spent. Run `assay freeze`, which shows the plan and its cost. {then}".strip()
            )
        study_state = freeze(study.root, cores, in_invocation=True)
    recover_all(study_state.record)
    anchor(study_state.record)
    return study_state


def log_invocation(study_state: StudyState, cores: int, *, to_call: bool) -> None:
    """Check this machine, and record the invocation. With `to_call`, it needs the models' keys."""
    _check_machine(study_state, to_call)
    record, operations = study_state.record, study_state.declaration.operations
    blob = record.blobs.put("operations", msgspec.json.encode(operations))
    record.ledger.append(Invocation(operations.stop_loss_usd, cores, current_pins()), blob)


async def _check_models(study_state: StudyState, interrupts: Interrupts) -> None:
    record = study_state.record
    stop_on_emission(record)
    await pass_drift_gate(record, interrupts)
    await probe_canaries(study_state.declaration.config, record, interrupts)
    stop_on_emission(record)
    if emitted := describe_emissions(record):
        say(f"{emitted}\nThe study goes on, as its config says, and its results are labelled.")


def _check_machine(study_state: StudyState, to_call: bool) -> None:
    study, plan = study_state.record.study, study_state.record.plan
    operations = study_state.declaration.operations
    if read_secret(study, SALT) is None:
        raise AssayError(
            f"Running and grading need {study.show(study.secrets)}. Copy it from where the study "
            "was frozen. If it is lost, commit to the tasks again with `assay amend -m WHY`."
        )
    if to_call and (missing := machine.missing_credentials(study_state.declaration)):
        raise AssayError(f"{' '.join(missing)} Put that right, and run the same command.")
    suite = Suite(study, plan.design, operations, load_sandbox(plan.sandbox), plan.environments)
    machine.make_ready(plan, suite)
    sweep(suite.sandbox)
