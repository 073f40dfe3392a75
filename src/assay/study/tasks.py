"""A task, as a plan holds it.

These structs are stored in the record. Add fields with defaults; never rename or reinterpret one.
"""

from datetime import date

from msgspec import Struct


class Commit(Struct, frozen=True, tag="commit"):
    base: str


class Folder(Struct, frozen=True, tag="folder"):
    digest: str


class Release(Struct, frozen=True):
    version: str
    sha256: str


class Releases(Struct, frozen=True, tag="releases"):
    package: str
    base: Release
    fixed: Release
    gold: tuple[str, ...]
    tests: tuple[str, ...]


class ExternalSource(Struct, frozen=True, tag="foreign"):
    """A task in another tool's format: what Assay had to be told, or to settle, about it."""

    base: str | None = None
    time_limit_seconds: float | None = None
    languages: tuple[str, ...] = ()


class Task(Struct, frozen=True):
    kind: str
    source: Commit | Folder | Releases | ExternalSource
    environment: str
    test: str
    files: dict[str, str]
    """A commitment to each file of the task; salted, but for the prompt."""
    labels: dict[str, str] = {}
    published: date | None = None
    canaries: tuple[str, ...] = ()
    """A salted commitment to each."""
    decompositions: dict[str, int] = {}
    """Of an evidence task: how many packets each has."""
