"""The gate: nothing builds, or is called up to date, unless the record and the files check out."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from assay.common.terminal import say
from assay.errors import ConfigError
from assay.lifecycle.declaration import Declaration, declare
from assay.lifecycle.rehearsal import declare_rehearsal, is_rehearsal
from assay.record import integrity
from assay.record.backup import Backup
from assay.record.blob_checks import surveying
from assay.record.store import Record
from assay.study.config.reader import Config
from assay.study.design import Design
from assay.study.digests import Digests
from assay.study.keys import MAIN, Block
from assay.study.layout import CONFIG
from assay.study.plan import SettingChange, changes
from assay.study.secrets import PROMPT, SALT, read_secret
from assay.tasks import load_kind
from assay.tasks.kind import KIND_CODE

_EDITS_SHOWN = 8


@dataclass(frozen=True)
class StudyState:
    """A study's files, its verified record, and how far the record has got with them."""

    declaration: Declaration
    record: Record
    edits: list[str]
    """A clause for each change to the files since the plan was frozen."""

    @property
    def committed(self) -> bool:
        """True if the plan is frozen, and the files still match it."""
        return self.record.frozen and not self.edits

    @cached_property
    def to_run(self) -> list[Block]:
        """The blocks that have runs left, in running order."""
        return self.record.state.blocks_to_run(self.declaration.design)

    @cached_property
    def to_grade(self) -> list[Block]:
        """The blocks that lack a score, including those that have yet to run."""
        if not self.committed:
            return self.to_run
        unfinished = set(self.to_run)
        blocks = self.declaration.design.blocks()
        if self.declaration.design.has_packets:  # A synthesis is scored with its packets.
            unfinished |= {replace(block, phase=MAIN) for block in unfinished}
        return [block for block in blocks if block in unfinished or self.record.lacks_scores(block)]

    @property
    def sealed(self) -> bool:
        return (
            self.committed and self.record.state.sealed >= self.record.plan.design.schedule.keys()
        )

    @property
    def complete(self) -> bool:
        """True if every phase is sealed, and every run that can have a score has one."""
        return self.sealed and not self.to_grade


def load_study(root: Path, *, thorough: bool = False) -> StudyState:
    """Read a study's files and verify its record. `thorough` hashes every file afresh."""
    config = Config(root)
    backup = Backup(config.study)
    if backup.was_needed:  # It is then the likely cause of any damage, and has the better advice.
        backup.require_agreement()
    with surveying(config.study, thorough=thorough) as survey:
        record = Record(config.study)
        cached = record.frozen and not thorough
        digests = Digests(config.study.cache / "digests.json" if cached else None)
        if is_rehearsal(config.study):
            declaration = declare_rehearsal(config.study, digests, record.state.pools)
        else:
            declaration = declare(config, digests, record.state.pools)
        digests.save()
        integrity.verify_surveyed(record, survey, thorough=thorough)
    backup.require_agreement()
    if record.frozen:
        frozen = record.plan.design
        if frozen.study != config.study.name:
            raise ConfigError(
                f"{config.study.show(config.study.record)} is the record of study {frozen.study}, "
                f"whose name its signatures hold. Give it that name again, there and in {CONFIG}."
            )
        design = replace(declaration.design, refusals=frozen.refusals)
        if frozen.tasks and read_secret(record.study, SALT) is None:
            design = _without_salt(record, frozen, design)
        declaration = dataclasses.replace(declaration, design=design)
    return StudyState(declaration, record, _edits(record, declaration) if record.frozen else [])


def validate_study(root: Path, *, thorough: bool = False) -> StudyState:
    """Load a study as `load_study` does, and refuse one that has both runs and unrecorded edits."""
    study_state = load_study(root, thorough=thorough)
    if study_state.edits and study_state.record.state.has_runs:
        raise ConfigError(
            "The study has runs, and differs from its frozen plan: "
            f"{list_edits(study_state.edits)}. "
            "Undo that, record it with `assay amend -m WHY`, or start a new `study` name."
        )
    return study_state


def list_edits(edits: Sequence[str]) -> str:
    more = f"; and {len(edits) - _EDITS_SHOWN} more" if len(edits) > _EDITS_SHOWN else ""
    return "; ".join(edits[:_EDITS_SHOWN]) + more


def _edits(record: Record, declaration: Declaration) -> list[str]:
    found = changes(record.plan.design, declaration.design)
    described = (_describe(change, declaration) for change in found)
    return list(dict.fromkeys(described))


def _without_salt(record: Record, frozen: Design, design: Design) -> Design:
    """Take the salted commitments on trust, as a clone must. Its tables need only the record."""
    salt = record.study.show(record.study.secrets / SALT)
    say(f"{salt} is missing, so the gold and tests cannot be checked against their commitments.")
    tasks = {}
    for name, task in design.tasks.items():
        was = frozen.tasks.get(name, task)
        files = was.files | {PROMPT: task.files[PROMPT]}
        tasks[name] = replace(task, files=files, canaries=was.canaries)
    contamination = replace(design.contamination, canaries=frozen.contamination.canaries)
    return replace(design, tasks=tasks, contamination=contamination)


def _describe(change: SettingChange, declaration: Declaration) -> str:
    operations = declaration.operations
    match change.path:
        case ("tasks", task):
            return f"{operations.tasks}/{task} was {'removed' if change.before else 'added'}"
        case ("tasks", task, "files", name) if name == KIND_CODE:
            return f"the code of the task kind {declaration.design.tasks[task].kind} has changed"
        case ("tasks", task, "files", name):
            return f"{operations.tasks}/{task}/{name} has changed"
        case ("tasks", task, "source", "digest") if task in operations.repos:
            return f"a file in {operations.repos[task]} has changed"
        case ("tasks", task, "source", "digest") if within := load_kind(
            declaration.design.tasks[task].kind
        ).source_folder:
            return f"a file in {operations.tasks}/{task}/{within} has changed"
        case ("tasks", task, *_):
            return f"{operations.tasks}/{task}/task.yaml has changed"
        case ("cells", cell, "add_files", name):
            return f"the file that cell {cell} adds as {name} has changed"
        case ("imports", name):
            return f"imports/{name}.json was {'removed' if change.before else 'added'}"
        case ("imports", name, *_):
            return f"imports/{name}.json has changed"
        case ("environments", name, "dockerfile") if name in operations.dockerfiles:
            return f"{operations.dockerfiles[name]} has changed"
    return f"{CONFIG} {change}"
