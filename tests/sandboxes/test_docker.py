"""Images, and an engine that misbehaves."""

import re
from dataclasses import replace
from itertools import count
from pathlib import Path

import msgspec
import pytest
from docker import APIClient
from docker.errors import APIError, NotFound
from support.sandboxes import ONLY_A_SHELL
from support.study import IMAGE

from assay.errors import AssayError
from assay.harnesses import shell_loop
from assay.lifecycle.declaration import declare
from assay.sandboxes import SANDBOXES, load_sandbox
from assay.sandboxes.backends.docker.backend import Docker
from assay.sandboxes.base import SandboxError
from assay.sandboxes.interpreter import python_for
from assay.study.cells import Limits
from assay.study.config.reader import Config
from assay.study.environments import Environment
from assay.study.plan import PinnedEnvironment


def build(run, folder, text):
    (folder / "env.Dockerfile").write_text(text)
    pinned_environment = run.runtime_env.sandbox.provide(
        Environment(dockerfile="x"), folder / "env.Dockerfile"
    )
    run.runtime_env = replace(run.runtime_env, pinned_environment=pinned_environment)
    return pinned_environment


def test_a_built_image_keeps_its_files_and_variables_but_not_its_entry_point(run_docker, tmp_path):
    (tmp_path / "data").write_text("copied\n")
    text = f'FROM {IMAGE}\nCOPY data /\nENV WORD=set\nENTRYPOINT ["false"]\nCMD ["x"]\n'
    pinned_environment = build(run_docker, tmp_path, text)
    assert run_docker.runtime_env.sandbox.has(pinned_environment)
    assert run_docker.output("cat /data; echo $WORD") == "copied\nset\n"


def test_a_failed_build_shows_its_log(run_docker, tmp_path):
    with pytest.raises(SandboxError, match=r"(?s)could not build .*env\.Dockerfile.*said 42"):
        build(run_docker, tmp_path, f"FROM {IMAGE}\nRUN echo said $((6 * 7)); exit 1\n")


def test_an_image_without_python_borrows_one_that_runs_the_built_in_agent(
    run_docker, tmp_path, monkeypatch
):
    monkeypatch.setenv("ASSAY_CACHE", str(tmp_path / "cache"))
    pinned_environment = build(run_docker, tmp_path, ONLY_A_SHELL)
    assert not pinned_environment.has_python
    script = 'command -v python3 || echo "$WORD$PYTHONHOME$LD_LIBRARY_PATH"'
    assert run_docker.output(("/bin/sh", "-c", script), env={"WORD": "語"}) == "語\n"
    agent = Path(shell_loop.__file__).with_name("driver.py").read_bytes()
    load = "import runpy, socket; runpy.run_path('/assay/in/a.py'); "
    argv = (
        *python_for(pinned_environment)[0],
        "-c",
        load + "print(socket.getaddrinfo('127.0.0.1', 1)[0][4])",
    )
    assert run_docker.output(argv, files={"a.py": agent}) == "('127.0.0.1', 1)\n"


def test_an_image_that_cannot_be_fetched_is_named(docker, monkeypatch):
    def refuse(*_, **__):
        raise NotFound("404", explanation="no such repository")

    monkeypatch.setattr(APIClient, "pull", refuse)
    with pytest.raises(SandboxError, match="fetch the image local/absent:1: no such repository"):
        Docker().provide(Environment(image="local/absent:1"), None)


def test_an_image_that_has_gone_is_the_sandboxs_error(run_docker):
    gone = PinnedEnvironment("sha256:" + "0" * 64, "x86_64")
    run_docker.runtime_env = replace(run_docker.runtime_env, pinned_environment=gone)
    assert not run_docker.runtime_env.sandbox.has(gone)
    with pytest.raises(SandboxError, match=r"(?i)could not start a container: no such image"):
        run_docker("true")


