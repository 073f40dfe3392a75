"""Puts the tasks' own files in a bundle, and checks them against the plan's commitments.

A file's opening is the salted line that was hashed before its content.
"""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from assay.bundles.commits import check_commits, copy_commit
from assay.bundles.folder import Folder, put
from assay.bundles.kinds import kinds_of_file
from assay.bundles.trees import check_tree, copy_tree
from assay.common.files import sha256
from assay.errors import AssayError
from assay.grading.hidden_data import DATA, list_digests
from assay.study import tasks
from assay.study.design import Design
from assay.study.digests import Digests
from assay.study.layout import Study
from assay.study.operations import Operations
from assay.study.secrets import PROMPT, SALT, opening, read_secret
from assay.tasks import load_kind
from assay.tasks.checkouts import snapshot_at
from assay.tasks.kind import KIND_CODE

OPENINGS, COMMITMENTS = "openings", "commitments"
_OPENING = re.compile(rb"[0-9a-f]{64} (.+)\n")


def opened_files(design: Design, included: Collection[str]) -> Iterator[tuple[str, str]]:
    """Yield the task and the name of each file that a bundle with these inclusions shows."""
    for task, spec in design.tasks.items():
        for name in spec.files:
            if kinds_of_file(name, foreign=spec.is_whole) <= {*included}:
                yield task, name


def open_embargo(
    study: Study, design: Design, operations: Operations, included: Collection[str], draft: Path
) -> None:
    """Copy the included files into a draft bundle, which is later checked as a reader would."""
    files, salt = list(opened_files(design, included)), read_secret(study, SALT)
    if salted := [each for each in files if each[1] != PROMPT]:
        if salt is None:
            raise AssayError(
                f"Opening the tasks' files needs {study.show(study.secrets / SALT)}. "
                "Copy it from where the study was frozen."
            )
        put(draft, OPENINGS, b"".join(opening(salt, *each) for each in salted))
        put(draft, COMMITMENTS, _commitments(design, salted))
    for task, name in files:
        spec = design.tasks[task]
        kind = load_kind(spec.kind)
        place = kind.locate(study.root / operations.tasks, task)
        content: bytes | Path = place / name
        if name == DATA:
            data = place if spec.is_whole else place / DATA
            content = list_digests(data, Digests())
            copy_tree(content, data, draft, f"data/{task}")
        elif spec.is_whole or name == KIND_CODE:
            content = kind.read_committed(place, task, spec.source, name)
        put(draft, f"tasks/{task}/{name}", content)
    for name, environment in design.environments.items() if "settings" in included else ():
        if environment.dockerfile:
            put(
                draft,
                _dockerfile(environment.dockerfile),
                study.root / operations.dockerfiles[name],
            )
    for task in _by_source(design).values() if "source" in included else ():
        _copy_source(study, operations, task, design.tasks[task], draft)


def check_embargo(design: Design, included: Collection[str], folder: Folder) -> int:
    """Check the tasks' files in a bundle against the plan, and return how many it shows."""
    files = list(opened_files(design, included))
    salted, openings = [each for each in files if each[1] != PROMPT], {}
    if salted:
        lines = folder.read(OPENINGS).splitlines(keepends=True)
        openings = {
            found[1].decode(): found[0] for found in map(_OPENING.fullmatch, lines) if found
        }
        if len(lines) != len(salted) or openings.keys() != {*map("/".join, salted)}:
            raise AssayError(f"{OPENINGS} does not have one line for each file that is open.")
        if folder.read(COMMITMENTS) != _commitments(design, salted):
            raise AssayError(f"{COMMITMENTS} has changed: it does not match the plan.")
    for task, name in files:
        path, prefix = f"tasks/{task}/{name}", openings.get(f"{task}/{name}", b"")
        folder.expect(path, design.tasks[task].files[name], "its commitment in the plan", prefix)
        if name == DATA:
            check_tree(folder.read(path), folder, f"data/{task}")
    for environment in design.environments.values() if "settings" in included else ():
        if environment.dockerfile:
            folder.expect(_dockerfile(environment.dockerfile), environment.dockerfile, "the plan")
    if "source" in included:
        check_commits(bases_of(design), folder)
        for source, task in _by_source(design).items():
            if isinstance(source, tasks.Folder):
                _check_folder(source, design.tasks[task], folder)
    return len(files)


def bases_of(design: Design) -> set[str]:
    """Return the commits that the design's tasks start from."""
    return {source.base for source in _by_source(design) if isinstance(source, tasks.Commit)}


def place_of_source(source: tasks.Folder) -> str:
    """Return where a bundle keeps a folder that is a task's source."""
    return f"source/{source.digest}"


def _by_source(design: Design) -> dict[object, str]:
    """Return one task for each distinct source."""
    return {spec.source: task for task, spec in design.tasks.items()}


def _copy_source(
    study: Study, operations: Operations, task: str, spec: tasks.Task, draft: Path
) -> None:
    """Copy a commit or a folder. A release is public, and a whole task is its own source."""
    if isinstance(spec.source, tasks.Commit):
        copy_commit(snapshot_at(study, operations.repos[task], spec.source), draft)
    elif isinstance(spec.source, tasks.Folder) and (within := load_kind(spec.kind).source_folder):
        for path in (study.root / operations.tasks / task / within).glob("[!.]*"):
            put(draft, f"{place_of_source(spec.source)}/{path.name}", path)
    elif isinstance(spec.source, tasks.Folder):
        code, place = study.root / operations.repos[task], place_of_source(spec.source)
        listing = list_digests(code, Digests())
        put(draft, f"{place}.json", listing)
        copy_tree(listing, code, draft, place)


def _check_folder(source: tasks.Folder, spec: tasks.Task, folder: Folder) -> None:
    place, kind = place_of_source(source), load_kind(spec.kind)
    if kind.source_folder:
        found = kind.digest_source(folder.root / place, place)
        for path in (folder.root / place).glob("[!.]*"):
            folder.claim(f"{place}/{path.name}")
    else:
        found = sha256(b"[%s]" % folder.read(f"{place}.json"))
    if found != source.digest:
        raise AssayError(f"{place} has changed: it does not match the plan.")
    if not kind.source_folder:
        check_tree(folder.read(f"{place}.json"), folder, place)


def _commitments(design: Design, salted: list[tuple[str, str]]) -> bytes:
    return "".join(sorted(f"{design.tasks[task].files[name]}\n" for task, name in salted)).encode()


def _dockerfile(digest: str) -> str:
    return f"environments/{digest}.Dockerfile"
