import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache

import pytest
from support.provider import Door, FakeProvider, doors
from support.study import IMAGE

from assay.execution.outcomes import decide_outcome
from assay.execution.result import AttemptResult
from assay.harnesses import load_harness
from assay.harnesses.base import PROGRAM, PROMPT, Setting
from assay.record.reports import Report
from assay.sandboxes import load_sandbox, session
from assay.sandboxes.base import Mount
from assay.sandboxes.interpreter import python_for
from assay.sandboxes.job_files import read_job_files
from assay.sandboxes.jobs import WORKSPACE, Job, RuntimeEnvironment
from assay.sandboxes.limits.output import OutputBuffer
from assay.sandboxes.scratch import new_scratch
from assay.sandboxes.session import run_job
from assay.study.cells import Cell, Limits
from assay.study.environments import Environment

BARE = f"FROM {IMAGE}\nRUN rm -rf /usr/bin/python3* /usr/lib/python3* && ! command -v node\n"
"""An image with neither Python nor Node."""
CELL_SETTINGS = set(Cell.__struct_fields__)


@dataclass
class Run:
    door: Door
    conclusion: AttemptResult
    stdout: bytes
    stderr: bytes
    workspace: dict
    """Every file in it at the end, by path."""
    logs: dict
    report: Report

    @property
    def files(self):
        return {
            path: text.decode() for path, text in self.workspace.items() if path.endswith(".txt")
        }

    def events(self, kind):
        said = map(json.loads, self.stdout.splitlines())
        return [each for each in said if each.get("type") == kind]


@dataclass
class Running:
    """An agent at work, for any thread."""

    kill: Callable[[], object]
    report: Callable[[], Report]
    """From what it has written so far."""
    dead: threading.Event = field(default_factory=threading.Event)


@pytest.fixture
def provider():
    with FakeProvider() as server:
        yield server


@pytest.fixture(scope="session")
def venues(tmp_path_factory):
    @cache
    def runtime_env(name):
        dockerfile = tmp_path_factory.mktemp("image") / "Dockerfile"
        dockerfile.write_text(BARE)
        sandbox = load_sandbox(name)
        if name == "docker":
            return RuntimeEnvironment(
                sandbox, sandbox.provide(Environment(dockerfile="bare"), dockerfile), ()
            )
        return RuntimeEnvironment(sandbox, sandbox.provide(Environment(host=True), None), ())

    return runtime_env


@pytest.fixture
def run_agent(request, venues, provider, tmp_path, monkeypatch):
    """Runs a real harness in a sandbox whose door leads to `provider`.

    Keywords that name a cell's settings go to the cell, and the rest to the door. `given` holds
    files to start with, by their path in the workspace or under `~/`. `on_start` is handed a
    `Running`.
    """

    def run(
        name,
        model,
        prompt="Do the task.",
        *,
        api=None,
        vendor=None,
        sandbox="bubblewrap",
        given=None,
        workdir=WORKSPACE,
        on_start=lambda running: None,
        **options,
    ):
        harness, runtime_env = load_harness(name), venues(request.getfixturevalue(sandbox))
        runtime_env = replace(runtime_env, workdirs=tuple(dict.fromkeys((workdir, WORKSPACE))))
        settings = {each: options.pop(each) for each in CELL_SETTINGS & options.keys()}
        api, cell = api or harness.apis[0], Cell(name, 1, Limits(), f"fake/{model}", **settings)
        assert not harness.objection(cell, api)
        python, client = (
            python_for(runtime_env.pinned_environment)[0],
            harness.client(cell, api, vendor),
        )
        launch = harness.launch(Setting(cell, api, "t", python, workdir, client))
        gateways = {name: value for name, value in settings.items() if name != "env"}
        door = open_door({"openai": "chat"}.get(api, api), model=model, **gateways, **options)
        files = launch.files | {"prompt.md": prompt.encode()}
        mounts, env = _install(harness, cell, runtime_env), cell.env | launch.env
        job = Job(launch.argv, cell.limits, 300, env, files, PROMPT, mounts, door.gateway.server)

        async def kill():
            door.stopping.set()

        def report_so_far():
            return harness.report(bytes(outputs[0]), read_job_files(scratch / "home", harness.logs))

        outputs, running = [], Running(lambda: door.run(kill()), report_so_far)
        monkeypatch.setattr(
            session, "OutputBuffer", lambda: outputs.append(OutputBuffer()) or outputs[-1]
        )
        with new_scratch() as scratch:
            _stage(scratch, given or {})
            on_start(running)
            ending = door.run(
                run_job(runtime_env, scratch, job, door.stopping, door.clock)
            ).result()
            running.dead.set()
            workspace = scratch / "workspace"
            made = {
                str(path.relative_to(workspace)): path.read_bytes()
                for path in workspace.rglob("*")
                if path.is_file()
            }
            logs = read_job_files(scratch / "home", harness.logs)
        door.close().result()
        conclusion, report = (
            decide_outcome(ending, door.traffic, cell),
            harness.report(ending.stdout, logs),
        )
        return Run(door, conclusion, ending.stdout, ending.stderr, made, logs, report)

    with doors(tmp_path, provider) as open_door:
        yield run


def _install(harness, cell, runtime_env):
    if not harness.version:
        return ()
    package = harness.package(
        cell.version or harness.version, runtime_env.pinned_environment.platform
    )
    if obstacle := package.obstacle():
        pytest.skip(obstacle)
    package.install()
    return (Mount(package.folder, PROGRAM),)


def _stage(scratch, given):
    for name, text in given.items():
        path = scratch / ("home" + name[1:] if name.startswith("~/") else f"workspace/{name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
