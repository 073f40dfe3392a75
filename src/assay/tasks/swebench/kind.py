"""The kind `swebench`: a SWE-bench record, judged by the official script and log parser."""

import asyncio
import re
import shlex
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import msgspec

from assay.common.files import fingerprint, write_atomically
from assay.errors import AssayError
from assay.grading.junit import foreign_id
from assay.grading.qualification import DeclaredTests
from assay.grading.runner import (
    GradingRun,
    Judge,
    Planted,
    PreparedTask,
    log_of,
    reported,
    run_test_job,
)
from assay.sandboxes.jobs import INBOX, Job
from assay.study.pins import grading_pin
from assay.study.secrets import PROMPT
from assay.study.tasks import Commit, ExternalSource, Source
from assay.tasks.checkouts import snapshot_at, with_patches
from assay.tasks.image_snapshot import snapshot_of_image
from assay.tasks.kind import SUITE, Description, FoundTask, Refused, TaskKind
from assay.tasks.suite import OpenTask
from assay.tasks.swebench.package import ask, release_for
from assay.tasks.swebench.records import Instance, read_records

_RECORD = "record.json"
_START, _END = ">>>>> Start Test Output", ">>>>> End Test Output"
_ENVIRONMENT = {
    "workdir": "/testbed",
    # The official images activate this in root's .bashrc, which no job reads.
    "env": {"PATH": "/opt/miniconda3/envs/testbed/bin:$PATH"},
}
_UNITTEST_NAME = re.compile(r"(\w+) \(([\w.]+?)(?:\.\1)?\)")
_PYTEST_FAILURE = re.compile(r"^(?:FAILED|ERROR) (\S+::.*?)(?: - .*)?$", re.MULTILINE)
_PYTEST_XFAIL = re.compile(r"^XFAIL (\S+::.*?)(?: - .*)?$", re.MULTILINE)


class SwebenchKind(TaskKind):
    files = (_RECORD,)
    suite_settings = ("repo",)

    def find(self, path: Path) -> Collection[str]:
        if (path / "problem_statement.md").exists() and (path / "eval.sh").exists():
            raise Refused(
                "SWE-bench's task folders cannot be read. Name its file of records instead."
            )
        return read_records(path) if path.is_file() else ()

    def schema(self) -> None:
        return None

    def describe(self, task: FoundTask) -> Description:
        record = read_records(task.path)[task.name]
        assets = record.image_assets
        if assets.get("test_patch") if isinstance(assets, dict) else assets:
            raise Refused("its tests need pictures that are fetched from the network.")
        if not record.FAIL_TO_PASS:
            raise Refused("its FAIL_TO_PASS is empty, so an empty patch would pass.")
        if record.eval_script and not (record.log_parser and _has_marks(record.eval_script)):
            raise Refused("it lacks a log_parser, or its eval_script does not mark its tests.")
        if record.eval_script and record.eval_type not in ("pass_and_fail", "fail_only"):
            raise Refused("its eval_type is neither pass_and_fail nor fail_only.")
        published = None
        with suppress(ValueError):
            published = date.fromisoformat((record.created_at or "")[:10])
        image = f"swebench/sweb.eval.x86_64.{task.name.lower()}:latest".replace("__", "_1776_")
        lists = (record.FAIL_TO_PASS, record.PASS_TO_PASS)
        return Description(
            ExternalSource(base=record.base_commit),
            DeclaredTests(*(tuple(_test_id(record, name) for name in names) for names in lists)),
            repo=task.settings.get("repo", "").replace("{repo}", record.repo) or None,
            environment=_ENVIRONMENT | {"image": record.image or image},
            labels={"repo": record.repo},
            published=published,
        )

    def read(self, path: Path, task: str, source: Source, name: str) -> bytes:
        if (record := read_records(path).get(task)) is None:
            raise AssayError(f"{path} has lost {task} since the plan was frozen.")
        if name == PROMPT:
            return record.problem_statement.encode()
        return msgspec.json.encode(record, order="sorted")

    def prepare(self, task: OpenTask) -> PreparedTask:
        record = msgspec.json.decode(task.read(_RECORD), type=Instance)
        lines = _script(task, record).splitlines(keepends=True)
        start = max(number for number, line in enumerate(lines) if _START in line)
        end = max(number for number, line in enumerate(lines) if _END in line)
        before, tests, after = lines[:start], lines[start:end], lines[end:]
        if task.repo:
            snapshot = snapshot_at(task.study, task.repo, Commit(record.base_commit))
        else:
            advice = f"Name its repository with `repo` in {SUITE}."
            snapshot = snapshot_of_image(task, record.base_commit, advice)
        task_files = with_patches(snapshot, record.patch.encode(), record.test_patch.encode())
        judge = _Judge(record, "".join(before), "".join(after))
        command = f"# {fingerprint(record)}\n{''.join(tests)}"
        return PreparedTask(task_files, command, task.runtime_env, task.limits, judge=judge)

    def fetch_tools(self, task: OpenTask) -> None:
        """Fetch the official package, which grading needs even where the script is cached."""
        ask(msgspec.json.decode(task.read(_RECORD), type=Instance))


