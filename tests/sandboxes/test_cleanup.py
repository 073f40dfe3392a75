"""What is left after a worker, whether it was killed or was not root."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import docker
import msgspec
import pytest
from support.study import wait_until

from assay.sandboxes.backends.docker.container import LABEL
from assay.sandboxes.base import SandboxError
from assay.sandboxes.limits import cgroups
from assay.sandboxes.scratch import scratch_root, sweep_scratch
from assay.study.cells import Limits

WORKER = Path(__file__).with_name("worker.py")
STRANGER = 1
"""An account of the system's, since Apptainer refuses a user who has none."""


def json_of(environment):
    return msgspec.json.encode(environment).decode()


def traces(name, scratch):
    if name == "docker":
        return docker.from_env().api.containers(all=True, filters={"label": f"{LABEL}={scratch}"})
    return [each for top in cgroups.parents().values() for each in top.glob(f"*{scratch.name}")]


def test_a_killed_workers_sandbox_ends_and_a_sweep_takes_only_its_leftovers(run, scratch):
    script = "setsid sh -c 'sleep 120; :' $0 & touch ready; timeout 120 yes; wait"
    command = [sys.executable, WORKER, run.name, json_of(run.environment), script, run.mark]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as worker:
        try:
            abandoned = Path(worker.stdout.readline().strip())
            wait_until((abandoned / "workspace/ready").exists)
            assert run.survivors()
        finally:
            worker.kill()
    wait_until(lambda: not run.survivors(), 60)
    assert traces(run.name, abandoned) or (run.name != "docker" and not cgroups.parents())

    async def sweep_beside_a_live_job():
        script = "touch ready; until [ -e go ]; do sleep 0.02; done"
        running = await run.when_ready(scratch, script)
        run.runtime_env.sandbox.reap()
        sweep_scratch()
        (scratch / "workspace/go").touch()
        return await running

    assert asyncio.run(sweep_beside_a_live_job()).exit_code == 0
    assert not abandoned.exists()
    assert traces(run.name, abandoned) == traces(run.name, scratch) == []


def test_a_sweep_spares_the_empty_group_of_a_worker_with_another_tmpdir(
    run_bubblewrap, scratch, tmp_path, monkeypatch
):
    group = cgroups.Cgroup.create(scratch, Limits()) or pytest.skip("needs control groups")
    try:
        monkeypatch.setenv("TMPDIR", str(tmp_path))
        run_bubblewrap.runtime_env.sandbox.reap()
        assert group.exceeded_limit() is None
    finally:
        group.remove()


def test_a_scratch_root_that_others_can_enter_is_refused():
    scratch_root().chmod(0o755)
    with pytest.raises(SandboxError, match="open to other users"):
        scratch_root()


@pytest.fixture
def as_a_user(run, tmpdir_of_its_own):
    """How to start a worker that is not root. Root lends it copies, to open nothing of its own."""
    if os.getuid():
        return [sys.executable, WORKER], {}
    python = "/usr/bin/python3"
    tag = subprocess.getoutput(f"{python} -c 'import sys; print(sys.implementation.cache_tag)'")
    if tag != sys.implementation.cache_tag:
        pytest.skip(f"needs {python} to be the version of Python that runs the tests")
    home = tmpdir_of_its_own
    drafts = shutil.ignore_patterns("*.pyc.*")  # another process may be writing one
    for name in [
        "assay",
        "certifi",
        "charset_normalizer",
        "docker",
        "idna",
        "msgspec",
        "psutil",
        "requests",
        "urllib3",
    ]:
        shutil.copytree(Path(find_spec(name).origin).parent, home / name, ignore=drafts)
    shutil.copy(WORKER, home)
    os.chown(home, STRANGER, STRANGER)
    env = {"PATH": "/usr/bin:/bin", "HOME": str(home), "TMPDIR": str(home)}
    for program in filter(None, map(shutil.which, ("bwrap", "apptainer"))):
        env["PATH"] += f":{Path(program).parent}"
    groups = [Path("/var/run/docker.sock").stat().st_gid] if run.name == "docker" else []
    identity = {"user": STRANGER, "group": STRANGER, "extra_groups": groups}
    return [python, home / WORKER.name], {"env": env, "cwd": home, **identity}


def test_files_come_back_readable_and_removable_for_a_user_who_is_not_root(run, as_a_user):
    script = """set -e
    git init -q; git commit -q --allow-empty -m It; git log --format=%an; id -un
    umask 077; echo made > /assay/out/report
    mkdir -p locked/in; touch locked/in/file; chmod 0 locked/in locked /workspace
    """
    command, settings = as_a_user
    arguments = [run.name, json_of(run.environment), script, "sh"]
    output = subprocess.check_output([*command, *arguments], **settings)
    scratch, result = output.decode().splitlines()
    uid = os.getuid() or STRANGER
    exit_code, said, files = json.loads(result)
    assert said in ("agent\nagent\n", "root\nroot\n")  # root under a rootless engine
    assert (exit_code, files) == (0, {"report": [uid, "made\n"]})
    assert not Path(scratch).exists()
