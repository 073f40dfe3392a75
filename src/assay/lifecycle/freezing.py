"""Makes a plan from the user's files, and commits it as a freeze or an amendment."""

from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from assay.common.files import locked, sha256
from assay.common.terminal import say
from assay.errors import AssayError
from assay.execution.jobs import Interrupts, no_invocation, run_interruptibly
from assay.execution.recovery import require_quiet
from assay.lifecycle import machine
from assay.lifecycle.amendments import (
    Remedy,
    describe_runs,
    refuse_changed_identity,
    settle_outdated,
)
from assay.lifecycle.checks.canaries import locate_canaries
from assay.lifecycle.clients import check_models, settle_clients
from assay.lifecycle.declaration import Declaration
from assay.lifecycle.pricing import is_paid, settle_prices
from assay.lifecycle.qualifying import Qualified, qualify_all
from assay.lifecycle.rehearsal import is_rehearsal
from assay.lifecycle.validation import StudyState, load_study, validate_study
from assay.lifecycle.variables import refuse_stored_secrets
from assay.record import entries
from assay.record.anchors.checkpoints import verifier_key
from assay.record.anchors.signer import forget
from assay.record.blobs import pack
from assay.record.entries import Blob
from assay.record.imports import attachment_path, read_imports
from assay.record.integrity import anchor, check_anchors
from assay.record.store import Record
from assay.sandboxes import load_sandbox
from assay.study.config.reader import Config
from assay.study.design import Design
from assay.study.keys import MAIN
from assay.study.layout import PROVENANCE
from assay.study.pins import current_pins
from assay.study.plan import MAX_RETRIES, PinnedEnvironment, Plan, changes
from assay.study.predictions import read_predictions
from assay.study.secrets import SALT, blob_salt, ensure_secret, read_secret
from assay.tasks import kinds_in
from assay.tasks.suite import Suite

_NO_RUN_DEPENDS_ON = ("accounting", "analysis", "label", "witnesses")


def freeze(root: Path, cores: int, *, in_invocation: bool = False) -> StudyState:
    """Commit the study's plan. Until the first run it may be frozen again, and each is kept."""
    study = Config(root).study
    with locked(study.cache / "freezing"), ExitStack() as held:
        study_state = validate_study(root)
        if not study_state.committed:
            if study_state.record.frozen and not in_invocation:
                held.enter_context(no_invocation(study))
            _refuse_a_lost_record(study_state)
            ensure_secret(study, SALT)
            study_state = load_study(root, thorough=True)
            plan, tests = _make_plan(study_state, None, cores)
            _commit_before_runs(study_state, plan, tests)
        anchor(study_state.record)
    return load_study(root)


def amend(
    root: Path, reason: str, cores: int, remedy: Remedy | None = None
) -> tuple[StudyState, list[str]]:
    """Record the edits to a frozen study, and return its new state and what changed.

    With no `remedy`, it refuses an edit that would outdate a finished run.
    """
    study = Config(root).study
    with no_invocation(study), locked(study.cache / "freezing"):
        if not Record(study).frozen:
            raise AssayError("The study is not frozen yet, so edit it freely, then `assay freeze`.")
        study_state = load_study(root, thorough=True)
        require_quiet(study_state.record)
        if _affects_no_run(study_state):  # So it needs no sandbox, and no secrets.
            edits, tests = study_state.edits, dict[str, bytes]()
            plan = replace(study_state.record.plan, design=study_state.declaration.design)
            check_anchors(study_state.record, plan.design.witnesses)
        else:
            study_state, plan, tests, edits = _plan_again(study_state, cores)
        record = study_state.record
        to_void = settle_outdated(record, plan, tests, remedy)
        files = _store(study_state, plan, tests)
        if to_void:  # The void comes first, so that no crash leaves old scores under the new plan.
            void = entries.Void(tuple(attempt.seq for attempt in to_void))
            record.ledger.append(void, record.blobs.put("reason", reason.encode()))
            edits = [*edits, f"{describe_runs(to_void)} are void; `assay run` buys them again"]
        _commit(record, files, reason)
        anchor(record)
    return load_study(root), edits


