"""Finds the tests that exist only through the gold's own code, which no other fix need have.

A doctest of the gold's helper is one, and so is a case of a test that is parametrised over the
source. All are absent from the base's report. So is a hidden test that the base cannot import or
compile, and that one must stay required: absence alone is no evidence.
"""

import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from assay.common.git import git
from assay.grading.runner import GradingRun
from assay.workspaces.changes import Changes, Patcher
from assay.workspaces.task_files import TaskFiles

_WORD = re.compile(r"(?<!\w)[A-Za-z_]\w*", re.ASCII)
_PARAMETERS = re.compile(r"[\[(/].*", re.DOTALL)
_PRIVATE_DOCTEST = re.compile(r"([\w.-]+)::[\w.]+\._[^\W_]\w*")
_LINE_NUMBER = re.compile(r"\(line \d+\)")


class GoldTests:
    """Tells the gold's own tests from the task's, by where the words of their ids occur."""

    def __init__(self, task_files: TaskFiles) -> None:
        self._snapshot = task_files.snapshot
        with tempfile.TemporaryDirectory() as folder:
            patcher = Patcher(task_files.snapshot, Path(folder))
            gold, hidden = map(patcher.own_changes, (task_files.gold, task_files.tests))
            self._gold, self._hidden = _text(patcher, gold), _text(patcher, hidden)
            self._base_paths = list(patcher.base_files)
        self._source_paths = [path for path in gold if path not in hidden]
        self._base_modules = {_module(path) for path in self._base_paths if path not in hidden}
        self._hidden_words = _words([self._hidden])

    def is_in_hidden_tests(self, test: str) -> bool:
        """Return whether the hidden tests have each word of the test's name, parameters aside."""
        return _words([_PARAMETERS.sub("", test.partition("::")[2])]) <= self._hidden_words

    def made_by_gold(self, gold: GradingRun, bases: list[GradingRun]) -> frozenset[str]:
        """Return the tests that the gold passes, and that another right patch may lack.

        Rust doctests aside, such a test is absent from the base's report, and one of these holds:

        - Its id names a file that the gold changes.
        - Its id has a word that the gold has, but not the base or the hidden tests.
        - The base ran the rest of its class or its other cases, and it is not a hidden test.
        """
        absent = gold.passed.difference(*(run.outcomes.seen for run in bases))
        new_words = self._new_words(absent)
        collected = _collected_groups(gold, bases[0])
        # Rust names a doctest by its line, which any edit above it moves.
        movable = frozenset(filter(_LINE_NUMBER.search, gold.passed - bases[0].failed))
        return movable.union(
            test
            for test in absent
            if self._is_in_source(test)
            or _words([test]) & new_words
            or (collected & _groups(test) and test.partition("::")[2] not in self._hidden)
        )

    def of_private_helpers(self, tests: Iterable[str]) -> frozenset[str]:
        """Return the doctests of the base's private names, which a right patch may remove."""
        doctests = filter(None, map(_PRIVATE_DOCTEST.fullmatch, tests))
        return frozenset(found[0] for found in doctests if found[1] in self._base_modules)

    def absent_from_gold(self, gold: GradingRun, base: GradingRun) -> frozenset[str]:
        """Return the base's tests that the gold removes, or never reaches after a failure.

        A failure to load a file or to run a hook is not among them: the gold has mended that.
        """
        absent = base.outcomes.seen - gold.outcomes.seen
        if gold.failed and absent & base.passed:
            return absent
        return frozenset(test for test in absent if test in base.passed or self._is_in_source(test))

    def _is_in_source(self, test: str) -> bool:
        """Return whether the id names a file of the gold's, as a doctest's or a lint's does."""
        owner = test.partition("::")[0]
        return any(
            owner in (path, _module(path)) and (owner != path or path not in self._hidden)
            for path in self._source_paths
        )

    def _new_words(self, tests: Iterable[str]) -> set[str]:
        """Return the words of these ids that the gold has, but not the base or hidden tests."""
        words = (_words(tests) & _words([self._gold])) - self._hidden_words
        if not (words := words - _words(self._base_paths)):
            return set()
        search = ("grep", "-Fwoha", "-f", "-", self._snapshot.commit)
        found = git(self._snapshot.tree, *search, stdin="\n".join(words).encode(), accept=(0, 1))
        return words - _words([found.decode(errors="replace")])


def _collected_groups(gold: GradingRun, base: GradingRun) -> set[str]:
    """Return the classes and parametrised tests of which the base surely ran every case.

    A failure in a class may have stopped the rest of it, but one case of a test stops no other.
    """
    if not base.exit_agrees:
        return set()
    shared = base.outcomes.seen & gold.outcomes.seen
    owners = {test.partition("::")[0] for test in shared}
    owners -= {test.partition("::")[0] for test in base.failed}
    # Pytest reports a test with no cases as one skipped case, under an id that the gold lacks.
    families = {_family(test) for test in base.outcomes.seen if _family(test) != test}
    return owners | families


def _groups(test: str) -> set[str]:
    return {test.partition("::")[0], _family(test)}


def _family(test: str) -> str:
    """Return a test's id without its parameters."""
    owner, _, name = test.partition("::")
    return f"{owner}::{name.partition('[')[0]}"


def _module(path: str) -> str:
    """Return the class name that pytest gives to what it collects from a file."""
    return path.removesuffix(".py").replace("/", ".")


def _text(patcher: Patcher, changes: Changes) -> str:
    return "\n".join(
        f"{path}\n{patcher.read(change.after).decode(errors='replace')}"
        for path, change in changes.items()
    )


def _words(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in _WORD.findall(text)}
