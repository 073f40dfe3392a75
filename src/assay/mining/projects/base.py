"""Defines what mining needs to know about a kind of project."""

from dataclasses import dataclass
from typing import Protocol

from assay.mining.history import Tree


@dataclass(frozen=True)
class Recipe:
    """The draft of an environment."""

    dockerfile: str
    setup: tuple[str, ...] = ()
    """Lines of shell that work all along the history.

    They do not build the project's code, which a patch may change.
    """
    on_host: str = ""
    """A package of the project that a `host` environment would show, with every fix in it."""


class Project(Protocol):
    """The conventions of one language's projects."""

    def recipe(self, tree: Tree, package: str) -> Recipe:
        """Draft an environment in which the package's tests can run."""

    def runnable(self, tree: Tree, files: list[str]) -> list[str]:
        """Return those of the files that hold tests, and are not just their helpers."""

    def test_command(self, tree: Tree, package: str, files: list[str]) -> str:
        """Return a command to run at the repository's top, or raise Dropped if none is known."""
