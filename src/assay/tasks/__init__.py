"""The kinds of task, and how a study's tasks are loaded and opened.

`kind.py` is the interface. Each kind has a folder, which nothing else imports but through here.
"""

from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from assay.errors import AssayError

if TYPE_CHECKING:
    from assay.study.design import Design
    from assay.tasks.kind import TaskKind

ENTRY_POINTS = "assay.task_kinds"
DEFAULT_KIND = "repository"
"""The kind of a task whose task.yaml names none."""

# These are named, not imported, so that a worker loads only the kinds that it uses.
KINDS = {
    "repository": "assay.tasks.repository.kind:RepositoryKind",
    "release": "assay.tasks.release.kind:ReleaseKind",
    "evidence": "assay.tasks.evidence.kind:EvidenceKind",
    "swebench": "assay.tasks.swebench.kind:SwebenchKind",
    "harbor": "assay.tasks.harbor.kind:HarborKind",
    "kattis": "assay.tasks.kattis.kind:KattisKind",
}


def kind_names() -> list[str]:
    """List Assay's own kinds, then those that installed packages offer."""
    from importlib.metadata import entry_points  # slow to import

    return [*KINDS, *sorted(entry_points(group=ENTRY_POINTS).names - KINDS.keys())]


@cache
def load_kind(name: str) -> "TaskKind":
    """Return the kind of this name.

    A package cannot replace one of Assay's own, or its results would carry the wrong name.
    """
    if name in KINDS:
        own: TaskKind = resolve_name(KINDS[name])()
        return own
    return _load_from_package(name)


def kinds_in(*designs: "Design") -> dict[str, "TaskKind"]:
    """Return the kinds that the designs' tasks have, by name."""
    names = {task.kind for design in designs for task in design.tasks.values()}
    return {name: load_kind(name) for name in sorted(names)}


def _load_from_package(name: str) -> "TaskKind":
    from importlib.metadata import entry_points  # slow to import

    from assay.tasks.kind import TaskKind

    offers = {point.value: point for point in entry_points(group=ENTRY_POINTS, name=name)}
    if len(offers) != 1:
        who = f"both {' and '.join(sorted(offers))} offer" if offers else "no package here offers"
        raise AssayError(f"The task kind {name} cannot be loaded: {who} it.")
    (point,) = offers.values()
    try:
        kind = point.load()()
    except Exception as error:
        raise AssayError(f"The task kind {name} ({point.value}) fails to load: {error!r}") from None
    if not isinstance(kind, TaskKind):
        raise AssayError(f"The task kind {name} ({point.value}) is not a subclass of TaskKind.")
    return kind
