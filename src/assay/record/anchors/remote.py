"""Works on a scratch copy of one branch of a git remote, which may hang, flood or lie."""

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from assay.common.git import GitError, git, git_command, git_environment
from assay.errors import printable
from assay.record.anchors.checkpoints import MAX_BYTES

TIMEOUT_SECONDS = 30
MAX_FETCH_BYTES = 32 << 20
_MAX_OBJECT_BYTES = 1 << 20
_FILE = "checkpoint"
_FETCHED = "refs/heads/fetched"
# All that arrives is kept as one pack, so that the limit on a file's size bounds it.
_ONE_PACK = ("fetch.unpackLimit=1", "core.bigFileThreshold=1m")


@dataclass(frozen=True)
class WitnessCommit:
    """One commit of a witness's branch."""

    id: str
    parents: tuple[str, ...]
    note: bytes
    """The commit's `checkpoint` file. It is empty if that is missing or too large."""


class Remote:
    """A git remote, and the bare repository that its branch is fetched into."""

    def __init__(self, url: str, folder: Path, follow_redirects: bool) -> None:
        self._url, self._folder = url, folder
        self._settings = list(_ONE_PACK)
        if not follow_redirects:
            self._settings.append("http.followRedirects=false")

    def branches(self) -> set[str]:
        listing = self._connect("ls-remote", "--heads", "--", self._url)
        return {line.partition("\t")[2] for line in listing.decode(errors="replace").splitlines()}

    def history(self, branch: str) -> list[WitnessCommit]:
        """Fetch a branch and return its commits, each after its parents."""
        options = ("--quiet", "--no-tags", "--no-recurse-submodules")
        self._connect("fetch", *options, "--", self._url, f"+{branch}:{_FETCHED}")
        sizes = self._git("cat-file", "--batch-all-objects", "--batch-check=%(objectsize)")
        unpacked = list(map(int, sizes.split()))
        if max(unpacked, default=0) > _MAX_OBJECT_BYTES or sum(unpacked) > MAX_FETCH_BYTES:
            raise GitError("its branch holds far more than checkpoints.")
        listing = self._git("rev-list", "--parents", "--topo-order", "--reverse", _FETCHED, "--")
        lines = [line.split() for line in listing.splitlines()]
        notes = self._notes([line[0] for line in lines])
        return [
            WitnessCommit(line[0], tuple(line[1:]), note)
            for line, note in zip(lines, notes, strict=True)
        ]

    def push(self, branch: str, tip: WitnessCommit | None, note: bytes, message: str) -> None:
        """Push a commit that holds only this checkpoint, on top of `tip`."""
        blob = self._git("hash-object", "-w", "--stdin", stdin=note)
        tree = self._git("mktree", stdin=f"100644 blob {blob}\t{_FILE}\n".encode())
        parent = ("-p", tip.id) if tip else ()
        commit = self._git("commit-tree", *parent, "-m", message, tree)
        self._connect("push", "--quiet", "--", self._url, f"{commit}:{branch}")

    def _notes(self, commits: list[str]) -> list[bytes]:
        """Return each commit's checkpoint.

        Sizes are checked first and each file is read once, so that no history is larger in memory
        than on disk.
        """
        wanted = "".join(f"{commit}:{_FILE}\n" for commit in commits).encode()
        found = self._git("cat-file", "--batch-check", stdin=wanted).splitlines()
        small = {
            words[0]: int(words[2])
            for words in map(str.split, found)
            if words[1] == "blob" and int(words[2]) <= MAX_BYTES
        }
        names = "".join(f"{name}\n" for name in small).encode()
        stream, notes = BytesIO(git(self._folder, "cat-file", "--batch", stdin=names)), {}
        for name, size in small.items():
            stream.readline()
            notes[name] = stream.read(size + 1)[:-1]
        return [notes.get(line.split()[0], b"") for line in found]

    def _git(self, *arguments: str, stdin: bytes = b"") -> str:
        return git(self._folder, *arguments, stdin=stdin).decode().strip()

    def _connect(self, *arguments: str) -> bytes:
        """Run git with the user's settings, limiting its time and the size of what it writes."""
        settings = [word for setting in self._settings for word in ("-c", setting)]
        limited = ["sh", "-c", f'ulimit -f {MAX_FETCH_BYTES // 512} 2>&-; exec "$@"', "sh"]
        with TemporaryFile() as output, TemporaryFile() as errors:
            process = subprocess.Popen(
                [*limited, *git_command(self._folder, "--git-dir=.", *settings, *arguments)],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                env=git_environment(as_user=True),
                start_new_session=True,
            )
            try:
                process.wait(TIMEOUT_SECONDS)
            except subprocess.TimeoutExpired:
                raise GitError(f"it did not answer within {TIMEOUT_SECONDS} s.") from None
            finally:
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)  # This ends its ssh or HTTP helper too.
                    process.wait()
            output.seek(0)
            errors.seek(0)
            if process.returncode:
                words = " ".join(errors.read(600).decode(errors="replace").split())
                raise GitError(printable(words or "git gave no reason").rstrip(".") + ".")
            return output.read()


@contextmanager
def open_remote(url: str, *, follow_redirects: bool) -> Iterator[Remote]:
    with TemporaryDirectory(prefix="assay-witness-", ignore_cleanup_errors=True) as folder:
        git(Path(folder), "init", "--bare", "--template=")
        yield Remote(url, Path(folder), follow_redirects)
