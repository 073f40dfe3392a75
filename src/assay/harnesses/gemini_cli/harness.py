"""Google's Gemini CLI, on a Node of its own that the agent's shell does not see.

- The image needs bash, glibc 2.28 and libstdc++, so not Alpine. It needs no Node.
- Subagents and side calls use the cell's model, unless the one that they would use is in
  `other_models`. Three older models that it always swaps for newer ones are refused.
- It reads `GEMINI.md` and skills, but not `AGENTS.md`. A `.gemini/settings.json` in the workspace
  overrides Assay's settings, which are in `~/.gemini/settings.json`.
- The prompt is sent as written: it does not expand `@path` or run `/command`.
- `effort` is Gemini 3's thinking level. It and the sampling settings are the main agent's.
- `tools` are of run_shell_command, read_file, write_file, replace, list_directory, glob,
  grep_search, activate_skill and invoke_agent. Those of `mcp_servers` are added.
- `system_prompt` may use its placeholders, such as `${AgentSkills}`. `append_system_prompt` goes at
  the end of `~/.gemini/GEMINI.md`, which it puts last in the system prompt under a heading.
- `tool_output_chars` keeps the start and the end.
- Its report counts subagents, and side calls unless it was killed. It gives no dollars.
"""

import json
import re
from typing import Any

from assay.harnesses.base import DUMMY_KEY, PROMPT, Harness, Launch, Setting
from assay.harnesses.gemini_cli.report import LOGS, read_report
from assay.harnesses.install.node import node_command, with_node
from assay.harnesses.install.npm import NpmBundle, NpmPackage
from assay.harnesses.launching import mcp_script_path, mcp_scripts
from assay.harnesses.parsing import events
from assay.record.reports import Report
from assay.sandboxes.jobs import HOME, INBOX
from assay.sandboxes.relay import GATEWAY
from assay.study.cells import Cell
from assay.study.providers import Api
from assay.study.yaml.file import suggest

_SCRIPT = "bundle/gemini.js"
# In a prompt given directly, it replaces a word such as @dataclass with files of a like name.
# What a custom command's shell line prints is the one text that it sends as it is.
_PRINT_PROMPT = f"cat {PROMPT}"
_PREPARE = f"""set -e
mkdir -p {HOME}/.gemini/commands
cp {INBOX}/settings.json {HOME}/.gemini
echo 'prompt = "!{{{_PRINT_PROMPT}}}"' > {HOME}/.gemini/commands/assay-task.toml
if [ -f {INBOX}/appended.md ]; then cat {INBOX}/appended.md >> {HOME}/.gemini/GEMINI.md; fi
exec "$@" < /dev/null"""
_TOOLS = (
    *("run_shell_command", "read_file", "write_file", "replace", "list_directory", "glob"),
    *("grep_search", "activate_skill", "invoke_agent"),
)
_SWAPPED = {
    "gemini-3-flash": "gemini-3.8-flash",
    "gemini-3.5-flash": "gemini-3.8-flash",
    "gemini-3.1-flash-lite": "gemini-3.5-flash-lite",
}
# Every name by which it may choose a model for itself.
_MODEL_ALIASES = (
    *("auto", "pro", "flash", "flash-lite", *_SWAPPED, *_SWAPPED.values()),
    *("gemini-2.5-pro", "gemini-2.5-flash", "gemini-2.5-flash-lite"),
    *("gemini-3-pro-preview", "gemini-3-flash-preview", "gemini-3.1-flash-lite-preview"),
    *("gemini-3.1-pro-preview", "gemini-3.1-pro-preview-customtools"),
)
_DAY_MS = 86_400_000


