"""Makes the snapshot that agents start from, out of a git commit, a folder or given files."""

import os
import stat
import tempfile
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from pathlib import Path

from assay.common.files import CACHE_FILES, building_once, fingerprint, locked, sha256
from assay.common.git import GitError, git, is_url
from assay.errors import AssayError
from assay.study.digests import Digests
from assay.study.layout import Study
from assay.study.tasks import Commit, Folder, Source
from assay.workspaces.changes import DoesNotApply
from assay.workspaces.objects import (
    PLAIN,
    File,
    borrow_objects,
    commit_files,
    commit_index,
    make_patch,
)
from assay.workspaces.patch_file import read_patch
from assay.workspaces.snapshot import Snapshot, ignore_junk_files, make_snapshot
from assay.workspaces.task_files import TaskFiles

GOLD_PATCH, TESTS_PATCH = "gold.patch", "tests.patch"


def check_out(
    study: Study, source: Source, repo: str | None, read: Callable[[str], bytes]
) -> TaskFiles:
    """Return the code of a commit or a folder, with the two patches that `read` gives."""
    assert repo is not None
    if isinstance(source, Commit):
        snapshot = snapshot_at(study, repo, source)
    else:
        assert isinstance(source, Folder)
        snapshot = make_snapshot(study, source, partial(_commit_folder, study, repo, source))
    return with_patches(snapshot, read(GOLD_PATCH), read(TESTS_PATCH))


def snapshot_at(study: Study, repo: str, source: Commit) -> Snapshot:
    """Return a commit with its ancestors, which are fetched the first time."""
    # A short id names a commit only within one repository.
    return make_snapshot(study, (source, repo), partial(_fetch_ancestors, study, repo, source.base))


def snapshot_of_files(
    study: Study, identity: object, files: Callable[[], Mapping[str, bytes]]
) -> Snapshot:
    """Return a base of plain files. `files` is called only if `identity` is new to the cache."""

    def fill(tree: Path) -> str:
        ignore_junk_files(tree)
        return commit_files(tree, _plain(files()))

    return make_snapshot(study, identity, fill)


def patch_writing(snapshot: Snapshot, files: Mapping[str, bytes]) -> bytes:
    """Return the patch that writes these files over a base."""
    with tempfile.TemporaryDirectory() as folder:
        repository = borrow_objects(Path(folder), snapshot.tree)
        commit = commit_files(repository, _plain(files), snapshot.commit)
        return make_patch(repository, "diff-tree", snapshot.commit, commit)


def with_patches(snapshot: Snapshot, gold: bytes, tests: bytes) -> TaskFiles:
    """Check that a task's patches apply to its base, and restate them in git's own form."""
    gold = _patch(snapshot, gold, GOLD_PATCH, "its gold does")
    tests = _patch(snapshot, tests, TESTS_PATCH, "its hidden tests do", gold)
    return TaskFiles(snapshot, gold, tests)


def locate_repo(study: Study, folder: Path, repo: str) -> str:
    """Turn a `repo` that is written in `folder` into a URL, or a path from the study's folder."""
    if is_url(repo) or Path(repo).is_absolute():
        return repo
    repo = os.path.relpath((folder / repo).resolve(), study.root.resolve())
    return f"./{repo}" if is_url(repo) else repo  # a folder's name may hold a colon


def _plain(files: Mapping[str, bytes]) -> list[File]:
    return [(os.fsencode(name), PLAIN, content) for name, content in files.items()]


def _patch(snapshot: Snapshot, saved: bytes, name: str, subject: str, gold: bytes = b"") -> bytes:
    restate = partial(_restate, snapshot, saved, name, subject, gold)
    return snapshot.recall(("restated", sha256(saved), sha256(gold)), bytes, restate)


def _restate(snapshot: Snapshot, saved: bytes, name: str, subject: str, gold: bytes) -> bytes:
    blob = git(snapshot.tree, "hash-object", "--stdin", stdin=saved)
    found = git(snapshot.tree, "cat-file", "--batch-check", stdin=blob)
    if saved.strip() and b"missing" not in found:
        raise AssayError(f"its {name} is in the history of its base, where agents could read it.")
    try:
        return read_patch(saved, snapshot, gold)
    except DoesNotApply as error:
        raise AssayError(f"{subject} not apply to its base ({name}): {error}") from None


