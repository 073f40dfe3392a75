"""xAI's Grok Build CLI, from the npm package that its maker publishes. It is a static program.

- On an `openai` provider it speaks Responses to `grok-...` models, to OpenAI's reasoning models
  and to the provider named `openai`; otherwise Chat Completions. It also speaks Anthropic's API.
- It takes the context window of a model that it does not know to be 200,000 tokens.
- It reads `AGENTS.md`, `CLAUDE.md` and skills. Assay's settings override a `.grok/config.toml`.
- The prompt is wrapped in `<user_query>`, as usual, but is never cut short or run as a command.
  If it has `@PATH` and that file exists, grok attaches the file after it; there is no switch.
- It makes one small call to each subagent's model to name its session. That cannot be
  turned off; the gateway counts it, and its own report does not. Nor does that count compaction.
- `tools` are of run_terminal_command, read_file, search_replace, write, list_dir, grep and
  todo_write. With `mcp_servers`, search_tool and use_tool, which lead to them, are offered too.
- `tool_output_chars` counts bytes, and keeps the start and the end.
- Its report counts one-hour cache writes as five-minute ones, and on OpenAI's APIs counts all
  writes as uncached input. It has dollars only if the provider states them, as xAI does.
- On Chat Completions it hands back `reasoning_content` but no signed reasoning, and has no setting
  for that. So it cannot run a model that needs its signatures there, such as Gemini 3.
"""

import json
from types import MappingProxyType
from typing import Any

from assay.harnesses.base import DUMMY_KEY, PROGRAM, PROMPT, Harness, Launch, Setting
from assay.harnesses.grok.report import LOGS, read_report
from assay.harnesses.install.npm import NpmPackage, npm_cpu
from assay.harnesses.launching import mcp_script_path, mcp_scripts, takes_responses
from assay.harnesses.parsing import events
from assay.record.reports import Report
from assay.sandboxes.jobs import HOME, INBOX
from assay.sandboxes.relay import GATEWAY
from assay.study.cells import Cell
from assay.study.providers import Api
from assay.study.yaml.file import suggest

_QUERY = f"{HOME}/.grok/query.md"
# Requirements override a config.toml that the cell adds, and leave the rest of it in force.
_PREPARE = f"""set -e
mkdir -p {HOME}/.grok
cp {INBOX}/grok.toml {HOME}/.grok/requirements.toml
{{ echo '<user_query>'; cat {PROMPT}; printf '\\n</user_query>'; }} > {_QUERY}
exec "$@" """
_OFF = (
    *("TELEMETRY_ENABLED", "TELEMETRY_TRACE_UPLOAD", "ERROR_REPORTING", "FEEDBACK_ENABLED"),
    *("BACKEND_SEARCH", "WEB_FETCH", "IMAGE_GEN", "IMAGE_EDIT", "VIDEO_GEN"),
    *("TITLE_REFRESH", "TURN_SUMMARY", "SESSION_RECAP", "PROMPT_SUGGESTIONS"),
    *("MANAGED_CONFIG", "MANAGED_MCPS_ENABLED", "FOLDER_TRUST"),
)
# By the name that the model sees. Given one id that it does not know, it offers every tool.
_TOOL_IDS = {"run_terminal_command": "run_terminal_cmd"} | {
    name: name
    for name in ("read_file", "search_replace", "write", "list_dir", "grep", "todo_write")
}
_NO_MODEL = "assay-none"
_MAX_ARGUMENT_BYTES = 130_000  # Linux's limit, less room for the option's name


