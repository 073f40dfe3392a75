"""Sidecars under Docker: Debian's PostgreSQL, and a mock OpenID Connect provider."""

import asyncio
import base64
import json
import tempfile
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import docker as engine
import psutil
import pytest
from msgspec.structs import replace as changed
from support.equipped import attempt, grade, prepare_task
from support.study import FIX, IMAGE, shell_cell, wait_until

from assay.common.files import remove_tree
from assay.execution.recovery import sweep
from assay.grading.runner import run_tests
from assay.sandboxes import load_sandbox
from assay.sandboxes.backends.docker.container import LABEL
from assay.sandboxes.backends.docker.sidecars import DockerSidecars
from assay.sandboxes.base import SandboxError, SandboxLost
from assay.sandboxes.jobs import Job
from assay.sandboxes.scratch import new_scratch, scratch_root
from assay.sandboxes.session import run_job
from assay.study.cells import Limits
from assay.study.environments import Environment, Service
from assay.study.plan import PinnedEnvironment

POSTGRES = "local/postgres:1"
CONNECT = {"PGHOST": "db", "PGUSER": "postgres"}
DB = Service("db", POSTGRES, health="pg_isready -h localhost", migrate="psql -qf schema.sql")
SCHEMA = {"schema.sql": "create table notes (note text); insert into notes values ('migrated');"}
NOTES = "psql -Atc 'select note from notes order by 1'"
IDLE = Service("idle", IMAGE, "sleep 600", health="true")


@pytest.fixture(autouse=True)
def made(docker, monkeypatch, tmp_path):
    """Lists what this test's sandboxes have on the machine. At its end, that must be nothing."""
    if not load_sandbox(docker).has(PinnedEnvironment(POSTGRES, "")):
        pytest.skip(f"needs the image {POSTGRES}, which .ci/postgres-up.sh makes")
    temporary = tempfile.mkdtemp()
    monkeypatch.setenv("TMPDIR", temporary)
    with closing(engine.from_env()) as client:

        def listing():
            def own(things):
                return [it for it in things if it["Labels"][LABEL].startswith(str(scratch_root()))]

            labelled = {"label": LABEL}
            found = {
                "containers": own(client.api.containers(all=True, filters=labelled)),
                "volumes": own(client.api.volumes(labelled)["Volumes"] or ()),
                "folders": list(scratch_root().glob("assay-*")),
            }
            return {kind: things for kind, things in found.items() if things}

        listing.api = client.api
        yield listing
        left = listing()
        sweep(load_sandbox(docker))
    remove_tree(Path(temporary))
    assert not left


def test_twelve_parallel_gradings_see_only_their_own_data_and_leave_nothing(work, made):
    services = (changed(DB, start_seconds=900),)  # the twelve share the cores with other tests
    prepared = prepare_task(
        work.commit(SCHEMA), "docker", image=POSTGRES, env=CONNECT, services=services
    )
    # None reads until all have written.
    command = f"""
        psql -qc "insert into notes values ('$(cat note)')"
        touch written; until [ -e go ]; do sleep 0.5; done; {NOTES}"""
    patches = [work.patch({"note": f"note {number}"}) for number in range(12)]
    networks = {network["Id"] for network in made.api.networks()}

    async def all_at_once():
        gradings = (
            run_tests(replace(prepared, command=command), it, asyncio.Event()) for it in patches
        )
        running = asyncio.gather(*gradings)
        while len(written := list(scratch_root().glob("*/workspace/written"))) < 12:
            assert not running.done(), running.result()
            await asyncio.sleep(0.2)
        containers = made()["containers"]
        for path in written:
            path.with_name("go").touch()
        return await running, containers

    gradings, containers = asyncio.run(all_at_once())
    assert [each.log.decode() for each in gradings] == [f"migrated\nnote {n}\n" for n in range(12)]
    servers = [each for each in containers if each["Command"].startswith("setpriv")]
    volumes = {mount["Name"] for each in containers for mount in each["Mounts"] if "Name" in mount}
    assert len(servers) == 12 <= len(volumes)
    assert volumes.isdisjoint(each["Name"] for each in made.api.volumes()["Volumes"] or ())
    assert {network["Id"] for network in made.api.networks()} == networks
    assert not made()


