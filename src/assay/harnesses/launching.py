"""Helpers that several harnesses use to launch their programs."""

import re
import shlex

from assay.sandboxes.jobs import INBOX
from assay.study.cells import Cell


def takes_responses(cell: Cell) -> bool:
    """Return whether a program that speaks both of OpenAI's APIs should use Responses.

    OpenAI's reasoning models need it, but most other servers have only Chat Completions.
    """
    return cell.provider == "openai" or bool(re.match(r"gpt-[5-9]|o\d", cell.model_name))


def mcp_script_path(server: str) -> str:
    """Return the path in the sandbox of the script that starts an MCP server, for `sh` to run."""
    return f"{INBOX}/{_name(server)}"


def mcp_scripts(cell: Cell) -> dict[str, bytes]:
    """Return a script that starts each of the cell's MCP servers, as files for a launch.

    These are for programs that would expand the variables in a command in their configuration.
    """
    scripts = {}
    for name, server in cell.mcp_servers.items():
        exports = "".join(f"export {key}={shlex.quote(text)}\n" for key, text in server.env.items())
        scripts[_name(name)] = f"{exports}exec {shlex.join(server.command)}\n".encode()
    return scripts


def _name(server: str) -> str:
    return f"mcp-{server}.sh"
