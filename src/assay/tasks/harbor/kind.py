"""The kind `harbor`: a Harbor task whose result is in the workspace. A full reward is a pass."""

import asyncio
import re
import secrets
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from assay.common.files import building_once, fingerprint
from assay.environments.apply import apply_environment
from assay.errors import printable
from assay.grading.qualification import DeclaredTests, Unqualified
from assay.grading.runner import (
    GradingRun,
    Judge,
    Planted,
    PreparedTask,
    log_of,
    reported,
    run_test_job,
)
from assay.sandboxes.base import Mount
from assay.sandboxes.jobs import Job
from assay.sandboxes.scratch import new_scratch
from assay.study.tasks import Source
from assay.tasks.harbor.config import TaskConfig, read_config, refuse_unsupported, workdir_of
from assay.tasks.harbor.rewards import TEXT_FILE, is_locked, read_rewards, redirected_script
from assay.tasks.image_snapshot import in_own_thread, snapshot_of_image
from assay.tasks.kind import SUITE, Description, FoundTask, Refused, TaskKind, read_text
from assay.tasks.suite import OpenTask
from assay.workspaces.patches import PatchTooLarge, take_patch
from assay.workspaces.task_files import TaskFiles

REWARD = "harbor::reward"
_UNLOCKED = "harbor::the reward file is writable"
_CANARIES = re.compile(r"\A([ \t]*(<!--.*canary.*-->|#.*canary.*)[ \t]*\n)*(\s*\n)?", re.IGNORECASE)
_NO_SOLUTION = b"""\
diff --git a/NO-SOLUTION.md b/NO-SOLUTION.md
new file mode 100644
--- /dev/null
+++ b/NO-SOLUTION.md
@@ -0,0 +1 @@
+A scripted run: the task has no solution that a patch can hold.
"""


class HarborKind(TaskKind):
    marker = "task.toml"
    suite_settings = ("workdir", "offline")

    def describe(self, task: FoundTask) -> Description:
        place, settings = task.path, task.settings
        config = read_config(place)
        refuse_unsupported(place, config, settings.get("offline", False))
        workdir = workdir_of(place, config) or settings.get("workdir")
        if not workdir:
            raise Refused(f"it names no working directory. Set `workdir` in {SUITE}.")
        environment: dict[str, Any] = {"workdir": workdir, "env": config.environment.env}
        if image := config.environment.docker_image:
            environment["image"] = image
        elif (dockerfile := place / "environment/Dockerfile").is_file():
            environment["dockerfile"] = dockerfile
        labels = {
            name: value
            for name in ("difficulty", "category")
            if isinstance(value := config.metadata.get(name), str)
        }
        return Description(
            declared=DeclaredTests((REWARD,), ()), environment=environment, labels=labels
        )

    def read(self, path: Path, task: str, source: Source, name: str) -> bytes:
        """Return the prompt without its canary lines, which Harbor also keeps from the agent."""
        return _CANARIES.sub("", read_text(path / "instruction.md")).encode()

    def prepare(self, task: OpenTask) -> PreparedTask:
        hidden = task.hidden
        assert hidden
        config, files = read_config(hidden.folder), hidden.folder / "environment"
        uploads = files if files.is_dir() and not (files / "Dockerfile").exists() else None
        snapshot = snapshot_of_image(task, uploads=uploads)
        prepared = PreparedTask(
            TaskFiles(snapshot, b"", b""), hidden.mark, task.runtime_env, task.limits
        )
        gold, flaw = _solve(task, prepared, config)
        task_files = TaskFiles(snapshot, gold or _NO_SOLUTION, b"")
        return replace(prepared, task_files=task_files, hidden=hidden, judge=_Judge(config, flaw))


