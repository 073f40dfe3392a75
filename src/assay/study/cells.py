"""A cell: a harness, a model and their settings.

These structs are stored in the record. Add fields with defaults; never rename or reinterpret one.
"""

from decimal import Decimal

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import asdict

_ALWAYS_HASHED = ("harness", "repeats", "limits", "model", "effort", "version", "command")


class Limits(Struct, frozen=True):
    """What one attempt, or one run of a task's tests, may use.

    A new field must default to `UNSET`, or it would change the config hash of every cell.
    """

    wall_seconds: float = 1200.0
    run_usd: Decimal | None = None
    test_seconds: float = 600.0
    memory_mb: int = 8192
    processes: int = 2048
    tool_calls: int | UnsetType = UNSET
    """The cap on tool calls and requests to the corpus.

    It is unset by default, to keep older config hashes.
    """
    disk_mb: int | UnsetType = UNSET

    @property
    def for_tests(self) -> tuple[float, ...]:
        """The limits that a verdict can depend on."""
        disk = (self.disk_mb,) if self.disk_mb else ()
        return self.test_seconds, self.memory_mb, self.processes, *disk


class McpServer(Struct, frozen=True):
    """An MCP server that runs inside the sandbox, on standard streams."""

    command: tuple[str, ...]
    env: dict[str, str] = {}


class Cell(Struct, frozen=True):
    """One of the things that a study compares. The config's schema describes each setting."""

    harness: str
    repeats: int
    limits: Limits
    model: str | None = None
    """The model, as `provider/name`."""
    effort: str | None = None
    version: str | None = None
    command: tuple[str, ...] = ()
    temperature: float | None = None
    top_p: float | None = None
    max_turns: int | None = None
    tools: tuple[str, ...] | None = None
    """The only tools that the model is offered, by the harness's own names."""
    system_prompt: str | None = None
    """Text that replaces the harness's own prompt."""
    append_system_prompt: str | None = None
    tool_output_chars: int | None = None
    """The most of one shell command's output that the model is shown."""
    mcp_servers: dict[str, McpServer] = {}
    env: dict[str, str] = {}
    add_files: dict[str, str] = {}
    """The digest of each added file, by its path in the workspace or under `~/`."""
    remove_files: tuple[str, ...] = ()
    other_models: tuple[str, ...] = ()
    """Other models of the same provider that the agent may call."""
    served_as: tuple[str, ...] = ()
    """Names that answers may carry, beside the model's own and its dated snapshots."""
    backend: str | None = None
    """The back end that OpenRouter must use."""
    login: str | None = None
    """The name of a subscription, to use in place of a key."""
    predictions: str | None = None
    """The digest of a file of patches that were made elsewhere."""

    @property
    def provider(self) -> str:
        return (self.model or "").partition("/")[0]

    @property
    def model_name(self) -> str:
        return (self.model or "").partition("/")[2]

    @property
    def models(self) -> tuple[str, ...]:
        """Every model that the cell may call, its own first, as `provider/name`."""
        others = (f"{self.provider}/{name}" for name in self.other_models)
        return (self.model, *others) if self.model else ()

    def chosen(self) -> dict[str, object]:
        """Return the optional settings that are not at their defaults."""
        unset = asdict(Cell(self.harness, self.repeats, self.limits))
        return {name: value for name, value in asdict(self).items() if value != unset[name]}

    def for_hashing(self) -> dict[str, object]:
        """Return what the config hash covers.

        A setting that a later release adds must not change the hash of a cell that does not use it.
        """
        return (
            {name: getattr(self, name) for name in _ALWAYS_HASHED} | self.chosen() | {"repeats": 0}
        )
