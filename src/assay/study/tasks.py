"""A task, as a plan holds it.

These structs are stored in the record. Add fields with defaults; never rename or reinterpret one.
"""

from datetime import date

from msgspec import Struct


class Commit(Struct, frozen=True, tag="commit"):
    """Code at a commit of a git repository."""

    base: str


class Folder(Struct, frozen=True, tag="folder"):
    """Code or documents in a plain folder."""

    digest: str


class Release(Struct, frozen=True):
    """One published file of a Python package."""

    version: str
    sha256: str


class Releases(Struct, frozen=True, tag="releases"):
    """Code between two releases. `gold` and `tests` are the paths whose changes make each patch."""

    package: str
    base: Release
    fixed: Release
    gold: tuple[str, ...]
    tests: tuple[str, ...]


class ExternalSource(Struct, frozen=True, tag="foreign"):
    """A task that is its own source, with what Assay had to be told or to settle about it."""

    base: str | None = None
    time_limit_seconds: float | None = None
    languages: tuple[str, ...] = ()


Source = Commit | Folder | Releases | ExternalSource


class Task(Struct, frozen=True):
    kind: str
    source: Source
    environment: str
    test: str
    files: dict[str, str]
    """A commitment to each file of the task. All but the prompt's are salted."""
    labels: dict[str, str] = {}
    published: date | None = None
    canaries: tuple[str, ...] = ()
    """A salted commitment to each canary."""
    decompositions: dict[str, int] = {}
    """How many packets each decomposition of an evidence task has."""

    @property
    def is_whole(self) -> bool:
        """Whether the task is committed to, hidden and published in one piece."""
        return isinstance(self.source, ExternalSource)
