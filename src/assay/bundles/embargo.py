"""The tasks' own files: put in a bundle with their openings, and checked against the plan."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

import msgspec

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
from assay.study.parts import EVIDENCE
from assay.study.secrets import PROMPT, SALT, opening, read_secret
from assay.tasks.evidence.corpus import Corpus
from assay.tasks.evidence.kind import CORPUS
from assay.tasks.external import load_format, place_of
from assay.tasks.repository.kind import snapshot_at

OPENINGS, COMMITMENTS = "openings", "commitments"
_OPENING = re.compile(rb"[0-9a-f]{64} (.+)\n")


def opened_files(design: Design, included: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each a task and a file's name."""
    for task, spec in design.tasks.items():
        foreign = isinstance(spec.source, tasks.ExternalSource)
        for name in spec.files:
            if kinds_of_file(name, foreign=foreign) <= {*included}:
                yield task, name


def open_embargo(
    study: Study, design: Design, operations: Operations, included: Collection[str], draft: Path
) -> None:
    """The draft is checked afterwards, as a reader would check it."""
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
        place, spec = place_of(study.root / operations.tasks, task), design.tasks[task]
        content: bytes | Path = place / name
        if name == DATA:
            data = place if isinstance(spec.source, tasks.ExternalSource) else place / DATA
            content = list_digests(data, Digests())
            copy_tree(content, data, draft, f"data/{task}")
        elif isinstance(spec.source, tasks.ExternalSource) and name == "settings":
            content = msgspec.json.encode(spec.source)
        elif isinstance(spec.source, tasks.ExternalSource):
            content = load_format(spec.kind).read(place, task, spec.source, name)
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
    """Returns how many of the tasks' files are open."""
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
    return {source.base for source in _by_source(design) if isinstance(source, tasks.Commit)}


def place_of_source(source: tasks.Folder) -> str:
    return f"source/{source.digest}"


def _by_source(design: Design) -> dict[object, str]:
    """One task of each."""
    return {spec.source: task for task, spec in design.tasks.items()}


def _copy_source(
    study: Study, operations: Operations, task: str, spec: tasks.Task, draft: Path
) -> None:
    """A release is public, and another tool's task is published whole."""
    if isinstance(spec.source, tasks.Commit):
        copy_commit(snapshot_at(study, operations.repos[task], spec.source), draft)
    elif isinstance(spec.source, tasks.Folder) and spec.kind == EVIDENCE:
        for path in (study.root / operations.tasks / task / CORPUS).glob("[!.]*"):
            put(draft, f"{place_of_source(spec.source)}/{path.name}", path)
    elif isinstance(spec.source, tasks.Folder):
        code, place = study.root / operations.repos[task], place_of_source(spec.source)
        listing = list_digests(code, Digests())
        put(draft, f"{place}.json", listing)
        copy_tree(listing, code, draft, place)


def _check_folder(source: tasks.Folder, spec: tasks.Task, folder: Folder) -> None:
    place = place_of_source(source)
    if spec.kind == EVIDENCE:
        found = Corpus(folder.root / place, place).digest(Digests())
        for path in (folder.root / place).glob("[!.]*"):
            folder.claim(f"{place}/{path.name}")
    else:
        found = sha256(b"[%s]" % folder.read(f"{place}.json"))
    if found != source.digest:
        raise AssayError(f"{place} has changed: it does not match the plan.")
    if spec.kind != EVIDENCE:
        check_tree(folder.read(f"{place}.json"), folder, place)


def _commitments(design: Design, salted: list[tuple[str, str]]) -> bytes:
    return "".join(sorted(f"{design.tasks[task].files[name]}\n" for task, name in salted)).encode()


def _dockerfile(digest: str) -> str:
    return f"environments/{digest}.Dockerfile"
