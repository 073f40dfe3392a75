"""The kind `kattis`: a contest problem, for which the agent writes one solution file."""

from pathlib import Path

from assay.grading.qualification import DeclaredTests
from assay.grading.runner import PreparedTask
from assay.study.tasks import ExternalSource, Source
from assay.tasks.checkouts import patch_writing, snapshot_of_files
from assay.tasks.kattis.judge import ACCEPTED, KattisJudge
from assay.tasks.kattis.package import ProblemPackage, read_package
from assay.tasks.kattis.programs import LANGUAGES, accepted_solution, validator_commands
from assay.tasks.kind import SUITE, Description, FoundTask, Refused, TaskKind
from assay.tasks.suite import OpenTask
from assay.workspaces.task_files import TaskFiles

_NO_SOLUTION = ("NOTES.md", b"A scripted run: the problem came with no solution to hand in.\n")
_BUILT_FILES = b"a.out\nprogram\nsolution\n"


class KattisKind(TaskKind):
    marker = "problem.yaml"
    suite_settings = ("time_limit_seconds", "languages")

    def describe(self, task: FoundTask) -> Description:
        package, settings = read_package(task.path), task.settings
        for validator in package.validators:
            validator_commands(validator)
        seconds = settings.get("time_limit_seconds", package.limits.time_limit)
        if not seconds or seconds < 0:
            raise Refused(f"it states no time limit. Set `time_limit_seconds` in {SUITE}.")
        languages = tuple(settings.get("languages", LANGUAGES))
        source = ExternalSource(time_limit_seconds=float(seconds), languages=languages)
        return Description(source, DeclaredTests((ACCEPTED,), ()), published=package.published)

    def read(self, path: Path, task: str, source: Source, name: str) -> bytes:
        """Make the prompt from the statement, the limits and the allowed languages."""
        assert isinstance(source, ExternalSource)
        package = read_package(path)
        choices = "".join(
            f"- `{each.file}`: {each.title}"
            + (f", built with `{each.build(each.file)}`\n" if each.compiler else "\n")
            for each in (LANGUAGES[language] for language in source.languages)
        )
        return (
            "Solve the contest problem below. Write a program that reads standard input and "
            "writes standard output. Put it in the current folder, in exactly one of these files, "
            f"and use only a language that this machine can run:\n\n{choices}\n"
            f"Each hidden test case allows {source.time_limit_seconds:g} s of CPU time and "
            f"{package.limits.memory} MiB of memory. Any sample cases are in `samples/`.\n\n"
            f"---\n\n{package.statement}\n"
        ).encode()

    def prepare(self, task: OpenTask) -> PreparedTask:
        source, hidden = task.spec.source, task.hidden
        assert hidden and isinstance(source, ExternalSource) and source.time_limit_seconds
        package = read_package(hidden.folder)
        snapshot = snapshot_of_files(
            task.study, ("kattis", hidden.digest), lambda: _starting_files(package)
        )
        solution = accepted_solution(hidden.folder, source.languages)
        task_files = TaskFiles(
            snapshot, patch_writing(snapshot, dict([solution or _NO_SOLUTION])), b""
        )
        judge = KattisJudge(package, source.time_limit_seconds, source.languages, bool(solution))
        command = f"{hidden.mark}# {source.time_limit_seconds} {' '.join(source.languages)}"
        return PreparedTask(
            task_files, command, task.runtime_env, task.limits, hidden=hidden, judge=judge
        )


def _starting_files(package: ProblemPackage) -> dict[str, bytes]:
    return {".gitignore": _BUILT_FILES} | {
        f"samples/{case.name.removeprefix('sample/')}{path.suffix}": path.read_bytes()
        for case in package.samples
        for path in (case.input, case.answer)
    }
