"""Reads a repository's history from a copy, so that the user's own is never written to."""

import os
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cached_property
from pathlib import Path

from assay.common.files import building_once
from assay.common.git import GitError, git, is_url
from assay.errors import AssayError
from assay.mining.paths import all_folders_above, is_test_folder
from assay.study.yaml.file import load_schema
from assay.workspaces.objects import init_repository

_TIP = "refs/mined"


@dataclass(frozen=True)
class GitCommit:
    """One commit of the history. `people` are its author and its committer."""

    id: str
    parents: tuple[str, ...]
    day: date
    """The earlier of the days on which it was written and committed, in UTC."""
    people: tuple[str, ...]
    message: str

    @property
    def subject(self) -> str:
        return self.message.strip().partition("\n")[0]


@dataclass(frozen=True)
class Tree:
    """The files of one commit."""

    repository: Path
    commit: str

    @cached_property
    def paths(self) -> frozenset[str]:
        listing = git(self.repository, "ls-tree", "-r", "-z", "--name-only", self.commit)
        return frozenset(os.fsdecode(listing).split("\0")[:-1])

    @cached_property
    def folders(self) -> frozenset[str]:
        return all_folders_above(self.paths)

    @cached_property
    def test_folders(self) -> frozenset[str]:
        return frozenset(folder for folder in self.folders if is_test_folder(folder, self))

    def read(self, path: str) -> str:
        """Return a file's text, which is empty if there is no such file."""
        if path not in self.paths:
            return ""
        content = git(self.repository, "cat-file", "blob", f"{self.commit}:{path}")
        return content.decode("utf-8-sig", errors="replace")


@dataclass(frozen=True)
class MinedRepository:
    """The repository to mine, and the revision at which its history ends."""

    location: str
    """A URL, or an absolute path."""
    revision: str

    @property
    def name(self) -> str:
        location = self.location.rstrip("/").removesuffix(".git").rstrip("/")
        return re.split("[/:]", location)[-1]


def find_origin(repo: str, revision: str) -> MinedRepository:
    """Resolve the user's repository, and check what can be checked before anything is written."""
    if is_url(repo):
        rule = load_schema("task")["$defs"]["repository"]["properties"]["repo"]
        if not re.match(rule["pattern"], repo):
            raise AssayError(f"REPO must be {rule['title']}.")
        return MinedRepository(repo, revision)
    folder = Path(repo).resolve()
    if not folder.is_dir():
        raise AssayError(f"There is no folder {repo}. Give a clone's path, or a git URL.")
    try:
        inner = os.fsdecode(git(folder, "rev-parse", "--show-prefix", as_user=True)).strip("/\n")
    except GitError as error:
        raise AssayError(f"{repo} is not a git repository: {error}") from None
    if inner:
        top = os.path.relpath(folder.parents[inner.count("/")])
        raise AssayError(f"{repo} is inside a repository. Mine {top} with --path {inner}.")
    asked = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
    commit = git(folder, *asked, as_user=True, accept=(0, 1)).decode().strip()
    if not commit:
        raise AssayError(f"{repo} has no commit {revision}.")
    if len(commit) != 40:
        raise AssayError(f"{repo} uses SHA-256 ids. Only SHA-1 repositories can be staged.")
    return MinedRepository(str(folder), commit)


class History:
    """The history of a repository, up to one revision."""

    def __init__(self, origin: MinedRepository, folder: Path) -> None:
        """Fetch the history into `folder`, which keeps the copy between invocations."""
        with building_once(folder) as draft:
            if draft:
                init_repository(draft)
        for stale in (folder / ".git").glob("**/*.lock"):  # A fetch that was killed leaves these.
            stale.unlink()
        options = ("--no-tags", "--update-shallow", "--no-recurse-submodules")
        wanted = (origin.location, f"+{origin.revision}:{_TIP}")
        try:
            git(folder, "-c", "protocol.version=2", "fetch", *options, "--", *wanted, as_user=True)
        except GitError as error:
            raise AssayError(f"{origin.location} could not be fetched: {error}") from None
        self.repository = folder
        self.tip = git(folder, "rev-parse", f"{_TIP}^{{commit}}").decode().strip()

    @cached_property
    def commits(self) -> dict[str, GitCommit]:
        """Return the commits by id, newest first and each before its parents."""
        fields = "--format=%H%n%P%n%at %ct%n%an%n%cn%n%B"
        log = git(self.repository, "log", "-z", "--date-order", fields, self.tip, "--")
        found = {}
        for entry in log.decode(errors="replace").split("\0")[:-1]:
            name, parents, times, author, committer, message = entry.split("\n", 5)
            day = datetime.fromtimestamp(min(map(int, times.split()), default=0), UTC).date()
            found[name] = GitCommit(name, tuple(parents.split()), day, (author, committer), message)
        return found

    @cached_property
    def branches(self) -> dict[str, list[str]]:
        """Map each merge to the commits that it was the first to bring in, oldest first."""
        found: dict[str, list[str]] = {}
        seen: set[str] = set()

        def claim(tip: str) -> list[str]:
            line: list[str] = []
            ahead: tuple[str, ...] = (tip,)
            while ahead and ahead[0] not in seen:
                line.append(ahead[0])
                ahead = self.commits[ahead[0]].parents
            seen.update(line)
            claimed = []
            for name in reversed(line):
                if merged := self.commits[name].parents[1:]:
                    found[name] = [each for parent in merged for each in claim(parent)]
                claimed += [*found.get(name, ()), name]
            return claimed

        claim(self.tip)
        return found

    def touching(self, folder: str) -> set[str]:
        """Return the ids of the commits that change anything in this folder."""
        asked = ("rev-list", "--full-history", self.tip, "--", f":(literal){folder}/")
        return set(git(self.repository, *asked).decode().split())

    def tree(self, commit: str) -> Tree:
        return Tree(self.repository, commit)
