"""Guesses how a project is set up and tested, from its files alone: none of them is run."""

import shlex
from collections import Counter
from collections.abc import Iterable

from assay.mining.candidates import Dropped
from assay.mining.history import Tree
from assay.mining.paths import Language, belongs_to_tests, folders_above, is_within
from assay.mining.paths import language_of_test as _language
from assay.mining.projects.base import Project
from assay.mining.projects.node import Node
from assay.mining.projects.python import Python
from assay.mining.splitting import Split

PROJECTS: dict[Language, Project] = {"python": Python(), "node": Node()}
TESTS = "{tests}"
"""In a user's test command, this stands for the test files of each change."""


def language_of(tree: Tree, package: str) -> Language | None:
    """Return the language of most of the package's tests."""
    counts = Counter(map(_language, _tests_in(tree, package)))
    return max(counts, key=lambda each: (counts[each], each), default=None)


def test_command(split: Split, package: str, language: Language | None, given: str | None) -> str:
    """Return the command that runs a change's tests, or raise Dropped if none can be guessed."""
    if given:
        files = _files_to_run(split, language) or sorted(split.fixed.paths & {*split.test_paths})
        return given.replace(TESTS, shlex.join(files))
    assert language
    if not (files := _files_to_run(split, language)):
        raise Dropped("no_runner", f"it changes no {language} test. Name a command with --test.")
    return PROJECTS[language].test_command(split.fixed, package, files)


def _files_to_run(split: Split, language: Language | None) -> list[str]:
    """Return the changed tests. If only their data or helpers changed, return the nearest."""
    tree = split.fixed

    def runnable(paths: Iterable[str]) -> list[str]:
        own = sorted(path for path in paths if language and _language(path) == language)
        return PROJECTS[language].runnable(tree, own) if language and own else []

    if changed := runnable(tree.paths.intersection(split.test_paths)):
        return changed
    found: set[str] = set()
    for folder in {path.rpartition("/")[0] for path in split.test_paths}:
        nearest_first = [*reversed(folders_above(f"{folder}/")), ""]
        found.update(next(filter(None, (runnable(_tests_in(tree, f)) for f in nearest_first)), ()))
    return sorted(found)


def _tests_in(tree: Tree, folder: str) -> list[str]:
    inside = (path for path in tree.paths if is_within(path, folder) and _language(path))
    return [path for path in inside if belongs_to_tests(path, tree.test_folders)]
