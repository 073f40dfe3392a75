"""Reads and writes a mined task's folder, and the labels that depend on its prompt."""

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

from assay.common.files import decode_text, fingerprint, sha256, write_atomically
from assay.common.git import is_url
from assay.errors import AssayError
from assay.mining.flags import PromptChecker

NOTES = "mined.json"
DRAFTED, EDITED, WRITTEN = "commit", "edited", "model-written"
"""The values of the label `prompt`."""
UNREVIEWED, APPROVED, REJECTED = "none", "model-reviewed", "model-rejected"
"""The values of the label `review`."""
_LABELLED = ("prompt.md", "gold.patch", "tests.patch")


class Review(Struct, frozen=True):
    """A model's judgement of one prompt."""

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
    """The model that wrote each prompt, by the prompt's digest."""
    reviews: dict[str, Review] = {}
    """The review of each prompt, by the prompt's digest."""
    labelled: str = ""
    """A digest of what the labels were last worked out from."""


@dataclass(frozen=True)
class TaskFolder:
    """The folder of one mined task. Its properties read the files afresh each time."""

    path: Path

    def write_task_yaml(self, repo: str, values: dict[str, Any]) -> None:
        """Write task.yaml. `repo` is a URL or an absolute path."""
        if not is_url(repo):
            repo = os.path.relpath(repo, self.path.resolve())
            repo = f"./{repo}" if is_url(repo) else repo  # A folder's name may hold a colon.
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

    def save_notes(self, notes: Notes) -> None:
        content = msgspec.json.format(msgspec.json.encode(notes)) + b"\n"
        write_atomically(self.path / NOTES, content)

    @property
    def author(self) -> str:
        """Return the value of the label `prompt`, which says who wrote the present prompt."""
        notes, prompt = self.notes, self.prompt
        if prompt_digest(prompt) in notes.writers:
            return WRITTEN
        return DRAFTED if prompt_digest(prompt) == prompt_digest(notes.draft) else EDITED

    @property
    def review(self) -> str:
        review = self.notes.reviews.get(prompt_digest(self.prompt))
        return UNREVIEWED if review is None else APPROVED if review.approved else REJECTED

    @property
    def is_stale(self) -> bool:
        """Return whether anything that the labels depend on has changed since they were set."""
        with suppress(FileNotFoundError):  # The loader will report the missing file.
            return self.notes.labelled != self._inputs_digest()
        return False

    def relabel(self, checker: PromptChecker) -> None:
        """Work the labels out again, and write them into task.yaml."""
        untold, leaks = checker.untold(self.prompt), checker.leaks(self.prompt)
        labels = {
            "prompt": self.author,
            "review": self.review,
            "white_box": "yes" if untold else "no",
            "leaks_fix": "yes" if leaks else "no",
        }
        file = self.path / "task.yaml"
        write_atomically(file, _with_labels(decode_text(file.read_bytes()), labels).encode())
        found = {
            "untold_names": tuple(untold),
            "leaks": tuple(leaks),
            "labelled": self._inputs_digest(),
        }
        self.save_notes(replace(self.notes, **found))

    @property
    def flags(self) -> list[str]:
        """Return a short line for each thing that is wrong with the prompt."""
        notes, found = self.notes, []
        if notes.untold_names:
            found.append(f"white_box: its tests use {', '.join(notes.untold_names)}")
        if notes.leaks:
            found.append(f"leaks_fix: its prompt has {'; '.join(notes.leaks)}")
        if self.review == REJECTED:
            found.append(f"{REJECTED}: {notes.reviews[prompt_digest(self.prompt)].reasons}")
        return [textwrap.shorten(each, 160) for each in found]

    def _inputs_digest(self) -> str:
        files = [sha256((self.path / name).read_bytes()) for name in _LABELLED]
        return fingerprint(files, self.author, self.review)[:16]


def mined_folders(tasks: Path) -> dict[str, TaskFolder]:
    folders = sorted(path.parent for path in tasks.glob(f"[!.]*/{NOTES}"))
    return {folder.name: TaskFolder(folder) for folder in folders}


def prompt_digest(prompt: str) -> str:
    """Return a digest that ignores what an editor or git has done to the line endings."""
    return sha256("\n".join(prompt.strip().splitlines()).encode())[:16]


def _with_labels(text: str, labels: dict[str, str]) -> str:
    """Change labels in place, so that comments and layout stay. A removed label stays out."""
    top: Any = yaml.compose(text, yaml.CSafeLoader)
    pairs = [pair for key, value in top.value if key.value == "labels" for pair in value.value]
    for key, value in reversed(pairs):
        if key.value in labels and value.value != labels[key.value]:
            start, end = value.start_mark.index, value.end_mark.index
            text = f"{text[:start]}'{labels[key.value]}'{text[end:]}"
    return text
