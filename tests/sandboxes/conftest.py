"""A test that takes `run` is part of the contract, which every kind of sandbox must pass."""

import asyncio
import os
import secrets
import tempfile
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import psutil
import pytest
from support.sandboxes import ISOLATING, KINDS, require

from assay.common.files import remove_tree
from assay.sandboxes import load_sandbox
from assay.sandboxes.jobs import Job, RuntimeEnvironment
from assay.sandboxes.limits import cgroups
from assay.sandboxes.scratch import new_scratch
from assay.sandboxes.session import run_job
from assay.study.cells import Limits
from assay.study.layout import shared_cache

# Some scripts kill every process in sight, so none runs unless it is in a sandbox's namespaces.
_ONLY_INSIDE = '[ $PPID = 1 ] && [ "$(uname -n)" = sandbox ] || exit 99\n'


@cache
def _venue(kind):
    name, environment = KINDS[require(kind)]
    sandbox = load_sandbox(name)
    return RuntimeEnvironment(sandbox, sandbox.provide(environment, None), ())


class Runner:
    """Runs shell scripts in one kind of sandbox."""

    def __init__(self, kind):
        self.kind = kind
        self.name, self.environment = KINDS[kind]
        self.runtime_env = _venue(kind)
        self.mark = f"mark-{secrets.token_hex(8)}"
        """In the arguments of each script's shell and its forks, and in its $0."""

    def __call__(self, script, **settings):
        with new_scratch() as scratch:
            return asyncio.run(self.start(scratch, script, **settings))

    def start(self, scratch, script, seconds=90, stop=None, clock=None, hidden=(), **settings):
        guard = _ONLY_INSIDE if self.runtime_env.sandbox.isolates else ""
        argv = ("/bin/sh", "-c", guard + script, self.mark) if isinstance(script, str) else script
        job = Job(argv, settings.pop("limits", Limits()), seconds, **settings)
        runtime_env = replace(self.runtime_env, hidden=hidden)
        return run_job(runtime_env, scratch, job, stop or asyncio.Event(), clock)

    def output(self, script, **settings):
        ending = self(script, **settings)
        assert (ending.exit_code, ending.limit) == (0, None), ending.stderr.decode()
        return ending.stdout.decode()

    def python(self, source, **settings):
        return self.output("python3 /assay/in/a.py", files={"a.py": source.encode()}, **settings)

    async def when_ready(self, scratch, script, **settings):
        """The running job, once its script has made the file `ready`."""
        running = asyncio.create_task(self.start(scratch, script, **settings))
        while not (scratch / "workspace/ready").exists():
            assert not running.done(), running.result()
            await asyncio.sleep(0.02)
        return running

    def survivors(self):
        """Under another kernel the job's arguments do not show, but what serves its files does."""
        return [
            each
            for each in psutil.process_iter(["cmdline"])
            if self.mark in (each.info["cmdline"] or ()) or _has_a_workspace(each)
        ]


def _has_a_workspace(process):
    tmpdir = Path(os.environ["TMPDIR"]).name.replace(" ", r"\040")
    with suppress(OSError):
        return f"/{tmpdir}/" in Path(f"/proc/{process.pid}/mountinfo").read_text(errors="replace")
    return False


@pytest.fixture(autouse=True)
def tmpdir_of_its_own(monkeypatch, tmp_path_factory):
    """So that a sweep here meets no other test's leftovers. It has a space, as users' can."""
    tmp_path_factory.getbasetemp()  # or pytest would put its own folders in this one
    path = Path(tempfile.mkdtemp(prefix="a temp ")).resolve()
    monkeypatch.setenv("ASSAY_CACHE", str(shared_cache()))  # a test may move the home folder
    monkeypatch.setenv("TMPDIR", str(path))
    monkeypatch.setattr(tempfile, "tempdir", str(path))
    yield path
    remove_tree(path)


@pytest.fixture
def scratch():
    with new_scratch() as folder:
        yield folder


@pytest.fixture(params=ISOLATING)
def run(request):
    return Runner(request.param)


@pytest.fixture(params=KINDS)
def run_any(request):
    """For the part of the contract that holds without isolation."""
    return Runner(request.param)


@pytest.fixture
def run_gvisor():
    return Runner("gvisor")


@pytest.fixture
def run_apptainer():
    return Runner("apptainer")


@pytest.fixture
def run_docker(docker):
    return Runner(docker)


@pytest.fixture
def run_bubblewrap(bubblewrap):
    return Runner(bubblewrap)


@pytest.fixture
def run_none():
    return Runner("none")


@pytest.fixture(params=[*ISOLATING, "bubblewrap-watchdog", "apptainer-watchdog"])
def run_limited(request, monkeypatch):
    """Also as it is for a user who may make no control groups."""
    kind, _, watchdog = request.param.partition("-")
    if watchdog:
        monkeypatch.setattr(cgroups, "parents", dict)
    elif kind in ("bubblewrap", "apptainer") and not cgroups.parents():
        pytest.skip("needs control groups that this user may write")
    return Runner(kind)
