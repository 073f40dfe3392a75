"""What bubblewrap shows of the host: system directories and Assay's interpreter, read-only."""

import os
import site
import sys
from pathlib import Path

from assay.sandboxes.scratch import scratch_root
from assay.study.layout import shared_cache
from assay.study.pins import PACKAGE

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
# Not all of /etc, which holds keys and tokens.
_ETC = "alternatives fonts ld.so.cache localtime mime.types os-release protocols services ssl/certs"
_ETC_VERSIONED = ("java", "python3")
_INTERPRETER = ("bin", "include", "lib", "lib64", "pyvenv.cfg")


def shown_paths() -> set[Path]:
    """Return the host's paths that a job needs, of those that exist."""
    prefixes = {Path(sys.prefix), Path(sys.base_prefix), Path(sys.executable).resolve().parents[1]}
    wanted = {
        *map(Path, _SYSTEM),
        *(Path("/etc", name) for name in _ETC.split()),
        *(Path("/etc", name) for name in os.listdir("/etc") if name.startswith(_ETC_VERSIONED)),  # noqa: PTH208
        *(prefix / part for prefix in prefixes for part in _INTERPRETER),
    }
    return {path for path in wanted if path.exists()}


def host_view(hidden: tuple[Path, ...]) -> list[str]:
    """Return bubblewrap's arguments for the shown paths, with anything private blanked out."""
    shown = shown_paths()
    real = {str(place): os.path.realpath(place) for place in shown}
    # A link costs less than a mount.
    plain = [place for place in real if real[place] == place]
    links = {
        place
        for place in real.keys() - plain
        if any(_within(real[place], each) for each in plain)
        and not any(_within(each, place) for each in real.keys() - {place})
    }
    blanked = {
        place + path.removeprefix(real[place])
        for path in _private_paths(hidden)
        for place in real.keys() - links
        if path.startswith(f"{real[place]}/")
    }
    arguments: list[str] = []
    remounts: list[str] = []
    handled: list[str] = []
    for path in sorted({*real, *blanked}):  # parents first, so a venv inside a study still shows
        nearest = next((each for each in reversed(handled) if _within(path, each)), None)
        visible = nearest is not None and nearest not in blanked
        if path not in blanked and not visible:
            arguments += (
                ["--symlink", real[path], path] if path in links else ["--ro-bind", path, path]
            )
        elif path in blanked and visible and Path(path).is_dir():
            arguments += ["--tmpfs", path]
            remounts += ["--remount-ro", path]  # last, because mounts within need folders
        elif path in blanked and visible:
            arguments += ["--ro-bind", os.devnull, path]
        handled.append(path)
    return [*arguments, *_link_to_interpreter(shown), *remounts]


def _within(path: str, folder: str) -> bool:
    """Return whether a path is in a folder. This uses strings, since it is called very often."""
    return path == folder or path.startswith(f"{folder}/")


def _private_paths(hidden: tuple[Path, ...]) -> set[str]:
    """Return the real paths that no job may see."""
    # Each copy of the package holds the demo's gold, as does a clone. An editable install has both.
    sites = site.getsitepackages([sys.prefix, sys.base_prefix])
    copies = [PACKAGE, *(Path(folder, PACKAGE.name) for folder in sites)]
    if (PACKAGE.parents[1] / "Snakefile").exists():
        copies.append(PACKAGE.parents[1])
    # The cache holds the releases that fix tasks.
    paths = (*hidden, *copies, Path.home(), shared_cache(), scratch_root())
    return {os.path.realpath(path) for path in paths if os.access(path, os.F_OK)}


def _link_to_interpreter(shown: set[Path]) -> list[str]:
    """Return the arguments that mend a chain of links to Python which leaves the view.

    An example is venv/bin/python -> ~/.local/bin/python3 -> ...
    """
    link = Path(sys.executable)
    while link.is_symlink():
        link = Path(os.path.normpath(link.parent / link.readlink()))
        if shown.isdisjoint(link.parents):
            return ["--symlink", str(link.resolve()), str(link)]
    return []
