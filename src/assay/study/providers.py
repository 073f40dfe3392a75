"""Providers: where models are served, and how to reach them.

These structs are stored in the record. Add fields with defaults; never rename or reinterpret one.
"""

import os
from collections.abc import Mapping
from typing import Any, Literal
from urllib.parse import urlsplit

from msgspec import Struct

from assay.study.cells import Cell

SCRIPTED = "scripted"
"""The provider whose models are scripts."""

Api = Literal["anthropic", "openai", "gemini"]

VENDORS: dict[str, dict[str, Any]] = {
    name: {"api": api, "base_url": base_url, "key_env": key_env}
    for name, api, base_url, key_env in (
        ("anthropic", "anthropic", "https://api.anthropic.com", "ANTHROPIC_API_KEY"),
        ("openai", "openai", "https://api.openai.com/v1", "OPENAI_API_KEY"),
        ("google", "gemini", "https://generativelanguage.googleapis.com", "GEMINI_API_KEY"),
        ("xai", "openai", "https://api.x.ai/v1", "XAI_API_KEY"),
        ("deepseek", "openai", "https://api.deepseek.com/v1", "DEEPSEEK_API_KEY"),
        ("openrouter", "openai", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    )
}
"""The settings of the providers that need no entry in the config."""
_AZURE_HOSTS = (".azure.com", ".azure.us", ".azure.cn", ".azure-api.net")
_AWS_VARIABLES = ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN")


class Provider(Struct, frozen=True):
    """One provider's address and credentials. Every setting but `api` is operational."""

    api: Api
    base_url: str
    key_env: tuple[str, ...] = ()
    """The names of the variables that hold keys. The keys themselves are never stored."""
    retry_seconds: float = 60.0
    key_command: tuple[str, ...] = ()
    """A command that prints a token. It is tried after the variables."""
    key_header: str | None = None
    """The header that carries the key, in place of the API's own."""
    headers: dict[str, str] = {}
    header_env: dict[str, str] = {}
    """The variable that holds each header's value."""
    deployments: dict[str, str] = {}
    """The name to ask for in place of each model's."""
    platform: Literal["azure", "bedrock", "vertex"] | None = None
    api_version: str | None = None
    region: str | None = None
    free: bool = False
    """Whether the models that `prices` leaves out cost nothing. It is read at the freeze."""
    max_concurrent_calls: int | None = None
    project: str | None = None
    """The id of the Google Cloud project."""

    def variables_of(self, name: str) -> tuple[str, ...]:
        """Return the variables that one name of `key_env` stands for.

        An AWS access key has three, of which the last is optional.
        """
        if self.platform == "bedrock" and name.endswith(_AWS_VARIABLES[0]):
            return tuple(name.removesuffix(_AWS_VARIABLES[0]) + each for each in _AWS_VARIABLES)
        return (name,)

    def unset_for(self, name: str, environ: Mapping[str, str] = os.environ) -> str | None:
        """Return a variable that one name of `key_env` needs, and that is not set."""
        needed = self.variables_of(name)[:2]
        return next((each for each in needed if not environ.get(each, "").strip()), None)


def vendor_of(name: str, provider: Provider) -> str | None:
    """Return the platform or vendor behind a provider, going by its address and then its name."""
    host = urlsplit(provider.base_url).hostname or ""
    if provider.platform or host.endswith(_AZURE_HOSTS):
        return provider.platform or "azure"
    by_host = {urlsplit(each["base_url"]).hostname: vendor for vendor, each in VENDORS.items()}
    return by_host.get(host, name if name in VENDORS else None)


def missing_keys(providers: dict[str, Provider], cells: dict[str, Cell]) -> list[str]:
    """Describe each key or header that is not set here. A cell with a login needs none."""
    keyed, missing = {cell.provider for cell in cells.values() if not cell.login}, []
    for name, provider in providers.items():
        if name not in keyed:
            continue
        unset = [provider.unset_for(variable) for variable in provider.key_env]
        if unset and all(unset) and not provider.key_command:
            missing.append(f"Provider {name} needs a key in {' or '.join(map(str, unset))}.")
        missing += [
            f"Provider {name} needs its {header} header in {variable}."
            for header, variable in provider.header_env.items()
            if provider.unset_for(variable)
        ]
    return missing
