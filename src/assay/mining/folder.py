"""A mined task's folder, and the labels that follow its prompt."""

import os
import textwrap
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import yaml
from msgspec import Struct
from msgspec.structs import replace

from assay.common.files import as_utf8, fingerprint, sha256, write_atomically
from assay.common.git import is_url
from assay.errors import AssayError
from assay.mining.flags import Inspection

NOTES = "mined.json"
DRAFTED, EDITED, WRITTEN = "commit", "edited", "model-written"
"""The values of the label `prompt`."""
UNREVIEWED, APPROVED, REJECTED = "none", "model-reviewed", "model-rejected"
"""The values of the label `review`."""
_LABELLED = ("prompt.md", "gold.patch", "tests.patch")


class Review(Struct, frozen=True):
    model: str
    approved: bool
    reasons: str


class Notes(Struct, frozen=True):
    """What lies behind a task's labels. No plan or agent sees it."""

    commit: str
    draft: str
    fail_to_pass: tuple[str, ...]
    pass_to_pass: tuple[str, ...]
    untold_names: tuple[str, ...] = ()
    leaks: tuple[str, ...] = ()
    writers: dict[str, str] = {}
    """By a prompt's digest, the model that wrote it."""
    reviews: dict[str, Review] = {}
    """Likewise."""
    labelled: str = ""
    """A digest of what the labels were last worked out from."""


@dataclass(frozen=True)
class TaskFolder:
    path: Path

    def describe(self, repo: str, values: dict[str, Any]) -> None:
        """Write task.yaml. `repo` is a URL or an absolute path."""
        if not is_url(repo):
            repo = os.path.relpath(repo, self.path.resolve())
            repo = f"./{repo}" if is_url(repo) else repo  # a folder's name may hold a colon
        values = {"kind": "repository", "repo": repo} | values
        text = yaml.safe_dump(values, sort_keys=False, width=1 << 20, allow_unicode=True)
        write_atomically(self.path / "task.yaml", text.encode())

    @property
    def prompt(self) -> str:
        return (self.path / "prompt.md").read_text("utf-8-sig", errors="replace")

    @property
    def notes(self) -> Notes:
        try:
            return msgspec.json.decode((self.path / NOTES).read_bytes(), type=Notes)
        except msgspec.DecodeError as error:
            raise AssayError(
                f"{self.path / NOTES} cannot be read: {error}. "
                "Restore it, or delete it to keep the task's labels as they are."
            ) from None

    def keep(self, notes: Notes) -> None:
        content = msgspec.json.format(msgspec.json.encode(notes)) + b"\n"
        write_atomically(self.path / NOTES, content)

    @property
    def author(self) -> str:
        notes, prompt = self.notes, self.prompt
        if digest(prompt) in notes.writers:
            return WRITTEN
        return DRAFTED if digest(prompt) == digest(notes.draft) else EDITED

    @property
    def review(self) -> str:
        review = self.notes.reviews.get(digest(self.prompt))
        return UNREVIEWED if review is None else APPROVED if review.approved else REJECTED

    @property
    def is_stale(self) -> bool:
        with suppress(FileNotFoundError):  # the loader will name it
            return self.notes.labelled != self._inputs()
        return False

    def relabel(self, inspection: Inspection) -> None:
        untold, leaks = inspection.untold(self.prompt), inspection.leaks(self.prompt)
        labels = {
            "prompt": self.author,
            "review": self.review,
            "white_box": "yes" if untold else "no",
            "leaks_fix": "yes" if leaks else "no",
        }
        file = self.path / "task.yaml"
        write_atomically(file, _with_labels(as_utf8(file.read_bytes()).decode(), labels).encode())
        found = {"untold_names": tuple(untold), "leaks": tuple(leaks), "labelled": self._inputs()}
        self.keep(replace(self.notes, **found))

    @property
    def flags(self) -> list[str]:
        notes, found = self.notes, []
        if notes.untold_names:
            found.append(f"white_box: its tests use {', '.join(notes.untold_names)}")
        if notes.leaks:
            found.append(f"leaks_fix: its prompt has {'; '.join(notes.leaks)}")
        if self.review == REJECTED:
            found.append(f"{REJECTED}: {notes.reviews[digest(self.prompt)].reasons}")
        return [textwrap.shorten(each, 160) for each in found]

    def _inputs(self) -> str:
        files = [sha256((self.path / name).read_bytes()) for name in _LABELLED]
        return fingerprint(files, self.author, self.review)[:16]


def mined_folders(tasks: Path) -> dict[str, TaskFolder]:
    folders = sorted(path.parent for path in tasks.glob(f"[!.]*/{NOTES}"))
    return {folder.name: TaskFolder(folder) for folder in folders}


def digest(prompt: str) -> str:
    """Whatever an editor or git has done to its line endings."""
    return sha256("\n".join(prompt.strip().splitlines()).encode())[:16]


def _with_labels(text: str, labels: dict[str, str]) -> str:
    """In place, so that the user's comments and layout stay. A label they removed stays out."""
    top: Any = yaml.compose(text, yaml.CSafeLoader)
    pairs = [pair for key, value in top.value if key.value == "labels" for pair in value.value]
    for key, value in reversed(pairs):
        if key.value in labels and value.value != labels[key.value]:
            start, end = value.start_mark.index, value.end_mark.index
            text = f"{text[:start]}'{labels[key.value]}'{text[end:]}"
    return text
