"""Tells which files hold a task's tests.

The evidence is what the runner reported when the task qualified, what the hidden tests and the gold
touch, and what a file defines. A name counts only as far as runners themselves go by names.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import PurePosixPath

from assay.workspaces.changes import Changes, Patcher
from assay.workspaces.references import language_of

_TEST_FOLDER = re.compile(r"(^|/)(tests?|testing|__tests__|spec)$")
_ONLY_FOR_TESTS = re.compile(r"^test$|(^|/)(tests|__tests__|src/test)$")
"""A folder with one of the other names may be a library for writing tests, as Django's is."""
_TEST_FILE = re.compile(
    r"(^|/)(test_[^/]*\.(py|sh|rb|c|cc|cpp)|tests?\.(py|rs)|test(-[^/]*)?\.[cm]?[jt]s)$"
    r"|[._-](test|spec)\.([cm]?[jt]sx?|rb|sh)$|_test\.(py|go|c|cc|cpp)$|_tests?\.rs$"
    r"|Tests?\.(java|kt|cs)$"
)
_DEFINES_TESTS = {
    "python": re.compile(rb"^[ \t]*((async )?def test|class \w+\(.{0,200}Test)", re.MULTILINE),
    "javascript": re.compile(
        rb"^[ \t]*(await )?(test|it|describe|suite)(\.\w+){0,3}[(`]"
        rb"|['\"](node:test|tape?|ava|vitest|chai|@jest/globals)['\"]",
        re.MULTILINE,
    ),
    "rust": re.compile(rb"#\[[\w:]{0,40}test"),
    "java": re.compile(rb"@\w{0,20}Test|junit|testng"),
}
_TEST_NAMES = {
    "python": re.compile(r"^[ \t]*(?:async )?def (\w+)", re.MULTILINE),
    "javascript": re.compile(r"^[ \t]*(?:test|it)\(\s*['\"`]([^'\"`\n]+)", re.MULTILINE),
}
_FILES_SAMPLED = 200
_PYTEST_SETTINGS = ("pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")
_PYTHON_FILES = re.compile(r"\bpython_files\s*=\s*(\[[^\]]*|.*(?:\n[ \t]+\S.*)*)")


def named_like_test(path: str) -> bool:
    """Return whether a common runner collects a file of this name by default."""
    return bool(_TEST_FILE.search(path))


def folders_of(paths: Iterable[str]) -> set[str]:
    """Return every folder above these paths."""
    return {path[: slash.start()] for path in paths for slash in re.finditer("/", path)}


