"""Keeps Apptainer's images in the shared cache by digest, so that a job needs no registry.

An image from Docker or from a registry goes by Docker's id for it, since no two conversions give
the same bytes. A .sif file goes by the digest of its bytes.
"""

import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import TYPE_CHECKING, Any

from assay.common.files import building_once, locked, remove_tree, sha256, write_atomically
from assay.common.terminal import say
from assay.errors import printable
from assay.sandboxes.base import SandboxError
from assay.sandboxes.scratch import new_scratch
from assay.study.environments import is_sif
from assay.study.layout import shared_cache
from assay.study.plan import PinnedEnvironment

if TYPE_CHECKING:
    from assay.sandboxes.backends.docker.backend import Docker

_FILE = "image.sif"


def program() -> Path:
    """Return Apptainer's real path, since conda puts the programs that it calls beside it."""
    return Path(shutil.which("apptainer") or "apptainer").resolve()


def path_of(digest: str) -> Path:
    """Return the path in the cache of the image with this digest."""
    return shared_cache() / "apptainer/images" / digest.removeprefix("sha256:") / _FILE


def engine() -> "Docker | None":
    """Return Docker if it works here. It is imported late, because a job has no use for it."""
    from assay.sandboxes.backends.docker.backend import Docker

    docker = Docker()
    return None if docker.obstacle({}) else docker


def store(name: str) -> str:
    """Put an image in the cache, and return its digest.

    As under Docker, a name that is known here is not looked up again.
    """
    if is_sif(name):
        return _store_file(Path(name).expanduser())
    name_file = shared_cache() / "apptainer/names" / sha256(name.encode())
    with locked(name_file.with_suffix(".lock")):
        if (docker := engine()) and (local := docker.image_id(name)):
            digest = local
            _store_from_engine(name, digest)
        elif not (name_file.exists() and path_of(digest := name_file.read_text()).exists()):
            digest = _store_from_registry(name, name_file.with_suffix(".download"))
        write_atomically(name_file, digest.encode())
    return digest


def store_built(dockerfile: Path, pinned: PinnedEnvironment | None) -> str:
    """Build a Dockerfile with Docker, put its image in the cache, and return its digest."""
    if not (docker := engine()):
        raise SandboxError(f"Apptainer needs Docker to build {dockerfile}.")
    digest = str(docker.build(dockerfile, pinned=pinned).id)
    _store_from_engine(str(dockerfile), digest)
    return digest


def _store_file(path: Path) -> str:
    if not path.is_file():
        raise SandboxError(f"There is no image at {path}.")
    digest = _digest(path)
    with building_once(path_of(digest).parent) as draft:
        if draft:
            if _digest(shutil.copyfile(path, draft / _FILE)) != digest:
                raise SandboxError(f"{path} changed while it was being copied.")
            _flush(draft / _FILE)
    return digest


def _store_from_engine(name: str, digest: str) -> None:
    with building_once(path_of(digest).parent) as draft:
        if draft:
            say(f"Converting the image {name}")
            with new_scratch() as downloads:
                _convert(name, f"docker-daemon:{digest}", draft / _FILE, downloads)


def _store_from_registry(name: str, downloads: Path) -> str:
    """Fetch an image and return its digest. An interrupted fetch resumes from `downloads`."""
    say(f"Fetching the image {name}")
    layout = downloads / "cache/blob"
    downloads.mkdir(exist_ok=True)
    (layout / "index.json").unlink(missing_ok=True)  # the name may have moved on since
    _convert(name, f"docker://{name}", downloads / _FILE, downloads)
    (entry,) = {each["digest"] for each in _read(layout / "index.json")["manifests"]}
    digest: str = _read(layout / "blobs" / entry.replace(":", "/"))["config"]["digest"]
    with building_once(path_of(digest).parent) as draft:
        if draft:
            (downloads / _FILE).rename(draft / _FILE)
    remove_tree(downloads)
    return digest


def _convert(name: str, source: str, target: Path, downloads: Path) -> None:
    """Build a .sif file, with the user's variables, which hold their proxy and registry login."""
    path = {"PATH": f"{program().parent}:{os.environ.get('PATH', os.defpath)}"}
    with new_scratch() as scratch:
        own = {"CACHEDIR": str(downloads), "TMPDIR": str(scratch), "DISABLE_CACHE": "false"}
        done = subprocess.run(
            [program(), "--nocolor", "--quiet", "build", "--force", target, source],
            env=os.environ | path | {f"APPTAINER_{key}": value for key, value in own.items()},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    if done.returncode:
        stderr = printable(done.stderr[-500:].decode(errors="replace").strip())
        raise SandboxError(f"Apptainer could not fetch the image {name}: {stderr}")
    _flush(target)


def _flush(path: Path) -> None:
    """Flush an image, or a power cut could leave half of it under the digest of the whole."""
    with path.open("rb") as file:
        os.fsync(file)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes())