def _refuse_a_lost_record(study_state: StudyState) -> None:
    """Refuse to start a new record beside an old one's results, since it would buy them again."""
    study, design = study_state.record.study, study_state.declaration.design
    if study_state.record.frozen or not (study.root / PROVENANCE).exists():
        return
    same = f'"study": "{study.name}"' in (study.root / PROVENANCE).read_text(errors="replace")
    prices = settle_prices(study_state.declaration, None).prices
    if same and (design.synthesizes or is_paid(design, prices)):
        raise AssayError(
            f"results/ comes from {study.show(study.record)}, which is gone. Restore it from a "
            "copy, or give the study a new name: under this one, its runs would be bought again."
        )


def _affects_no_run(study_state: StudyState) -> bool:
    """Tell whether every edit is to a setting on which no run or verdict depends."""
    design, frozen = study_state.declaration.design, study_state.record.plan.design
    unchanged = {name: getattr(frozen, name) for name in _NO_RUN_DEPENDS_ON}
    return bool(study_state.edits) and replace(design, **unchanged) == frozen


def _plan_again(
    study_state: StudyState, cores: int
) -> tuple[StudyState, Plan, dict[str, bytes], list[str]]:
    """Make an amendment's plan. Return the study, the plan, its new tests and its edits."""
    study, edits = study_state.record.study, study_state.edits
    refuse_changed_identity(study_state.record, study_state.declaration.design)
    if study_state.record.plan.design.tasks and read_secret(study, SALT) is None:
        # With edits and scores, a lost salt would turn a small change into a post hoc study.
        if edits and study_state.record.state.scored:
            raise AssayError(
                f"This amendment needs {study.show(study.secrets)}. Copy it from where the study "
                "was frozen. If it is lost, undo your edits and amend once without them: that "
                "commits to the tasks again, and makes the analysis post hoc."
            )
        edits = [*edits, "the tasks are committed to again, under a new salt"]
    if read_secret(study, SALT) is None:
        ensure_secret(study, SALT)
        study_state = load_study(study.root, thorough=True)
    record, earlier, design = (
        study_state.record,
        study_state.record.plan,
        study_state.declaration.design,
    )
    plan, tests = _make_plan(study_state, earlier, cores)
    for kind in kinds_in(earlier.design, design).values():
        kind.check_amendment(record, plan, tests)
    pinned = (each for each in changes(earlier, plan) if each.path[0] not in ("design", "tests"))
    if not (edits := edits + list(map(str, pinned))):
        raise AssayError("Nothing to amend: the plan already matches the study's files.")
    if left := (record.state.final.keys() & earlier.design.all_keys()) - {*plan.design.all_keys()}:
        edits.append(f"{len(left)} finished run(s) leave the analysis, such as {min(left)}")
    return study_state, plan, tests, edits


def _make_plan(
    study_state: StudyState, earlier: Plan | None, cores: int
) -> tuple[Plan, dict[str, bytes]]:
    """Return a plan and its new `tests` blobs by digest. It keeps what it can of `earlier`."""
    declaration, design = study_state.declaration, study_state.declaration.design
    refuse_stored_secrets(declaration.config, design, study_state.record)
    _check_predictions(declaration.config, design)
    price_list = settle_prices(declaration, earlier)
    check_anchors(study_state.record, design.witnesses)
    sandbox, pinned_environments = machine.choose_sandbox(declaration, earlier)
    suite = Suite(
        declaration.config.study,
        design,
        declaration.operations,
        load_sandbox(sandbox),
        pinned_environments,
    )
    programs = machine.install_programs(suite, earlier)
    kept = _still_qualified(declaration, earlier, pinned_environments) if earlier else {}

    async def check(interrupts: Interrupts) -> Qualified:
        await machine.try_programs(suite, programs)
        await check_models(declaration, study_state.record, suite, programs)
        wanted = {task: tests for task, tests in declaration.tests.items() if task not in kept}
        return await qualify_all(suite, wanted, cores, interrupts)

    found = run_interruptibly(check)
    expected, design = found.expected, replace(design, refusals=found.refusals)
    if design.cells and not design.tasks_of(MAIN):
        raise AssayError("No task qualifies, so there is nothing to run. Nothing was spent.")
    if not is_rehearsal(suite.study):  # Its sample of tasks may hold no canary.
        locate_canaries(declaration.config, suite)
    record = study_state.record
    salt = record.plan.salt if record.frozen else blob_salt(ensure_secret(record.study, SALT))
    tests = kept | {task: pack("tests", it, salt)[0].sha256 for task, it in expected.items()}
    prices, sources = price_list.prices, price_list.sources
    if study_state.record.state.attempts:  # A check may have called a model that has since gone.
        before = study_state.record.plan
        prices, sources = before.prices | prices, before.price_sources | sources
    clients = settle_clients(declaration, study_state.record)
    plan = Plan(
        design,
        sandbox,
        pinned_environments,
        prices,
        sources,
        programs,
        tests,
        clients=clients,
        salt=salt,
    )
    return plan, {tests[task]: content for task, content in expected.items()}