class Discovery:
    """Recognises one task's tests. `required` holds their ids, and is empty until it qualifies."""

    def __init__(
        self,
        patcher: Patcher,
        hidden: Changes,
        gold: Changes,
        command: str,
        required: Collection[str],
    ) -> None:
        self._patcher = patcher
        self._hidden = hidden
        self._gold = gold
        self._command = command
        self._required = required
        self._test_folders: dict[str, bool] = {}

    def is_test(self, path: str, blob: str | None) -> bool:
        """Return whether the file is named like a test and defines one.

        `test_utils.py` and `operator-spec.js` are as often source as not. The name has to do in a
        language whose tests cannot be recognised.
        """
        if not named_like_test(path):
            return False
        return language_of(path) not in _DEFINES_TESTS or self._defines_tests(path, blob)

    def among_tests(self, path: str) -> bool:
        """Return whether the path is in a folder of tests."""
        return any(map(self._holds_tests, folders_of([path])))

    def was_collected(self, path: str) -> bool:
        """Return whether the runner reported a required test from this file of the base."""
        if not self._required or path not in self._patcher.base_files:
            return False
        language = language_of(path)
        if language not in _TEST_NAMES:
            return bool({path, path.replace("/", ".")} & self._reported.keys())
        if language == "javascript":
            titles = tuple(self._defined(path))
            return any(test.endswith(titles) for test in self._required)
        return bool((names := self.reported_from(path)) and names & self._defined(path))

    def reported_from(self, path: str) -> set[str]:
        """Return the names of the required tests of a Python module, and of their classes.

        If another module follows this one's name in an id, the name is only a folder's, as where
        `tests/calc/add/test_sums.py` mirrors the function `add` of `calc.py`.
        """
        module, names = f".{PurePosixPath(path).stem}.", set[str]()
        for owner, tests in self._reported.items():
            _, found, rest = f".{owner}.".rpartition(module)
            if found and self._python_modules.isdisjoint(classes := rest.split(".")[:-1]):
                names.update(tests, classes)
        return names - {""}

    def would_collect(self, path: str) -> bool:
        """Return whether a new file here would be loaded as a test, even if it defines none."""
        if self._scope and self._scope.isdisjoint(folders_of([f"{path}/"])):
            return False
        place = PurePosixPath(path)
        is_nested_module = place.suffix == ".py" and "/" in path
        if is_nested_module and str(place.with_name("__init__.py")) in self._patcher.base_files:
            return False  # A package may load its modules without naming them.
        if named_like_test(path):
            return True
        if language_of(path) == "javascript":
            return not {"test", "__tests__"}.isdisjoint(place.parent.parts)
        if place.suffix != ".py":
            return False
        return any(fnmatchcase(place.name, pattern) for pattern in self._python_files)

    def _defines_tests(self, path: str, blob: str | None) -> bool:
        pattern = _DEFINES_TESTS.get(language_of(path))
        return bool(pattern and pattern.search(self._patcher.read(blob)))

    def _defined(self, path: str) -> set[str]:
        text = self._patcher.read(self._patcher.base_files[path]).decode(errors="replace")
        return set(_TEST_NAMES[language_of(path)].findall(text))

    @cached_property
    def _reported(self) -> dict[str, set[str]]:
        """The required tests' names, less their parameters, by their class names."""
        found = defaultdict(set)
        for test in self._required:
            owner, _, name = test.partition("::")
            found[owner].add(name.partition("[")[0])
        return dict(found)

    @cached_property
    def _python_modules(self) -> set[str]:
        """The names of the base's and the hidden tests' Python files, less their suffix."""
        paths = (*self._patcher.base_files, *self._hidden)
        return {path.rpartition("/")[2][:-3] for path in paths if path.endswith(".py")}

    @cached_property
    def _scope(self) -> set[str]:
        """The paths to which the command confines the runner. It is empty if there are none.

        The paths that a command names count as such only if they cover all the hidden tests.
        """
        words = {str(PurePosixPath(word)) for word in re.findall(r"[\w./=-]+", self._command)}
        tests = (folders_of([f"{path}/"]) for path in self._hidden if language_of(path))
        return words if self._hidden and all(words & places for places in tests) else set()

    @cached_property
    def _python_files(self) -> list[str]:
        """The patterns that the task adds to those by which pytest collects files."""
        blobs = (self._patcher.base_files.get(name) for name in _PYTEST_SETTINGS)
        texts = (self._patcher.read(blob).decode(errors="replace") for blob in blobs)
        settings = "\n".join((self._command, *texts))
        if "--doctest-modules" in settings:
            return ["*.py"]
        return re.findall(r"[\w*?.-]+", " ".join(_PYTHON_FILES.findall(settings)))

    def _holds_tests(self, folder: str) -> bool:
        if not _TEST_FOLDER.search(folder):
            return False
        if folder not in self._test_folders:
            self._test_folders[folder] = not self._is_library(folder) and (
                folder in ("test", "tests", "__tests__")
                or folder in map(_test_folder_of, self._hidden)
                or self._has_base_tests(folder)
            )
        return self._test_folders[folder]

    def _has_base_tests(self, folder: str) -> bool:
        paths = self._base_code.get(folder, [])[:_FILES_SAMPLED]
        blobs = {path: self._patcher.base_files[path] for path in paths}
        self._patcher.preload(blobs.values())
        any_name_will_do = _ONLY_FOR_TESTS.search(folder)
        return any(
            self.is_test(path, blob)
            or (any_name_will_do and self._defines_tests(path, blob))
            or self.was_collected(path)
            for path, blob in blobs.items()
        )

    def _is_library(self, folder: str) -> bool:
        """Return whether the gold has to change code in a folder that need not be for tests."""
        return not _ONLY_FOR_TESTS.search(folder) and any(
            _test_folder_of(path) == folder
            and language_of(path)
            and not path.endswith("/conftest.py")
            and not self.is_test(path, change.after or change.before)
            for path, change in self._gold.items()
        )

    @cached_property
    def _base_code(self) -> dict[str, list[str]]:
        """The base's code files by their folders of tests, with the likeliest tests first."""
        found = defaultdict(list)
        for path in self._patcher.base_files:
            if ("test" in path or "spec" in path) and language_of(path):
                found[_test_folder_of(path)].append(path)
        return {
            folder: sorted(paths, key=named_like_test, reverse=True)
            for folder, paths in found.items()
        }


def _test_folder_of(path: str) -> str:
    """Return the innermost folder above a path that is named like a folder of tests."""
    return max(filter(_TEST_FOLDER.search, folders_of([path])), key=len, default="")
