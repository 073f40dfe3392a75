"""The simplest judge: a task is solved if its command exits with 0."""

import asyncio
from pathlib import Path

from assay.grading.hidden_data import HIDDEN
from assay.grading.runner import (
    GradingRun,
    Judge,
    Planted,
    PreparedTask,
    log_of,
    reported,
    run_test_job,
)
from assay.sandboxes.jobs import Job

_TEST = "task::the command succeeds"


class ExitCodeJudge(Judge):
    """Runs the task's command in the workspace, and reports its exit code as one test."""

    async def test(
        self, prepared: PreparedTask, scratch: Path, planted: Planted | None, stop: asyncio.Event
    ) -> GradingRun:
        argv = ("/bin/sh", "-c", prepared.command.replace("{hidden}", HIDDEN))
        mounts = (prepared.hidden.mount(HIDDEN),) if prepared.hidden else ()
        job = Job(argv, prepared.limits, prepared.limits.test_seconds, mounts=mounts)
        result = await run_test_job(prepared.runtime_env, scratch, job, stop)
        return reported({_TEST: result.exit_code == 0}, log_of(result), result.limit == "time")
