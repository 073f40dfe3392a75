"""LangChain's deepagents: `create_deep_agent` on its local shell back end.

It takes models of any API. It uses Responses for the provider `openai` and for GPT-5 and the
o-series, and Chat Completions for others of `api: openai`. There the driver hands a model's
reasoning back to it, which LangChain's generic client does not. An Anthropic model that LangChain
does not know may write only 4,096 tokens a turn.

The library has no system prompt for most models, so Assay gives it one line that names the working
directory. File tools and commands see the same paths. Long results and summarised history go to
the agent's home, not the workspace. A command stops after 120 s, unless the model asks for more.

It reads these if they exist, as its makers' terminal agent does: `AGENTS.md`,
`.deepagents/AGENTS.md` and `~/.deepagents/agent/AGENTS.md`, and skills in `.agents/skills`,
`.deepagents/skills`, `~/.agents/skills` and `~/.deepagents/agent/skills`.

- `tools`: of ls, read_file, write_file, edit_file, delete, glob, grep, execute, task and
  write_todos (which only Codex models have), and SERVER_TOOL for an MCP tool. Subagents obey it.
- `max_turns`: the main agent's model calls. There is no limit by default.
- `tool_output_chars`: counted in bytes, 100,000 by default. Whatever it is, a result of over
  80,000 characters goes to a file, of which the model is shown a preview.
- `temperature`: GPT-5 models take one only with `effort: none`. If LangChain holds that another
  model takes no `temperature` or `top_p`, the study stops before the cell's first call.
"""

from pathlib import Path
from types import MappingProxyType
from typing import Any

from assay.harnesses.base import Launch, Setting
from assay.harnesses.driven import GATEWAY_VARIABLE, KEEPS_REASONING, DrivenHarness, inclusive_usage
from assay.harnesses.install.pypi import PypiPackage, launch_driver
from assay.record.entries import Usage
from assay.study.cells import Cell
from assay.study.providers import Api
from assay.study.yaml.file import suggest

_EXTRA_PACKAGES = (
    "langchain-anthropic",
    "langchain-openai",
    "langchain-google-genai",
    "langchain-mcp-adapters",
)
_FILE_TOOLS = ("ls", "read_file", "write_file", "edit_file", "delete", "glob", "grep")
_TOOLS = (*_FILE_TOOLS, "execute", "task", "write_todos")


class DeepAgents(DrivenHarness):
    apis = ("anthropic", "openai", "gemini")
    settings = frozenset(
        {"model", "version", "effort", "temperature", "top_p", "max_turns", "tools"}
        | {"system_prompt", "append_system_prompt", "tool_output_chars", "mcp_servers"}
    )
    version = "0.7.32"
    shell_tools = MappingProxyType({"execute": lambda command: {"command": command}})

    def package(self, version: str, platform: str) -> PypiPackage:
        imports = ("deepagents", "langchain_openai", "langchain_mcp_adapters.tools")
        return PypiPackage("deepagents", version, platform, imports, _EXTRA_PACKAGES)

    def objection(self, cell: Cell, api: Api | None) -> tuple[str, str] | None:
        served = tuple(f"{server}_" for server in cell.mcp_servers)
        for tool in cell.tools or ():
            if tool not in _TOOLS and not tool.startswith(served):
                return "tools", f"{tool!r} is not known; {suggest(tool, _TOOLS)}"
        name = cell.model_name.lower()
        reasons = name.startswith("gpt-5") and "chat" not in name and cell.effort != "none"
        if reasons and cell.temperature is not None:
            return "temperature", f"LangChain drops it for {name}, unless effort is none."
        return super().objection(cell, api)

    def client(self, cell: Cell, api: Api | None, vendor: str | None) -> str | None:
        return KEEPS_REASONING if api and self.dialect(cell, api) == "chat" else None

    def launch(self, setting: Setting) -> Launch:
        driver = Path(__file__).with_name("driver.py")
        return launch_driver(driver, self.options(setting), GATEWAY_VARIABLE)

    def usage_of(self, raw: dict[str, Any]) -> Usage | None:
        """Convert LangChain's usage, whose input includes the cache.

        Its cache writes may or may not be split by lifetime.
        """
        details = raw.get("input_token_details", {})
        hourly = details.get("ephemeral_1h_input_tokens", 0)
        split = details.get("ephemeral_5m_input_tokens", 0) + hourly
        read, written = details.get("cache_read", 0), split or details.get("cache_creation", 0)
        return inclusive_usage(raw["input_tokens"], read, written, hourly, raw["output_tokens"])
