"""The Claude Agent SDK, which drives the Claude Code that it bundles.

Left to itself the SDK sends almost no system prompt. Here it is asked for Claude Code's, so that
a contrast with another harness is not a contrast between a prompt and none.
"""

from pathlib import Path

from assay.harnesses.base import Launch, Package, Setting
from assay.harnesses.claude.cli import WEB_TOOLS, ClaudeCode, mcp_servers, settings_json, variables
from assay.harnesses.install.pypi import PACKAGES, PypiPackage, launch_driver, python_running

_BUNDLED = f"{PACKAGES}/claude_agent_sdk/_bundled/claude"


class _SdkPackage(PypiPackage):
    @property
    def trial(self) -> tuple[str, ...]:
        """A command that also starts the bundled program, which needs the image's C library."""
        start = f"os.execl({_BUNDLED!r}, 'claude', '--version')"
        return python_running(f"import os, {', '.join(self.imports)}; {start}")


class ClaudeAgentSdk(ClaudeCode):
    version = "0.2.205"

    def package(self, version: str, platform: str) -> Package:
        return _SdkPackage("claude-agent-sdk", version, platform, ("claude_agent_sdk",))

    def launch(self, setting: Setting) -> Launch:
        cell, extra = setting.cell, setting.cell.append_system_prompt
        preset = {"type": "preset", "preset": "claude_code"} | ({"append": extra} if extra else {})
        own = cell.system_prompt and "\n\n".join(filter(None, (cell.system_prompt, extra)))
        options = {
            "model": cell.model_name,
            "effort": cell.effort,
            "system_prompt": own or preset,
            "setting_sources": ["user", "project", "local"],  # CLAUDE.md and skills among them
            "permission_mode": "bypassPermissions",
            "disallowed_tools": WEB_TOOLS,
            "tools": cell.tools,
            "max_turns": cell.max_turns,
            "settings": settings_json(cell),
            "mcp_servers": mcp_servers(cell),
            "max_buffer_size": 1 << 28,  # by default, one large image ends the run
        }
        chosen = {name: value for name, value in options.items() if value}
        driver = Path(__file__).with_name("sdk_driver.py")
        return launch_driver(driver, chosen, variables(cell))
