"""Attempts and gradings in an environment that has a setup or services."""

import asyncio
from dataclasses import replace

from assay.environments.apply import apply_environment
from assay.grading.runner import PreparedTask, run_tests
from assay.sandboxes import load_sandbox
from assay.sandboxes.jobs import Job, RuntimeEnvironment
from assay.sandboxes.scratch import new_scratch
from assay.sandboxes.session import run_job
from assay.study.cells import Limits
from assay.study.environments import Environment
from assay.workspaces.patches import take_patch
from assay.workspaces.snapshot import Snapshot
from support.study import IMAGE


def prepare_task(work, sandbox, base=None, dockerfile=None, gold=b"", **settings):
    environment = Environment(**{"image": IMAGE, "host": True} | settings)
    box = load_sandbox(sandbox)
    runtime_env = RuntimeEnvironment(box, box.provide(environment, dockerfile), ())
    return apply_environment(
        work.study,
        environment,
        PreparedTask(work.task_files(gold, base=base), "", runtime_env, Limits()),
    )


def attempt(prepared, script):
    """What an agent that runs `script` prints, and its patch."""
    with new_scratch() as scratch:
        prepared.task_files.snapshot.stage(scratch / "workspace")
        job = Job(("/bin/sh", "-ec", script), Limits(), 90)
        ending = asyncio.run(run_job(prepared.runtime_env, scratch, job, asyncio.Event()))
        assert ending.exit_code == 0, ending.stderr
        reopened = Snapshot(prepared.task_files.snapshot.folder)  # as after a crash
        return ending.stdout.decode(), take_patch(reopened, scratch / "workspace", scratch)


def grade(prepared, patch, command):
    prepared = replace(prepared, command=command)
    return asyncio.run(run_tests(prepared, patch, asyncio.Event())).log.decode()