@dataclass
class _Judge(Judge):
    """Runs the task's tests/test.sh, and reads the reward that it writes."""

    config: TaskConfig
    flaw: str
    """Why its solution gave no patch, if it gave none."""
    silence = "its tests/test.sh wrote no reward on the gold"
    advice = " It may need the network, or state outside the workspace, which no patch holds."

    async def test(
        self, prepared: PreparedTask, scratch: Path, planted: Planted | None, stop: asyncio.Event
    ) -> GradingRun:
        assert prepared.hidden
        verifier, logs = self.config.verifier, _logs(scratch)
        mounts = [prepared.hidden.mount("/tests", "tests"), logs]
        text_file = f"{secrets.token_hex(8)}.txt"
        if script := redirected_script(prepared.hidden.folder / "tests", text_file):
            (scratch / "test.sh").write_bytes(script)
            (scratch / "test.sh").chmod(0o755)
            mounts.append(Mount(scratch / "test.sh", "/tests/test.sh"))
        else:
            text_file = TEXT_FILE
        job = Job(
            _command(prepared.hidden.folder, "tests/test.sh"),
            prepared.limits,
            min(verifier.timeout_sec, prepared.limits.test_seconds),
            verifier.env,
            mounts=tuple(mounts),
        )
        ending = await run_test_job(prepared.runtime_env, scratch, job, stop)
        rewards = read_rewards(logs.source, text_file)
        note = f"\nassay: the reward is {', '.join(f'{each:g}' for each in rewards) or 'missing'}\n"
        # Harbor lets reward.json outrank reward.txt, but the patch's code could have written it.
        passed = {REWARD: all(each >= 1 for each in rewards)} if rewards else None
        if passed and is_locked(logs.source, text_file):
            passed[_UNLOCKED] = False
        # A reward in the usual place may be the patch's, if the verifier ended before writing one.
        exit_code = 0 if script else ending.exit_code
        return reported(passed, log_of(ending) + note.encode(), ending.limit == "time", exit_code)

    async def try_gold(self, prepared: PreparedTask, stop: asyncio.Event) -> GradingRun:
        if self.flaw:
            raise Unqualified("no_gold", self.flaw)
        return await super().try_gold(prepared, stop)


def _logs(scratch: Path) -> Mount:
    """Make the folders that Harbor's scripts expect under /logs."""
    for name in ("verifier", "agent", "artifacts"):
        (scratch / "logs" / name).mkdir(parents=True)
    return Mount(scratch / "logs", "/logs", writable=True)


def _command(folder: Path, script: str) -> tuple[str, ...]:
    """Run a script by its interpreter, since a read-only mount cannot be made executable."""
    with (folder / script).open(errors="replace") as file:
        first = file.readline()
    interpreter = first[2:].strip().split(maxsplit=1) if first.startswith("#!") else ["bash"]
    return ("/bin/sh", "-c", 'exec "$@"', "sh", *interpreter, f"/{script}")


def _solve(task: OpenTask, bare: PreparedTask, config: TaskConfig) -> tuple[bytes, str]:
    """Return the patch that the task's solution makes, or else why there is none. It is cached."""
    assert task.hidden
    if not (task.hidden.folder / "solution/solve.sh").is_file():
        return b"", "it has no solution/solve.sh, so nothing shows that it can be solved here."
    base = bare.task_files.snapshot.folder
    key = fingerprint(
        base.name, task.hidden.digest, task.runtime_env.pinned_environment, task.limits
    )
    folder = base.with_name(f"solution-{key[:24]}")
    with building_once(folder) as draft:
        if draft:
            prepared = apply_environment(task.study, task.environment, bare)
            gold, flaw = in_own_thread(partial(_run_solution, task, prepared, config))
            (draft / "gold.patch").write_bytes(gold)
            (draft / "flaw").write_text(flaw)
    return (folder / "gold.patch").read_bytes(), (folder / "flaw").read_text()


def _run_solution(task: OpenTask, prepared: PreparedTask, config: TaskConfig) -> tuple[bytes, str]:
    assert task.hidden
    snapshot = prepared.task_files.snapshot
    with new_scratch() as scratch:
        snapshot.stage(scratch / "workspace")
        job = Job(
            _command(task.hidden.folder, "solution/solve.sh"),
            task.limits,
            task.limits.wall_seconds,
            config.solution.env,
            mounts=(task.hidden.mount("/solution", "solution"), _logs(scratch)),
        )
        ending = asyncio.run(run_test_job(prepared.runtime_env, scratch, job, asyncio.Event()))
        try:
            gold = take_patch(snapshot, scratch / "workspace", scratch)
        except PatchTooLarge as error:
            return b"", f"its solution is too large for a patch: {error}."
    said = printable(log_of(ending)[-300:].decode(errors="replace").strip())
    flaw = (
        "its solution changes nothing in the workspace: it may need the network, or keep its "
        f"result elsewhere. {said}"
    )
    return gold, "" if gold else flaw.strip()