def _still_qualified(
    declaration: Declaration, earlier: Plan, pinned_environments: dict[str, PinnedEnvironment]
) -> dict[str, str]:
    """Map each task that need not qualify again to the digest of its `tests` blob."""
    before, now = earlier.design, declaration.design
    if before.limits.for_tests != now.limits.for_tests:
        return {}
    return {
        task: earlier.tests[task]
        for task in now.tasks
        if before.tasks.get(task) == now.tasks[task] and task not in before.refusals
        if earlier.pinned_environment(task) == pinned_environments[now.tasks[task].environment]
    }


def _commit_before_runs(study_state: StudyState, plan: Plan, tests: dict[str, bytes]) -> None:
    record = study_state.record
    with record.ledger.writing() as state:
        if state.has_runs:
            raise AssayError(
                "A run started while the plan was being made, so the frozen plan stands. "
                "Undo your edits, or record them with `assay amend -m WHY`."
            )
        if record.frozen and plan.design.cells:
            say(
                f"This replaces plan {record.plan_hash}. If you deposited that, "
                "deposit this one too: readers are told of the change."
            )
        _commit(record, _store(study_state, plan, tests), "Edited, with no run of its own.")


def _store(study_state: StudyState, plan: Plan, tests: dict[str, bytes]) -> list[Blob]:
    """Store and return the blobs that a freeze or an amendment names, with the plan first."""
    record = study_state.record

    def put(kind: str, content: bytes) -> Blob:
        return record.blobs.put_packed(*pack(kind, content, plan.salt))

    setup = {}
    for digest, path in study_state.declaration.config.setup.sources.items():
        if sha256(content := path.read_bytes()) != digest:
            raise AssayError(f"{record.study.show(path)} changed while the plan was being made.")
        setup[put("setup", content)] = digest
    salted = {blob.sha256: digest for blob, digest in setup.items() if blob.sha256 != digest}
    files = [*record.put_plan(replace(plan, setup_blobs=salted)), *setup]
    files += (put("tests", content) for content in tests.values())
    return files + _store_imports(record, plan)


def _commit(record: Record, files: list[Blob], reason: str) -> None:
    if record.frozen:
        record.ledger.append(
            entries.Amend(current_pins()), *files, record.blobs.put("reason", reason.encode())
        )
    else:
        forget(record.study)
        key = verifier_key(record.study, files[0].sha256)
        record.ledger.append(
            entries.Freeze(record.study.name, key, MAX_RETRIES, current_pins()), *files
        )


def _store_imports(record: Record, plan: Plan) -> list[Blob]:
    root, files, stored_before = record.study.root, [], record.state.blobs
    for name, content, imported in read_imports(root):
        if sha256(content) != plan.design.imports[name].digest:
            raise AssayError(f"imports/{name}.json changed while the plan was being made.")
        attached = dict.fromkeys(blob for run in imported.runs for blob in run.files)
        for blob in (blob for blob in attached if blob.sha256 not in stored_before):
            stored = attachment_path(root, blob).read_bytes()
            if sha256(stored) != blob.sha256:
                raise AssayError(f"A file of imports/{name}.json has changed. Import it again.")
            files.append(record.blobs.put_packed(blob, stored))
        files.append(record.blobs.put("import", content))
    return files


def _check_predictions(config: Config, design: Design) -> None:
    for name, cell in design.cells.items():
        if not cell.predictions:
            continue
        place, path = ("cells", name, "predictions"), config.setup.sources[cell.predictions]
        if others := [name for name, it in kinds_in(design).items() if it.result_blob != "patch"]:
            raise config.file.error(place, f"a task of the kind {others[0]} takes no patch.")
        try:
            patches = read_predictions(path.read_bytes())
        except AssayError as error:
            raise config.file.error(place, f"{config.study.show(path)}: {error}") from None
        absent = design.tasks.keys() - patches
        if len(absent) == len(design.tasks):
            cause = (
                f"it has none of the tasks: it names {min(patches)}, and one task is {min(absent)}."
            )
            raise config.file.error(place, cause)
        if absent:
            say(f"Cell {name} has no prediction for {len(absent)} task(s), which it fails.")
