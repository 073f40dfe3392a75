"""Makes and reads git repositories of Assay's own, which hold files as raw bytes."""

import hashlib
import io
import os
import re
import zlib
from collections.abc import Collection, Iterable
from pathlib import Path

from assay.common.git import git

LINK, EXECUTABLE, PLAIN = b"120000", b"100755", b"100644"

# This outranks every .gitattributes, so that files are checked out and patched as raw bytes.
_RAW = "* -text -crlf -filter -ident !eol !working-tree-encoding !diff\n"
_ESCAPES = {b"\\": b"\\\\", b'"': b'\\"', b"\n": b"\\n"}
_HEADER = re.compile(rb"^diff --git a/(.*) b/\1$", re.MULTILINE)
# A commit on top of a base is only diffed, then thrown away.
_THROWAWAY = ("-c", "core.fsync=none", "-c", "pack.compression=0")

File = tuple[bytes, bytes, bytes]
"""A file's path, git mode and content."""


def init_repository(folder: Path) -> None:
    """Make an empty repository that converts no file, whatever its .gitattributes say."""
    (folder / ".git/info").mkdir(parents=True)
    git(folder, "init", "--template=", "--initial-branch=main")
    (folder / ".git/info/attributes").write_text(_RAW)
    with (folder / ".git/config").open("a") as config:
        config.write("[core]\n\tlogAllRefUpdates = false\n\tignoreCase = false\n")
        config.write("[user]\n\tname = Agent\n\temail = agent@invalid\n")


def borrow_objects(folder: Path, *checkouts: Path) -> Path:
    """Make an empty bare repository in `folder` that can read the checkouts' objects."""
    for part in ("info", "refs", "objects/info", "objects/pack"):
        (folder / part).mkdir(parents=True)
    (folder / "HEAD").write_text("ref: refs/heads/main\n")
    (folder / "info/attributes").write_text(_RAW)
    stores = (os.fsencode(each.absolute() / ".git/objects") for each in checkouts)
    (folder / "objects/info/alternates").write_bytes(b"\n".join(map(_quote, stores)) + b"\n")
    return folder


def diff_as_binary(repository: Path, path: bytes) -> None:
    """Have git treat a file as binary.

    The pattern also matches files of a like name, but it is short and needs no quoting.
    """
    pattern = re.sub(rb"[^\w.-]", b"?", path.rpartition(b"/")[2])
    with (repository / "info/attributes").open("ab") as attributes:
        attributes.write(pattern + b" -diff\n")


def store_blob(repository: Path, content: bytes) -> str:
    """Do as `git hash-object -w` does, in a repository that nothing else is writing to."""
    stored = b"blob %d\0%s" % (len(content), content)
    name = hashlib.sha1(stored, usedforsecurity=False).hexdigest()
    path = repository / "objects" / name[:2] / name[2:]
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(zlib.compress(stored, 0))
    return name


def read_blobs(repository: Path, names: Collection[str]) -> dict[str, bytes]:
    """Return the content of each blob by its id, from one run of git."""
    if not names:
        return {}
    asked = "".join(f"{name}\n" for name in names).encode()
    answer = io.BytesIO(git(repository, "cat-file", "--batch", stdin=asked))
    # Each is a line of id, type and size, then its content and a newline.
    headers = (line.decode().split() for line in answer)
    return {name: answer.read(int(size) + 1)[:-1] for name, _, size in headers}


def commit_files(
    repository: Path, files: Iterable[File], parent: str = "", deleted: Iterable[bytes] = ()
) -> str:
    """Commit to `main` with no work tree, so that git reads nothing but what it is given."""
    commands = [
        b"commit refs/heads/main\nmark :1\n",
        b"committer Assay <assay@invalid> 946684800 +0000\ndata 5\nBase\n",
        b"from %s\n" % parent.encode() if parent else b"",
        *(b"D %s\n" % _quote(path) for path in deleted),
        *(
            b"M %s inline %s\ndata %d\n%s\n" % (mode, _quote(path), len(content), content)
            for path, mode, content in files
        ),
        b"\nget-mark :1\n",
    ]
    importing = ("-c", "fastimport.unpackLimit=0", "fast-import", "--quiet", "--depth=0")
    settings = _THROWAWAY if parent else ()
    return git(repository, *settings, *importing, stdin=b"".join(commands)).decode().strip()


def commit_index(repository: Path) -> str:
    """Commit what is staged as a base with no history, and return the commit's id."""
    root = git(repository, "write-tree").decode().strip()
    return git(repository, "commit-tree", "-m", "Base", root).decode().strip()


def make_patch(repository: Path, command: str, *arguments: str) -> bytes:
    """Return a patch, binary files included, from `diff-tree` or `diff-index`."""
    options = ("-r", "-p", "--binary", "--full-index", "--no-renames")
    patch = git(repository, command, *options, *arguments)
    return _HEADER.sub(_readable_header, patch)


def git_can_hold(path: bytes, mode: bytes) -> bool:
    """Return whether git accepts a file of this mode at this path."""
    parts = path.lower().split(b"/")
    return b".git" not in parts and not (mode == LINK and b".gitmodules" in parts)


def _readable_header(header: re.Match[bytes]) -> bytes:
    """Quote the header for a folder whose name ends in a space, or git could not read it back."""
    return b'diff --git "a/%s" "b/%s"' % (header[1], header[1]) if b" /" in header[1] else header[0]


def _quote(path: bytes) -> bytes:
    return b'"%s"' % re.sub(rb'[\\"\n]', lambda found: _ESCAPES[found[0]], path)
