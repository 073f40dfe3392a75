"""Apptainer's images, and what a user's or a site's settings cannot open."""

import gzip
import io
import json
import os
import subprocess
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import docker
import pytest
from support.sandboxes import ONLY_A_SHELL, SIF
from support.study import FIX, IMAGE, shell_cell, wait_until

from assay.common.files import sha256
from assay.sandboxes.backends import sif
from assay.sandboxes.backends.apptainer import Apptainer
from assay.sandboxes.base import SandboxError
from assay.sandboxes.pinning import parse_digest
from assay.study.environments import Environment, Service
from assay.study.layout import shared_cache


def digest(content):
    return f"sha256:{sha256(content)}"


def layer(*paths, **contents):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
        for path in paths:
            tar.add(path)
        for name, content in contents.items():
            entry = tarfile.TarInfo(f"app/{name}")
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return archive.getvalue()


class Registry(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.rpartition("/")[2]
        self.server.asked.append(name)
        content = self.server.files.get(name)
        if content is None:
            wait_until(self.server.may_refuse)
        self.send_response(404 if content is None else 200)
        self.send_header("Content-Type", "application/vnd.oci.image.manifest.v1+json")
        self.send_header("Content-Length", str(len(content or b"")))
        self.end_headers()
        self.wfile.write(content or b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def own_cache(run_apptainer, tmp_path, monkeypatch):
    monkeypatch.setenv("ASSAY_CACHE", str(tmp_path / "a cache, shared"))


@pytest.fixture
def registry(own_cache, monkeypatch, tmp_path):
    """Serves one image, which has a shell, /app/word and no Python. There is no engine."""
    monkeypatch.setenv("DOCKER_HOST", "unix:///nonexistent")
    linked = [word for word in subprocess.getoutput("ldd /bin/sh").split() if word[0] == "/"]
    layers = [layer("/bin/sh", *linked), layer(word=b"fetched\n")]
    config = {
        "os": "linux",
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine],
        "config": {"Env": ["WORD=two words"], "Entrypoint": ["false"]},
        "rootfs": {"type": "layers", "diff_ids": list(map(digest, layers))},
    }
    blobs = [json.dumps(config).encode(), *map(gzip.compress, layers)]
    kinds = ["config.v1+json", *["layer.v1.tar+gzip"] * 2]
    first, *rest = (
        {"mediaType": f"application/vnd.oci.image.{kind}", "digest": digest(it), "size": len(it)}
        for kind, it in zip(kinds, blobs, strict=True)
    )
    manifest = json.dumps({"schemaVersion": 2, "config": first, "layers": rest}).encode()
    with ThreadingHTTPServer(("127.0.0.1", 0), Registry) as server:
        server.asked, server.blobs = [], list(map(digest, blobs))
        server.files = {"": b"{}", "1": manifest} | {digest(it): it for it in (manifest, *blobs)}
        server.may_refuse = lambda: True
        server.image = f"127.0.0.1:{server.server_port}/shell:1"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def test_an_image_is_fetched_once_and_then_runs_with_no_registry(run_apptainer, registry):
    environment = Environment(image=registry.image, workdir="/app")
    with ThreadPoolExecutor() as pool:
        (pinned_environment,) = set(pool.map(Apptainer().provide, [environment] * 3, [None] * 3))
    assert pinned_environment.digest.startswith(
        registry.blobs[0]
    )  # the id that Docker would give it
    assert [registry.asked.count(each) for each in registry.blobs[1:]] == [1, 1]
    assert parse_digest(pinned_environment).has_workspace_files
    assert not pinned_environment.has_python

    registry.files.clear()
    assert Apptainer().has(pinned_environment)
    run_apptainer.runtime_env = replace(
        run_apptainer.runtime_env, pinned_environment=pinned_environment
    )
    script = 'read word < /app/word; echo $word "$WORD"'
    assert run_apptainer.output(("/bin/sh", "-c", script)) == "fetched two words\n"


def test_a_fetch_that_broke_off_keeps_its_finished_layers(registry):
    config, shell, word = registry.blobs
    withheld = registry.files.pop(word)
    registry.may_refuse = lambda: any(shared_cache().rglob(shell.removeprefix("sha256:")))
    with pytest.raises(SandboxError, match=f"could not fetch the image {registry.image}"):
        sif.store(registry.image)
    assert not sif.path_of(config).exists()
    registry.files[word] = withheld
    registry.files[shell] = bytes(len(registry.files[shell]))  # so it had better not be read again
    assert sif.store(registry.image) == config


def test_what_docker_has_or_builds_is_pinned_by_its_id(docker_image, own_cache, tmp_path):
    name, dockerfile = docker_image
    built = Apptainer().provide(Environment(dockerfile="x"), dockerfile)
    assert built.digest == docker.from_env().images.get(name).id
    assert Apptainer().provide(Environment(image=name), None) == built


@pytest.fixture
def docker_image(run_docker, tmp_path):
    dockerfile = tmp_path / "context/Dockerfile"
    dockerfile.parent.mkdir()
    # Layers of its own. Were another test to build the same at once, the cache could give either.
    dockerfile.write_text(ONLY_A_SHELL.replace("FROM scratch", "FROM scratch\nLABEL for=apptainer"))
    return run_docker.runtime_env.sandbox.build(dockerfile).id, dockerfile


def test_a_file_is_pinned_by_its_bytes_and_kept_when_it_changes(own_cache, tmp_path):
    file = tmp_path / "image.sif"
    file.write_bytes(b"one")
    assert sif.store(str(file)) == digest(b"one")
    file.write_bytes(b"two")
    assert sif.path_of(digest(b"one")).read_bytes() == b"one"
    with pytest.raises(SandboxError, match=r"could not run /bin/sh in .*image.sif: .*format"):
        Apptainer().provide(Environment(image=str(file)), None)
    with pytest.raises(SandboxError, match=r"no image at .*absent.sif"):
        sif.store(str(tmp_path / "absent.sif"))


def test_neither_the_users_variables_nor_the_sites_paths_open_it(
    run_apptainer, tmp_path, monkeypatch
):
    for product in ("APPTAINER", "SINGULARITY"):
        monkeypatch.setenv(f"{product}_BIND", f"{tmp_path}:/mnt")
        monkeypatch.setenv(f"{product}_HOME", f"{tmp_path}:/mnt")
        monkeypatch.setenv(f"{product}ENV_WORD", "leaked")
    script = """env | grep -E '^(WORD|APPTAINER|SINGULARITY)'; cat /etc/resolv.conf
    cut -d ' ' -f 5 /proc/self/mountinfo | grep -E '^/(mnt|sys|root|home|etc/localtime|usr)'; :"""
    assert run_apptainer.output(script) == ""


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"host": True}, "'app' names no image"),
        ({"image": IMAGE, "services": (Service("db"),)}, "services, such as 'db'"),
        ({"dockerfile": "x"}, "needs Docker to build the dockerfile of environment 'app'"),
    ],
)
def test_what_it_cannot_do_is_refused_by_name(run_apptainer, monkeypatch, settings, reason):
    monkeypatch.setenv("DOCKER_HOST", "unix:///nonexistent")
    assert reason in Apptainer().obstacle({"app": Environment(**settings)})


def test_a_study_with_a_setup_and_a_workdir_runs_with_no_engine(run_apptainer, folder):
    setup = "mkdir deps; for n in $(seq 300); do echo $n > deps/$n; done"
    fix = f'[ "$PWD $(cat deps/42)" = "/app 42" ] && rm deps/42 && {FIX}'
    folder.env["DOCKER_HOST"] = "unix:///nonexistent"
    folder.make(
        sandbox=["docker", "apptainer"],
        environments={"python": {"image": str(SIF), "setup": setup, "workdir": "/app"}},
        cells={"a": shell_cell(fix, repeats=2), "b": shell_cell("true")},
    )
    folder.assay("run", "results/tables/runs.csv")
    assert folder.record().plan.sandbox == "apptainer"
    assert sorted((row["cell"], row["verdict"]) for row in folder.table("runs")) == [
        ("a", "pass"),
        ("a", "pass"),
        ("b", "fail"),
    ]
