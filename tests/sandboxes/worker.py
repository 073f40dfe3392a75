"""A worker in a process of its own. Usage: worker.py SANDBOX ENVIRONMENT_JSON SCRIPT MARK"""

import asyncio
import json
import sys

from assay.sandboxes import load_sandbox
from assay.sandboxes.jobs import Job, RuntimeEnvironment
from assay.sandboxes.scratch import new_scratch
from assay.sandboxes.session import run_job
from assay.study.cells import Limits
from assay.study.environments import Environment

if __name__ == "__main__":
    name, settings, script, mark = sys.argv[1:]
    sandbox = load_sandbox(name)
    runtime_env = RuntimeEnvironment(
        sandbox, sandbox.provide(Environment(**json.loads(settings)), None), ()
    )
    with new_scratch() as scratch:
        print(scratch, flush=True)
        job = Job(("/bin/sh", "-c", script, mark), Limits(), 120)
        ending = asyncio.run(run_job(runtime_env, scratch, job, asyncio.Event()))
        files = (scratch / "out").iterdir()
        found = {path.name: [path.stat().st_uid, path.read_text()] for path in files}
    print(json.dumps([ending.exit_code, (ending.stdout + ending.stderr).decode(), found]))
