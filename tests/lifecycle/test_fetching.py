"""`assay fetch`, against registries on loopback."""

import base64
import hashlib
import io
import json
import random
import shutil
import subprocess
import sys
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.study import CHECKOUT, FIX

from assay.common.files import sha256
from assay.errors import AssayError
from assay.harnesses.install.downloads import download_all
from assay.harnesses.install.pypi import PypiPackage
from assay.lifecycle import freezing
from assay.lifecycle.fetching import fetch
from assay.lifecycle.image_size import locate
from assay.lifecycle.invocation import prepare_invocation
from assay.lifecycle.validation import load_study
from assay.sandboxes.host import pin_host

BULK = random.Random(0).randbytes(300_000)


class Registry(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.files, self.sent = {}, []
        self.cut_after = None
        """The next download of an archive ends after so many bytes."""
        self.ranges = True


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, self.path.replace("%2f", "/").partition("?")[0]
        if path.startswith("/v2/") and self.headers["authorization"] != "Bearer anyone":
            self.send_response(401)
            self.send_header("www-authenticate", f'Bearer realm="http://{server.host}/token"')
            return self.end_headers()
        if (content := server.files.get(path)) is None:
            return self.send_error(404)
        is_archive = isinstance(content, bytes)
        body = content if is_archive else json.dumps(content).encode()
        start = int(self.headers.get("range", "bytes=0-")[6:].partition("-")[0]) * server.ranges
        self.send_response(206 if start else 200)
        self.send_header("content-length", str(len(body) - start))
        self.send_header("content-type", "application/vnd.pypi.simple.v1+json")
        self.end_headers()
        if self.command == "GET":
            if is_archive:
                body, server.cut_after = body[start:][: server.cut_after], None
                server.sent.append(len(body))
            self.wfile.write(body)
        return None

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def registry(tmp_path, monkeypatch):
    with Registry() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("ASSAY_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("npm_config_cache", str(tmp_path / "npm"))
        monkeypatch.setenv("npm_config_registry", f"http://{server.host}/")
        monkeypatch.setenv("npm_config_update_notifier", "false")
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"http://{server.host}/simple")
        yield server
        server.shutdown()


def publish_agent(registry, unpacked_size=None):
    """A stand-in for Claude Code's package, which solves every task."""
    cpu = {"x86_64": "x64", "aarch64": "arm64"}[pin_host().platform]
    name, packed = f"@anthropic-ai/claude-code-linux-{cpu}", io.BytesIO()
    script = f'#!/bin/sh\n[ "$1" = --version ] || {FIX}\n'.encode()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for path, data in (("claude", script), ("bulk", BULK)):
            entry = tarfile.TarInfo(f"package/{path}")
            entry.size, entry.mode = len(data), 0o755
            archive.addfile(entry, io.BytesIO(data))
    digest = base64.b64encode(hashlib.sha512(packed.getvalue()).digest()).decode()
    dist = {"tarball": f"http://{registry.host}/agent.tgz", "integrity": f"sha512-{digest}"}
    dist |= {"unpackedSize": unpacked_size} if unpacked_size else {}
    versions = {"9.0.0": {"name": name, "version": "9.0.0", "dist": dist}}
    registry.files[f"/{name}"] = {"name": name, "dist-tags": {}, "versions": versions}
    registry.files["/agent.tgz"] = packed.getvalue()
    return packed.getvalue()


@pytest.fixture
def study(folder, bubblewrap, tmp_path):
    """Its agent comes from npm, and its task from a git URL."""
    cell = {"harness": "claude-code", "model": "scripted/right", "version": "9.0.0"}
    folder.make(sandbox=bubblewrap, cells={"a": cell})
    (folder.root / "repo").rename(tmp_path / "remote")
    folder.add_task("t0", repo=(tmp_path / "remote").as_uri())
    return folder


def test_a_cut_fetch_goes_on_from_its_last_byte_and_then_no_registry_is_needed(
    study, registry, tmp_path, capfd
):
    archive, registry.cut_after = publish_agent(registry), 100_000
    with pytest.raises(AssayError, match=r"(?s)cut short.*run `assay fetch` again"):
        fetch(load_study(study.root))
    assert "@9.0.0: at least 0.3 MB" in capfd.readouterr().err
    fetch(load_study(study.root))
    assert "@9.0.0: at least 0.2 MB" in capfd.readouterr().err
    assert registry.sent == [100_000, len(archive) - 100_000]
    assert not list((tmp_path / "cache").rglob("*.tgz"))

    registry.files.clear()
    shutil.rmtree(tmp_path / "remote")
    fetch(load_study(study.root))
    assert "Every image and agent program is here" in capfd.readouterr().err
    record = freezing.freeze(study.root, 1).record
    assert [*record.plan.programs["a"].digests.values()] == [sha256(archive)]
    prepare_invocation(record.study, 1)
    job = [sys.executable, CHECKOUT / "scripts/run_block.py", "s", "main", "t0", "1"]
    subprocess.run(["unshare", "--map-current-user", "--net", *job], cwd=study.root)
    (attempt,) = study.record().state.runs()
    assert attempt.finish.exit_code == 0  # the program ran, though it is no agent


def test_nothing_is_downloaded_where_there_is_no_room(study, registry, tmp_path):
    publish_agent(registry, unpacked_size=shutil.disk_usage(tmp_path).total)
    with pytest.raises(AssayError, match=r"needs at least .* set ASSAY_CACHE"):
        fetch(load_study(study.root))
    assert registry.sent == []


@pytest.fixture
def wheel(registry, tmp_path):
    name, packed = "agent-1.0-py3-none-any.whl", io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("agent/bulk", BULK)
        archive.writestr("agent-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("agent-1.0.dist-info/METADATA", "Name: agent\nVersion: 1.0\n")
        archive.writestr("agent-1.0.dist-info/RECORD", "")
    content = registry.files[f"/{name}"] = packed.getvalue()
    file = {"filename": name, "url": f"/{name}", "hashes": {"sha256": sha256(content)}}
    registry.files["/simple/agent/"] = {"name": "agent", "files": [file | {"size": len(content)}]}
    (tmp_path / "agent-1.0.txt").write_text("agent==1.0\n")
    return PypiPackage("agent", "1.0", pin_host().platform, (), locks=tmp_path)


@pytest.mark.parametrize("ranges", [True, False])
def test_a_cut_wheel_is_completed_and_installed_with_no_index(wheel, registry, monkeypatch, ranges):
    monkeypatch.setattr("assay.harnesses.install.pypi.copy_interpreter", lambda *_: None)
    registry.ranges = False  # uv would ask for the wheel's end
    (download,) = wheel.downloads()
    registry.ranges, registry.cut_after, registry.sent = ranges, 1000, []
    with pytest.raises(AssayError, match="cut short"):
        download_all(wheel.folder, [download])
    download_all(wheel.folder, [download])
    assert registry.sent == [1000, download.size - 1000 * ranges]
    registry.files.clear()
    wheel.install()
    assert (wheel.folder / "packages/agent/bulk").read_bytes() == BULK


def test_a_download_that_does_not_match_its_hash_is_not_kept(wheel, registry, tmp_path):
    registry.ranges = False
    (download,) = wheel.downloads()
    registry.files[f"/{download.name}"] = b"something else"
    with pytest.raises(AssayError, match="did not match its hash"):
        download_all(wheel.folder, [download])
    assert not list((tmp_path / "cache").rglob("*.whl"))


def test_an_images_size_is_its_layers_for_this_cpu_or_else_unknown(folder, docker, registry, capfd):
    def manifest(architecture):
        return {"digest": architecture, "platform": {"os": "linux", "architecture": architecture}}

    registry.files |= {
        "/token": {"token": "anyone"},
        "/v2/big/manifests/1": {"manifests": [manifest(it) for it in ("s390x", "amd64", "arm64")]},
        "/v2/big/manifests/s390x": {"layers": [{"size": 1}]},
    }
    for architecture in ("amd64", "arm64"):
        registry.files[f"/v2/big/manifests/{architecture}"] = {"layers": [{"size": 10**9}] * 2}
    images = {"python": f"{registry.host}/big:1", "other": f"{registry.host}/private:1"}
    folder.make(2, sandbox=docker, environments={it: {"image": images[it]} for it in images})
    for task, environment in zip(("t0", "t1"), images, strict=True):
        folder.add_task(task, environment=environment)
    fetch(load_study(folder.root), only_estimate=True)
    said = capfd.readouterr().err
    assert "big:1: at least 2.0 GB, in Docker's store" in said
    assert "private:1: size unknown" in said


@pytest.mark.parametrize(
    ("image", "host", "path", "reference"),
    [
        ("debian", "registry-1.docker.io", "library/debian", "latest"),
        ("a/b:1", "registry-1.docker.io", "a/b", "1"),
        ("example.invalid:5000/a/b:1@sha256:ab", "example.invalid:5000", "a/b", "sha256:ab"),
    ],
)
def test_image_names_are_read_as_docker_reads_them(image, host, path, reference):
    assert locate(image) == (f"https://{host}/v2/{path}/manifests/", reference)
