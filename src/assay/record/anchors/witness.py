"""Uses a git remote as an anchor, with one commit per checkpoint on a branch for the study."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from assay.common.files import fingerprint, locked, write_atomically
from assay.common.git import GitError, is_url
from assay.errors import AssayError
from assay.record.anchors.checkpoints import checkpoint_paths, verify_checkpoints
from assay.record.anchors.remote import Remote, WitnessCommit, open_remote
from assay.record.blobs import damaged
from assay.record.store import Record
from assay.study.anchors import Witness

_BRANCHES = "refs/heads/assay/"


class Unavailable(AssayError):
    """An anchor gave no answer, or took no checkpoint. That says nothing against the record."""


@dataclass(frozen=True)
class WitnessHistory:
    """What a witness holds. Each checkpoint in it is a signed prefix of the ledger."""

    commits: list[WitnessCommit]
    sizes: dict[str, int]
    """The size of each commit's checkpoint, by the commit's id."""
    other_studies: int

    def took_first(self, sizes: range) -> bool:
        """Return whether the witness took a checkpoint of one of these sizes before any larger.

        Order is judged by descent, since anyone who may push can add or merge in an old checkpoint
        later.
        """
        follows: set[str] = set()
        for commit in self.commits:
            if self.sizes[commit.id] in sizes or follows.intersection(commit.parents):
                follows.add(commit.id)
            elif self.sizes[commit.id] >= sizes.stop:
                return False
        return bool(follows)


def read_history(record: Record, remote: Remote, name: str) -> WitnessHistory:
    """Fetch and verify all that a witness holds, since git accepts a forked checkpoint too."""
    branch = _branch(record)
    try:
        studies = {each for each in remote.branches() if each.startswith(_BRANCHES)}
    except GitError as error:
        raise Unavailable(f"The witness {name} cannot be reached: {error}") from None
    try:
        commits = remote.history(branch) if branch in studies else []
    except GitError as error:  # It answers and may hold a rival history, so this is no outage.
        raise AssayError(f"The history of the witness {name} cannot be read: {error}") from None
    places = {each.id: f"commit {each.id} of the witness {name}" for each in commits}
    sizes = verify_checkpoints(record, {places[each.id]: each.note for each in commits})
    by_commit = {commit: sizes[place] for commit, place in places.items()}
    return WitnessHistory(commits, by_commit, len(studies - {branch}))


def locate(location: str, folder: Path) -> str:
    """Return a URL as it is, and a path relative to `folder`."""
    return location if is_url(location) else str(folder / location)


def _branch(record: Record) -> str:
    """Return the study's branch. It takes the first plan's name, since a folder's can change."""
    study = record.plan_history[0].design.study if record.frozen else record.study.name
    if not re.fullmatch(r"[\w.-]+", study):
        raise damaged(f"the plan names its study {study!r:.60}")
    return _BRANCHES + study


class GitWitness:
    """A git witness, as the author uses it. It implements `integrity.Anchor`."""

    def __init__(self, record: Record, witness: Witness) -> None:
        self._record = record
        self._name = witness.git
        self._id = fingerprint(witness.git)[:12]

    def receipt(self, checkpoint: Path) -> Path:
        return checkpoint.with_name(f"{checkpoint.name}.git-{self._id}")

    def held(self) -> set[int]:
        """Return the sizes that the witness holds. Raise unless the ledger extends them all."""
        with self._open() as (_, history):
            return set(history.sizes.values())

    def check(self) -> None:
        self.held()

    def submit(self, checkpoint: Path) -> None:
        with locked(self._record.study.cache / f"witness-{self._id}"), self._open() as opened:
            remote, history = opened
            if int(checkpoint.name) not in history.sizes.values():
                tip = history.commits[-1] if history.commits else None
                note, message = checkpoint.read_bytes(), f"{checkpoint.name} entries"
                try:
                    remote.push(_branch(self._record), tip, note, message)
                except GitError as error:
                    raise Unavailable(
                        f"The witness {self._name} did not take the checkpoint: {error}"
                    ) from None
        if not self.receipt(checkpoint).exists():
            write_atomically(self.receipt(checkpoint), b"", durable=True)

    @contextmanager
    def _open(self) -> Iterator[tuple[Remote, WitnessHistory]]:
        record = self._record
        # Listed first: another job may deliver one while this one fetches.
        delivered = [path for path in checkpoint_paths(record) if self.receipt(path).exists()]
        with open_remote(locate(self._name, record.study.root), follow_redirects=True) as remote:
            history = read_history(record, remote, self._name)
            for path in delivered:
                if int(path.name) not in history.sizes.values():
                    shown = record.study.show(path)
                    raise damaged(f"the witness {self._name} no longer holds {shown}")
            yield remote, history
