"""The harness for Claude Code's command line.

- If it would lower the cell's `effort` for that model, the study pauses before any call.
- `temperature` and `top_p` go into every request. A model that rejects them pauses the study.
- A failed command's output is cut to `tool_output_chars`, or to 10,000 characters if that is less.
- Its report counts subagents, and after a kill the calls that ended. It has dollars only for a run
  that ended by itself, on models that Claude Code can price.
"""

import json
from typing import Any

from assay.harnesses.base import DUMMY_KEY, PROGRAM, PROMPT, Harness, Launch, Package, Setting
from assay.harnesses.claude.report import (
    LOGS,
    denied_every_tool,
    failed_mcp_servers,
    last_result,
    read_report,
)
from assay.harnesses.install.npm import NpmPackage, npm_cpu
from assay.record.reports import Report
from assay.sandboxes.jobs import INBOX
from assay.sandboxes.relay import GATEWAY
from assay.study.cells import Cell
from assay.study.providers import Api

WEB_TOOLS = ("WebSearch", "WebFetch")
TOOLS = (
    *("Agent", "Bash", "CronCreate", "CronDelete", "CronList", "Edit", "EnterWorktree"),
    *("ExitWorktree", "Glob", "Grep", "ListAgents", "Monitor", "NotebookEdit", "Read"),
    *("ReportFindings", "ScheduleWakeup", "SendMessage", "Skill", "TaskCreate", "TaskGet"),
    *("TaskList", "TaskStop", "TaskUpdate", "ToolSearch", "Workflow", "Write"),
)
"""The default version's tools. Claude Code passes over a name that it does not know."""
OUTPUT_CHARS = range(4000, 128_001)
"""The caps on a tool's output that Claude Code takes. It moves any other to the nearer end."""

# It would run a prompt such as "/help is broken" as one of its own commands.
_ESCAPE_SLASH = f"""IFS= read -r line < {PROMPT}
case $line in /*) {{ printf ' '; cat; }} | "$@" ;; *) exec "$@" ;; esac"""


class ClaudeCode(Harness):
    apis = ("anthropic",)
    efforts = ("low", "medium", "high", "xhigh", "max")
    settings = frozenset(
        {"model", "effort", "version", "temperature", "top_p", "max_turns", "tools"}
        | {"system_prompt", "append_system_prompt", "tool_output_chars", "mcp_servers"}
    )
    cache_rates = ("cache_read", "cache_write")
    version = "2.1.358"
    scratch = (".claude/worktrees", ".claude/scheduled_tasks.json", ".claude/scheduled_tasks.lock")
    logs = LOGS

    def package(self, version: str, platform: str) -> Package:
        build = npm_cpu(platform)
        if platform.endswith("-musl"):
            build += "-musl"
        return NpmPackage(f"@anthropic-ai/claude-code-linux-{build}@{version}", ".", "claude")

    def objection(self, cell: Cell, api: Api | None) -> tuple[str, str] | None:
        usual = cell.version in (None, self.version)
        for tool in cell.tools or ():
            if tool in WEB_TOOLS:
                return "tools", f"{tool} needs the internet, which no agent has; remove it."
            if tool.startswith("mcp__"):
                return "tools", f"{tool} is offered with the rest of its server; remove it."
            if usual and tool not in TOOLS:
                return "tools", f"{cell.harness} has no tool {tool}; use {', '.join(TOOLS)}."
        if cell.tool_output_chars and cell.tool_output_chars not in OUTPUT_CHARS:
            span = f"{OUTPUT_CHARS[0]} to {OUTPUT_CHARS[-1]}"
            return "tool_output_chars", f"{cell.harness} takes only a cap from {span}."
        return None

    def launch(self, setting: Setting) -> Launch:
        cell = setting.cell
        servers = mcp_servers(cell)
        texts = {
            "system-prompt-file": cell.system_prompt,
            "append-system-prompt-file": cell.append_system_prompt,
            "settings": settings_json(cell),
            "mcp-config": json.dumps({"mcpServers": servers}) if servers else None,
        }
        files = {flag: text.encode() for flag, text in texts.items() if text}
        argv = (
            *("sh", "-c", _ESCAPE_SLASH, "sh"),
            f"{PROGRAM}/claude",
            "--print",
            "--output-format=stream-json",
            "--verbose",
            f"--model={cell.model_name}",
            *([f"--effort={cell.effort}"] if cell.effort else []),
            "--dangerously-skip-permissions",
            f"--disallowedTools={','.join(WEB_TOOLS)}",
            *([f"--max-turns={cell.max_turns}"] if cell.max_turns else []),
            *([f"--tools={','.join(cell.tools)}"] if cell.tools else []),
            *(f"--{flag}={INBOX}/{flag}" for flag in files),
        )
        return Launch(argv, variables(cell), files)

    def failed(self, stdout: bytes) -> bool:
        result = last_result(stdout)
        return not result or result.is_error or denied_every_tool(stdout, result)

    def setup_fault(self, stdout: bytes) -> str | None:
        dead = failed_mcp_servers(stdout)
        return f"The MCP server {dead[0]} did not start." if dead else None

    def used_all_turns(self, stdout: bytes) -> bool:
        result = last_result(stdout)
        return result is not None and result.subtype == "error_max_turns"

    def report(self, stdout: bytes, logs: dict[str, bytes]) -> Report:
        return read_report(stdout, logs)


def variables(cell: Cell) -> dict[str, str]:
    """Return the variables that point Claude Code at the gateway and at the cell's models."""
    env = {
        "ANTHROPIC_BASE_URL": GATEWAY,
        "ANTHROPIC_API_KEY": DUMMY_KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_NO_MODEL_FALLBACK": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
        "IS_SANDBOX": "1",  # without it, root may not skip permissions
    }
    # Subagents and side calls ask for a family, which must be a model that the cell may call.
    for family in ("haiku", "sonnet", "opus", "fable"):
        members = (name for name in (cell.model_name, *cell.other_models) if family in name)
        env[f"ANTHROPIC_DEFAULT_{family.upper()}_MODEL"] = next(members, cell.model_name)
    if not cell.other_models:
        env["CLAUDE_CODE_SUBAGENT_MODEL"] = cell.model_name
    sampling = {"temperature": cell.temperature, "top_p": cell.top_p}
    if chosen := {name: value for name, value in sampling.items() if value is not None}:
        env["CLAUDE_CODE_EXTRA_BODY"] = json.dumps(chosen)
    return env


def settings_json(cell: Cell) -> str | None:
    """Return the text of Claude Code's settings file, or None if the cell needs none."""
    chars = cell.tool_output_chars
    return json.dumps({"bashOutputMaxChars": chars}) if chars else None


def mcp_servers(cell: Cell) -> dict[str, dict[str, Any]]:
    """Return the cell's MCP servers in Claude Code's form."""
    return {
        name: {"command": server.command[0], "args": server.command[1:], "env": server.env}
        for name, server in cell.mcp_servers.items()
    }
