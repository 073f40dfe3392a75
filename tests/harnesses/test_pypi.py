import asyncio
import json
import re
import sys
import tarfile
import zipfile
from dataclasses import replace
from platform import machine

import pytest
from support.study import IMAGE

from assay.common.files import sha256
from assay.errors import AssayError
from assay.harnesses import load_harness
from assay.harnesses.base import PROGRAM
from assay.harnesses.install.pypi import PypiPackage, launch_driver
from assay.sandboxes import load_sandbox
from assay.sandboxes.base import Mount
from assay.sandboxes.jobs import Job, RuntimeEnvironment
from assay.sandboxes.scratch import new_scratch
from assay.sandboxes.session import run_job
from assay.study.cells import Limits
from assay.study.environments import Environment

ONLY_A_SHELL = f"""
FROM {IMAGE} AS full
RUN mkdir /bare && cp -L --parents /bin/sh $(ldd /bin/sh | grep -o '/[^ ]*') /bare
FROM scratch
COPY --from=full /bare /
"""
DRIVER = """
import importlib.util, json, os, subprocess, sys
import part, toy
sys.path.append(os.getcwd())  # as litellm does
importlib.invalidate_caches()
print(json.dumps({
    "part": part.VERSION,
    "options": json.load(open(sys.argv[1])),
    "compiled": os.path.exists(toy.__cached__),
    "found": [name for name in ("planted", "pytest") if importlib.util.find_spec(name)],
    "env": subprocess.getoutput("env"),
}))
"""


class Index:
    """A package index in a folder."""

    def __init__(self, root):
        self.root = root

    def place(self, name, file_name):
        folder = self.root / name
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "index.html").open("a") as page:
            page.write(f'<a href="{file_name}">{file_name}</a>\n')
        return folder / file_name

    def add_wheel(self, name, version, *needs):
        about = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        info = f"{name}-{version}.dist-info"
        with zipfile.ZipFile(self.place(name, f"{name}-{version}-py3-none-any.whl"), "w") as wheel:
            wheel.writestr(f"{name}.py", f"VERSION = {version!r}")
            wheel.writestr(
                f"{info}/METADATA", about + "".join(f"Requires-Dist: {n}\n" for n in needs)
            )
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{info}/RECORD", "")


@pytest.fixture
def index(tmp_path, monkeypatch):
    """Named only in pip's settings."""
    made = Index(tmp_path / "index")
    (tmp_path / "pip.conf").write_text(f"[global]\nindex-url = {made.root.as_uri()}\n")
    for name in ("PIP_INDEX_URL", "UV_INDEX_URL", "UV_DEFAULT_INDEX", "UV_CONFIG_FILE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    for name in ("ASSAY_CACHE", "UV_CACHE_DIR", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("UV_OFFLINE", "1")
    made.add_wheel("toy", "1.0", "part")
    made.add_wheel("part", "1.0")
    return made


@pytest.fixture
def toy(tmp_path):
    return PypiPackage("toy", "1.0", machine(), ("toy",), locks=tmp_path)


def run(runtime_env, package, argv, files=None):
    job = Job(argv, Limits(), 120, files=files or {}, mounts=(Mount(package.folder, PROGRAM),))
    with new_scratch() as scratch:
        (scratch / "workspace").mkdir()
        for name in ("planted", "toy", "json"):
            (scratch / f"workspace/{name}.py").write_text("raise SystemExit('planted')")
        ending = asyncio.run(run_job(runtime_env, scratch, job, asyncio.Event()))
    assert ending.exit_code == 0, ending.stderr
    return ending.stdout


def test_a_locked_program_is_installed_once_and_runs_apart(
    index, toy, bubblewrap, venues, tmp_path
):
    toy.lock.write_text(toy.resolve())
    index.add_wheel("part", "2.0")
    assert toy.install() == sha256(b"part==1.0\ntoy==1.0\n")
    index.root.rename(tmp_path / "gone")
    toy.install()

    (tmp_path / "driver.py").write_text(DRIVER)
    launch = launch_driver(tmp_path / "driver.py", {"word": "語"})
    seen = json.loads(run(venues(bubblewrap), toy, launch.argv, launch.files))
    assert not re.search(f"{PROGRAM}|PYTHON|LD_", seen.pop("env"))
    assert seen == {"part": "1.0", "options": {"word": "語"}, "compiled": True, "found": []}


def test_a_version_with_no_lock_takes_the_newest_that_fits(index, toy):
    index.add_wheel("part", "2.0")
    assert toy.resolve() == "part==2.0\ntoy==1.0\n"
    assert replace(toy, left_out=("part",)).resolve() == "toy==1.0\n"


def test_a_release_with_no_wheel_is_refused_unbuilt(index, toy, tmp_path):
    (tmp_path / "setup.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with tarfile.open(index.place("toy", "toy-2.0.tar.gz"), "w:gz") as archive:
        archive.add(tmp_path / "setup.py", "toy-2.0/setup.py")
    unbuilt = replace(toy, version="2.0")
    with pytest.raises(
        AssayError, match=r"(?s)toy 2\.0 could not be installed.*no usable\s+wheels"
    ):
        unbuilt.install()
    assert not (tmp_path / "ran").exists() and not unbuilt.folder.exists()


def test_another_cpu_or_system_is_an_obstacle_but_another_libc_is_not(toy, monkeypatch):
    assert replace(toy, platform=f"{machine()}-musl").obstacle() is None
    with pytest.raises(AssayError, match="the environment is linux on s390x"):
        replace(toy, platform="s390x").install()
    monkeypatch.setattr(sys, "platform", "darwin")
    assert "Run Assay on a Linux machine" in toy.obstacle()


@pytest.mark.parametrize("name", ["deepagents", "mini-swe-agent"])
def test_a_default_version_has_a_lock_of_nothing_but_pins(name):
    harness = load_harness(name)
    pins = harness.package(harness.version, machine()).lock.read_text().splitlines()
    assert f"{name}=={harness.version}" in pins
    assert all(re.fullmatch(r"[\w.-]+==[\w.]+( ; [^/]+)?", pin) for pin in pins)


def test_compiled_wheels_load_in_an_image_with_only_a_shell(docker, tmp_path):
    (tmp_path / "Dockerfile").write_text(ONLY_A_SHELL)
    sandbox, harness = load_sandbox(docker), load_harness("mini-swe-agent")
    pinned_environment = sandbox.provide(Environment(dockerfile="x"), tmp_path / "Dockerfile")
    package = harness.package(harness.version, pinned_environment.platform)
    package.install()
    assert (package.folder / "libraries/libstdc++.so.6").exists()
    run(RuntimeEnvironment(sandbox, pinned_environment, ()), package, package.trial)


def test_scripted_models_solve_a_task_through_assay_run(folder, bubblewrap):
    names = ("deepagents", "mini-swe-agent")
    cells = {name: {"harness": name, "model": "scripted/gemini-x"} for name in names}
    folder.make(sandbox=[bubblewrap], cells=cells, scripted={"gemini-x": {"solves": 1}})
    folder.assay("run", "results/tables/runs.csv")
    runs = {row["cell"]: (row["outcome"], row["verdict"]) for row in folder.table("runs")}
    assert runs == dict.fromkeys(names, ("completed", "pass"))
