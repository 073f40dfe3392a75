"""The built-in agent: a model, one shell tool and a loop.

It speaks Anthropic's Messages, and OpenAI's Responses and Chat Completions. It asks for no caching.
A turn may write 8,192 tokens. It reads neither AGENTS.md nor skills, and its commands have no time
limit.

- `max_turns`: model calls. There is no limit by default.
- `tool_output_chars`: the end of the output, counted in bytes; 20,000 by default.
"""

from pathlib import Path
from typing import Any

import msgspec

from assay.costs.usage import read_usage
from assay.harnesses.base import Launch, Setting
from assay.harnesses.command import command_variables
from assay.harnesses.driven import DrivenHarness
from assay.harnesses.launching import takes_responses
from assay.record.entries import Usage
from assay.sandboxes.jobs import INBOX
from assay.study.cells import Cell
from assay.study.providers import Api


class ShellLoop(DrivenHarness):
    needs_sandbox = False
    settings = frozenset(
        {"model", "temperature", "top_p", "max_turns"}
        | {"system_prompt", "append_system_prompt", "tool_output_chars"}
    )

    def dialect(self, cell: Cell, api: Api | None) -> str:
        return "chat" if api == "openai" else "anthropic"

    def client(self, cell: Cell, api: Api | None, vendor: str | None) -> str | None:
        """Choose Responses where it is needed: from GPT-5.6 on, reasoning with tools takes it."""
        return "responses" if api == "openai" and takes_responses(cell) else None

    def launch(self, setting: Setting) -> Launch:
        options = self.options(setting) | ({"dialect": setting.client} if setting.client else {})
        files = {
            "agent.py": Path(__file__).with_name("driver.py").read_bytes(),
            "options.json": msgspec.json.encode(options),
        }
        argv = (*setting.python, *(f"{INBOX}/{name}" for name in files))
        return Launch(argv, command_variables(setting), files)

    def usage_of(self, raw: dict[str, Any]) -> Usage | None:
        if "prompt_tokens" in raw:
            return read_usage("chat", raw)
        return read_usage("responses" if "input_tokens_details" in raw else "anthropic", raw)
