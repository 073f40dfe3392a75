"""The base of the harnesses whose agent is run by a driver script of Assay's, on any API.

The driver reads `DrivenHarness.options` from a JSON file. It appends a line to LOG for each model
call, `{"usage", "cost_usd"}`, and for each tool call, `{"tool_output"}`. Its last line of output is
`{"ended"}`.
"""

from abc import abstractmethod
from contextlib import suppress
from decimal import Decimal
from typing import Any

from assay.costs.usage import read_usage, total_usage
from assay.harnesses.base import DUMMY_KEY, Harness, Setting
from assay.harnesses.launching import takes_responses
from assay.harnesses.parsing import Dollars, events, records_as
from assay.record.entries import Usage
from assay.record.reports import Report, ToolOutput
from assay.sandboxes.relay import GATEWAY
from assay.study.cells import Cell
from assay.study.providers import Api

LOG = ".assay-agent.jsonl"
GATEWAY_VARIABLE = {"ASSAY_GATEWAY": GATEWAY}
"""The address is not an option, since the relay fills it in only in variables and arguments."""
KEPT_CHARS = 4_000_000
"""Only the length of a longer tool output is kept, so that the log stays small enough to read."""

KEEPS_REASONING = "chat with reasoning"
"""The client that hands a model's reasoning back on Chat Completions, where a library drops it."""

_EFFORTS = {
    "anthropic": ("low", "medium", "high", "xhigh", "max"),
    "gemini": ("minimal", "low", "medium", "high"),
}
_PASSED_ON = (
    "effort",
    "max_turns",
    "tools",
    "system_prompt",
    "append_system_prompt",
    "tool_output_chars",
    "mcp_servers",
)


class DrivenHarness(Harness):
    """A harness whose driver follows this module's protocol."""

    efforts: tuple[str, ...] = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
    logs = (LOG,)

    @abstractmethod
    def usage_of(self, raw: dict[str, Any]) -> Usage | None:
        """Convert one call's usage from the program's own form."""

    def dialect(self, cell: Cell, api: Api | None) -> str:
        """Choose the dialect in which to call the model. A scripted model's follows its name."""
        name = cell.model_name
        if api is None:
            api = "anthropic" if "claude" in name else "gemini" if "gemini" in name else "openai"
        if api != "openai":
            return api
        return "responses" if takes_responses(cell) else "chat"

    def objection(self, cell: Cell, api: Api | None) -> tuple[str, str] | None:
        efforts = _EFFORTS.get(api or "", self.efforts)
        if cell.effort and cell.effort not in efforts:
            return "effort", f"the {api} API takes only {', '.join(efforts)}."
        return None

    def options(self, setting: Setting) -> dict[str, object]:
        """Return the options that the driver reads."""
        cell = setting.cell
        sampling = {"temperature": cell.temperature, "top_p": cell.top_p}
        return {name: getattr(cell, name) for name in _PASSED_ON} | {
            "model": cell.model_name,
            "dialect": self.dialect(cell, setting.api),
            "keeps_reasoning": setting.client == KEEPS_REASONING,
            "sampling": {name: value for name, value in sampling.items() if value is not None},
            "key": DUMMY_KEY,
            "log": LOG,
            "kept_chars": KEPT_CHARS,
        }

    def failed(self, stdout: bytes) -> bool:
        return _how_it_ended(stdout) != "finished"

    def used_all_turns(self, stdout: bytes) -> bool:
        return _how_it_ended(stdout) == "max_turns"

    def report(self, stdout: bytes, logs: dict[str, bytes]) -> Report:
        lines = list(events(logs.get(LOG, b"")))
        outputs = records_as(ToolOutput, (line.get("tool_output") for line in lines))
        calls = [line for line in lines if "usage" in line]
        return Report(self._total_usage(calls), _total_cost(calls), tuple(outputs))

    def _total_usage(self, calls: list[dict[str, Any]]) -> Usage | None:
        with suppress(KeyError, TypeError, AttributeError):
            known = [usage for call in calls if (usage := self.usage_of(call["usage"]))]
            if calls and len(known) == len(calls):
                return total_usage(known)
        return None


def inclusive_usage(total: int, read: int, written: int, hourly: int, output: int) -> Usage | None:
    """Convert counts in which the input `total` includes the tokens `read` and `written`.

    Of those written to the cache, `hourly` are kept for an hour.
    """
    exclusive = {
        "input_tokens": total - read - written,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
        "cache_creation": {"ephemeral_1h_input_tokens": hourly},
        "output_tokens": output,
    }
    return read_usage("anthropic", exclusive)


def _total_cost(calls: list[dict[str, Any]]) -> Decimal | None:
    """Sum the calls' costs, or return None if one is unknown. A program may give 0 for that."""
    reported = records_as(Dollars, (call.get("cost_usd") for call in calls))
    costs = list(filter(None, reported))
    return Decimal(f"{sum(costs):.10f}") if calls and len(costs) == len(calls) else None


def _how_it_ended(stdout: bytes) -> object:
    """Return the value of `ended` on the driver's last line."""
    return next(events(stdout.rstrip().rpartition(b"\n")[2]), {}).get("ended")
