"""An environment's setup, run in real sandboxes against a package server on loopback."""

import base64
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import msgspec
import pytest
from support.equipped import attempt, grade, prepare_task
from support.study import shell_cell, wait_until
from support.workbench import sh, write

from assay.environments import setups
from assay.environments.image_files import fit_for
from assay.grading.qualification import Unqualified
from assay.sandboxes.backends.docker import volumes
from assay.sandboxes.base import SandboxError

FILES = {"deps.lock": "one", "src/code.txt": "broken"}
MANY = "mkdir -p deps; for n in $(seq 300); do echo $n > deps/$n; done"
TOKEN = "s3cret-token/for+the-index"


class Packages(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append((self.path, self.headers))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"package {self.path.rpartition('/')[2]}".encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def index(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Packages) as server:
        server.asked, server.address = [], f"127.0.0.1:{server.server_port}"
        monkeypatch.setenv("PIP_INDEX_URL", f"http://{server.address}")
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


INSTALL = 'mkdir -p deps; curl -fsS "$PIP_INDEX_URL/$(cat deps.lock)" > deps/package'


def test_outputs_reach_agent_and_grader_but_no_patch_and_no_other_run(work, sandbox, index):
    setup = f"{INSTALL}; {MANY}; echo built > src/out.so; echo changed > src/code.txt"
    prepared = prepare_task(work.commit(FILES), sandbox, setup=setup)
    assert prepared.runtime_env.layers
    look = "cat deps/package deps/7 src/out.so src/code.txt; git status --short"
    spoil = "echo x > deps/package; rm deps/7; echo x > deps/new; echo x > src/out.so"
    said, patch = attempt(prepared, f"{look}; {spoil}; echo fixed > src/code.txt")
    assert said == "package one7\nbuilt\nbroken"
    assert patch.count(b"diff --git") == 1
    assert attempt(prepared, f"{look}; test ! -e deps/new") == (said, b"")
    assert grade(prepared, patch, look) == "package one7\nbuilt\nfixed\n M src/code.txt\n"


def test_large_outputs_are_not_copied_where_they_can_be_mounted(work, sandbox):
    mounts = sandbox == "docker" or b"--overlay" in sh("/", "bwrap --help")
    prepared = prepare_task(work.commit(FILES), sandbox, setup=MANY)
    said, _ = attempt(prepared, "rm deps/1; ls deps | wc -l; stat -f -c %T deps")
    assert said.split()[0] == "299"
    assert (said.split()[1] == "overlayfs") >= mounts


def test_large_outputs_are_copied_where_the_engine_refuses_to_mount(work, docker, monkeypatch):
    prepared = prepare_task(work.commit(FILES), docker, setup=MANY)
    plain = volumes._volume
    monkeypatch.setattr(
        volumes, "_volume", lambda api, it, at: plain(api, replace(it, source=work.root / "no"), at)
    )
    assert attempt(prepared, "rm deps/1; ls deps | wc -l") == ("299\n", b"")


def test_mounted_outputs_belong_to_a_user_who_is_not_root(work, docker):
    prepared = prepare_task(work.commit(FILES), docker, setup=MANY)
    prepared.runtime_env.sandbox._user = "1234:1234"
    assert attempt(prepared, "touch deps/new; stat -c %u deps")[0] == "1234\n"


def test_hidden_test_may_lie_among_large_outputs(work, bubblewrap):
    prepared = prepare_task(work.commit(FILES), bubblewrap, setup=MANY)
    task_files = replace(prepared.task_files, tests=work.patch({"deps/test": "hidden"}))
    assert (
        grade(replace(prepared, task_files=task_files), b"", "cat deps/7 deps/test") == "7\nhidden"
    )


def test_only_the_setup_has_a_way_out(work, sandbox, index):
    prepared = prepare_task(work.commit(FILES), sandbox, setup=INSTALL)
    said, _ = attempt(prepared, f"env; curl -s http://{index.address}/agent || echo unreached")
    assert "unreached" in said
    assert "proxy" not in said.lower()
    assert [path for path, _ in index.asked] == ["/one"]


def test_bases_share_a_setup_until_a_lockfile_changes(work, sandbox, index):
    changes = (FILES, {"src/code.txt": "fixed"}, {"deps.lock": "two"}, {"src/package.json": "{}"})
    bases = [work.commit(files).base for files in changes]
    with ThreadPoolExecutor(8) as pool:
        benches = list(
            pool.map(lambda at: prepare_task(work, sandbox, at, setup=INSTALL), bases * 2)
        )
    assert sorted(path for path, _ in index.asked) == ["/one", "/two", "/two"]
    assert attempt(benches[1], "cat deps/package src/code.txt")[0] == "package onefixed"


@pytest.mark.parametrize(
    "build",
    [
        "cp src/code.txt out",
        "ln src/code.txt out",
        "mv src moved; ln -s moved/code.txt out",
        "git show HEAD:src/code.txt > out",
        "(echo broken; ls src) | grep -v code.txt | tr -d '\\n' > out",
    ],
)
def test_what_is_built_from_a_later_base_never_reaches_an_earlier_one(work, bubblewrap, build):
    early = work.commit(FILES).base
    work.commit({"src/code.txt": "fixed", "src/fixed.txt": ""})
    assert "fixed" in attempt(prepare_task(work, bubblewrap, setup=build), "cat out")[0]
    assert attempt(prepare_task(work, bubblewrap, early, setup=build), "cat out")[0] == "broken"


def test_setup_that_an_earlier_release_cached_is_still_read(tmp_path):
    stored = {"inputs": [b"uv.lock"], "digest": "d", "leavings": {"small": [b"a"], "large": [b"b"]}}
    (tmp_path / "outcome").write_bytes(msgspec.msgpack.encode(stored))
    assert setups._read(tmp_path).setup_outputs.paths == (b"a", b"b")


def test_failing_setup_does_not_qualify_and_is_tried_again(work, bubblewrap, index):
    work.commit(FILES)
    for _ in range(2):
        with pytest.raises(Unqualified, match=r"(?s)status 3.*\| no such package") as refusal:
            prepare_task(work, bubblewrap, setup=f"{INSTALL}; echo no such package >&2; exit 3")
    assert refusal.value.code == "setup_fails"
    assert len(index.asked) == 2
    with pytest.raises(Unqualified, match="setup_seconds"):
        prepare_task(work, bubblewrap, setup="sleep 60", setup_seconds=0.2)


def test_setup_goes_through_the_users_proxy_and_never_learns_its_password(
    work, bubblewrap, index, monkeypatch
):
    monkeypatch.setenv("http_proxy", f"http://me:hunter22@{index.address}")
    setup = "curl -fsS http://packages.invalid/one > package; env > variables"
    said, _ = attempt(
        prepare_task(work.commit(FILES), bubblewrap, setup=setup), "cat package variables"
    )
    ((path, headers),) = index.asked
    assert path == "http://packages.invalid/one"
    assert headers["Proxy-Authorization"] == f"Basic {base64.b64encode(b'me:hunter22').decode()}"
    assert said.startswith("package one")
    assert "hunter22" not in said


def test_secret_serves_the_setup_alone(work, sandbox, index, monkeypatch):
    monkeypatch.setenv("TOKEN", TOKEN)
    setup = 'echo $TOKEN > ~/.npmrc; curl -fsSp -H "Authorization: $TOKEN" $PIP_INDEX_URL/a > got'
    prepared = prepare_task(work.commit(FILES), sandbox, setup=setup, secrets=("TOKEN",))
    assert index.asked[0][1]["Authorization"] == TOKEN
    said, _ = attempt(prepared, "cat got; env; ls -A ~")
    assert said.startswith("package a")
    assert TOKEN not in said
    assert ".npmrc" not in said
    assert not sh(work.study.root, f"grep -rlF '{TOKEN}' . || true")


@pytest.mark.parametrize(
    ("setup", "said"),
    [
        ("mkdir deps; echo token=$TOKEN > deps/rc", "leaves the secret TOKEN in deps/rc"),
        ("echo me:$TOKEN | base64 > auth", "leaves the secret TOKEN in auth"),
        ("echo $PIP_INDEX_URL > origin", "leaves the secret PIP_INDEX_URL in origin"),
        ("echo refused $TOKEN; false", r"refused \[TOKEN\]"),
    ],
)
def test_secret_is_kept_from_the_cache_and_the_log(work, bubblewrap, monkeypatch, setup, said):
    monkeypatch.setenv("TOKEN", TOKEN)
    monkeypatch.setenv("PIP_INDEX_URL", "https://me:s3cret-password@packages.invalid")
    with pytest.raises(Unqualified, match=said) as refusal:
        prepare_task(work.commit(FILES), bubblewrap, setup=setup, secrets=("TOKEN",))
    assert "s3cret" not in str(refusal.value)
    assert not sh(work.study.root, "grep -rl s3cret . || true")


def test_missing_secret_is_no_fault_of_the_task(work, bubblewrap):
    with pytest.raises(SandboxError, match="needs the secret NO_SUCH_TOKEN"):
        prepare_task(work.commit(FILES), bubblewrap, setup="true", secrets=("NO_SUCH_TOKEN",))


def test_patch_cannot_lead_outputs_to_a_folder_of_the_host(work, sandbox, tmp_path):
    (tmp_path / "outside/deps").mkdir(parents=True)
    prepared = prepare_task(work.commit(FILES), sandbox, setup=f"cd src; {MANY}")
    patch = work.patch(f"rm -r src; ln -s '{tmp_path}/outside' src")
    assert grade(prepared, patch, "echo ran") == "ran\n"
    assert not any((tmp_path / "outside/deps").iterdir())


def test_image_gives_what_it_built_only_to_the_base_that_it_holds(work, docker, tmp_path):
    early = work.commit(FILES).base
    work.commit({"src/code.txt": "fixed"})
    (tmp_path / "image").mkdir()
    dockerfile = tmp_path / "image/Dockerfile"
    dockerfile.write_text(
        "FROM local/base:1\nRUN mkdir -p /app/src /app/node_modules; cd /app; git init -q; "
        "printf fixed | tee src/code.txt src/out.so; cd node_modules; " + MANY
    )
    look = "pwd; cat node_modules/deps/7 /workspace/node_modules/deps/8 /app/src/*; git status -s"
    same, other = (
        prepare_task(work, docker, at, dockerfile, workdir="/app") for at in (None, early)
    )
    assert attempt(same, look) == ("/app\n7\n8\nfixedfixed", b"")
    assert attempt(other, look) == ("/app\n7\n8\nbroken", b"")


@pytest.mark.parametrize(
    ("extra", "given"),
    [
        ({}, ["node_modules", "out.so"]),
        ({"src/new.txt": "the fix"}, ["node_modules"]),
        ({"study/tasks/a/gold.patch": "the fix"}, ["node_modules"]),
    ],
)
def test_image_that_holds_the_fix_gives_only_its_dependencies(work, tmp_path, extra, given):
    task_files = work.commit(FILES).task_files(work.patch({"src/new.txt": "the fix"}))
    write(tmp_path / "stock", FILES | {"node_modules/a": "", "out.so": ""} | extra)
    assert list(map(str, fit_for(task_files, tmp_path / "stock", ()))) == given


def test_ctrl_c_ends_a_setup_and_the_next_freeze_builds_it_afresh(folder, bubblewrap, tmp_path):
    setup = "test ! -e half; touch half; until [ -e go ]; do sleep 0.1; done"
    environments = {"app": {"host": True, "setup": setup}}
    folder.make(sandbox=[bubblewrap], environments=environments, cells={"a": shell_cell("true")})
    folder.env = {"TMPDIR": str(tmp_path)}

    def waiting():
        return list(tmp_path.glob("assay-*/assay-*/workspace/half"))

    first = folder.start("freeze")
    wait_until(waiting)
    os.killpg(first.pid, signal.SIGINT)
    assert "Interrupted" in first.communicate(timeout=120)[0]
    assert not waiting()
    second = folder.start("freeze")
    wait_until(waiting)
    waiting()[0].with_name("go").touch()
    output, _ = second.communicate(timeout=300)
    assert second.returncode == 0, output
