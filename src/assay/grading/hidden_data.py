"""A task's hidden data: a folder of any size that only its tests see.

It is hashed as a stream, and mounted where it lies.
"""

import os
import stat
from collections.abc import Callable
from pathlib import Path

import msgspec

from assay.common.files import CACHE_FILES, fingerprint, sha256
from assay.errors import AssayError
from assay.sandboxes.base import Mount
from assay.study.digests import Digests
from assay.study.layout import Study
from assay.study.secrets import opening

DATA = "hidden"
"""The name of the folder in a task, and of its commitment in the plan."""
HIDDEN = "/assay/hidden"
"""The tests find the data at this path."""
_NOT_DATA = {".git", *CACHE_FILES}


def commitment(salt: bytes, task: str, name: str, content: bytes) -> str:
    """Return the salted hash by which a plan commits to a task's file without revealing it."""
    return sha256(opening(salt, task, name) + content)


def list_digests(folder: Path, digests: Digests) -> bytes:
    """Return a sorted JSON list of the folder's files and links, with their digests.

    Only this list is salted, so a new salt does not mean reading the data again.
    """

    def refuse(error: OSError) -> None:
        raise error

    root, found = folder.resolve(), {}
    try:
        for parent, folders, files in os.walk(root, onerror=refuse):
            folders[:] = [name for name in folders if name not in _NOT_DATA]
            for path in (Path(parent, name) for name in {*folders, *files} - _NOT_DATA):
                if entry := _describe(root, path, digests):
                    found[ascii(str(path.relative_to(root)))] = entry
    except OSError as error:
        raise AssayError(f"{error.filename} cannot be read: {error.strerror}.") from None
    return msgspec.json.encode(found, order="sorted")


def _describe(root: Path, path: Path, digests: Digests) -> str | None:
    mode = path.lstat().st_mode
    if stat.S_ISREG(mode):
        return f"{digests.of(path)} executable" if mode & stat.S_IXUSR else digests.of(path)
    if stat.S_ISDIR(mode):
        return None
    if not stat.S_ISLNK(mode):
        raise AssayError(f"{path} is not a plain file.")
    if path.readlink().is_absolute() or not Path(os.path.realpath(path)).is_relative_to(root):
        raise AssayError(f"{path} is not a relative link within {root}, so no test could read it.")
    return ascii(str(path.readlink()))


class HiddenData:
    """A task's folder of hidden data, checked against the plan.

    `verify` must raise unless a list of digests is the one that was committed to.
    """

    def __init__(self, study: Study, folder: Path, verify: Callable[[bytes], None]) -> None:
        self.folder = folder.resolve()
        self._verify = verify
        self._digests = Digests(study.cache / "hidden" / fingerprint(ascii(self.folder))[:24])
        self.digest = self.check()
        self._digests.save()

    def check(self) -> str:
        """Raise if the data is not as committed to, and return its digest."""
        listing = list_digests(self.folder, self._digests)
        self._verify(listing)
        return sha256(listing)

    @property
    def mark(self) -> str:
        """A first line for the test command, so that a cached qualification covers the data."""
        return f"# hidden data {self.digest}\n"

    def mount(self, target: str, part: str | Path = ".") -> Mount:
        """Return a read-only mount of the data, or of one part of it."""
        return Mount((self.folder / part).resolve(), target)
