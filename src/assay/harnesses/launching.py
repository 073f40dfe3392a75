"""Starts MCP servers by script, for programs that expand variables in their configuration."""

import re
import shlex

from assay.sandboxes.jobs import INBOX
from assay.study.cells import Cell


def takes_responses(cell: Cell) -> bool:
    """OpenAI's reasoning models need Responses. Most other servers have only Chat Completions."""
    return cell.provider == "openai" or bool(re.match(r"gpt-[5-9]|o\d", cell.model_name))


def mcp_script_path(server: str) -> str:
    """For `sh` to run."""
    return f"{INBOX}/{_name(server)}"


def mcp_scripts(cell: Cell) -> dict[str, bytes]:
    """The files of a launch."""
    scripts = {}
    for name, server in cell.mcp_servers.items():
        exports = "".join(f"export {key}={shlex.quote(text)}\n" for key, text in server.env.items())
        scripts[_name(name)] = f"{exports}exec {shlex.join(server.command)}\n".encode()
    return scripts


def _name(server: str) -> str:
    return f"mcp-{server}.sh"