def test_a_dead_container_that_will_not_go_does_not_lose_its_job(run_docker, monkeypatch):
    remove = APIClient.remove_container
    stuck = []

    def refuse(api, container, **_):
        stuck.append((api, container))
        raise APIError("device or resource busy")

    monkeypatch.setattr(APIClient, "remove_container", refuse)
    try:
        assert run_docker.output("echo paid for") == "paid for\n"
    finally:
        remove(*stuck[0], force=True)


def test_a_container_that_was_slow_to_die_is_still_removed(run_docker, monkeypatch):
    remove, asked = APIClient.remove_container, []

    def refuse_once(api, container, **settings):
        asked.append(container)
        if len(asked) == 1:
            raise APIError("could not kill running container")
        remove(api, container, **settings)

    monkeypatch.setattr(APIClient, "remove_container", refuse_once)
    run_docker.output("true")
    assert (
        run_docker.runtime_env.sandbox._client.api.containers(all=True, filters={"id": asked[0]})
        == []
    )


GREEDY = ("dd", "if=/dev/zero", "of=/dev/null", "bs=400M", "count=1")


@pytest.fixture
def death_came_first(monkeypatch):
    """An engine that hears of a death before its cause never sets the container's flag."""
    inspect = APIClient.inspect_container

    def unflagged(api, container):
        found = inspect(api, container)
        found["State"]["OOMKilled"] = False
        return found

    monkeypatch.setattr(APIClient, "inspect_container", unflagged)


def hear_of_memory(monkeypatch, heard):
    """`heard` takes how many times the engine was asked before."""
    events, times = APIClient.events, count()

    def told(api, **settings):
        whole = heard(next(times))
        return [each for each in events(api, **settings) if whole or each["Action"] != "oom"]

    monkeypatch.setattr(APIClient, "events", told)


def test_want_of_memory_is_the_cause_though_the_engine_never_hears_of_it(
    run_docker, death_came_first, monkeypatch
):
    hear_of_memory(monkeypatch, lambda _: False)
    ending = run_docker(GREEDY, limits=Limits(memory_mb=64))
    assert (ending.limit, ending.exit_code) == ("memory", 137)


def test_want_of_memory_that_took_the_relay_too_is_the_cause_though_the_engine_hears_late(
    run_gvisor, death_came_first, monkeypatch
):
    hear_of_memory(monkeypatch, bool)
    assert run_gvisor(GREEDY, limits=Limits(memory_mb=192)).limit == "memory"


def test_no_engine_is_an_obstacle_that_says_what_to_do(monkeypatch, tmpdir_of_its_own):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmpdir_of_its_own}/absent.sock")
    assert "install Docker" in Docker().obstacle({"python": Environment(image=IMAGE)})


def test_a_runtime_is_pinned_and_runs_the_job(run_docker, run_gvisor):
    assert (
        run_gvisor.runtime_env.pinned_environment.digest
        == f"{run_docker.runtime_env.pinned_environment.digest} + runtime runsc"
    )
    assert "gVisor" in run_gvisor.output("dmesg")


def test_a_plan_that_names_no_runtime_says_nothing_of_one():
    assert "runtime" not in msgspec.to_builtins(Environment(image=IMAGE))


@pytest.mark.parametrize("name", SANDBOXES)
def test_no_sandbox_runs_an_environment_without_its_runtime(docker, name):
    environment = Environment(image=IMAGE, host=True, runtime="absent")
    assert re.search("runtime,? absent", load_sandbox(name).obstacle({"app": environment}))


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"runtime": "runsc", "services": {"db": {"image": "x", "port": 1}}}, "runtime.*loopback"),
        ({"image": "envs/app.sif"}, "image.*whole path"),
    ],
)
def test_settings_that_cannot_work_are_refused_as_they_are_read(folder, settings, error):
    folder.make(environments={"python": {"image": IMAGE} | settings})
    with pytest.raises(AssayError, match=error):
        declare(Config(folder.root))