class Grok(Harness):
    apis = ("openai", "anthropic")
    efforts = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
    settings = frozenset(
        {"model", "effort", "version", "temperature", "top_p", "max_turns", "tools"}
        | {"system_prompt", "append_system_prompt", "tool_output_chars", "mcp_servers"}
    )
    version = "1.0.41"
    logs = LOGS
    shell_tools = MappingProxyType(
        {"run_terminal_command": lambda command: {"command": command, "description": "Run it."}}
    )

    def package(self, version: str, platform: str) -> NpmPackage:
        spec = f"@xai-official/grok-linux-{npm_cpu(platform)}@{version}"
        return NpmPackage(spec, "bin", "grok", brotli=True)

    def objection(self, cell: Cell, api: Api | None) -> tuple[str, str] | None:
        for tool in cell.tools or ():
            if tool not in _TOOL_IDS:
                return "tools", f"grok cannot be limited to {tool!r}; {suggest(tool, _TOOL_IDS)}"
        if len(_prompts(cell).encode()) > _MAX_ARGUMENT_BYTES:
            name = "system_prompt" if cell.system_prompt else "append_system_prompt"
            return name, f"grok takes at most {_MAX_ARGUMENT_BYTES:,} bytes of system prompt."
        return None

    def launch(self, setting: Setting) -> Launch:
        cell = setting.cell
        options = {
            "model": cell.model_name,
            "effort": cell.effort,
            "max-turns": cell.max_turns,
            # With an override it ignores rules.
            "system-prompt-override" if cell.system_prompt else "rules": _prompts(cell),
        }
        if cell.tools:
            options["tools"] = ",".join(_TOOL_IDS[tool] for tool in cell.tools)
            options["disallowed-tools"] = None if cell.mcp_servers else "search_tool,use_tool"
        argv = (
            *("sh", "-c", _PREPARE, "sh"),
            *(f"{PROGRAM}/grok", f"--prompt-file={_QUERY}", "--verbatim", "--always-approve"),
            *("--output-format=streaming-json", "--disable-web-search", "--no-auto-update"),
            *(f"--{name}={value}" for name, value in options.items() if value),
        )
        env = {f"GROK_{name}": "0" for name in _OFF}
        env |= {"ASSAY_GATEWAY": GATEWAY, "XAI_API_KEY": DUMMY_KEY}
        tables = _config(cell, setting.api).items()
        config = "".join(f"{name} = {_toml(table)}\n" for name, table in tables)
        return Launch(argv, env, {"grok.toml": config.encode()} | mcp_scripts(cell))

    def failed(self, stdout: bytes) -> bool:
        ends = [event for event in events(stdout) if event.get("type") == "end"]
        return not ends or ends[-1].get("stopReason") == "cancelled"

    def used_all_turns(self, stdout: bytes) -> bool:
        return any(event.get("type") == "max_turns_reached" for event in events(stdout))

    def report(self, stdout: bytes, logs: dict[str, bytes]) -> Report:
        return read_report(stdout, logs)


def _prompts(cell: Cell) -> str:
    return "\n\n".join(filter(None, (cell.system_prompt, cell.append_system_prompt)))


def _backend(cell: Cell, api: Api | None) -> str:
    """Return grok's name for the API in which it should call the model."""
    if api == "anthropic":
        return "messages"
    if api == "openai" and (takes_responses(cell) or cell.model_name.startswith("grok-")):
        return "responses"
    return "chat_completions"


def _config(cell: Cell, api: Api | None) -> dict[str, Any]:
    route: dict[str, Any] = {
        "base_url": "${ASSAY_GATEWAY}/v1",
        "api_key": DUMMY_KEY,
        "api_backend": _backend(cell, api),
        # The gateway may hold a call while it retries or queues, and has its own limits.
        "inference_idle_timeout_secs": 86_400,
    }
    models: dict[str, dict[str, Any]] = {
        name: route | {"model": name} for name in (cell.model_name, *cell.other_models)
    }
    own = models[cell.model_name]
    own |= {"temperature": cell.temperature, "top_p": cell.top_p}
    if cell.effort:  # it sends only an effort that the model is listed as having
        own["supports_reasoning_effort"] = True
        own["reasoning_efforts"] = [{"value": cell.effort, "label": cell.effort}]
    # It has no switch for the call that names its session, but does without if that cannot start.
    models[_NO_MODEL] = route | {"model": _NO_MODEL, "base_url": "none://none", "hidden": True}
    return {
        "features": {"remote_fetch": False},
        "model": models,
        "models": {
            "default": cell.model_name,
            "image_description": cell.model_name,
            "session_summary": _NO_MODEL,
        },
        "toolset": {"bash": {"output_byte_limit": cell.tool_output_chars}},
        "mcp_servers": {
            name: {"command": "sh", "args": [mcp_script_path(name)]} for name in cell.mcp_servers
        },
    }


def _toml(value: object) -> str:
    """Write a value as TOML on one line. A table's keys whose value is None are left out."""
    if isinstance(value, dict):
        pairs = (f"{_toml(key)} = {_toml(each)}" for key, each in value.items() if each is not None)
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)
