"""Downloads a program's archives ahead of its install. Unlike npm and uv, it can resume a file."""

import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from assay.common.files import locked
from assay.errors import AssayError

_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Download:
    """One archive of a program, with the hash that its registry lists. Sizes are in bytes."""

    url: str
    name: str
    algorithm: str
    digest: str
    size: int | None
    unpacked_size: int | None = None


def archives_of(folder: Path) -> Path:
    """Returns where a program's archives wait for its install. If that exists, it has them all."""
    return folder.with_name(f".{folder.name}.archives")


def bytes_at_hand(folder: Path) -> int:
    """Returns how much of a program has been downloaded, whole or in part."""
    folders = (archives_of(folder), _unfinished(folder))
    return sum(path.stat().st_size for archives in folders for path in archives.glob("*"))


def download_all(folder: Path, downloads: list[Download]) -> None:
    """Downloads the archives of the program that will be installed in `folder`.

    If a server refuses, the download is left to the package manager, which knows the user's
    passwords and proxy.
    """
    draft = _unfinished(folder)
    with locked(draft.with_suffix(".lock")):
        if folder.exists() or archives_of(folder).exists() or not downloads:
            return
        draft.mkdir(exist_ok=True)
        if all(_download(each, draft / Path(each.name).name) for each in downloads):
            draft.rename(archives_of(folder))


def remove_archives(folder: Path) -> None:
    for archives in (archives_of(folder), _unfinished(folder)):
        shutil.rmtree(archives, ignore_errors=True)


def size_at(url: str) -> int | None:
    """Returns the size in bytes that a server states for a URL, if it does."""
    if (response := _open_url(url, method="HEAD")) is None:
        return None
    with response:
        return int(response.headers.get("content-length") or 0) or None


def _unfinished(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.unfinished")


def _download(download: Download, path: Path) -> bool:
    """Downloads or resumes one archive. Returns False if the server refuses."""
    from http.client import HTTPException

    have = path.stat().st_size if path.exists() else 0
    if have and _matches_hash(download, path):
        return True
    response = _open_url(download.url, headers={"Range": f"bytes={have}-"} if have else {})
    if response is None:
        return False
    # A server may ignore the range, and send it all.
    with response, path.open("ab" if response.status == 206 else "wb", buffering=0) as file:
        try:
            while chunk := response.read1(1 << 20):
                file.write(chunk)
            cut = bool(response.length)
        except (HTTPException, ConnectionError, TimeoutError):
            cut = True
    if cut:
        raise AssayError(f"The download of {download.name} was cut short, and is kept.")
    if not _matches_hash(download, path):
        path.unlink()
        raise AssayError(f"{download.name} did not match its hash, and was removed.")
    return True


def _matches_hash(download: Download, path: Path) -> bool:
    with path.open("rb") as file:
        return hashlib.file_digest(file, download.algorithm).hexdigest() == download.digest


def _open_url(url: str, **options: Any) -> Any:
    """Returns the response, or None if the request is refused or fails."""
    from http.client import HTTPException  # these two are slow to import
    from urllib.request import Request, urlopen

    if not url.startswith(("http://", "https://")):
        return None
    try:
        return urlopen(Request(url, **options), timeout=_TIMEOUT_SECONDS)
    except (OSError, HTTPException):
        return None
