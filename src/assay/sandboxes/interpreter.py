"""Lends a copy of Assay's own Python to the relay and to agents that are written in Python."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from assay.common.files import building_once, fingerprint
from assay.sandboxes.base import Mount, SandboxError
from assay.study.layout import shared_cache
from assay.study.plan import PinnedEnvironment

_LENT = "/assay/python"
_ISOLATED = ("-I", "-S")  # from the workspace, the user's site and PYTHON* variables
_LEFT_OUT = ("site-packages", "test", "config-*", "idlelib", "*tkinter*", "ensurepip", "*.opt-?.*")


def python_for(pinned_environment: PinnedEnvironment) -> tuple[tuple[str, ...], tuple[Mount, ...]]:
    """Return the command that runs Python in this environment, and the mounts that it needs."""
    if pinned_environment.has_python:
        return ("python3", *_ISOLATED), ()
    folder = shared_cache() / "python" / interpreter_id()[:16]
    with building_once(folder) as draft:
        if draft:
            copy_interpreter(draft)
    return lent_python(_LENT), (Mount(folder, _LENT),)


def interpreter_id() -> str:
    """Return a digest that names this Python's copy in a cache."""
    return fingerprint(str(Path(sys.executable).resolve()), sys.version, _LEFT_OUT)


def lent_python(mount: str) -> tuple[str, ...]:
    """Return the command that runs a copy which is mounted at `mount`.

    It sets no variable, so its children inherit nothing from it.
    """
    loader = (f"{mount}/loader", "--library-path", f"{mount}/libraries")
    return (*loader, f"{mount}/bin/python", *_ISOLATED)


def copy_interpreter(folder: Path, extensions: Iterable[Path] = ()) -> None:
    """Copy this Python, its standard library and its shared libraries into `folder`.

    With its own dynamic loader it runs in any image of this CPU type, whatever that image's libc.
    `extensions`, which lie in `folder`, get the system libraries that they need too.
    """
    executable, stdlib = Path(sys.executable).resolve(), Path(os.__file__).parent
    copy = folder / stdlib.parent.name / stdlib.name
    drafts = "*.pyc.*"  # another Python may be writing one, which is gone a moment later
    shutil.copytree(stdlib, copy, ignore=shutil.ignore_patterns(*_LEFT_OUT, drafts))
    (copy / "lib-dynload").mkdir(exist_ok=True)  # Python finds its home by it
    modules = [stdlib / each.relative_to(copy) for each in copy.glob("lib-dynload/*.so")]
    ldd: list[str | Path] = ["ldd", executable, *modules, *extensions]
    linked = subprocess.run(ldd, capture_output=True, text=True).stdout
    loader = re.search(r"(/\S*/ld-[^/\s]+) \(0x", linked)
    if not loader:
        raise SandboxError(
            f"{executable} cannot be lent to an image, as it has no dynamic loader. "
            "Install Assay with another Python."
        )
    parts = {"loader": loader[1], "bin/python": str(executable)}
    for name, path in re.findall(r"^\t(\S+) => (.+) \(0x", linked, re.MULTILINE):
        if not Path(path).is_relative_to(folder):
            parts.setdefault(f"libraries/{Path(name).name}", path)
    for target, source in parts.items():
        (folder / target).parent.mkdir(exist_ok=True)
        shutil.copy2(source, folder / target)
