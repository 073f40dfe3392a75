"""Installs an agent program from PyPI, once, from wheels alone: no build script runs.

It carries a copy of Assay's own Python, so the image needs none, and the image's own stays as it
is for the agent's commands. So Assay must run on Linux, on the image's type of CPU.

`locks/` pins every package of a harness's default version. Another version is resolved on the day
of its install; the plan then holds the digest of what was got. The package index is the one set
for uv, or else pip's `index-url`.

To write a lock: python -m assay.harnesses.install.pypi HARNESS
"""

import os
import re
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path
from platform import machine
from tempfile import NamedTemporaryFile
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec

from assay.common.files import building_once, fingerprint, sha256
from assay.common.package_indexes import uv_variables
from assay.common.secret_matcher import without_logins
from assay.common.terminal import say
from assay.errors import AssayError
from assay.harnesses import load_harness
from assay.harnesses.base import PROGRAM, Launch
from assay.harnesses.install.downloads import Download, archives_of, remove_archives
from assay.sandboxes.interpreter import copy_interpreter, interpreter_id, lent_python
from assay.sandboxes.jobs import INBOX
from assay.study.layout import shared_cache

PACKAGES = f"{PROGRAM}/packages"
"""Where the wheels' files are in the sandbox."""
_LOCKS = Path(__file__).with_name("locks")
_OLDEST_PYTHON = "3.11"
# litellm puts the working directory on the path, so that is given a finder that finds nothing.
_START = (
    f"import importlib.machinery, os, site, sys; site.addsitedir({PACKAGES!r}); "
    "sys.path_importer_cache[os.getcwd()] = importlib.machinery.FileFinder(os.devnull); "
)


def python_running(code: str) -> tuple[str, ...]:
    """Returns a command that runs code with the program's packages, and with no others."""
    return (*lent_python(PROGRAM), "-X", "utf8", "-c", _START + code)


def launch_driver(driver: Path, options: object, env: dict[str, str] | None = None) -> Launch:
    """Runs the script `driver`, whose one argument is the path of `options` as JSON."""
    run = "import runpy; del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__')"
    argv = (*python_running(run), f"{INBOX}/driver.py", f"{INBOX}/options.json")
    files = {"driver.py": driver.read_bytes(), "options.json": msgspec.json.encode(options)}
    return Launch(argv, env or {}, files)


@dataclass(frozen=True)
class PypiPackage:
    """A Python package that holds an agent program, installed with its dependencies."""

    name: str
    version: str
    platform: str
    imports: tuple[str, ...]
    """The modules that the trial loads."""
    beside: tuple[str, ...] = ()
    """Further requirements to install with it."""
    left_out: tuple[str, ...] = ()
    """The dependencies that no run imports, and that are not installed."""
    locks: Path = _LOCKS

    @property
    def lock(self) -> Path:
        return self.locks / f"{self.name}-{self.version}.txt"

    @property
    def folder(self) -> Path:
        wanted = self._locked() or (self.beside, self.left_out)
        build = fingerprint(wanted, interpreter_id())[:16]
        return shared_cache() / "programs" / f"{self.name}-{self.version}-{build}"

    @property
    def trial(self) -> tuple[str, ...]:
        """A command that shows whether the program can start in a sandbox."""
        return python_running(f"import {', '.join(self.imports)}")

    def obstacle(self) -> str | None:
        """Returns why this machine cannot install the package, or None if it can."""
        cpu = self.platform.removesuffix("-musl")
        if (sys.platform, machine()) == ("linux", cpu):
            return None
        return (
            f"{self.name} runs on a copy of Assay's own Python, which is built for {sys.platform} "
            f"on {machine()}, but the environment is linux on {cpu}. "
            f"Run Assay on a Linux machine, or in a Linux virtual machine, with an {cpu} CPU."
        )

    def install(self) -> str:
        """Installs the package if need be, and returns the digest of its pinned versions.

        The wheels are not hashed, since they differ from Python to Python.
        """
        if obstacle := self.obstacle():
            raise AssayError(obstacle)
        with building_once(self.folder) as draft:
            if draft:
                say(f"Installing {self.name} {self.version}")
                pins, packages = self._locked() or self.resolve(), draft / "packages"
                (draft / "pins.txt").write_text(pins)
                # Files are always copied, since a symbolic link would lead out of the mount.
                placing = ("--target", str(packages), "--link-mode=copy")
                archives = archives_of(self.folder)
                local = ("--no-index", "--no-cache", "--find-links", str(archives))
                source = local if archives.exists() else ()
                self._uv("install", "--no-deps", *placing, *source, "-r", "-", given=pins)
                copy_interpreter(draft, [*packages.rglob("*.so"), *packages.rglob("*.so.*")])
                # The mount is read-only. Some packages hold templates that do not compile.
                compiling = [sys.executable, "-I", "-m", "compileall", "-qq", "-j0", str(draft)]
                subprocess.run(compiling, capture_output=True, check=False)
                remove_archives(self.folder)
        return sha256((self.folder / "pins.txt").read_bytes())

    def downloads(self) -> list[Download]:
        """Returns the wheels that fit this machine, or none if the index lacks a hash for any."""
        pins = self._locked() or self.resolve()
        listed = self._uv("compile", "--no-deps", "--format=pylock.toml", "-", given=pins)
        wheels = [wheel for each in tomllib.loads(listed)["packages"] for wheel in each["wheels"]]
        if not all("url" in wheel and "sha256" in wheel.get("hashes", ()) for wheel in wheels):
            return []
        return [
            Download(
                wheel["url"],
                unquote(urlsplit(wheel["url"]).path.rpartition("/")[2]),
                "sha256",
                wheel["hashes"]["sha256"],
                wheel.get("size"),
            )
            for wheel in wheels
        ]

    def resolve(self, *options: str) -> str:
        """Returns pins of the newest versions that fit every CPU, from this Python on."""
        wanted = "\n".join([f"{self.name}=={self.version}", *self.beside])
        form = ("--universal", "--fork-strategy=fewest", "--no-header", "--no-annotate")
        with NamedTemporaryFile("w", suffix=".txt") as excludes:
            print(*self.left_out, sep="\n", file=excludes, flush=True)
            pins = self._uv(
                "compile", *form, *options, "--excludes", excludes.name, "-", given=wanted
            )
        # A user's settings can add lines that name the index.
        return "".join(re.findall(r"^\w.*\n", pins, re.MULTILINE))

    def _locked(self) -> str | None:
        return self.lock.read_text() if self.lock.exists() else None

    def _uv(self, *arguments: str, given: str) -> str:
        from uv import find_uv_bin

        command = [find_uv_bin(), "pip", *arguments, "--only-binary=:all:", "--color=never"]
        done = subprocess.run(
            [*command, "--python", sys.executable],
            input=given,
            cwd="/",  # away from any project's own settings
            env=dict(os.environ) | uv_variables(),
            capture_output=True,
            text=True,
        )
        if done.returncode:
            cause = without_logins(done.stderr.strip())
            raise AssayError(f"{self.name} {self.version} could not be installed:\n{cause}")
        return done.stdout


if __name__ == "__main__":
    harness = load_harness(sys.argv[1])
    package: Any = harness.package(harness.version or "", machine())
    package.lock.write_text(package.resolve("--python-version", _OLDEST_PYTHON))