@dataclass
class _Judge(Judge):
    """Runs the official script, and reads its log with the official parser."""

    record: Instance
    before: str
    after: str
    """`before` and `after` are the parts of the official script around the test command."""
    takes_plant = True
    silence = "the official log parser found no result on the gold"
    advice = " Its tests get no network here."

    async def test(
        self, prepared: PreparedTask, scratch: Path, planted: Planted | None, stop: asyncio.Event
    ) -> GradingRun:
        command, files = prepared.command, {}
        if planted:  # once the script has put the hidden tests in place
            files["tests"] = planted.content
            command = f"cat {INBOX}/tests > {shlex.quote(f'/testbed/{planted.path}')}\n"
            command += planted.planting.command
        files["eval.sh"] = f"{self.before}{command}{self.after}".encode()
        argv = ("/bin/sh", "-c", f"exec bash {INBOX}/eval.sh 2>&1")
        seconds = prepared.limits.test_seconds
        # The script reinstalls the project, and pip would spend a while finding no network.
        job = Job(argv, prepared.limits, seconds, {"PIP_NO_INDEX": "1"}, files)
        ending = await run_test_job(prepared.runtime_env, scratch, job, stop)
        log = ending.stdout.decode(errors="replace")
        answer = await asyncio.to_thread(ask, self.record, log, seconds)
        if answer.unmet is None:
            return reported(None, log_of(ending), ending.limit == "time")
        # The parsers believe the last line about a test, which the patch's code could print.
        unmet = answer.unmet.union(_PYTEST_FAILURE.findall(log))
        passed: dict[str, bool] = defaultdict(lambda: True)
        xfailed = {name for name, status in answer.statuses.items() if status == "XFAIL"}
        xfailed.update(_PYTEST_XFAIL.findall(log))
        for name in (*self.record.FAIL_TO_PASS, *self.record.PASS_TO_PASS):
            passed[_test_id(self.record, name)] &= name not in unmet
            # Officially an xfail is a pass. This entry counts against it unless the gold has one.
            if _is_among(name, xfailed):
                passed[f"{_test_id(self.record, name)} without an xfail"] = False
        for name, status in answer.statuses.items():
            if planted and planted.planting.name in name and status != "SKIPPED":
                passed[_test_id(self.record, name)] &= status in ("PASSED", "XFAIL")
        return reported(passed, log_of(ending), ending.limit == "time")


def _is_among(name: str, reported_names: set[str]) -> bool:
    """Say whether a test was reported. Some published names are cut short in their parameters."""
    if name.count("[") > name.count("]"):
        return any(each.startswith(name) for each in reported_names)
    return name in reported_names


def _has_marks(script: str) -> bool:
    return 0 <= script.rfind(_START) < script.rfind(_END)


def _script(task: OpenTask, record: Instance) -> str:
    """Return a record's official script, which is cached in the study."""
    path = task.study.cache / "swebench" / fingerprint(record, grading_pin())
    if not path.exists():
        answer = ask(record)
        if answer.lacks:
            raise AssayError(f"swebench {release_for(record).version} lacks {answer.lacks}.")
        write_atomically(path, answer.script.encode())
    return path.read_bytes().decode()


def _test_id(record: Instance, name: str) -> str:
    """Return a test's id. It names the module if it can, so that a plant can be put there."""
    if found := _UNITTEST_NAME.fullmatch(name):
        return f"{found[2]}::{found[1]}"
    owner = "tests"
    if "::" not in name:
        files = re.findall(r"^\+\+\+ b/(\S+)\.py$", record.test_patch, re.MULTILINE)
        owner = files[0] if len(files) == 1 else owner
    return foreign_id(name, owner)
