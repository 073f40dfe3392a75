"""The interface of a harness, and the values that pass through it."""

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
"""The installed program is mounted here, read-only."""
PROMPT = f"{INBOX}/prompt.md"
"""The task's prompt is in this file, as well as on the program's standard input."""
DUMMY_KEY = "sk-assay-gateway-holds-the-real-key"
"""Give the program this API key. The gateway replaces it with the real one."""


@dataclass(frozen=True)
class Setting:
    """What a harness is told about the attempt that it is to launch."""

    cell: Cell
    api: Api | None
    """The API of the cell's provider. It is None if there is none, as for a scripted model."""
    task: str
    """The task's id."""
    python: tuple[str, ...]
    """A command that runs Python in any environment."""
    workdir: str = WORKSPACE
    """The folder in which the agent starts."""
    client: str | None = None
    """The name that `Harness.client` chose when the plan was made."""


@dataclass(frozen=True)
class UnknownModel:
    """Describes what happens to a cell's model that is not in its program's catalogue."""

    fallback: str
    """What the program runs the model with, in words for the user."""
    full_names: tuple[str, ...] = ()
    """The models in the catalogue that its name may be short for."""


@dataclass(frozen=True)
class Launch:
    """The command that starts an agent in its sandbox.

    `assay.sandboxes.relay.GATEWAY` becomes the gateway's address in `argv` and `env`, but not in
    `files`.
    """

    argv: tuple[str, ...]
    env: dict[str, str] = field(default_factory=dict)
    """The program's variables. It gets none of the host's."""
    files: dict[str, bytes] = field(default_factory=dict)
    """Files to put in `/assay/in`, beside the prompt, by name."""


class Package(Protocol):
    """One build of an agent program, which is mounted at PROGRAM.

    `install.npm.NpmPackage` and `install.pypi.PypiPackage` implement this.
    """

    @property
    def folder(self) -> Path:
        """The folder on the host that holds the installed build."""

    @property
    def trial(self) -> tuple[str, ...]:
        """A command that exits with 0 in a sandbox where the program can start."""

    def obstacle(self) -> str | None:
        """Say why it cannot be installed here and how to fix that, or return None."""

    def install(self) -> str:
        """Install it, once for all studies. Return a digest that is the same on every machine."""


class Harness(ABC):
    """Adapts one agent program to Assay.

    To add one, subclass this, implement `launch`, and name the class in the entry-point group
    `assay.harnesses`. Every other member has a default. The class is created with no arguments, and
    one instance serves many attempts, so it must keep no state. Assay uses it at three times:

    1. To validate a cell: `apis`, `settings`, `required`, `efforts` and `objection`.
    2. To freeze the plan: `version`, `package`, `client` and `unknown_model`.
    3. For each attempt: `launch`; then, once the program has ended, `setup_fault`, `failed`,
       `used_all_turns` and `report`.

    The program runs in a sandbox with no network, and starts in the task's workspace. The prompt is
    on its standard input, and in the file PROMPT. It must send its model calls to GATEWAY, where
    Assay meters them. What it changes in the workspace becomes its patch.
    """

    apis: tuple[Api, ...] = ("anthropic", "openai")
    """The providers' APIs that the program can speak."""
    efforts: tuple[str, ...] = ()
    """The values that a cell's `effort` may have."""
    settings: frozenset[str] = frozenset({"model"})
    """The cell settings that it can honour, beyond those that Assay applies for every harness.

    A cell with any other setting is refused.
    """
    required: frozenset[str] = frozenset({"model"})
    """The settings that a cell must have."""
    cache_rates: tuple[str, ...] = ()
    """The kinds of cached token that it is sure to be billed for, and which so need a price."""
    version: str | None = None
    """The default version to install through `package`.

    With None, nothing is installed, and the task's environment must hold the program.
    """
    needs_sandbox = True
    """False only for a program that may run with no isolation when its model is scripted."""
    scratch: tuple[str, ...] = ()
    """Paths in the workspace where the program keeps its own files. They stay out of the patch."""
    logs: tuple[str, ...] = ()
    """Patterns of the files in the program's home that `report` needs.

    A `*` stays within one name.
    """
    shell_tools: Mapping[str, Callable[[str], dict[str, Any] | str]] = MappingProxyType({})
    """Tells a scripted model how to run a command with a shell tool whose arguments are unusual.

    It maps the tool's name to a function from the command to those arguments.
    """
    closing_commands: tuple[str, ...] = ()
    """The commands that a scripted model must run last, for the agent to stop."""
    catalogue_command: tuple[str, ...] = ()
    """A command that prints the models that the installed program knows, for `unknown_model`."""

    def package(self, version: str, platform: str) -> Package:
        """Return the build of this version for a platform such as `x86_64` or `aarch64-musl`.

        A harness that sets `version` must implement this.
        """
        raise NotImplementedError

    def objection(self, cell: Cell, api: Api | None) -> tuple[str, str] | None:
        """Return a setting whose value the program cannot honour and the reason, or else None.

        `api` is None for a scripted model.
        """
        return None

    def client(self, cell: Cell, api: Api | None, vendor: str | None) -> str | None:
        """Name the program's way of talking to this provider, or return None for its generic way.

        `vendor` is who runs the provider, if that is known. The plan pins the answer, so a cell
        with runs goes on as it began. A change in how a program is run therefore needs a new name.
        """
        return None

    def unknown_model(self, cell: Cell, catalogue: bytes) -> UnknownModel | None:
        """Say what becomes of the cell's model, or return None if the program knows it.

        `catalogue` is what `catalogue_command` printed.
        """
        return None

    @abstractmethod
    def launch(self, setting: Setting) -> Launch:
        """Return the command, variables and files that start the program.

        This must have no side effect: it is also called to validate a cell, with an empty task.
        """

    def failed(self, stdout: bytes) -> bool:
        """Return whether the program's output says that it failed, though it exited with 0."""
        return False

    def setup_fault(self, stdout: bytes) -> str | None:
        """Return what the program could not set up before the model's first answer, or None.

        Such a fault, as of an MCP server that did not start, does not count against the agent.
        """
        return None

    def used_all_turns(self, stdout: bytes) -> bool:
        """Return whether the program stopped at the cell's `max_turns`."""
        return False

    def report(self, stdout: bytes, logs: dict[str, bytes]) -> Report:
        """Read the program's own account of its usage, its cost and its tools' output.

        `logs` has the files that match `Harness.logs`, by their paths in the program's home. The
        agent can write to these and to `stdout`, and may have been killed in the middle of a line,
        so this must accept any bytes. The module `parsing` helps with that.
        """
        return Report()