def test_services_are_fresh_run_the_base_and_have_no_way_out(work):
    login = Service(
        "login",
        command="serve oidc.py http://login:9000 9000",
        env={"CLIENT_SECRET": "shared"},
        port=9000,
    )
    work.commit(SCHEMA | {"oidc.py": (Path(__file__).parents[1] / "support/oidc.py").read_text()})
    setup = "mkdir tools; cd tools; seq 300 | xargs touch; ln -s /usr/bin/python3 serve"
    env = CONNECT | {"PATH": "/workspace/tools:$PATH"}
    prepared = prepare_task(
        work, "docker", image=POSTGRES, setup=setup, env=env, services=(DB, login)
    )
    said, patch = attempt(
        prepared,
        """psql -qc "copy notes from program 'ls /sys/class/net; ls /workspace /assay || true'"
        psql -Atc 'select note from notes order by 1'; ls /sys/class/net
        echo 'drop table notes' >> schema.sql; echo 'raise SystemExit' > oidc.py""",
    )
    assert said.split() == ["lo", "migrated", "lo"]
    sign_in = """
        back=$(curl -so /dev/null -w '%{redirect_url}' \\
          'login:9000/authorize?client_id=app&redirect_uri=http://localhost/back')
        curl -fs localhost:9000/token -d "${back#*\\?}" -d client_secret=shared"""
    notes, tokens = grade(prepared, patch, NOTES + sign_in).splitlines()
    claims = json.loads(
        base64.urlsafe_b64decode(json.loads(tokens)["id_token"].split(".")[1] + "==")
    )
    assert (notes, claims["iss"], claims["aud"]) == ("migrated", "http://login:9000", "app")


def test_start_of_a_service_is_off_the_clock(work, monkeypatch):
    time, start = SimpleNamespace(monotonic=lambda: 0), DockerSidecars.start

    async def start_slowly(*arguments):
        await start(*arguments)
        time.monotonic = lambda: 1000

    monkeypatch.setattr("assay.sandboxes.clock.time", time)
    monkeypatch.setattr(DockerSidecars, "start", start_slowly)
    slow = changed(IDLE, health="test -e /asked || ! touch /asked")
    prepared = prepare_task(work.commit(SCHEMA), "docker", services=(slow,))
    with new_scratch() as scratch:
        ending = asyncio.run(
            run_job(prepared.runtime_env, scratch, Job(("true",), Limits(), 3), asyncio.Event())
        )
    assert (ending.exit_code, ending.limit, ending.seconds) == (0, None, 0)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        (
            {"command": "sh -c 'echo bad data; exit 7'", "port": 1},
            r"(?s)with status 7.*\| bad data",
        ),
        ({"health": "false", "start_seconds": 1}, "has not passed its health check"),
        ({"migrate": "echo no table; exit 2"}, r"(?s)migration that ended with status 2.*no table"),
    ],
)
def test_service_that_cannot_start_gives_no_verdict(work, settings, said):
    prepared = prepare_task(work.commit(SCHEMA), "docker", services=(changed(IDLE, **settings),))
    with pytest.raises(SandboxError, match=said):
        grade(prepared, b"", "true")


def test_service_that_dies_stops_the_job_and_gives_no_verdict(work):
    serve = "import socket; s = socket.create_server(('', 81)); s.accept(); s.accept()"
    brief = Service("brief", IMAGE, f'python3 -c "{serve}"', port=81)
    prepared = prepare_task(work.commit(SCHEMA), "docker", services=(brief,))
    with pytest.raises(SandboxLost, match="service brief ended"):
        grade(prepared, b"", "curl -s brief:81; sleep 500")


def test_services_are_pinned(work, made):
    sandbox = load_sandbox("docker")

    def provide(**settings):
        return sandbox.provide(Environment(IMAGE, **settings), None)

    bare, served = provide(), provide(services=(DB,))
    assert bare.digest == made.api.inspect_image(IMAGE)["Id"]
    others = provide(services=(changed(DB, migrate="true"),)), provide(setup="true")
    assert len({bare, served, *others}) == 4
    postgres = made.api.inspect_image(POSTGRES)["Id"]
    assert sandbox.has(served)
    assert not sandbox.has(changed(served, digest=served.digest.replace(postgres, "0" * 64)))


def test_study_killed_in_an_attempt_leaves_nothing_once_it_is_run_again(folder, made):
    environment = {
        "image": POSTGRES,
        "setup": "mkdir deps; for n in $(seq 300); do echo $n > deps/$n; done",
        "env": CONNECT,
        "services": {"db": {"image": POSTGRES, "port": 5432}},
    }
    agent = (
        f"psql -c 'select 1' && cat deps/7 && touch up && until rm go; do sleep 0.2; done; {FIX}"
    )
    cells = {"a": shell_cell(agent)}
    folder.make(sandbox=["docker"], environments={"app": environment}, cells=cells)

    def agents():
        return list(scratch_root().glob("*/workspace/up"))

    first = folder.start("run")
    wait_until(agents, 300)
    assert made().keys() == {"containers", "volumes", "folders"}
    killed = agents()
    family = psutil.Process(first.pid).children(recursive=True)
    for process in (first, *family):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    first.communicate()

    second = folder.start("run")
    wait_until(lambda: {*agents()} - {*killed}, 300)
    for path in agents():
        path.with_name("go").touch()
    output, _ = second.communicate(timeout=600)
    assert second.returncode == 0, output
    assert [row["verdict"] for row in folder.table("runs")] == ["", "pass"]
