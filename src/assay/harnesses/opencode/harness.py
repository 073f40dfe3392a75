"""opencode, on any of the three APIs.

- On an `openai` provider it speaks Responses if the provider is named `openai` or the model is
  one of OpenAI's reasoning models (`gpt-5...`, `o3`), and otherwise Chat Completions.
- On OpenRouter, xAI and DeepSeek it uses the client that it has for that vendor.
- Its catalogue of models is the one built into the version. It runs a model that is not there,
  but knows neither its price nor its context window, and so compacts only after an overflow.
- It reads `AGENTS.md`, or else `CLAUDE.md`, and skills. Plugins and language servers, which it
  would download, are off. Its search tools get the ripgrep that it would download.
- It adds a `$schema` line to a workspace's `opencode.json` that has none.
- `tools` are of bash, read, glob, grep, skill, task, todowrite, `SERVER_TOOL` for MCP, and the
  editors: apply_patch for GPT-5 and later, and otherwise edit and write, which go together.
- `system_prompt` leaves in place what it adds about the folder, instruction files and skills.
- `tool_output_chars` counts bytes, keeps the end, and caps every tool.
- `temperature` and `top_p` are refused where it would drop them: on Responses, and on Anthropic's
  API unless the cell sets just one, and no effort, for Claude 4.6 or older.
- `max_turns` is refused: at its own limit it asks the model to stop, but still runs its tools.
- Its report counts subagents. It counts and prices one-hour cache writes as five-minute ones.
- It stops reading when a command exits, so on a busy machine it can lose the end of a long output.
  The trace then has what it read, as the model did.
"""

import json
import re
from typing import Any

from assay.harnesses.base import DUMMY_KEY, PROGRAM, Harness, Launch, Setting
from assay.harnesses.install.npm import NpmBundle, NpmPackage, npm_cpu, ripgrep
from assay.harnesses.launching import mcp_script_path, mcp_scripts, takes_responses
from assay.harnesses.opencode.report import LOGS, read_report
from assay.harnesses.parsing import events
from assay.record.reports import Report
from assay.sandboxes.jobs import INBOX
from assay.sandboxes.relay import GATEWAY
from assay.study.cells import Cell
from assay.study.providers import Api
from assay.study.yaml.file import suggest

_OPENCODE = f"{PROGRAM}/opencode/opencode"
# ripgrep goes where it would put its download; the agent's shell does not look there.
# It exits with 1 after any error, even an overflow that it recovered from, so `failed` decides.
_RUN = f"""bin=${{XDG_CACHE_HOME:-$HOME/.cache}}/opencode/bin
mkdir -p "$bin" && ln -sf {PROGRAM}/ripgrep/rg "$bin" && "$@"
exit $(($? == 1 ? 0 : $?))"""
_TOOLS = ("bash", "read", "glob", "grep", "skill", "task", "todowrite")
_TAKES_SAMPLING = re.compile(r"claude-(haiku|sonnet|opus)-4-[156]\b")
_PROGRESS = ("step_start", "step_finish", "error")
_OWN_CLIENTS = ("openrouter", "xai", "deepseek")
_CHAT = "@ai-sdk/openai-compatible"


class OpenCode(Harness):
    apis = ("anthropic", "openai", "gemini")
    efforts = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
    settings = frozenset(
        {"model", "effort", "version", "temperature", "top_p", "tools", "mcp_servers"}
        | {"system_prompt", "append_system_prompt", "tool_output_chars"}
    )
    version = "1.19.5"
    scratch = tuple(
        f".opencode/{name}"
        for name in (".gitignore", "package.json", "package-lock.json", "node_modules")
    )
    logs = LOGS

    def package(self, version: str, platform: str) -> NpmBundle:
        build = npm_cpu(platform)
        if build == "x64":  # The usual x64 build needs AVX2, which emulators lack.
            build += "-baseline"
        if platform.endswith("-musl"):
            build += "-musl"
        program = NpmPackage(f"opencode-linux-{build}@{version}", "bin", "opencode")
        parts = {"opencode": program, "ripgrep": ripgrep(platform)}
        return NpmBundle(parts, (_OPENCODE, "--version"))

    def objection(self, cell: Cell, api: Api | None) -> tuple[str, str] | None:
        return _sampling_objection(cell, api) or _tools_objection(cell)

    def client(self, cell: Cell, api: Api | None, vendor: str | None) -> str | None:
        own = api == "openai" and vendor in _OWN_CLIENTS and not takes_responses(cell)
        return vendor if own else None

    def launch(self, setting: Setting) -> Launch:
        cell = setting.cell
        argv = (
            *("sh", "-c", _RUN, "sh"),
            *(_OPENCODE, "run", "--pure", "--auto", "--format=json"),
            "--title=task",  # or it asks a second model for one
            *([f"--variant={cell.effort}"] if cell.effort else []),
        )
        env = {
            "OPENCODE_CONFIG_CONTENT": json.dumps(_config(cell, setting.api, setting.client)),
            **{
                f"OPENCODE_DISABLE_{part}": "1"
                for part in ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
            },
        }
        prompts = {"system.md": cell.system_prompt, "appended.md": cell.append_system_prompt}
        files = {name: text.encode() for name, text in prompts.items() if text}
        return Launch(argv, env, files | mcp_scripts(cell))

    def failed(self, stdout: bytes) -> bool:
        progress = [event for event in events(stdout) if event.get("type") in _PROGRESS]
        last = progress[-1].get("part") if progress else None
        return not isinstance(last, dict) or last.get("reason") in (None, "tool-calls")

    def report(self, stdout: bytes, logs: dict[str, bytes]) -> Report:
        return read_report(stdout, logs)


