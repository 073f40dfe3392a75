"""Runs git on repositories that Assay made, and never on a workspace that an agent has used."""

import os
import re
import subprocess
from pathlib import Path

from assay.errors import AssayError

# A fixed author and date give the same files the same commit id everywhere.
_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "Assay"), ("EMAIL", "assay@invalid"), ("DATE", "946684800 +0000"))
}
_FIXED = _IDENTITY | {
    "GIT_DEFAULT_HASH": "sha1",
    "GIT_DEFAULT_REF_FORMAT": "files",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}
_NO_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
_VARIABLES_TO_START = re.compile(r"PATH|LD_LIBRARY_PATH|DEVELOPER_DIR")
# Git's own variables are kept only if they say how to reach a remote. The rest redirect its files.
_VARIABLES_TO_CONNECT = re.compile(
    r"(?!GIT_).*|GIT_(ASKPASS|ALLOW_PROTOCOL|EXEC_PATH|(SSH|SSL_|HTTP_|PROXY_|CONFIG_).*)"
)
_SETTINGS = (
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "core.protectNTFS=false",
    "gc.auto=0",
    "maintenance.auto=0",
    "safe.bareRepository=all",
)
_MACHINE_FAULT = re.compile(
    rb"^fatal: Out of memory|(No space left on device|quota exceeded|Out of diskspace"
    rb"|Input/output error|Read-only file system|Cannot allocate memory|Too many open files)$",
    re.MULTILINE,
)


class GitError(AssayError):
    """Git failed. The message is git's own words, on one line."""


class GitCrash(GitError):
    """Git was killed or the machine failed it, which says nothing about its input."""


def git_command(folder: Path, *arguments: str | Path) -> list[str | Path]:
    """Return a git command line with hooks, monitors and background upkeep turned off."""
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    return ["git", "-C", folder, *settings, *arguments]


def git_environment(*, as_user: bool) -> dict[str, str]:
    """Return git's environment. Only `as_user` keeps the user's settings and credentials."""
    kept = _VARIABLES_TO_CONNECT if as_user else _VARIABLES_TO_START
    env = {name: value for name, value in os.environ.items() if kept.fullmatch(name)}
    return env | _FIXED if as_user else env | _FIXED | _NO_CONFIG


def git(
    folder: Path,
    *arguments: str | Path,
    stdin: bytes = b"",
    as_user: bool = False,
    accept: tuple[int, ...] = (0,),
) -> bytes:
    """Run git in `folder`. Only `as_user` brings the user's settings, which remotes need."""
    try:
        done = subprocess.run(
            git_command(folder, *arguments),
            input=stdin,
            capture_output=True,
            env=git_environment(as_user=as_user),
            start_new_session=True,  # Ctrl-C must not cut short the patch of a paid run.
        )
    except FileNotFoundError:
        raise GitCrash("git is not on the PATH. Install it.") from None
    if done.returncode < 0:
        raise GitCrash(f"git was killed by signal {-done.returncode}.")
    if done.returncode not in accept:
        kind = GitCrash if _MACHINE_FAULT.search(done.stderr) else GitError
        words = done.stderr.decode(errors="replace").split()
        raise kind(" ".join(words) or f"git exited with status {done.returncode}.")
    return done.stdout


def is_url(location: str) -> bool:
    """Apply git's own rule, that a colon before the first slash means a URL or an ssh address."""
    return ":" in location.partition("/")[0]
