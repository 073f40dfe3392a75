"""Takes files out of a workspace's git history, so that a cell which removes them is without them.

The other files keep their history, with its authors, dates and messages, so that two cells differ
in nothing else that an agent can use.
"""

import codecs
import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from assay.common.files import building_once, fingerprint, remove_tree
from assay.common.git import GitCrash, GitError, git
from assay.workspaces.objects import borrow_objects, commit_index
from assay.workspaces.snapshot import Snapshot

_EMPTY_BLOB = b"e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
_NO_BLOB = b"0" * 40
_RAW_LOG = ("--format=%H", "--raw", "-z", "--no-abbrev", "-m", "--root")


def remove_from_history(snapshot: Snapshot, workspace: Path, pathspecs: list[str]) -> None:
    """Give a freshly staged workspace a history without these files.

    Its work tree is left alone.
    """
    folder = snapshot.tree.resolve().parent / "histories" / fingerprint(pathspecs)[:24]
    with building_once(folder) as draft:
        if draft:
            _rewrite(snapshot, pathspecs, draft)
    if not (folder / "head").exists():
        return
    repository = workspace / ".git"
    remove_tree(repository / "objects")
    shutil.copytree(folder / "pack", repository / "objects/pack")
    for name in ("index", "shallow", "ORIG_HEAD"):
        (repository / name).unlink(missing_ok=True)
    shutil.copyfile(folder / "head", repository / "refs/heads/main")
    git(workspace, "read-tree", "HEAD")


def _rewrite(snapshot: Snapshot, pathspecs: list[str], folder: Path) -> None:
    """Write the new history's pack and head, unless no commit ever had such a file."""
    paths, blobs = _versions(snapshot.tree, pathspecs)
    if not paths:
        return
    with tempfile.TemporaryDirectory(dir=folder) as spare:
        repository = borrow_objects(Path(spare), snapshot.tree)
        try:
            exported = git(snapshot.tree, "fast-export", "--no-data", "--reencode=no", "main")
            stream = b"".join(_without(exported, paths, blobs))
            git(repository, "fast-import", "--quiet", "--date-format=raw-permissive", stdin=stream)
            head = git(repository, "rev-parse", "main")
        except GitCrash:
            raise
        except GitError:  # Git cannot write some malformed old commits again.
            git(repository, "read-tree", snapshot.commit)
            gone = b"".join(b"0 %s\t%s\0" % (_NO_BLOB, path) for path in paths)
            git(repository, "update-index", "-z", "--index-info", stdin=gone)
            head = f"{commit_index(repository)}\n".encode()
        (folder / "pack").mkdir()
        git(repository, "pack-objects", "--revs", "-q", folder.absolute() / "pack/pack", stdin=head)
    (folder / "head").write_bytes(head)


def _versions(tree: Path, pathspecs: list[str]) -> tuple[set[bytes], set[bytes]]:
    """Return the paths to remove, and the blobs to remove from any path, such as an earlier name.

    Content that the base still has in another file stays.
    """
    listed = git(tree, "ls-files", "-z", "--stage").split(b"\0")[:-1]
    base = {path: head.split()[1] for head, path in (line.split(b"\t", 1) for line in listed)}
    paths: set[bytes] = set()
    blobs: set[bytes] = set()
    wanted = pathspecs
    while wanted:
        log = git(tree, "log", *_RAW_LOG, "--full-history", "--no-renames", "main", "--", *wanted)
        changes = list(_changes(log))
        # A file's earlier name may now be a folder's, and a pathspec takes in a folder's files.
        changes = [each for each in changes if wanted is pathspecs or each[2][0] in paths]
        paths |= {names[0] for _, _, names in changes}
        blobs |= {fields[3] for _, fields, _ in changes}
        adding = {commit for commit, fields, _ in changes if fields[4] == b"A"}
        asked = b"".join(commit + b"\n" for commit in adding)
        renames = git(tree, "diff-tree", "--stdin", "-r", "-M", *_RAW_LOG, stdin=asked)
        moves = [(fields, names) for _, fields, names in _changes(renames) if names[-1] in paths]
        blobs |= {fields[2] for fields, _ in moves}
        earlier = {names[0] for _, names in moves} - paths - base.keys()
        paths |= earlier
        wanted = [f":(literal){os.fsdecode(path)}" for path in earlier]
    return paths, blobs - {_EMPTY_BLOB, *(blob for path, blob in base.items() if path not in paths)}


def _changes(raw: bytes) -> Iterator[tuple[bytes, list[bytes], list[bytes]]]:
    """Yield each change in a raw log: its commit; its modes, blobs and status; and its paths."""
    fields, commit = iter(raw.split(b"\0")[:-1]), b""
    for field in fields:
        summary = field.lstrip(b"\n:").split()
        if len(summary) == 1:
            commit = summary[0]
        else:
            yield commit, summary, [next(fields) for _ in range(1 + summary[4].startswith(b"R"))]


def _without(exported: bytes, paths: set[bytes], blobs: set[bytes]) -> Iterator[bytes]:
    """Yield a stream for fast-import in which each write of those paths or blobs is a deletion."""
    stream = io.BytesIO(exported)
    for line in stream:
        if line.startswith(b"data "):
            line += stream.read(int(line[5:]))
        elif line.startswith(b"M "):
            _, _, blob, spelt = line[:-1].split(b" ", 3)
            path = codecs.escape_decode(spelt[1:-1])[0] if spelt.startswith(b'"') else spelt
            if blob in blobs or path in paths:
                line = b"D %s\n" % spelt
        yield line
