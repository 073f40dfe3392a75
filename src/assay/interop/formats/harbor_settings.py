"""Reads the settings of the agent that a Harbor trial ran, by the names that Harbor uses."""

from typing import Any

from msgspec import Struct

from assay.interop.reading import model_settings
from assay.interop.settings import stated

_OPERATIONAL = {
    "name",
    "model_name",
    "model_api_key_name",
    "n_concurrent",
    "concurrency_group",
    "override_setup_timeout_sec",
    "include_logs",
    "exclude_logs",
}
"""The agent's settings that are stated elsewhere, or that cannot change what it does."""
_ENVIRONMENT = (
    "env",
    "mounts",
    "extra_allowed_hosts",
    "extra_docker_compose",
    "override_cpus",
    "override_memory_mb",
    "override_storage_mb",
    "override_gpus",
    "override_tpu",
)


class ModelInfo(Struct):
    name: str
    provider: str | None = None


class AgentInfo(Struct):
    """The agent that ran, as a trial's result describes it."""

    name: str
    version: str | None = None
    model_info: ModelInfo | None = None

    @property
    def known_version(self) -> str | None:
        return None if self.version == "unknown" else self.version


class TrialConfig(Struct):
    """The settings that a trial was started with."""

    agent: dict[str, Any] = {}
    user_agent: dict[str, Any] | None = None
    environment: dict[str, Any] = {}
    timeout_multiplier: float = 1.0
    agent_timeout_multiplier: float | None = None
    extra_instructions: list[str] = []
    extra_instruction_paths: list[str] = []
    job_id: str | None = None


class _Skill(Struct):
    name: str
    digest: str


class TrialLock(Struct):
    """A trial's `lock.json`, which knows its skills by their content."""

    skills: list[_Skill] = []


def model_of(agent: AgentInfo, config: TrialConfig) -> str | None:
    """Return `provider/name`. Some agents leave `model_info` empty, though they had a model."""
    if model := agent.model_info:
        return "/".join(filter(None, (model.provider, model.name)))
    return str(config.agent.get("model_name") or "") or None


def settings_of(
    agent: AgentInfo, config: TrialConfig, lock: TrialLock, version: str | None
) -> dict[str, str]:
    """Return a trial's settings as text. Those that make the best suffixes come first."""
    model, asked = model_of(agent, config), config.agent.get("model_name")
    multiplier = config.agent_timeout_multiplier or config.timeout_multiplier
    chosen = {
        name: value for name, value in config.agent.items() if value and name not in _OPERATIONAL
    }
    if lock.skills:
        chosen["skills"] = sorted((skill.name, skill.digest) for skill in lock.skills)
    elif isinstance(chosen.get("skills"), list):
        chosen["skills"] = sorted(map(str, chosen["skills"]))
    environment = {"mounts": config.environment.get("mounts_json")} | config.environment
    return stated(
        {
            **model_settings(model),
            "version": version,
            "asked.model": None if f"/{model}".endswith(f"/{asked}") else asked,
            "timeout_multiplier": None if multiplier == 1 else multiplier,
            **chosen,
            "environment": {name: environment.get(name) for name in _ENVIRONMENT},
            "extra_instructions": config.extra_instruction_paths + config.extra_instructions,
            "user_agent": config.user_agent,
        }
    )
