"""Reads a Harbor task's task.toml, and refuses what Assay cannot honour."""

import posixpath
import re
import tomllib
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from assay.common.files import is_junk_file
from assay.tasks.kind import SUITE, Refused, read_text

_HEREDOC = re.compile(r"""(?ms)(?<=\s)\d*<<-?[ \t]*["']?([^\s"'<]+).*?^\t*\1\r?$""")
# This matches FROM in any letter case, but not Python's `from x import y` in a script.
_STAGE = re.compile(r"(?m)^\s*(?:FROM\s|(?i:from)\s(?!.*\bimport\b))")


class _Phase(Struct):
    env: dict[str, str] = {}
    network_mode: str | None = None


class _Verifier(_Phase):
    timeout_sec: float = 600
    environment: Any = None
    collect: Any = None


class _Environment(_Phase):
    docker_image: str | None = None
    workdir: str | None = None
    allow_internet: bool | None = None
    os: str = "linux"
    gpus: int | None = None
    tpu: Any = None
    mcp_servers: Any = None
    healthcheck: Any = None
    skills_dir: Any = None


class TaskConfig(Struct):
    """The parts of task.toml that Assay reads."""

    metadata: dict[str, Any] = {}
    environment: _Environment = field(default_factory=_Environment)
    agent: _Phase = field(default_factory=_Phase)
    verifier: _Verifier = field(default_factory=_Verifier)
    solution: _Phase = field(default_factory=_Phase)
    steps: Any = None


def read_config(folder: Path) -> TaskConfig:
    try:
        return msgspec.convert(tomllib.loads(read_text(folder / "task.toml")), TaskConfig)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise Refused(f"its task.toml cannot be used: {error}.") from None


def refuse_unsupported(folder: Path, config: TaskConfig, offline: bool) -> None:
    """Raise `Refused` with every feature of the task that Assay cannot honour."""
    place, verifier = config.environment, config.verifier
    phases = (place, config.agent, verifier, config.solution)
    online = place.allow_internet or {each.network_mode for each in phases} - {None, "no-network"}
    causes = {
        "has several steps": config.steps,
        "has services of its own (docker-compose)": any(
            not is_junk_file(path.name) for path in folder.glob("environment/*compose.y*ml")
        ),
        "starts a program with its container (ENTRYPOINT)": instructions(folder, "ENTRYPOINT"),
        "waits for a service (healthcheck)": place.healthcheck,
        "needs MCP servers or skills": place.mcp_servers or place.skills_dir,
        "needs a GPU or a TPU": place.gpus or place.tpu,
        f"needs {place.os}": place.os.lower() != "linux",
        "is verified in another environment": verifier.environment,
        "collects state from outside the workspace": verifier.collect,
        "takes variables from the host": any(
            "${" in value for each in phases for value in each.env.values()
        ),
        "has no tests/test.sh": not (folder / "tests/test.sh").is_file(),
        **{
            f"has Windows line endings in {script} (save it with LF)": _has_crlf(folder / script)
            for script in ("tests/test.sh", "solution/solve.sh")
        },
        f"asks for the network (if it needs none, set `offline: true` in {SUITE})": online
        and not offline,
    }
    if found := [cause for cause, holds in causes.items() if holds]:
        raise Refused(f"it {', and '.join(found)}.")


def _has_crlf(script: Path) -> bool:
    if not script.is_file():
        return False
    with script.open("rb") as file:
        return file.readline(4096).endswith(b"\r\n")


def instructions(folder: Path, name: str) -> list[str]:
    """Return the arguments of each such instruction in the last stage of the task's Dockerfile."""
    path = folder / "environment/Dockerfile"
    # A heredoc's lines are no instructions, though SQL's `FROM` or a `workdir = x` looks like one.
    stage = _STAGE.split(_HEREDOC.sub("", read_text(path)))[-1] if path.is_file() else ""
    found = re.findall(rf"(?im)^[ \t]*{name}[ \t]+(.*?)\s*$", stage)
    return [each for each in found if each != "[]"]


def workdir_of(folder: Path, config: TaskConfig) -> str | None:
    """Return the working directory that task.toml or the Dockerfile names."""
    steps = [each.strip("\"'") for each in instructions(folder, "WORKDIR")]
    return config.environment.workdir or (
        posixpath.normpath(posixpath.join("/", *steps)) if steps else None
    )
