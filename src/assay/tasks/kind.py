"""`TaskKind`: all that the rest of Assay knows about a kind of task.

Its methods are in the order of a task's life: load, prepare, qualify, run, grade and publish.
"""

import asyncio
import inspect
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, ClassVar, Protocol, final

import msgspec

from assay.common.files import fingerprint, sha256, write_atomically
from assay.errors import AssayError
from assay.grading.hidden_data import DATA, list_digests
from assay.grading.qualification import DeclaredTests, qualify
from assay.grading.runner import Expected, PreparedTask
from assay.grading.verdicts import Graded, Grader
from assay.record.entries import Blob, Score
from assay.record.store import Record
from assay.study.design import Design
from assay.study.digests import Digests
from assay.study.keys import Key
from assay.study.pins import grading_pin
from assay.study.plan import Plan
from assay.study.tasks import ExternalSource, Source
from assay.study.yaml.file import Schema, load_schema
from assay.tasks.agent_io import AgentInputs, Collected, FinishedWork, collect_patch
from assay.tasks.suite import OpenTask
from assay.workspaces.task_files import MAX_PROMPT_BYTES

SUITE = "config/suite.yaml"
SETTINGS, KIND_CODE = "settings", "task-kind.py"
"""Parts of a task that the plan commits to as if they were its files."""

PLAIN_NAME = re.compile(r"\w[\w.+@=,-]{0,149}")
"""What a task, or a file that its plan names, may be called. These become paths in a bundle."""

_COMMON_SETTINGS = ("kind", "environment", "labels", "published", "canaries")


class Refused(AssayError):
    """A task asks for something that Assay cannot honour. The message follows its name."""


@dataclass(frozen=True)
class FoundTask:
    """A task as the loader finds it, before any plan has committed to it."""

    name: str
    path: Path
    """Its folder, or the file of records that holds it."""
    settings: dict[str, Any]
    """Its task.yaml, or else what config/suite.yaml says of it."""
    digests: Digests


@dataclass(frozen=True)
class Description:
    """What a plan needs to know about a task."""

    source: Source = field(default_factory=ExternalSource)
    """What identifies its code. With the default, its whole folder is committed to and hidden."""
    declared: DeclaredTests = field(default_factory=lambda: DeclaredTests(None, None))
    test: str = ""
    """Its test command. If that names `{hidden}`, the folder `hidden` is committed to."""
    repo: str | None = None
    """Where its code is, as the user wrote it."""
    environment: dict[str, Any] = field(default_factory=dict)
    """The environment that a task with no task.yaml brings, as the config would spell it."""
    labels: dict[str, str] = field(default_factory=dict)
    published: date | None = None
    decompositions: dict[str, int] = field(default_factory=dict)
    """How many packets each of its decompositions has."""


@dataclass(frozen=True)
class Qualification:
    """What a task showed when it qualified."""

    stored: bytes
    """The task's `tests` blob, which its results are later graded against."""
    caveats: Collection[str] = ()
    """What to tell whoever freezes the task."""


class ResultGrader(Protocol):
    """Grades the stored results of one task's attempts, one after another."""

    async def grade(self, result: bytes, stop: asyncio.Event, /) -> Graded: ...


