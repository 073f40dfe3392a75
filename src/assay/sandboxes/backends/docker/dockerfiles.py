"""Builds a Dockerfile as `docker build` does: with BuildKit, through Docker's own client.

The engine's classic builder reads some of BuildKit's syntax without stderr and without effect.
It is used only where BuildKit is missing, and only for a Dockerfile that has none of that syntax.
"""

import os
import re
import secrets
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import docker
from docker.credentials.errors import StoreError
from docker.errors import BuildError, DockerException
from docker.models.images import Image

from assay.common.files import fingerprint, write_atomically
from assay.common.terminal import say
from assay.errors import printable
from assay.sandboxes.backends.docker.container import engine_errors
from assay.sandboxes.backends.docker.images import REPOSITORY, keep_as
from assay.sandboxes.base import SandboxError
from assay.study.layout import shared_cache

_LOG_CHARACTERS = 2000
_ONLY_BUILDKIT = {
    "a heredoc": r"(?:^|\s)\d*<<-?\s*[\"']?([^\s\"'<]+)[\s\S]*?^\s*\1\s*$",
    "a `# syntax` line": r"\A(?:\s*#.*\n)*?\s*#\s*(?i:syntax)\s*=",
    "a platform's variable": (
        r"(?:\$\{?|^\s*(?i:ARG)\s.*)\b(?:TARGET|BUILD)(?:PLATFORM|OS|ARCH|VARIANT)\b"
    ),
    "an option such as --mount or --chmod": (
        r"^\s*(?i:RUN|COPY|ADD)(?:[\s\\]+--(?:from|chown)=\S+)*[\s\\]+--(?!from=|chown=)"
    ),
}


def build(
    client: docker.DockerClient, dockerfile: Path, platform: str | None, pinned: Image | None
) -> Image:
    """Build a Dockerfile, and return its image.

    `pinned` is the image that a plan has from the same file. It is kept if nothing has changed.
    """
    if not dockerfile.is_file():
        raise SandboxError(f"There is no Dockerfile at {dockerfile}.")
    # BuildKit forgets its cache in time, and a build without it gives another image.
    context = _context_state(dockerfile)
    with suppress(FileNotFoundError):
        if pinned and _context_file(pinned).read_text() == context:
            return pinned
    say(f"Building {dockerfile}")
    with engine_errors(f"build {dockerfile}"):
        if pinned and _classic_builder_repeats(client, dockerfile, platform, pinned):
            image = pinned
        elif options := _buildkit_options():
            image = _build_with_buildkit(client, dockerfile, platform, options)
        elif feature := needs_buildkit(dockerfile):
            raise DockerException(
                f"it has {feature}, which needs BuildKit. Install Docker's client and its buildx "
                "plugin (the package docker-buildx or docker-buildx-plugin), and leave "
                "DOCKER_BUILDKIT unset."
            )
        else:
            say("Using the classic builder, since `docker build` has no BuildKit here.")
            image = _build_classically(client, dockerfile, platform)
        keep_as(image, str(image.id))
    write_atomically(_context_file(image), context.encode())
    return image


def needs_buildkit(dockerfile: Path) -> str | None:
    """Name what the classic builder would refuse or get wrong in a Dockerfile, if anything."""
    if (ignored := dockerfile.with_name(f"{dockerfile.name}.dockerignore")).exists():
        return f"its own {ignored.name}"
    text = dockerfile.read_text(encoding="utf-8-sig", errors="replace")
    found = (it for it, pattern in _ONLY_BUILDKIT.items() if re.search(pattern, text, re.MULTILINE))
    return next(found, None)


def _buildkit_options() -> list[str] | None:
    """Return the options for a build with BuildKit, or None if there is no BuildKit.

    It is built into clients before 23, and is a plugin since.
    """
    turned_off = os.environ.get("DOCKER_BUILDKIT", "").lower() in ("0", "false")
    if turned_off or not shutil.which("docker"):
        return None
    usage = _docker_build("--help")
    if usage.returncode:
        return None
    # A builder that runs in a container keeps its result to itself unless it is told to load it.
    return ["--progress=plain", "--load"] if "--load" in usage.stdout else ["--progress=plain"]


def _build_with_buildkit(
    client: docker.DockerClient, dockerfile: Path, platform: str | None, options: list[str]
) -> Image:
    """Build the image and find it by a tag, since the id that BuildKit reports varies by store."""
    tag, path = f"{REPOSITORY}:building-{secrets.token_hex(8)}", dockerfile.absolute()
    if platform:
        options = [*options, f"--platform={platform}"]
    done = _docker_build(*options, "--tag", tag, "--file", str(path), str(path.parent))
    if done.returncode:
        raise DockerException(f"\n{printable(done.stdout[-_LOG_CHARACTERS:].rstrip())}")
    image = client.images.get(tag)
    keep_as(image, str(image.id))
    client.images.remove(tag, noprune=True)
    return image


def _docker_build(*arguments: str) -> subprocess.CompletedProcess[str]:
    """Run `docker build` without attestations.

    One holds the time, so it would give each build of an image another id.
    """
    return subprocess.run(
        ["docker", "build", *arguments],
        env=os.environ | {"DOCKER_BUILDKIT": "1", "BUILDX_NO_DEFAULT_ATTESTATIONS": "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )


def _build_classically(
    client: docker.DockerClient, dockerfile: Path, platform: str | None
) -> Image:
    try:
        image, _ = client.images.build(
            path=str(dockerfile.parent), dockerfile=dockerfile.name, forcerm=True, platform=platform
        )
    except BuildError as error:
        log = "".join(str(line.get("stream", "")) for line in error.build_log)
        raise DockerException(f"{error}\n{log[-_LOG_CHARACTERS:]}") from None
    return image


def _classic_builder_repeats(
    client: docker.DockerClient, dockerfile: Path, platform: str | None, pinned: Image
) -> bool:
    """Return whether the classic builder made the pinned image, and would make it again.

    BuildKit would give the same Dockerfile another id, and so change the plan's environment.
    """
    if not pinned.attrs.get("Parent"):
        return False
    try:
        if _build_classically(client, dockerfile, platform).id != pinned.id:
            return False
    except (DockerException, StoreError):
        return False
    if feature := needs_buildkit(dockerfile):
        say(
            f"Warning: the plan keeps the image that the classic builder made, though {dockerfile} "
            f"has {feature}, which that builder gets wrong. To build it anew, edit the file "
            "and amend."
        )
    return True


def _context_state(dockerfile: Path) -> str:
    """Return a digest that changes whenever a file in the build's context does."""

    def files() -> Iterator[tuple[bytes, int, int]]:
        for folder, folders, names in os.walk(dockerfile.parent):
            for path in (Path(folder, name) for name in folders + names):
                with suppress(FileNotFoundError):
                    status = path.lstat()
                    yield os.fsencode(path.absolute()), status.st_size, status.st_ctime_ns

    return fingerprint(os.fsencode(dockerfile.absolute()), sorted(files()))


def _context_file(image: Image) -> Path:
    """Return the file that holds the state of the context from which an image was built."""
    return shared_cache() / "docker/contexts" / str(image.id).removeprefix("sha256:")
