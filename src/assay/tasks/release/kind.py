"""The kind `release`: the change between two source releases of a Python package."""

import os
import stat
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from msgspec import convert

from assay.errors import AssayError
from assay.grading.runner import PreparedTask
from assay.study.layout import Study
from assay.study.tasks import Release, Releases
from assay.study.yaml.file import Schema, load_schema
from assay.tasks.downloads import fetch
from assay.tasks.kind import Description, FoundTask, TaskKind, declared_tests
from assay.tasks.suite import OpenTask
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
from assay.workspaces.snapshot import Snapshot, ignore_junk_files, make_snapshot
from assay.workspaces.task_files import TaskFiles


class ReleaseKind(TaskKind):
    def schema(self) -> Schema:
        schema: Schema = load_schema("task")["$defs"]["release"]
        return schema

    def describe(self, task: FoundTask) -> Description:
        settings = task.settings
        return Description(convert(settings, Releases), declared_tests(settings), settings["test"])

    def prepare(self, task: OpenTask) -> PreparedTask:
        assert isinstance(task.spec.source, Releases)
        return task.with_test_command(self.task_files(task.study, task.spec.source))

    def task_files(self, study: Study, source: Releases) -> TaskFiles:
        """Return the base release, with the differences that make the gold and the tests."""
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


def _snapshot(study: Study, package: str, release: Release) -> Snapshot:
    def fill(tree: Path) -> str:
        ignore_junk_files(tree)
        archive = fetch(package, release)
        try:
            with tarfile.open(archive) as tar:
                return commit_files(tree, _files(tar))
        except (tarfile.TarError, EOFError, KeyError) as error:
            cause = str(error).partition("\n")[0]
            raise AssayError(f"{package} {release.version} cannot be unpacked: {cause}") from None

    return make_snapshot(study, release, fill)


def _files(tar: tarfile.TarFile) -> Iterator[File]:
    """Yield an archive's files for git, which writes none beyond its tree or through a link."""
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
