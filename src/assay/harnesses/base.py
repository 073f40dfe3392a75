"""What a harness must supply."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import Any, Protocol

from assay.record.reports import Report
from assay.sandboxes.jobs import INBOX, WORKSPACE
from assay.study.cells import Cell
from assay.study.providers import Api

PROGRAM = "/assay/program"
"""Where the installed program is mounted, read-only."""
PROMPT = f"{INBOX}/prompt.md"
DUMMY_KEY = "sk-assay-gateway-holds-the-real-key"


@dataclass(frozen=True)
class Setting:
    """What one attempt gives its harness."""

    cell: Cell
    api: Api | None
    task: str
    python: tuple[str, ...]
    """A command that runs Python in any environment."""
    workdir: str = WORKSPACE
    """Where the agent starts."""
    client: str | None = None
    """What `Harness.client` chose when the plan was made."""


@dataclass(frozen=True)
class UnknownModel:
    """A cell's model that is not in its program's catalogue."""

    fallback: str
    """What the program runs it with, in words."""
    full_names: tuple[str, ...] = ()
    """The models in the catalogue that its name may be short for."""


@dataclass(frozen=True)
class Launch:
    argv: tuple[str, ...]
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    """To appear beside the prompt. GATEWAY becomes an address in `argv` and `env`, not in these."""


class Package(Protocol):
    """One build of an agent program, which is mounted at PROGRAM."""

    @property
    def folder(self) -> Path: ...

    @property
    def trial(self) -> tuple[str, ...]:
        """A command that exits with 0 in a sandbox where the program can start."""

    def obstacle(self) -> str | None:
        """Why it cannot be installed here, and what would let it."""

    def install(self) -> str:
        """Once for all studies. Returns a digest that is the same on every machine."""


class Harness(ABC):
    """The prompt is on the program's standard input, and at PROMPT."""

    apis: tuple[Api, ...] = ("anthropic", "openai")
    efforts: tuple[str, ...] = ()
    settings: frozenset[str] = frozenset({"model"})
    """The cell settings that it can honour, beyond those that Assay applies for every harness."""
    required: frozenset[str] = frozenset({"model"})
    cache_rates: tuple[str, ...] = ()
    """The kinds of cached token that it is sure to be billed for."""
    version: str | None = None
    """The default, for a program that is installed."""
    needs_sandbox = True
    scratch: tuple[str, ...] = ()
    """Paths in the workspace where it keeps files of its own. They stay out of the patch."""
    logs: tuple[str, ...] = ()
    """Patterns of the files in its home that `report` reads. A `*` stays within one name."""
    shell_tools: Mapping[str, Callable[[str], dict[str, Any] | str]] = MappingProxyType({})
    """For a scripted model: the arguments that run a command, by tool, if they are unusual."""
    closing_commands: tuple[str, ...] = ()
    """For a scripted model: what it must run last, for the agent to stop."""
    catalogue_command: tuple[str, ...] = ()
    """A command that prints the models that the installed program knows, for `unknown_model`."""

    def package(self, version: str, platform: str) -> Package:
        raise NotImplementedError

    def objection(self, cell: Cell, api: Api | None) -> tuple[str, str] | None:
        """A setting whose value it cannot honour, and why. A scripted model has no `api`."""
        return None

    def client(self, cell: Cell, api: Api | None, vendor: str | None) -> str | None:
        """The name of its way of talking to this provider, or None for its generic way.

        `vendor` is who runs the provider, if that is known. The plan pins the answer, so a cell
        with runs goes on as it began. A change in how a program is run therefore needs a new name.
        """
        return None

    def unknown_model(self, cell: Cell, catalogue: bytes) -> UnknownModel | None:
        """What becomes of the cell's model, if `catalogue_command` did not print it."""
        return None

    @abstractmethod
    def launch(self, setting: Setting) -> Launch: ...

    def failed(self, stdout: bytes) -> bool:
        """Whether it says that it failed, though it exited with 0."""
        return False

    def setup_fault(self, stdout: bytes) -> str | None:
        """What it says, before the model's first answer, that it could not set up."""
        return None

    def used_all_turns(self, stdout: bytes) -> bool:
        """Whether it stopped at the cell's `max_turns`."""
        return False

    def report(self, stdout: bytes, logs: dict[str, bytes]) -> Report:
        """The agent can write to both, and may have been killed in the middle of a line."""
        return Report()