def _config(cell: Cell, api: Api | None, client: str | None) -> dict[str, Any]:
    name, provider = _provider(cell, api, client)
    sampling = {"temperature": cell.temperature, "top_p": cell.top_p}
    sampling = {key: value for key, value in sampling.items() if value is not None}
    agents: dict[str, Any] = dict.fromkeys(("build", "general", "explore"), sampling)
    if cell.system_prompt:
        agents["build"] = sampling | {"prompt": f"{{file:{INBOX}/system.md}}"}
    config = {
        "provider": {name: provider},
        "enabled_providers": [name],
        "model": f"{name}/{cell.model_name}",
        "small_model": f"{name}/{cell.model_name}",
        "snapshot": False,  # copies of the workspace, for a person to undo steps
        "agent": agents,
        "permission": _permissions(cell.tools),
        "instructions": [f"{INBOX}/appended.md"] if cell.append_system_prompt else [],
        "mcp": {
            name: {"type": "local", "command": ["sh", mcp_script_path(name)]}
            for name in cell.mcp_servers
        },
    }
    if chars := cell.tool_output_chars:
        config["tool_output"] = {"max_bytes": chars, "max_lines": chars}
    return config


def _provider(cell: Cell, api: Api | None, client: str | None) -> tuple[str, dict[str, Any]]:
    """Return the provider's name and settings.

    The name is that by which opencode's catalogue knows the models, if there is one.
    """
    effort: dict[str, Any] = {"reasoningEffort": cell.effort}
    # The gateway may hold a call while it retries or queues, and has its own limits.
    options = {"baseURL": f"{GATEWAY}/v1", "apiKey": DUMMY_KEY, "headerTimeout": False}
    provider: dict[str, Any] = {"options": options}
    if api == "anthropic":
        name, effort = "anthropic", {"effort": cell.effort}
    elif api == "gemini":
        name, effort = "google", {"thinkingConfig": {"thinkingLevel": cell.effort}}
        options["baseURL"] = f"{GATEWAY}/v1beta"
    elif client == "openrouter":
        name, effort = client, {"reasoning": {"effort": cell.effort}}
        # So that it asks for the usage by which it compacts. The gateway hides any other usage.
        options["compatibility"] = "strict"
    elif client:
        name = client
    elif takes_responses(cell):
        name = "openai"
    else:
        name = cell.provider if cell.provider in ("deepseek", "openrouter") else "assay"
        provider["npm"] = _CHAT
    own: dict[str, Any] = {}
    if cell.effort:
        # A variant is ignored if the catalogue does not list it for the model.
        own["variants"] = {cell.effort: effort}
    if cell.temperature is not None:
        own["temperature"] = True
    provider["models"] = {other: {} for other in cell.other_models} | {cell.model_name: own}
    return name, provider


def _permissions(tools: tuple[str, ...] | None) -> dict[str, str]:
    """Return rules that offer only these tools.

    The last rule that matches wins, and a tool that is denied is not offered.
    """
    if tools is None:
        return {"webfetch": "deny", "websearch": "deny"}
    rules = ["edit" if tool in ("write", "apply_patch") else tool for tool in tools]
    return {"*": "deny"} | dict.fromkeys([*rules, "external_directory", "doom_loop"], "allow")


def _sampling_objection(cell: Cell, api: Api | None) -> tuple[str, str] | None:
    chosen = [name for name in ("temperature", "top_p") if name in cell.chosen()]
    if not chosen or api == "gemini":
        return None
    if api != "anthropic":
        dropped = takes_responses(cell) and not cell.model_name.startswith("gpt-4")
    else:
        dropped = bool(chosen[1:] or cell.effort or not _TAKES_SAMPLING.search(cell.model_name))
    if not dropped:
        return None
    when = (
        ": it sends only one of temperature and top_p, with no effort, to Claude 4.6 or older"
        if api == "anthropic"
        else ""
    )
    return chosen[-1], f"opencode would not send this to {cell.model_name}{when}."


def _tools_objection(cell: Cell) -> tuple[str, str] | None:
    patches = "gpt-" in cell.model_name and not re.search("oss|gpt-4", cell.model_name)
    editors = {"apply_patch"} if patches else {"edit", "write"}
    known, servers = [*_TOOLS, *sorted(editors)], tuple(f"{name}_" for name in cell.mcp_servers)
    for tool in cell.tools or ():
        if tool not in known and not tool.startswith(servers):
            return "tools", f"opencode has no {tool!r} for this model; {suggest(tool, known)}"
    if editors & set(cell.tools or ()) not in (set(), editors):
        return "tools", "opencode offers edit and write together; list both or neither."
    return None