@lru_cache(maxsize=64)  # for the tasks of one load that share a folder
def digest_folder(folder: Path, digests: Digests) -> str:
    """Return the digest of a plain folder's names, contents, links and executable bits."""

    def refuse(error: OSError) -> None:
        raise error

    found = {}
    for parent, folders, files in os.walk(folder, onerror=refuse):
        if ".git" in folders or ".git" in files:
            raise AssayError(f"{parent} is a git repository: add `base`, the commit to start from.")
        folders[:] = [name for name in folders if name not in CACHE_FILES]
        for path in (Path(parent, name) for name in (*folders, *files) if name not in CACHE_FILES):
            name, mode = ascii(str(path.relative_to(folder))), path.lstat().st_mode
            if stat.S_ISLNK(mode):
                found[name] = ascii(str(path.readlink()))
            elif stat.S_ISREG(mode):
                found[name] = digests.of(path) + (" executable" if mode & stat.S_IXUSR else "")
    return fingerprint(found)


def _commit_folder(study: Study, repo: str, source: Folder, tree: Path) -> str:
    folder = study.root / repo
    if not folder.is_dir() or digest_folder(folder, Digests()) != source.digest:
        raise AssayError(f"{repo} has changed since the plan was made.")
    ignore_junk_files(tree)
    git(folder, f"--git-dir={tree.absolute()}/.git", "--work-tree=.", "add", "--all")
    commit = commit_index(tree)
    git(tree, "pack-objects", "--revs", ".git/objects/pack/pack", stdin=f"{commit}\n".encode())
    return commit


def _fetch_ancestors(study: Study, repo: str, base: str, tree: Path) -> str:
    """Fetch a commit by its id, which brings what it can reach and no other object, ref or tag."""
    local = _mirror(study, repo, base) if is_url(repo) else (study.root / repo).resolve()
    if not local.is_dir():
        raise AssayError(f"there is no folder {repo}.")
    if not ((local / ".git").exists() or (local / "objects").is_dir()):
        raise AssayError(f"{repo} is not the top folder of a git repository.")
    commits = _commits(local, base)
    if len(commits) != 1:
        count = "more than one" if commits else "no"
        raise AssayError(f"{repo} has {count} commit {base}. Give `base` a whole id that it has.")
    if len(commits[0]) != 40:
        raise AssayError(f"{repo} uses SHA-256 ids. Only SHA-1 repositories can be staged.")
    settings = ("-c", "protocol.version=2", "-c", "fetch.unpackLimit=1")
    options = ("--no-tags", "--update-shallow", "--no-write-fetch-head", "--no-recurse-submodules")
    # The user's settings have just allowed this repository. None of them may shape the copy.
    server = "--upload-pack=git -c 'safe.directory=*' upload-pack"
    git(tree, *settings, "fetch", *options, server, local, commits[0])
    return commits[0]


def _commits(repository: Path, prefix: str) -> list[str]:
    """List the commits whose ids start so. Git would prefer a branch or tag of that name."""
    names = git(repository, "rev-parse", f"--disambiguate={prefix}", as_user=True)
    found = git(repository, "cat-file", "--batch-check", stdin=names, as_user=True)
    return [line.split()[0] for line in found.decode().splitlines() if " commit " in line]


def _mirror(study: Study, url: str, base: str) -> Path:
    """Return the cached copy of a remote repository, fetched again if it lacks the base."""
    mirror = study.cache / "repos" / fingerprint(url)[:24]
    with building_once(mirror) as draft:
        if draft:
            git(draft, "init", "--bare", "--template=")
    with locked(mirror / "in-use"):
        if not _commits(mirror, base):
            options = ("--update-shallow", "--prune", "--no-recurse-submodules")
            try:
                git(mirror, "fetch", *options, "--", url, "+refs/*:refs/*", as_user=True)
            except GitError as error:
                raise AssayError(f"{url} could not be fetched: {error}") from None
    return mirror
