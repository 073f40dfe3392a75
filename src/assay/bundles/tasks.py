"""A bundle's tasks, made ready for a regrade in the reader's scratch folder and sandbox."""

from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from assay.bundles.commits import restore_commits
from assay.bundles.embargo import bases_of, place_of_source
from assay.bundles.opening import Bundle
from assay.bundles.trees import restore_tree
from assay.common.git import GitError, git
from assay.errors import AssayError
from assay.grading.hidden_data import DATA
from assay.sandboxes import SANDBOXES, load_sandbox
from assay.sandboxes.base import Sandbox
from assay.study.design import Design
from assay.study.operations import Operations
from assay.study.plan import PinnedEnvironment
from assay.study.tasks import Commit, ExternalSource, Folder
from assay.tasks import kinds_in
from assay.tasks.kind import TaskKind
from assay.tasks.suite import Suite

_LOCAL = ("docker", "bubblewrap")
"""The only sandboxes that a bundle may choose. Any other, the reader must name."""
_COMMITS = "commits.git"


@dataclass(frozen=True)
class RegradeOptions:
    """What the reader brings to a regrade."""

    sources: tuple[Path, ...] = ()
    """Repositories, folders or corpora, where the bundle withholds them."""
    sandbox: str | None = None
    images: dict[str, str] = field(default_factory=dict)
    """Images to use in place of the plan's, by environment."""
    run_setup: bool = False


@dataclass(frozen=True)
class BundleSuite(Suite):
    """A suite that reads its files from a bundle, where they have already been checked."""

    bundle: Bundle
    sources: tuple[Path, ...]

    def read(self, task: str, name: str) -> bytes:
        return self.bundle.folder.read(f"tasks/{task}/{name}")

    def check(self, task: str, name: str, path: Path, content: bytes) -> None:
        if content != self.read(task, name):
            raise AssayError(f"the {name} of task {task} cannot be laid out on this machine.")

    def with_source(self, task: str) -> "BundleSuite":
        """Lay out the task's hidden data and its source in the scratch study."""
        spec, place = self.design.tasks[task], self.study.root / "tasks" / task
        if DATA in spec.files:
            restore_tree(
                self.read(task, DATA), self.bundle.folder, f"data/{task}", self.hidden_folder(task)
            )
        source, within = self._find_source(task), self.kind_of(task).source_folder
        if source and within:
            place.mkdir(parents=True, exist_ok=True)
            (place / within).symlink_to(source)
        elif source:
            self.operations.repos[task] = str(source)
        elif isinstance(spec.source, Commit | Folder):
            raise AssayError(f"--regrade needs the source of task {task}. Name it with --source.")
        return self

    def _find_source(self, task: str) -> Path | None:
        spec, included = self.design.tasks[task], "source" in self.bundle.manifest.included
        folder, kind = self.bundle.folder, self.kind_of(task)
        match spec.source:
            case Commit() if included:
                if not (repository := self.study.root / _COMMITS).exists():
                    restore_commits(bases_of(self.design), folder, repository)
                return repository
            case Commit(base) | ExternalSource(str(base)):
                return next((each for each in self.sources if _has_commit(each, base)), None)
            case Folder() if included and kind.source_folder:
                return folder.root.resolve() / place_of_source(spec.source)
            case Folder() if included:
                place = place_of_source(spec.source)
                if not (code := self.study.root / place).exists():
                    restore_tree(folder.read(f"{place}.json"), folder, place, code)
                return code
            case Folder(digest):
                # A folder of tasks, as their author has it, will do for a source within a task.
                within = kind.source_folder
                own = [each / task / within for each in self.sources] if within else []
                places = (each for each in (*own, *self.sources) if each.is_dir())
                return next((each for each in places if _digest(each, kind) == digest), None)
        return None


def reopen(bundle: Bundle, options: RegradeOptions) -> BundleSuite:
    """Open a bundle's tasks, with a sandbox and environments if their grading needs them."""
    plan = bundle.record.plan
    # A setup has the network, and would be handed whichever variables the bundle names.
    environments = {name: replace(it, secrets=()) for name, it in plan.design.environments.items()}
    for name, image in options.images.items():
        if name not in environments:
            raise AssayError(f"--image names {name}, but it has only {', '.join(environments)}.")
        environments[name] = replace(environments[name], image=image, dockerfile=None)
    design = replace(plan.design, environments=environments)
    sandbox, pinned_environments = load_sandbox("none"), dict[str, PinnedEnvironment]()
    if any(kind.runs_tests for kind in kinds_in(design).values()):
        with_setup = [name for name, each in environments.items() if each.setup]
        if with_setup and not options.run_setup:
            raise AssayError(
                f"environment {with_setup[0]} has a setup, which would run the author's code with "
                "your network and your package indexes' addresses. To allow that, add --run-setup."
            )
        sandbox = _choose_sandbox(design, options.sandbox, plan.sandbox)
        for name, environment in environments.items():
            pinned = plan.environments[name]
            if name not in options.images and sandbox.has(pinned):
                pinned_environments[name] = pinned
            elif environment.dockerfile and not environment.host:
                raise AssayError(
                    f"environment {name} was built from a Dockerfile, which verify never builds. "
                    f"Read it, build it, and give --image {name}=IMAGE."
                )
            else:
                pinned_environments[name] = sandbox.provide_again(environment, None, pinned)
    operations = Operations("tasks", {}, {}, {}, None)
    sources = tuple(each.resolve() for each in options.sources)
    return BundleSuite(
        bundle.record.study, design, operations, sandbox, pinned_environments, bundle, sources
    )


def _choose_sandbox(design: Design, named: str | None, pinned: str) -> Sandbox:
    obstacles = []
    for name in [named] if named else sorted(_LOCAL, key=lambda each: each != pinned):
        if name not in SANDBOXES or not (sandbox := load_sandbox(name)).isolates:
            raise AssayError(f"a bundle's tests run only in a real sandbox, and {name} is not one.")
        if (obstacle := sandbox.obstacle(design.environments)) is None:
            return sandbox
        obstacles.append(f"{name}: {obstacle}")
    raise AssayError(f"--regrade has no sandbox for its tests here. {'; '.join(obstacles)}.")


def _has_commit(repository: Path, base: str) -> bool:
    try:
        git(repository, "cat-file", "-e", f"{base}^{{commit}}", as_user=True)
    except GitError:
        return False
    return True


def _digest(folder: Path, kind: TaskKind) -> str | None:
    try:
        return kind.digest_source(folder, "")
    except AssayError:
        return None
