"""Plumbing for files: junk names, byte order marks, hashing, atomic writes and locks."""

import codecs
import errno
import fcntl
import hashlib
import os
import re
import secrets
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

FINDER_FILE = ".DS_Store"
CACHE_FILES = ("__pycache__", ".pytest_cache", ".ruff_cache", ".mypy_cache", FINDER_FILE)
"""What tools leave in a repository. Tasks' digests leave these names out, so the list is fixed."""
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # It starts with the mark of UTF-16, so it comes first.
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_JUNK = re.compile(
    rf"{re.escape(FINDER_FILE)}|__MACOSX|\._.*|Thumbs\.db|desktop\.ini|__pycache__"
    r"|.*~|#.*#|\..*\.sw[op]"
)


def is_junk_file(name: str) -> bool:
    """Return whether a file manager, an archiver, an editor or Python left a file of this name."""
    return bool(_JUNK.fullmatch(name))


def decode_text(saved: bytes, errors: str = "strict") -> str:
    """Decode a file as its byte order mark says, or else as UTF-8. The mark is dropped.

    PowerShell's `>` writes UTF-16, and spreadsheets put a mark before UTF-8.
    """
    marked = (name for mark, name in _BYTE_ORDER_MARKS.items() if saved.startswith(mark))
    return saved.decode(next(marked, "utf-8-sig"), errors)


def as_utf8(saved: bytes) -> bytes:
    """Convert a file to UTF-8 with no mark. Unmarked bytes stay as they are, as a patch needs."""
    if saved.startswith(tuple(_BYTE_ORDER_MARKS)):
        return decode_text(saved, "replace").encode()
    return saved.removeprefix(codecs.BOM_UTF8)


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def fingerprint(*values: object) -> str:
    """Return a digest of plain values and structs, whatever the order of their mappings."""
    return sha256(msgspec.json.encode(values, order="sorted"))


def write_atomically(path: Path, data: bytes, *, durable: bool = False) -> None:
    """Write a file so that readers see the old content or the new.

    With `durable`, the new content also survives a power cut.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(8)}.draft")
    try:
        with draft.open("wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if durable:
        sync_folder(path.parent)


def sync_folder(folder: Path, within: int | None = None) -> None:
    """Flush a folder's entries to disk. A relative path starts from the open folder `within`."""
    descriptor = os.open(folder, os.O_RDONLY, dir_fd=within)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_untracked(folder: Path, mode: int = 0o777) -> Path:
    """Create a folder that git ignores, wherever the study is kept."""
    folder.mkdir(mode, parents=True, exist_ok=True)
    if not (folder / ".gitignore").exists():
        write_atomically(folder / ".gitignore", b"*\n")
    return folder


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[bool]:
    """Take an exclusive lock, and yield whether that worked. It is freed if its holder dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            held = False
        except OSError as error:
            if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
                raise
            raise OSError(
                f"The file system of {path.parent} has no working locks ({error.strerror}). "
                "Use a folder on another one."
            ) from None
        else:
            held = True
        yield held


@contextmanager
def building_once(folder: Path) -> Iterator[Path | None]:
    """Yield a draft folder to fill, which then becomes `folder`. Yield None if that exists."""
    if folder.exists():
        yield None
        return
    with locked(folder.with_name(f".{folder.name}.lock")):
        if folder.exists():
            yield None
            return
        draft = folder.with_name(f".{folder.name}.draft")
        remove_tree(draft)
        draft.mkdir()
        yield draft
        draft.rename(folder)


def remove_tree(*paths: Path) -> None:
    """Remove trees of any depth and with any modes, following no symlink."""
    there = [path for path in paths if os.path.lexists(path)]
    remove: list[str | Path] = ["rm", "-rf", "--", *there]
    if there and subprocess.run(remove, stderr=subprocess.DEVNULL).returncode:
        left = (path for path in there if path.exists() and not path.is_symlink())
        subprocess.run(["chmod", "-R", "u+rwX", *left], check=False)
        subprocess.run(remove, check=True)
