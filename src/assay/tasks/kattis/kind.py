"""A contest problem as a task: the agent gets the statement and the samples, and writes a file."""

import os
import tempfile
from pathlib import Path
from typing import Any

from assay.grading.qualification import Declared
from assay.grading.runner import PreparedTask
from assay.study.tasks import ExternalSource
from assay.tasks.external import SUITE, Description, Opened, Refused
from assay.tasks.kattis.judge import ACCEPTED, KattisJudge
from assay.tasks.kattis.package import Package, read_package
from assay.tasks.kattis.programs import LANGUAGES, accepted_solution, validator_commands
from assay.workspaces.objects import PLAIN, borrow_objects, commit_files, make_patch
from assay.workspaces.snapshot import Snapshot, ignore_litter, make_snapshot
from assay.workspaces.task_files import TaskFiles

_NO_SOLUTION = ("NOTES.md", b"A scripted run: the problem came with no solution to hand in.\n")
_LITTER = b"a.out\nprogram\nsolution\n"


class KattisFormat:
    def describe(self, place: Path, task: str, settings: dict[str, Any]) -> Description:
        package = read_package(place)
        for validator in package.validators:
            validator_commands(validator)
        seconds = settings.get("time_limit_seconds", package.limits.time_limit)
        if not seconds or seconds < 0:
            raise Refused(f"it states no time limit. Set `time_limit_seconds` in {SUITE}.")
        languages = tuple(settings.get("languages", LANGUAGES))
        source = ExternalSource(time_limit_seconds=float(seconds), languages=languages)
        return Description(source, Declared((ACCEPTED,), ()), published=package.published)

    def read(self, place: Path, task: str, source: ExternalSource, part: str) -> bytes:
        package = read_package(place)
        choices = "".join(
            f"- `{each.file}`: {each.title}"
            + (f", built with `{each.build(each.file)}`\n" if each.compiler else "\n")
            for each in (LANGUAGES[name] for name in source.languages)
        )
        return (
            "Solve the contest problem below. Write a program that reads standard input and "
            "writes standard output. Put it in the current folder, in exactly one of these files, "
            f"and use only a language that this machine can run:\n\n{choices}\n"
            f"Each hidden test case allows {source.time_limit_seconds:g} s of CPU time and "
            f"{package.limits.memory} MiB of memory. Any sample cases are in `samples/`.\n\n"
            f"---\n\n{package.statement}\n"
        ).encode()

    def prepared(self, task: Opened) -> PreparedTask:
        source, hidden = task.source, task.hidden
        assert hidden and source.time_limit_seconds
        package = read_package(hidden.folder)
        snapshot = make_snapshot(
            task.study, ("kattis", hidden.digest), lambda tree: _commit_samples(tree, package)
        )
        solution = accepted_solution(hidden.folder, source.languages)
        task_files = TaskFiles(snapshot, _adding(snapshot, *(solution or _NO_SOLUTION)), b"")
        judge = KattisJudge(package, source.time_limit_seconds, source.languages, bool(solution))
        command = f"{hidden.mark}# {source.time_limit_seconds} {' '.join(source.languages)}"
        return PreparedTask(
            task_files, command, task.runtime_env, task.limits, hidden=hidden, judge=judge
        )


def _commit_samples(tree: Path, package: Package) -> str:
    ignore_litter(tree)
    samples = (
        (os.fsencode(f"samples/{case.name.removeprefix('sample/')}{path.suffix}"), path)
        for case in package.samples
        for path in (case.input, case.answer)
    )
    files = [(name, PLAIN, path.read_bytes()) for name, path in samples]
    return commit_files(tree, [(b".gitignore", PLAIN, _LITTER), *files])


def _adding(snapshot: Snapshot, name: str, text: bytes) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        repository = borrow_objects(Path(folder), snapshot.tree)
        commit = commit_files(repository, [(name.encode(), PLAIN, text)], snapshot.commit)
        return make_patch(repository, "diff-tree", snapshot.commit, commit)