class GeminiCli(Harness):
    apis = ("gemini",)
    efforts = ("minimal", "low", "medium", "high")
    settings = frozenset(
        {"model", "effort", "version", "temperature", "top_p", "max_turns", "tools"}
        | {"system_prompt", "append_system_prompt", "tool_output_chars", "mcp_servers"}
    )
    cache_rates = ("cache_read",)
    version = "0.72.0"
    logs = LOGS

    def package(self, version: str, platform: str) -> NpmBundle:
        return with_node(NpmPackage(f"@google/gemini-cli@{version}", ".", _SCRIPT), platform)

    def objection(self, cell: Cell, api: Api | None) -> tuple[str, str] | None:
        newer = _SWAPPED.get(cell.model_name)
        if newer and cell.version in (None, self.version):
            return "model", f"Gemini CLI {self.version} calls {newer} in place of this model."
        if cell.effort and cell.model_name.startswith("gemini-2"):
            return "effort", f"{cell.model_name} has no thinking levels."
        if "~/.gemini/settings.json" in cell.add_files:
            return "add_files", "Assay writes ~/.gemini/settings.json; add .gemini/settings.json."
        if mention := re.search(r"(?<!\S)@[./A-Za-z]\S*", cell.append_system_prompt or ""):
            return "append_system_prompt", f"Gemini CLI would import {mention[0]} as a file."
        for tool in cell.tools or ():
            if tool not in _TOOLS:
                return "tools", f"Gemini CLI cannot be limited to {tool!r}; {suggest(tool, _TOOLS)}"
        return None

    def launch(self, setting: Setting) -> Launch:
        cell = setting.cell
        argv = (
            *("sh", "-c", _PREPARE, "sh", *node_command(_SCRIPT)),
            *("--prompt=/assay-task", f"--model={cell.model_name}"),
            *("--approval-mode=yolo", "--output-format=stream-json"),
        )
        env = {
            "GOOGLE_GEMINI_BASE_URL": GATEWAY,
            "GEMINI_API_KEY": DUMMY_KEY,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",  # with a heap that ignores the sandbox's limit
        }
        files = {"settings.json": json.dumps(_settings(cell)).encode()} | mcp_scripts(cell)
        if cell.system_prompt:
            env["GEMINI_SYSTEM_MD"] = f"{INBOX}/system.md"
            files["system.md"] = cell.system_prompt.encode()
        if cell.append_system_prompt:
            files["appended.md"] = f"\n{cell.append_system_prompt}".encode()
        return Launch(argv, env, files)

    def failed(self, stdout: bytes) -> bool:
        return _result(stdout).get("status") != "success"

    def used_all_turns(self, stdout: bytes) -> bool:
        error = _result(stdout).get("error")
        return isinstance(error, dict) and error.get("type") == "FatalTurnLimitedError"

    def report(self, stdout: bytes, logs: dict[str, bytes]) -> Report:
        return read_report(stdout, logs)


def _result(stdout: bytes) -> dict[str, Any]:
    results = [event for event in events(stdout) if event.get("type") == "result"]
    return results[-1] if results else {}


def _settings(cell: Cell) -> dict[str, Any]:
    tools: dict[str, Any] = {"exclude": ["google_web_search", "web_fetch"]}
    if cell.tools:
        tools["core"] = [*cell.tools, *(f"mcp_{name}_*" for name in cell.mcp_servers)]
        if "run_shell_command" not in cell.tools:
            tools["allowed"] = [f"run_shell_command({_PRINT_PROMPT})"]
    if cell.tool_output_chars:
        tools["truncateToolOutputThreshold"] = cell.tool_output_chars
    return {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        # The gateway may hold a call while it retries or queues, and has its own limits.
        "model": {"maxSessionTurns": cell.max_turns or -1, "requestTimeoutMs": _DAY_MS},
        "experimental": {"dynamicModelConfiguration": True},  # or it ignores the resolutions
        "modelConfigs": _model_configs(cell),
        "tools": tools,
        "mcpServers": {
            name: {"command": "sh", "args": [mcp_script_path(name)]} for name in cell.mcp_servers
        },
    }


def _model_configs(cell: Cell) -> dict[str, Any]:
    chosen = {
        "temperature": cell.temperature,
        "topP": cell.top_p,
        "thinkingConfig": cell.effort and {"thinkingLevel": cell.effort.upper()},
    }
    config = {name: value for name, value in chosen.items() if value is not None}
    match = {"model": cell.model_name, "isChatModel": True}
    return {
        "customOverrides": [{"match": match, "modelConfig": {"generateContentConfig": config}}],
        "modelIdResolutions": {
            name: {
                "default": name if name in cell.other_models else cell.model_name,
                "contexts": [],
            }
            for name in (*_MODEL_ALIASES, cell.model_name)
        },
    }
