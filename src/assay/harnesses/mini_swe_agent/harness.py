"""mini-swe-agent, with the prompts and settings of its own `mini.yaml`, through litellm.

It takes models of any API. It uses Responses for the provider `openai` and for GPT-5 and the
o-series, and Chat Completions for others of `api: openai`. An Anthropic model that litellm does not
know may write only 4,096 tokens a turn.

It has one tool, `bash`, and reads neither AGENTS.md nor skills. A command stops after 30 s.
Three answers in a row with no valid tool call end the run, as an `agent_error`. Its own limit of
$3 is off: the cell's `run_usd` is the limit. The cost that it reports is litellm's, which can leave
out cache writes.

- `max_turns`: its `step_limit`. There is none by default.
- `tool_output_chars`: 10,000 by default, half from the start and half from the end.
- `effort`, `temperature`, `top_p`: if litellm holds that the model does not take one, the study
  stops before the cell's first call.
"""

from pathlib import Path
from typing import Any

from assay.costs.usage import read_usage
from assay.harnesses.base import Launch, Setting
from assay.harnesses.driven import GATEWAY_VARIABLE, KEEPS_REASONING, DrivenHarness, inclusive_usage
from assay.harnesses.install.pypi import PypiPackage, launch_driver
from assay.record.entries import Usage
from assay.study.cells import Cell
from assay.study.providers import Api

_LITELLM = "litellm==1.99.4"  # with 1.115.1, mini crashes after its first paid call
# For its benchmark runner, its trajectory browser and AWS. They would treble its size.
_LEFT_OUT = ("datasets", "textual", "boto3")


class MiniSweAgent(DrivenHarness):
    apis = ("anthropic", "openai", "gemini")
    settings = frozenset(
        {"model", "version", "effort", "temperature", "top_p", "max_turns"}
        | {"system_prompt", "append_system_prompt", "tool_output_chars"}
    )
    version = "2.4.6"
    closing_commands = ("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT",)

    def package(self, version: str, platform: str) -> PypiPackage:
        imports = ("minisweagent.agents.default", "openai", "tiktoken", "tokenizers")
        return PypiPackage("mini-swe-agent", version, platform, imports, (_LITELLM,), _LEFT_OUT)

    def objection(self, cell: Cell, api: Api | None) -> tuple[str, str] | None:
        if cell.tool_output_chars == 1:
            return "tool_output_chars", "it shows a start and an end, so it needs at least 2."
        return super().objection(cell, api)

    def client(self, cell: Cell, api: Api | None, vendor: str | None) -> str | None:
        on_chat = vendor == "openrouter" and self.dialect(cell, api) == "chat"
        return KEEPS_REASONING if on_chat else None

    def launch(self, setting: Setting) -> Launch:
        driver = Path(__file__).with_name("driver.py")
        options = self.options(setting) | {"provider": setting.cell.provider}
        return launch_driver(driver, options, GATEWAY_VARIABLE)

    def usage_of(self, raw: dict[str, Any]) -> Usage | None:
        """Convert litellm's usage. Its input includes the cache, even beside Anthropic's names."""
        if "input_tokens" in raw:
            return read_usage("responses", raw)
        details = raw.get("prompt_tokens_details") or {}
        lifetimes = details.get("cache_creation_token_details") or {}
        return inclusive_usage(
            raw["prompt_tokens"],
            details.get("cached_tokens") or 0,
            details.get("cache_creation_tokens") or details.get("cache_write_tokens") or 0,
            lifetimes.get("ephemeral_1h_input_tokens") or 0,
            raw["completion_tokens"],
        )