class TaskKind(ABC):
    """A kind of task. A subclass needs only `prepare`.

    By default a task is a folder with task.yaml and prompt.md, an attempt's result is its patch,
    and that is graded in a fresh sandbox. One instance serves every task, so it holds no state.
    """

    files: tuple[str, ...] = ()
    """The files that each task must have, beside task.yaml and prompt.md."""
    settings: ClassVar[dict[str, Schema]] = {}
    """The JSON schema of each key that it adds to task.yaml. Those with no default are required."""
    marker: str | None = None
    """The file by which a task's folder is recognised, in a format that has no task.yaml."""
    suite_settings: tuple[str, ...] = ()
    """The keys of config/suite.yaml that only this kind takes."""
    qualifies_if = "the gold must pass, the base fail"
    result_blob = "patch"
    """The blob that holds an attempt's result. Attempts with the same one share a verdict."""
    runs_tests = True
    """False if Assay's own code gives the scores, so that grading needs no sandbox."""
    needed_to_regrade: tuple[str, ...] = ("gold", "tests", "patches")
    """What a bundle must include for `assay verify --regrade`."""
    source_folder: str | None = None
    """The flat folder, within a task's own, that is its source. None if `repo` names that."""

    def __init_subclass__(cls) -> None:
        """Refuse `files` that a plan could hold, but that a bundle could not."""
        for name in cls.files:
            if not PLAIN_NAME.fullmatch(name) or name in (SETTINGS, KIND_CODE, DATA):
                raise ValueError(f"{cls.__name__}.files cannot hold {name!r}: use a plain name.")

    # Loading. Every command does this, so it must be quick and use no network.

    def find(self, path: Path) -> Collection[str]:
        """Name the tasks of this kind that a file or folder with no task.yaml holds."""
        return [path.resolve().name] if self.marker and (path / self.marker).is_file() else []

    def locate(self, root: Path, task: str) -> Path:
        """Return a task's path. The study's `tasks` may name a file, or a single task."""
        is_marked = self.marker and (root / self.marker).is_file() and not has_task_yaml(root)
        return root if is_marked or root.is_file() else root / task

    def schema(self) -> Schema | None:
        """Return the JSON schema of its task.yaml, or None if its tasks have none."""
        if self.marker:
            return None
        common = load_schema("task")["$defs"]["common"]
        return {
            "type": "object",
            "properties": {name: common[name] for name in _COMMON_SETTINGS} | self.settings,
            "required": [name for name, rule in self.settings.items() if "default" not in rule],
            "additionalProperties": False,
        }

    def describe(self, task: FoundTask) -> Description:
        """Say what the plan should hold of a task. Raise `Refused` if it cannot be run."""
        return Description()

    def read(self, path: Path, task: str, source: Source, name: str) -> bytes:
        """Return prompt.md or one of `files`. A kind may make these from files of other names."""
        return (path / name).read_bytes()

    @final
    def read_committed(self, path: Path, task: str, source: Source, name: str) -> bytes:
        """Return the content of any one thing that the plan commits to, but for hidden data."""
        if name == SETTINGS:
            return msgspec.json.encode(source)
        if name == KIND_CODE:
            return Path(inspect.getfile(type(self))).read_bytes()
        return self.read(path, task, source, name)

    # Preparing and qualifying.

    @abstractmethod
    def prepare(self, task: OpenTask) -> PreparedTask:
        """Return the task's starting files, its gold and its tests. See `OpenTask.graded_by`.

        Every job calls this. The first call may fetch code and use the sandbox, so cache that.
        """

    def fetch_tools(self, task: OpenTask) -> None:  # noqa: B027
        """Download whatever grading needs that `prepare` might not, for `assay fetch`."""

    async def qualify(
        self, task: OpenTask, declared: DeclaredTests, stop: asyncio.Event
    ) -> Qualification:
        """Show that the task can be solved and is not solved already, or raise `Unqualified`.

        A pass is cached under everything that it depends on.
        """
        prepared = await asyncio.to_thread(task.suite.prepared, task.name)
        files, sandbox = prepared.task_files, type(task.suite.sandbox).__name__
        identity = fingerprint(
            (files.snapshot.commit, sha256(files.gold), sha256(files.tests)),
            (prepared.command, declared, sandbox, prepared.runtime_env.pinned_environment),
            (prepared.limits.for_tests, grading_pin(), task.spec.files.get(KIND_CODE)),
        )
        path = task.study.cache / "qualified" / identity
        if not path.exists():
            expected = await qualify(prepared, declared, stop)
            write_atomically(path, msgspec.json.encode(expected), durable=True)
        stored = path.read_bytes()
        return Qualification(stored, msgspec.json.decode(stored, type=Expected).caveats)

    def holds_elsewhere(self, task: OpenTask, text: str) -> bool:
        """Say whether a canary is in the task, other than in its prompt, code, gold or tests."""
        return False

    def check_runnable(self, design: Design) -> None:  # noqa: B027
        """Raise if a plan with tasks of this kind may be frozen, but not yet run."""

    def check_amendment(  # noqa: B027
        self, record: Record, plan: Plan, new_tests: Mapping[str, bytes]
    ) -> None:
        """Raise if the record must not take this new plan. `new_tests` are blobs, by digest."""

    # Running.

    def agent_inputs(self, task: OpenTask, record: Record, key: Key) -> AgentInputs:
        """Return what the agent of one attempt is given."""
        return AgentInputs(task.suite.prompt(task.name))

    def collect(self, work: FinishedWork, record: Record, key: Key) -> Collected:
        """Take an attempt's `result_blob` from what its agent left.

        After a crash another process calls this again, so it may rely only on its arguments.
        """
        return collect_patch(work)

    # Grading. The record says which is due: a verdict for an attempt, or a score for an output.

    def grader(self, task: OpenTask, record: Record) -> ResultGrader:
        """Return what gives verdicts on the task's `result_blob`s, from those bytes alone."""
        prepared = task.suite.prepared(task.name)
        expected = record.decode(Blob("tests", record.plan.tests[task.name]), Expected)
        if prepared.task_files.snapshot.commit != expected.base:
            raise AssayError(f"The base of task {task.name} is not the commit that qualified.")
        return Grader(prepared, expected, qualified=task.name not in record.plan.design.refusals)

    def score(
        self, task: OpenTask, record: Record, outputs: Collection[Key]
    ) -> Iterable[tuple[Score, bytes]]:
        """Score outputs that are pooled from packets, each with its `marks` blob.

        Only a kind whose tasks have decompositions is asked.
        """
        raise NotImplementedError

    # Publishing.

    def digest_source(self, folder: Path, shown: str) -> str:
        """Return the digest that a task's `Folder` source would have if this were the folder."""
        return sha256(b"[%s]" % list_digests(folder, Digests()))


def declared_tests(settings: Mapping[str, Any]) -> DeclaredTests:
    """Return the tests that a task.yaml lists under `fail_to_pass` and `pass_to_pass`."""
    lists = (settings.get(name) for name in ("fail_to_pass", "pass_to_pass"))
    return DeclaredTests(*(None if names is None else tuple(names) for names in lists))


def has_task_yaml(folder: Path) -> bool:
    """Say whether a folder is a task in Assay's own layout. Other tools use the name too."""
    return (folder / "task.yaml").exists() and (folder / "prompt.md").exists()


def read_text(path: Path) -> str:
    """Read one of a task's text files, or raise `Refused`."""
    try:
        if path.stat().st_size > MAX_PROMPT_BYTES:
            raise Refused(f"its {path.name} is over the limit of {MAX_PROMPT_BYTES >> 20} MB.")
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise Refused(f"its {path.name} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        raise Refused(f"its {path.name} is not UTF-8, at byte {error.start}.") from None
