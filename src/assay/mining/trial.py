"""Qualifies a candidate just as a freeze would, and only then puts it among the study's tasks."""

import asyncio
import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from assay.common.files import fingerprint, remove_tree, write_atomically
from assay.common.git import GitCrash
from assay.errors import AssayError
from assay.execution.jobs import Interrupts
from assay.execution.recovery import sweep
from assay.grading.qualification import Unqualified
from assay.grading.runner import Expected
from assay.lifecycle.declaration import Declaration
from assay.lifecycle.machine import choose_sandbox
from assay.lifecycle.qualifying import qualify_once
from assay.mining.candidates import Dropped
from assay.mining.destination import Destination
from assay.mining.flags import PromptChecker
from assay.mining.folder import Notes, TaskFolder
from assay.mining.partial_config import PartialConfig
from assay.sandboxes import SANDBOXES, load_sandbox
from assay.sandboxes.base import Sandbox, SandboxError
from assay.study.digests import Digests
from assay.study.pins import grading_pin
from assay.study.plan import PinnedEnvironment
from assay.study.secrets import SALT, read_secret
from assay.tasks.loading import load_tasks
from assay.tasks.suite import Suite


@dataclass(frozen=True)
class TaskDraft:
    """A task that is not yet qualified. All are in memory at once, so none holds a listing."""

    name: str
    commit: str
    change: str
    gold: bytes
    tests: bytes
    prompt: str
    values: dict[str, Any]
    """The values of its task.yaml."""


class Qualifier:
    """Qualifies drafts in a staging folder, and moves those that pass among the tasks."""

    def __init__(self, destination: Destination, repo: str, environment: str) -> None:
        self._config = PartialConfig(destination.root, destination.tasks)
        self._tasks, self._repo = destination.tasks, repo
        self._stage = self._config.study.cache / "mining" / "stage"
        self._sandbox: tuple[Sandbox, dict[str, PinnedEnvironment]] | None = None
        self._snapshots = (self._config.study.cache / "snapshots").resolve()
        self._wanted = set(self._snapshots.glob("*"))
        self._made: set[Path] = set()
        design = self._config.design({})
        self._terms = (
            self._config.environments[environment],
            design.limits.for_tests,
            design.sandbox,
        )
        for stale in (self._stage, *self._tasks.glob(".*.mining")):
            remove_tree(stale)

    def terms(self, draft: TaskDraft) -> str:
        """Return a digest of the command, environment, limits and code that qualify a draft."""
        return fingerprint(draft.values["test"], self._terms, grading_pin())[:16]

    async def qualify(self, draft: TaskDraft, interrupts: Interrupts) -> Expected:
        """Qualify a draft and keep it. Raise Dropped if it fails, unless the machine failed."""
        stage = self._stage / draft.name
        self._write(TaskFolder(stage / draft.name), draft)
        try:
            declaration = self._declare(stage)
            suite = self._suite(declaration)
            try:
                task_files = (await asyncio.to_thread(suite.prepared, draft.name)).task_files
                folders = {task_files.snapshot.folder, task_files.snapshot.tree.resolve().parent}
                self._made |= folders
                qualification = await qualify_once(
                    suite, draft.name, declaration.tests[draft.name], interrupts
                )
            except (SandboxError, GitCrash):
                raise
            except AssayError as error:
                interrupts.check()
                code = error.code if isinstance(error, Unqualified) else "unusable"
                raise Dropped(code, str(error)) from None
        finally:
            remove_tree(stage)
        expected = msgspec.json.decode(qualification.stored, type=Expected)
        self._wanted |= folders
        self._add_task(draft, expected, await asyncio.to_thread(PromptChecker, task_files))
        return expected

    def remove_unused_snapshots(self) -> None:
        """Remove the snapshots of dropped candidates, each of which is a whole checkout."""
        for folder in self._made - self._wanted:
            aside = self._stage / folder.name  # A crash then leaves no half of one in place.
            folder.rename(aside)
            remove_tree(aside)

    def _declare(self, stage: Path) -> Declaration:
        config = copy.copy(self._config)
        config.tasks_path = str(stage)
        loaded = load_tasks(config, read_secret(config.study, SALT) or b"", Digests())
        return Declaration(
            config,
            config.design({name: each.task for name, each in loaded.items()}),
            config.operations({name: each.repo or "" for name, each in loaded.items()}),
            {name: each.declared for name, each in loaded.items()},
        )

    def _suite(self, declaration: Declaration) -> Suite:
        config, design = declaration.config, declaration.design
        if self._sandbox is None:
            for name in design.sandbox:
                config.file.require(name, SANDBOXES, "a sandbox", ("sandbox",))
            real = tuple(name for name in design.sandbox if load_sandbox(name).isolates)
            if not real:
                cause = "mining runs the repository's code, so list a sandbox other than none."
                raise config.file.error(("sandbox",), cause)
            isolated = replace(design, sandbox=real)
            name, pinned_environments = choose_sandbox(
                Declaration(config, isolated, declaration.operations, {}), None
            )
            self._sandbox = load_sandbox(name), pinned_environments
            sweep(self._sandbox[0])
        return Suite(config.study, design, declaration.operations, *self._sandbox)

    def _write(self, folder: TaskFolder, draft: TaskDraft) -> None:
        folder.write_task_yaml(self._repo, draft.values)
        write_atomically(folder.path / "prompt.md", draft.prompt.encode())
        write_atomically(folder.path / "gold.patch", draft.gold)
        write_atomically(folder.path / "tests.patch", draft.tests)

    def _add_task(self, draft: TaskDraft, expected: Expected, checker: PromptChecker) -> None:
        """Write the task whole or not at all, and never in place of a folder that is there."""
        if (self._tasks / draft.name).exists():
            return
        folder = TaskFolder(self._tasks / f".{draft.name}.mining")
        self._write(folder, draft)
        folder.save_notes(
            Notes(draft.commit, draft.prompt, expected.fail_to_pass, expected.pass_to_pass)
        )
        folder.relabel(checker)
        folder.path.rename(self._tasks / draft.name)
