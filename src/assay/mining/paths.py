"""Tells from a file's path whether it is a test, code, or neither."""

import re
from collections.abc import Iterable
from typing import Literal, Protocol

Language = Literal["python", "node"]

_PYTHON_TEST = re.compile(r"(^|/)(test_[^/]*|[^/]*_tests?|tests?)\.py$")
_NODE_TEST = re.compile(r"((^|[/._-])(test|spec)|/test-[^/]*)\.[cm]?[jt]sx?$")
_OTHER_TEST = re.compile(
    r"[._-](test|spec)\.(go|rb|sh|c|cc|cpp|exs)$|(^|/)test_[^/]*\.(rb|sh|c|cc|cpp)$"
    r"|[a-z]Tests?\.(java|kt|cs|php|scala|swift)$"
)
_SCRIPT = re.compile(r"(?<!\.d)\.[cm]?[jt]sx?$")
_CONTROL = re.compile(
    r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|(jest|vitest)\.(config|setup|workspace)\.\w+"
    r"|\.mocharc\.\w+)$|\.(snap|snapshot)$|\.test-d\.ts$"
)
_ONLY_FOR_TESTS = re.compile(
    r"tests|__(tests|snapshots|mocks|fixtures)__|test[_-]?(data|fixtures)|(unit|integration)_?tests"
)
_MAYBE_FOR_TESTS = re.compile(r"test|testing|specs?")
_SUPPORT = re.compile(
    r"(^|/)_*(fixtures?|helpers?|support|mocks|snapshots|test[_-]?data|node_modules)_*/"
    r"|(^|/)(_[^/]*|(test-?)?(helpers?|utils?|setup|common))\.[cm]?[jt]sx?$"
)
_NOT_CODE = re.compile(
    r"\.(md|mdx|rst|adoc)$|^(docs?|\.github|\.changeset|\.circleci|changelog\.d|news)/"
    r"|(^|/)(CHANGE(S|LOG)|NEWS|HISTORY|AUTHORS|CONTRIBUTORS|LICEN[CS]E|README)(\.txt)?$"
    r"|(^|/)(\.git(ignore|attributes)|package-lock\.json|pnpm-lock\.yaml|[^/]*\.lock)$"
)


class FileListing(Protocol):
    """The files and folders of one commit."""

    @property
    def paths(self) -> frozenset[str]: ...

    @property
    def folders(self) -> frozenset[str]: ...


def is_test_folder(folder: str, listing: FileListing) -> bool:
    """Return whether a folder holds the project's tests.

    A Python package's own `test` or `testing` may instead be a library for its users' tests. Most
    names settle it, so most commits are read with no listing of their files.
    """
    parent, _, name = folder.rpartition("/")
    if folder == "test" or _ONLY_FOR_TESTS.fullmatch(name):
        return True
    if not _MAYBE_FOR_TESTS.fullmatch(name) or folder not in listing.folders:
        return False
    paths = listing.paths
    in_a_package = f"{parent}/__init__.py" in paths and f"{parent}/package.json" not in paths
    inside = (path for path in paths if path.startswith(f"{folder}/"))
    return (name == "test" and not in_a_package) or any(map(_named_like_a_test, inside))


def belongs_to_tests(path: str, folders: frozenset[str]) -> bool:
    """Return whether a file is a test, a test's data, or a setting of their runner."""
    among_tests = not folders.isdisjoint(folders_above(path))
    return among_tests or _named_like_a_test(path) or bool(_CONTROL.search(path))


def is_code(path: str) -> bool:
    return not _NOT_CODE.search(path)


def language_of_test(path: str) -> Language | None:
    """Return the language of a test file, or None if no known runner would be handed it."""
    if _PYTHON_TEST.search(path) and not _SUPPORT.search(path):
        return "python"
    if _SCRIPT.search(path) and not _SUPPORT.search(path) and not _CONTROL.search(path):
        return "node"
    return None


def named_like_a_node_test(path: str) -> bool:
    return bool(_NODE_TEST.search(path))


def folders_above(path: str) -> list[str]:
    """Return the folders that hold a path, outermost first."""
    return [path[: slash.start()] for slash in re.finditer("/", path)]


def all_folders_above(paths: Iterable[str]) -> frozenset[str]:
    parents = {path[: path.rfind("/") + 1] for path in paths}
    return frozenset(folder for parent in parents for folder in folders_above(parent))


def is_within(path: str, folder: str) -> bool:
    return not folder or path.startswith(f"{folder}/")


def _named_like_a_test(path: str) -> bool:
    return any(pattern.search(path) for pattern in (_PYTHON_TEST, _NODE_TEST, _OTHER_TEST))
