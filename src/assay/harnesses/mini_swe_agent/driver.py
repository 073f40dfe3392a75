"""Runs mini-swe-agent in the sandbox. `harnesses/driven.py` says what it reads and writes."""

# mypy: disable-error-code="import-not-found, misc"
# ruff: noqa: E402 - litellm reads its variables as it is imported

import json
import os
import re
import sys
from pathlib import Path
from typing import Any
from unittest.mock import patch

OPTIONS = json.loads(Path(sys.argv[1]).read_text())
GATEWAY = os.environ.pop("ASSAY_GATEWAY")
LOG = (Path.home() / OPTIONS["log"]).open("ab", buffering=0)
GIVEN_ENV = dict(os.environ)
os.environ |= {
    "MSWEA_SILENT_STARTUP": "1",
    "LITELLM_MODE": "PRODUCTION",  # or it loads a .env file
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
}

from minisweagent.agents.default import DefaultAgent
from minisweagent.config import builtin_config_dir, get_config_from_spec
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models import get_model

ENDINGS = {"Submitted": "finished", "LimitsExceeded": "max_turns"}
TIMEOUT_SECONDS = 7 * 86400  # a call may wait in the gateway's queue, off the agent's clock


def log_line(**line: object) -> None:
    LOG.write(json.dumps(line, default=str).encode() + b"\n")


class Shell(LocalEnvironment):
    """Runs commands without litellm's variables, and logs their whole output."""

    def execute(self, action: dict[str, Any], *arguments: Any, **keywords: Any) -> Any:
        with patch.dict(os.environ, GIVEN_ENV, clear=True):
            result = super().execute(action, *arguments, **keywords)
        text = result["output"]
        kept = text if len(text) <= OPTIONS["kept_chars"] else None
        # Gemini's calls may have no id, and litellm then makes one up.
        call_id = "" if OPTIONS["dialect"] == "gemini" else action["tool_call_id"]
        log_line(tool_output={"call_id": call_id, "text": kept, "raw_chars": len(text)})
        return result


class Agent(DefaultAgent):
    def add_messages(self, *messages: dict[str, Any]) -> Any:
        """Log each call at once. Its own trajectory is saved too late to survive a kill."""
        for message in messages:
            if "cost" in (extra := message.get("extra", {})):
                response = extra.get("response", message)
                usage = response.get("usage") if isinstance(response, dict) else None
                log_line(usage=usage, cost_usd=extra["cost"])
            # litellm moves OpenRouter's signed reasoning to a field that OpenRouter does not read.
            moved = message.get("provider_specific_fields") or {}
            if OPTIONS["keeps_reasoning"] and moved.get("reasoning_details"):
                message["reasoning_details"] = moved.pop("reasoning_details")
        return super().add_messages(*messages)


def model_config(own: dict[str, Any]) -> dict[str, Any]:
    dialect, effort = OPTIONS["dialect"], OPTIONS["effort"]
    provider, path = {"anthropic": ("anthropic", ""), "gemini": ("gemini", "/v1beta")}.get(
        dialect, ("openrouter" if OPTIONS["provider"] == "openrouter" else "openai", "/v1")
    )
    asked = dict(OPTIONS["sampling"])
    if effort and dialect == "responses":
        asked["reasoning"] = {"effort": effort}
    elif effort:
        asked["reasoning_effort"] = effort
    keywords = own["model_kwargs"] | asked
    if asked:
        keywords["drop_params"] = False
    if effort and dialect == "chat":  # litellm cannot know what a server of one's own takes
        keywords["allowed_openai_params"] = ["reasoning_effort"]
    if dialect == "responses":  # what one key has stored, the next cannot read
        keywords |= {"store": False, "include": ["reasoning.encrypted_content"]}
    address = {"api_base": GATEWAY + path, "api_key": OPTIONS["key"]}
    return own | {
        "model_name": f"{provider}/{OPTIONS['model']}",
        "model_class": "litellm_response" if dialect == "responses" else "litellm",
        "model_kwargs": keywords | address | {"timeout": TIMEOUT_SECONDS},
        "cost_tracking": "ignore_errors",  # or a model with no listed price ends the run
        "observation_template": with_output_cap(own["observation_template"]),
    }


def with_output_cap(template: str) -> str:
    """Put the cell's `tool_output_chars` in the template that shows a command's output."""
    if not (chars := OPTIONS["tool_output_chars"]):
        return template
    sizes = {"10000": chars, ":5000": f":{chars - chars // 2}", "-5000": -(chars // 2)}
    if not all(size in template for size in sizes):
        sys.exit("This version of mini-swe-agent cannot honour tool_output_chars.")
    return re.sub("|".join(sizes), lambda found: str(sizes[found[0]]), template)


def work(prompt: str) -> str:
    config = get_config_from_spec(builtin_config_dir / "mini.yaml")
    settings = config["agent"] | {"cost_limit": 0, "step_limit": OPTIONS["max_turns"] or 0}
    # As variables, since the cell's text is no template.
    if OPTIONS["system_prompt"] is not None:
        settings["system_template"] = "{{ replaced }}"
    if OPTIONS["append_system_prompt"]:
        settings["system_template"] = settings["system_template"].rstrip() + "\n\n{{ appended }}"
    model = get_model(config=model_config(config["model"]))
    agent = Agent(model, Shell(**config["environment"]), **settings)
    texts = {"replaced": OPTIONS["system_prompt"], "appended": OPTIONS["append_system_prompt"]}
    status: str = agent.run(prompt, **texts)["exit_status"]
    return ENDINGS.get(status, status)


if __name__ == "__main__":
    print(json.dumps({"ended": work(sys.stdin.buffer.read().decode())}))
