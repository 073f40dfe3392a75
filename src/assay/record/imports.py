"""Defines the one form in which results from elsewhere are kept, whatever their source.

`assay import` writes them to imports/, and the freeze copies them into the record. Add fields with
defaults; never rename or reinterpret one.
"""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from assay.common.files import sha256, write_atomically
from assay.errors import AssayError
from assay.record.entries import Blob, Outcome, Usage, Verdict
from assay.study.design import Import, Series
from assay.study.keys import MAIN

FOLDER = "imports"
MAX_REPEATS = 1000

UnitScore = Annotated[float, Meta(ge=0, le=1)]
"""A score from 0 to 1."""
Identity = tuple[str, str, str, str, int]
"""An imported run's key: its phase, task, decomposition, cell and repeat."""
Settings = dict[str, dict[str, str]]
"""Values by scope and then by name. A scope, such as a benchmark, is where they are known."""


class Run(Struct, frozen=True, omit_defaults=True, gc=False):
    """One imported attempt. None always means unknown, never zero."""

    task: str
    cell: str
    repeat: Annotated[int, Meta(ge=1, le=MAX_REPEATS)] = 1
    phase: str = MAIN
    decomposition: str = ""
    attempt: int = 1
    """A key's highest attempt is the one that is scored. All of them cost money."""
    outcome: Outcome | None = None
    cause: str | None = None
    verdict: Verdict | None = None
    score: UnitScore | None = None
    """This is None if the run was never graded. For an evidence task it is the F1 of Output A."""
    score_b: UnitScore | None = None
    """The F1 of an evidence task's synthesis."""
    cost_usd: Decimal | None = None
    reported_cost_usd: Decimal | None = None
    """The cost that the harness itself gave, where that is a second figure."""
    usage: Usage | None = None
    wall_seconds: float | None = None
    tool_calls: int | None = None
    files: tuple[Blob, ...] = ()
    """Its blobs, of the kinds `patch`, `test_log` and `dialogue`."""
    interrupted: bool = False
    """True for an `infra` attempt that used up no retry."""
    voided: bool = False

    @property
    def identity(self) -> Identity:
        return self.phase, self.task, self.decomposition, self.cell, self.repeat


class Turn(Struct, frozen=True):
    """One message of an imported run. A `dialogue` blob is a JSON list of these."""

    role: str
    text: str


class ImportedCell(Struct, frozen=True):
    """What the source said of how a cell's runs were made. Private values are keyed digests."""

    name: str
    """The cell's name without any suffix that tells it from another."""
    settings: Settings


class Imported(Struct, frozen=True):
    """The content of one file in imports/."""

    v: Literal[1]
    format: str
    source: str
    """The name of the file or folder, without its path."""
    runs: tuple[Run, ...]
    task_labels: dict[str, dict[str, str]] = {}
    labels: tuple[str, ...] = ()
    """What every result made from it must say, such as `scripted` or `not concurrent`."""
    cells: dict[str, ImportedCell] | None = None
    """The cells' settings. This is None in the oldest stored imports."""


def last_attempts(runs: Iterable[Run]) -> dict[Identity, Run]:
    """Return each key's highest attempt, which is the one that is scored."""
    return {run.identity: run for run in sorted(runs, key=lambda run: run.attempt)}


def describe_key(run: Run) -> str:
    return f"repeat {run.repeat} of cell {run.cell} on task {run.task}"


def save_import(root: Path, name: str, imported: Imported, stored: dict[Blob, bytes]) -> None:
    """Write an import and its files. `stored` has what `blobs.pack` gave for each of those."""
    for blob, content in stored.items():
        write_atomically(attachment_path(root, blob), content)
    write_atomically(root / FOLDER / f"{name}.json", msgspec.json.encode(imported))


def attachment_path(root: Path, blob: Blob) -> Path:
    return root / FOLDER / "files" / blob.sha256


def read_imports(root: Path) -> Iterator[tuple[str, bytes, Imported]]:
    """Yield the name, the bytes and the content of each import in the study's folder."""
    for path in sorted((root / FOLDER).glob("[!.]*.json")):
        content = path.read_bytes()
        try:
            yield path.stem, content, msgspec.json.decode(content, type=Imported)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise AssayError(
                f"{FOLDER}/{path.name} cannot be read: {error}. Import it again."
            ) from None


def describe_imports(root: Path) -> dict[str, Import]:
    """Summarise each import for the design. Raise if two of them hold the same key."""
    described = {}
    owners: dict[Identity, str] = {}
    for name, content, imported in read_imports(root):
        for run in imported.runs:
            if (owner := owners.setdefault(run.identity, name)) != name:
                raise AssayError(
                    f"{FOLDER}/{owner}.json and {FOLDER}/{name}.json both hold "
                    f"{describe_key(run)}. Delete one of them."
                )
        series = dict.fromkeys((run.phase, run.decomposition, run.cell) for run in imported.runs)
        described[name] = Import(
            digest=sha256(content),
            series=tuple(Series(*each) for each in series),
            task_labels=imported.task_labels,
            labels=imported.labels,
            synthesized=any(run.score_b is not None for run in imported.runs),
        )
    return described
