"""A task between two source releases of a Python package, fetched by pinned hash."""

import os
import stat
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from msgspec import convert

from assay.common.files import building_once
from assay.common.secret_matcher import without_logins
from assay.errors import AssayError
from assay.study.digests import Digests, digest_file
from assay.study.layout import Study, shared_cache
from assay.study.tasks import Release, Releases
from assay.workspaces.objects import (
    EXECUTABLE,
    LINK,
    PLAIN,
    File,
    borrow_objects,
    commit_files,
    git_can_hold,
    make_patch,
)
from assay.workspaces.snapshot import Snapshot, ignore_litter, make_snapshot
from assay.workspaces.task_files import TaskFiles

_FILES = {".tar.": "source release (.tar.*)", ".whl": "wheel"}


class ReleaseKind:
    files: tuple[str, ...] = ()

    def source(self, values: dict[str, Any], folder: Path, digests: Digests) -> Releases:
        return convert(values, Releases)

    def task_files(
        self, study: Study, source: Releases, repo: str | None, read: Callable[[str], bytes]
    ) -> TaskFiles:
        base, fixed = (
            _snapshot(study, source.package, each) for each in (source.base, source.fixed)
        )
        with tempfile.TemporaryDirectory() as folder:
            both = borrow_objects(Path(folder), base.tree, fixed.tree)

            def difference(*paths: str) -> bytes:
                return make_patch(both, "diff-tree", base.commit, fixed.commit, "--", *paths)

            for path in (*source.gold, *source.tests):
                if not difference(path):
                    versions = f"{source.base.version} and {source.fixed.version}"
                    raise AssayError(f"nothing at {path} differs between {versions}.")
            # Tests often lie within the package, and a scripted agent is handed the gold.
            not_tests = (f":(exclude){path}" for path in source.tests)
            return TaskFiles(base, difference(*source.gold, *not_tests), difference(*source.tests))


def downloads() -> Path:
    """It holds the fixed releases, so no agent may see it."""
    return shared_cache() / "releases"


def _snapshot(study: Study, package: str, release: Release) -> Snapshot:
    def fill(tree: Path) -> str:
        ignore_litter(tree)
        archive = fetch(package, release)
        try:
            with tarfile.open(archive) as tar:
                return commit_files(tree, _files(tar))
        except (tarfile.TarError, EOFError, KeyError) as error:
            cause = str(error).partition("\n")[0]
            raise AssayError(f"{package} {release.version} cannot be unpacked: {cause}") from None

    return make_snapshot(study, release, fill)


def _files(tar: tarfile.TarFile) -> Iterator[File]:
    """Straight into git, which checks out no path beyond its tree or through a link."""
    tops = set()
    for member in tar:
        if member.isdir() or member.isdev():
            continue
        parts = PurePosixPath(member.name).parts
        tops.add(parts[:1])
        if len(parts) < 2 or len(tops) > 1 or ".." in parts or parts[0] == "/":
            raise tarfile.TarError(f"{member.name!r} lies outside its one top folder.")
        if member.issym():
            mode, content = LINK, os.fsencode(member.linkname)
        else:
            mode = EXECUTABLE if member.mode & stat.S_IXUSR else PLAIN
            content = file.read() if (file := tar.extractfile(member)) else b""
        if git_can_hold(path := os.fsencode("/".join(parts[1:])), mode):
            yield path, mode, content


def fetch(package: str, release: Release, kind: str = ".tar.") -> Path:
    """`kind` is part of the file's name."""
    folder = downloads() / release.sha256
    with building_once(folder) as draft:
        if draft:
            _download(package, release, kind, draft / "source")
            if (found := digest_file(draft / "source")) != release.sha256:
                raise AssayError(
                    f"{package} {release.version} has the sha256 {found}, not the one in task.yaml."
                )
    if digest_file(folder / "source") != release.sha256:
        raise AssayError(f"{folder} does not match its hash. Delete it to fetch it again.")
    return folder / "source"


def _download(package: str, release: Release, kind: str, path: Path) -> None:
    import pypi_simple  # slow to import, and only a first run needs it

    index = os.environ.get("PIP_INDEX_URL") or pypi_simple.PYPI_SIMPLE_ENDPOINT
    name = f"{package} {release.version}"
    refusals = (pypi_simple.NoSuchProjectError, pypi_simple.UnsupportedRepoVersionError)
    try:
        with pypi_simple.PyPISimple(index) as client:
            listed = client.get_project_page(package, timeout=60).packages
            sources = [file for file in listed if kind in file.filename]
            # Not every index lists hashes.
            matches = [file for file in sources if file.digests.get("sha256") == release.sha256]
            matches += [file for file in sources if file.version == release.version]
            if not matches:
                raise AssayError(f"the package index has no {_FILES[kind]} of {name}.")
            client.download_package(matches[0], path, verify=False, timeout=60)
    except (OSError, ValueError, *refusals) as error:
        cause = without_logins(str(error))
        raise AssayError(f"{name} could not be fetched from the package index: {cause}") from None
