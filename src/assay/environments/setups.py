"""Runs an environment's setup, and shares what it leaves among the bases that would get the same.

The setup sees a whole base, so what it leaves may hold that base's code, and a later base holds an
earlier task's fix. Two bases therefore share a setup only if they agree on their lockfiles, and on
every file and folder that the setup opened.
"""

import asyncio
import os
import shutil
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from assay.common.files import building_once, fingerprint, locked
from assay.common.git import git
from assay.common.network import CA_VARIABLES, package_certificates
from assay.common.package_indexes import index_variables
from assay.common.terminal import say
from assay.environments import setup_proxy, trace_opens
from assay.environments.build_secrets import BuildSecrets
from assay.environments.setup_outputs import beside, is_folder, sort_by_size, tidy, walk
from assay.errors import printable
from assay.grading.qualification import Unqualified
from assay.sandboxes import suspensions
from assay.sandboxes.interpreter import python_for
from assay.sandboxes.interrupt_watcher import InterruptWatcher
from assay.sandboxes.jobs import INBOX, OUTBOX, Job, JobResult, RuntimeEnvironment
from assay.sandboxes.layers import copy_tree
from assay.sandboxes.pinning import image_of
from assay.sandboxes.scratch import new_scratch
from assay.study.cells import Limits
from assay.study.digests import digest_file
from assay.study.environments import Environment
from assay.workspaces.snapshot import SetupOutputs, Snapshot

_LOCKFILES = """
    *.lock *.lockb *-lock.json *-lock.yaml *.lock.json *.lockfile
    package.json npm-shrinkwrap.json pnpm-workspace.yaml .npmrc .yarnrc .yarnrc.yml
    pyproject.toml setup.py setup.cfg tox.ini Pipfile *requirements*.txt requirements/*.txt
    constraints*.txt pylock*.toml environment.yml environment.yaml
    go.mod go.sum go.work Cargo.toml Gemfile *.gemspec composer.json
    pom.xml *.gradle *.gradle.kts *.csproj Directory.Packages.props
"""
_LOG_LINES = 15
_TRIES_IF_SUSPENDED = 5
_GIT = Path(".git")


class _CachedSetup(msgspec.Struct, frozen=True):
    """What one run of a setup read and left, as it is stored beside its outputs."""

    inputs: tuple[bytes, ...]
    digest: str
    """A digest of the inputs, as they were in the base that the setup ran on."""
    setup_outputs: SetupOutputs = msgspec.field(name="leavings")  # the name in stored caches


def lockfiles(base: Snapshot, environment: Environment) -> list[Path]:
    """List the base's files that say what its dependencies are."""
    patterns = environment.lockfiles
    if patterns is None:
        patterns = tuple(f"**/{name}" for name in _LOCKFILES.split())
    pathspecs = [f":(glob){pattern}" for pattern in patterns]
    listed = git(base.tree, "ls-files", "-z", "--", *pathspecs) if pathspecs else b""
    return _paths(listed.split(b"\0")[:-1])


