"""The harness for the Codex CLI.

- Its tools depend on the model's name: `gpt-5.5` gets a shell tool, and most others a tool that
  runs JavaScript.
- The CLI reads the workspace's `.codex/config.toml` only if the cell adds a file in `.codex/`. The
  SDK always reads it.
- `append_system_prompt` is sent as a developer message.
- `tool_output_chars` keeps the start and the end. A cap above the default shows more only when the
  model asks for more.
- Its report counts subagents and compactions, and outlives a kill. It has no dollars.
"""

import json

import msgspec
from msgspec import Struct

from assay.harnesses.base import DUMMY_KEY, PROGRAM, Harness, Launch, Package, Setting, UnknownModel
from assay.harnesses.codex.report import LOGS, read_report
from assay.harnesses.install.npm import NpmPackage, npm_cpu
from assay.harnesses.parsing import events, lines_as
from assay.record.reports import Report
from assay.sandboxes.jobs import INBOX
from assay.sandboxes.relay import GATEWAY
from assay.study.cells import Cell
from assay.study.providers import SCRIPTED, Api

VARIABLES = {"OPENAI_API_KEY": DUMMY_KEY}
PRINT_CATALOGUE = ("debug", "models", "--bundled")
_PROVIDER_NAMES = {"openai": "OpenAI", SCRIPTED: "OpenAI", "azure": "Azure"}
"""Codex has the provider compact a full context only if it goes by one of these names."""
_INSTRUCTIONS = "instructions.md"
_BYTES_PER_TOKEN = 4  # as Codex counts them
_ARGUMENT_BYTES = 100_000


class _Item(Struct):
    aggregated_output: str = ""
    message: str = ""


class _Event(Struct):
    type: str
    item: _Item | None = None


class _Model(Struct):
    slug: str


class _Catalogue(Struct):
    models: list[_Model]


class Codex(Harness):
    apis = ("openai",)
    efforts = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
    settings = frozenset(
        {"model", "effort", "version"}
        | {"system_prompt", "append_system_prompt", "tool_output_chars", "mcp_servers"}
    )
    cache_rates = ("cache_read",)
    version = "0.177.4"
    logs = LOGS
    catalogue_command = (f"{PROGRAM}/bin/codex", *PRINT_CATALOGUE)

    def package(self, version: str, platform: str) -> Package:
        # The whole folder: without the helpers beside it, Codex exits with 0 having done nothing.
        inner = f"vendor/{platform.removesuffix('-musl')}-unknown-linux-musl"
        return NpmPackage(f"@openai/codex@{version}-linux-{npm_cpu(platform)}", inner, "bin/codex")

    def objection(self, cell: Cell, api: Api | None) -> tuple[str, str] | None:
        if len(_toml(cell.append_system_prompt or "").encode()) > _ARGUMENT_BYTES:
            return "append_system_prompt", f"{cell.harness} takes {_ARGUMENT_BYTES} bytes at most."
        return None

    def client(self, cell: Cell, api: Api | None, vendor: str | None) -> str | None:
        return _PROVIDER_NAMES.get("openai" if cell.login else vendor or "")

    def unknown_model(self, cell: Cell, catalogue: bytes) -> UnknownModel | None:
        """Check the cell's model against the catalogue that is built into Codex."""
        try:
            known = [model.slug for model in msgspec.json.decode(catalogue, type=_Catalogue).models]
        except msgspec.DecodeError:  # This version is too old to print its catalogue.
            return None
        # Codex matches the start of a name, with or without a maker's prefix such as `openai/`.
        maker, slash, name = cell.model_name.rpartition("/")
        if name.startswith(tuple(known)):
            return None
        return UnknownModel(
            "a generic prompt, fewer tools and a guessed context window",
            tuple(maker + slash + slug for slug in known if slug.startswith(f"{name}-")),
        )

    def launch(self, setting: Setting) -> Launch:
        cell = setting.cell
        argv = (
            f"{PROGRAM}/bin/codex",
            "exec",
            "--json",
            "--skip-git-repo-check",
            "--dangerously-bypass-approvals-and-sandbox",
            f"--model={cell.model_name}",
            *(f"--config={override}" for override in overrides(setting)),
            "-",
        )
        return Launch(argv, dict(VARIABLES), instructions(cell))

    def failed(self, stdout: bytes) -> bool:
        completed = any(event.get("type") == "turn.completed" for event in events(stdout))
        return not completed or bool(self.setup_fault(stdout))

    def setup_fault(self, stdout: bytes) -> str | None:
        for event in lines_as(_Event, stdout):
            if event.type == "turn.started":
                break
            if event.item and event.item.message.startswith("Code Mode is unavailable"):
                return event.item.message
        return None

    def report(self, stdout: bytes, logs: dict[str, bytes]) -> Report:
        done = [each.item for each in lines_as(_Event, stdout) if each.type == "item.completed"]
        return read_report(logs, [item.aggregated_output for item in done if item])


def overrides(setting: Setting) -> list[str]:
    """Return Codex's settings as `name=value`. They override any config.toml that the cell adds."""
    cell = setting.cell
    config: dict[str, object] = {
        # The built-in provider would try a WebSocket first.
        "model_provider": "assay",
        "model_providers.assay.name": setting.client or "assay",
        "model_providers.assay.base_url": f"{GATEWAY}/v1",
        "model_providers.assay.env_key": "OPENAI_API_KEY",
        "model_providers.assay.wire_api": "responses",
        # It takes no notice of the gateway's pings, and would buy a long think twice.
        "model_providers.assay.stream_idle_timeout_ms": 86_400_000,
        "web_search": "disabled",
        "check_for_update_on_startup": False,
        "analytics.enabled": False,
        "feedback.enabled": False,
        "model_reasoning_effort": cell.effort,
        "model_instructions_file": cell.system_prompt and f"{INBOX}/{_INSTRUCTIONS}",
        "developer_instructions": cell.append_system_prompt,
        "tool_output_token_limit": cell.tool_output_chars
        and cell.tool_output_chars // _BYTES_PER_TOKEN,
    }
    for name, server in cell.mcp_servers.items():
        fields = {
            "command": server.command[0],
            "args": server.command[1:],
            "env_vars": list(cell.env),
            "required": True,  # or it would go on without a server that fails to start
        } | {f"env.{variable}": value for variable, value in server.env.items()}
        config |= {f"mcp_servers.{name}.{field}": value for field, value in fields.items()}
    lines = [f"{name}={_toml(value)}" for name, value in config.items() if value is not None]
    if any(path.startswith(".codex/") for path in cell.add_files):
        # Or it would not read them. As a table, since it splits a name at every dot.
        lines.append(f'projects={{{_toml(setting.workdir)}={{trust_level="trusted"}}}}')
    return lines


def instructions(cell: Cell) -> dict[str, bytes]:
    """Return the file of the cell's system prompt, if it has one, for a launch."""
    return {_INSTRUCTIONS: cell.system_prompt.encode()} if cell.system_prompt else {}


def _toml(value: object) -> str:
    """Write any value but a table as TOML, which has no surrogate pairs and no bare DEL."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