@dataclass(frozen=True)
class Setup:
    """An environment's setup, for one base."""

    environment: Environment
    runtime_env: RuntimeEnvironment
    limits: Limits
    watcher: InterruptWatcher
    base: Snapshot
    from_image: dict[Path, Path]
    """The workspace's paths that come from the image, each with the place where it is kept."""

    def outputs(self, cache: Path) -> tuple[Path, SetupOutputs]:
        """Return the folder that holds the setup's outputs, and which they are.

        The setup is run unless a cached run fits this base. If it fails, this raises Unqualified.
        """
        environment, locks = self.environment, lockfiles(self.base, self.environment)
        key = fingerprint(
            (
                image_of(self.runtime_env.pinned_environment),
                self.runtime_env.pinned_environment.platform,
                self.runtime_env.workdirs,
            ),
            (environment.setup, environment.env, _names(self.from_image), self._digest(locks)),
        )
        candidates = cache / key[:24]
        with locked(candidates / ".lock"):
            folder = next(
                filter(self._fits, sorted(candidates.glob("[!.]*"))), candidates / self.base.commit
            )
            with building_once(folder) as draft:
                if draft:
                    self._build_awake(draft)
        return folder / "left", _read(folder).setup_outputs

    def _build_awake(self, draft: Path) -> None:
        """Run the setup, and again if it fails after a suspension, which breaks downloads."""
        for tries_left in reversed(range(_TRIES_IF_SUSPENDED)):
            began = time.monotonic()
            try:
                with new_scratch() as scratch:
                    self._build(scratch, draft)
                return
            except Unqualified:
                if not (tries_left and suspensions.since(began)):
                    raise

    def _fits(self, folder: Path) -> bool:
        """Return whether a cached run's inputs are the same here, and its outputs cover nothing."""
        cached, tree = _read(folder), self.base.tree
        return cached.digest == self._digest(_paths(cached.inputs)) and all(
            not os.path.lexists(tree / path) and all(is_folder(tree / up) for up in path.parents)
            for path in _paths(cached.setup_outputs.paths)
        )

    def _digest(self, inputs: list[Path]) -> str:
        """Return a digest of these paths as they are in the base."""

        def state(name: Path) -> object:
            path = self.base.tree / name
            if name == _GIT:
                return self.base.commit
            if path.is_symlink():
                return "link", os.fsencode(path.readlink())
            if path.is_dir():
                return "folder", _names(Path(each.name) for each in path.iterdir())
            return path.exists() and (path.stat().st_mode & 0o100, digest_file(path))

        return fingerprint([(os.fsencode(name), state(name)) for name in sorted(inputs)])

    def _build(self, scratch: Path, draft: Path) -> None:
        """Run the setup on a copy of the base, and move its outputs into `draft`."""
        workspace, indexes = scratch / "workspace", index_variables()
        secrets = BuildSecrets(self.environment.secrets, indexes)
        say(f"Running the environment's setup on {self.base.commit[:12]}")
        self.base.stage(workspace)
        before = {path.relative_to(workspace): _change_marker(path) for path in walk(workspace)}
        for path, source in self.from_image.items():
            copy_tree(source, workspace / path)
        asyncio.run(self._run(scratch, indexes, secrets))
        if not is_folder(workspace):
            raise _failure("removed the workspace.")
        tidy(workspace)
        left = list(beside(self.base.tree, workspace))
        for path in (each for top in left for each in walk(workspace / top)):
            if name := secrets.found_in(path):
                shown = os.fsdecode(secrets.redact(os.fsencode(path.relative_to(workspace))))
                raise _failure(
                    f"leaves the secret {name} in {printable(shown)}, where an agent could read "
                    "it. Have the setup remove that, or write it under $HOME, which is discarded."
                )
        inputs = _inputs(before, workspace, scratch / "out/opened")
        (draft / "left").mkdir()
        for path in left:
            (draft / "left" / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(workspace / path, draft / "left" / path)
        cached = _CachedSetup(
            _names(inputs), self._digest(inputs), sort_by_size(draft / "left", left)
        )
        (draft / "outcome").write_bytes(msgspec.msgpack.encode(cached))

    async def _run(self, scratch: Path, indexes: dict[str, str], secrets: BuildSecrets) -> None:
        python, _ = python_for(self.runtime_env.pinned_environment)
        watch = (*python, f"{INBOX}/trace_opens.py", f"{OUTBOX}/opened")
        files = {
            "trace_opens.py": Path(trace_opens.__file__).read_bytes(),
            "ca.pem": package_certificates(),
        }
        trust = dict.fromkeys(CA_VARIABLES if files["ca.pem"] else (), f"{INBOX}/ca.pem")
        network = setup_proxy.SetupProxy()
        job = Job(
            (*watch, "/bin/sh", "-ec", self.environment.setup or ""),
            self.limits,
            self.environment.setup_seconds,
            indexes | trust | self.runtime_env.env | setup_proxy.VARIABLES | secrets.variables,
            files,
            endpoint=network.endpoint,
        )
        try:
            result = await self.watcher.run_job(self.runtime_env, scratch, job)
        finally:
            await network.close()
        if result.exit_code != 0:
            out, err = map(secrets.redact, (result.stdout, result.stderr))
            raise _failure(_explain(replace(result, stdout=out, stderr=err), network.unreached))


def _inputs(before: dict[Path, object], workspace: Path, listing: Path) -> list[Path]:
    """List what the setup opened, moved, linked or changed. All of history counts as one input."""
    if listing.is_symlink() or not listing.is_file():
        return [_GIT]
    opened = {*_paths(filter(None, listing.read_bytes().split(b"\0")))}
    used = [
        path
        for path, marker in before.items()
        if path in opened or marker == "link" or marker != _change_marker(workspace / path)
    ]
    return [_GIT] if any(_GIT in path.parents for path in used) else used


def _change_marker(path: Path) -> object:
    """Return a value that differs once the path has been changed, moved or linked."""
    if path.is_symlink():
        return "link"
    if not path.exists():
        return None
    status = path.stat()
    return status.st_ino if path.is_dir() else (status.st_ino, status.st_ctime_ns)


def _explain(result: JobResult, unreached: set[str]) -> str:
    """Say how a setup failed, with the last lines of its output."""
    cause = f"exits with status {result.exit_code}."
    if result.limit:
        setting = " (setup_seconds)" if result.limit == "time" else ""
        cause = f"passes its limit on {result.limit}{setting}."
    if unreached:
        cause += f" It could not reach {', '.join(sorted(unreached)[:3])}."
    for stream in (result.stdout, result.stderr):
        lines = stream[-3000:].decode(errors="replace").strip().splitlines()[-_LOG_LINES:]
        cause += "".join(f"\n    | {line}" for line in lines)
    return printable(cause)


def _failure(cause: str) -> Unqualified:
    return Unqualified("setup_fails", f"its environment's setup {cause}")


def _read(folder: Path) -> _CachedSetup:
    return msgspec.msgpack.decode((folder / "outcome").read_bytes(), type=_CachedSetup)


def _paths(names: Iterable[bytes]) -> list[Path]:
    return [Path(os.fsdecode(name)) for name in names]


def _names(paths: Iterable[Path]) -> tuple[bytes, ...]:
    return tuple(sorted(map(os.fsencode, paths)))
