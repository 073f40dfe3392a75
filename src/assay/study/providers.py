"""Where models are served, and how to reach them. All but the API is operational.

These structs are stored in the record. Add fields with defaults; never rename or reinterpret one.
"""

import os
import re
from collections.abc import Mapping
from typing import Any, Literal
from urllib.parse import urlsplit

from msgspec import Struct, convert

from assay.common.secret_matcher import has_secret_shape, is_secret_name
from assay.study.cells import Cell
from assay.study.yaml.file import Place, YamlFile, as_tuple, suggest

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
_AWS_KEYS = {"key_env": ["AWS_BEARER_TOKEN_BEDROCK", "AWS_ACCESS_KEY_ID"]}
_GOOGLE_CLOUD = {
    "region": "global",
    "key_command": ["gcloud", "auth", "application-default", "print-access-token"],
}
_PLATFORMS: dict[str, dict[str, dict[str, Any]]] = {
    "azure": {
        "openai": {"key_env": "AZURE_OPENAI_API_KEY"},
        "anthropic": {"key_env": "ANTHROPIC_FOUNDRY_API_KEY"},
    },
    "bedrock": {"anthropic": _AWS_KEYS, "openai": _AWS_KEYS},
    "vertex": {"anthropic": _GOOGLE_CLOUD, "gemini": _GOOGLE_CLOUD},
}
"""The APIs of each platform, and the default settings for each."""
_USUAL_APIS = {"azure": "openai", "bedrock": "anthropic"}
_NEEDED = {
    None: ("api", "base_url"),
    "azure": ("base_url",),
    "bedrock": ("region",),
    "vertex": ("project",),
}
_AZURE_HOSTS = (".azure.com", ".azure.us", ".azure.cn", ".azure-api.net")
_ONLY_ON = {"api_version": ("azure",), "region": ("bedrock", "vertex"), "project": ("vertex",)}
_AWS_VARIABLES = ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN")

_GATEWAYS_HEADERS = (
    *("host", "connection", "content-length", "content-type", "content-encoding"),
    *("transfer-encoding", "accept-encoding"),
)


class Provider(Struct, frozen=True):
    api: Api
    base_url: str
    key_env: tuple[str, ...] = ()
    """Names of variables. The keys themselves are never stored."""
    retry_seconds: float = 60.0
    key_command: tuple[str, ...] = ()
    """Prints a token. It comes after the variables."""
    key_header: str | None = None
    """In place of the API's own."""
    headers: dict[str, str] = {}
    header_env: dict[str, str] = {}
    """By header, the variable that holds its value."""
    deployments: dict[str, str] = {}
    """By model, the name to ask for."""
    platform: Literal["azure", "bedrock", "vertex"] | None = None
    api_version: str | None = None
    region: str | None = None
    free: bool = False
    """Read at the freeze, for each model that `prices` leaves out."""
    max_concurrent_calls: int | None = None
    project: str | None = None
    """Google Cloud's id for it."""

    def variables_of(self, name: str) -> tuple[str, ...]:
        """Those that one of `key_env` stands for. The last of AWS's three is optional."""
        if self.platform == "bedrock" and name.endswith(_AWS_VARIABLES[0]):
            return tuple(name.removesuffix(_AWS_VARIABLES[0]) + each for each in _AWS_VARIABLES)
        return (name,)

    def unset_for(self, name: str, environ: Mapping[str, str] = os.environ) -> str | None:
        """A variable that one of `key_env` cannot do without."""
        needed = self.variables_of(name)[:2]
        return next((each for each in needed if not environ.get(each, "").strip()), None)


def vendor_of(name: str, provider: Provider) -> str | None:
    """The platform or vendor behind a provider, going by its address and then by its name."""
    host = urlsplit(provider.base_url).hostname or ""
    if provider.platform or host.endswith(_AZURE_HOSTS):
        return provider.platform or "azure"
    by_host = {urlsplit(each["base_url"]).hostname: vendor for vendor, each in VENDORS.items()}
    return by_host.get(host, name if name in VENDORS else None)


def read_providers(
    file: YamlFile, declared: dict[str, Any], cells: dict[str, Cell]
) -> dict[str, Provider]:
    """Those that a cell uses."""
    if SCRIPTED in declared:
        raise file.error(("providers", SCRIPTED), "this name is taken; choose another.")
    for name, values in declared.items():
        _refuse_secrets(file, ("providers", name), values)
    providers = {}
    for name, cell in cells.items():
        if cell.provider in ("", SCRIPTED):
            continue
        if cell.provider not in VENDORS and not declared.get(cell.provider):
            known = suggest(cell.provider, [*declared, *VENDORS, SCRIPTED])
            cause = f"{cell.provider!r} is not under providers:; {known}"
            raise file.error(("cells", name, "model"), cause)
        provider = _read_provider(file, cell.provider, declared.get(cell.provider, {}))
        _check_cell(file, name, cell, provider)
        providers[cell.provider] = provider
    return providers


def missing_keys(providers: dict[str, Provider], cells: dict[str, Cell]) -> list[str]:
    """A cell with a login needs none."""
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


def _read_provider(file: YamlFile, name: str, declared: dict[str, Any]) -> Provider:
    place, platform = ("providers", name), declared.get("platform")
    for setting, platforms in _ONLY_ON.items():
        if setting in declared and platform not in platforms:
            raise file.error((*place, setting), f"this needs `platform: {' or '.join(platforms)}`.")
    values = _platform_defaults(file, place, declared) if platform else dict(VENDORS.get(name, {}))
    if declared.keys() & {"key_command", "key_env"}:  # a default may be another account's
        values |= {"key_command": (), "key_env": ()}
    values |= declared
    for needed in _NEEDED[platform]:
        if needed not in values:
            raise file.error(place, f"{needed!r} is missing.")
    values["key_env"] = as_tuple(values.get("key_env", ()))
    for setting in ("headers", "header_env"):
        for header in values.get(setting, {}):
            if header.lower() in _GATEWAYS_HEADERS:
                raise file.error((*place, setting, header), "the gateway sets this header itself.")
        values[setting] = {key.lower(): value for key, value in values.get(setting, {}).items()}
    return convert(values, Provider)


def _platform_defaults(file: YamlFile, place: Place, declared: dict[str, Any]) -> dict[str, Any]:
    platform = declared["platform"]
    apis, api = _PLATFORMS[platform], declared.get("api", _USUAL_APIS.get(platform))
    if api not in apis:
        cause = f"on {platform}, set api to {' or '.join(apis)}."
        raise file.error((*place, "api") if api else place, cause)
    if "api_version" in declared and api != "openai":
        raise file.error((*place, "api_version"), "only Azure OpenAI has versions; remove it.")
    values = {"api": api} | apis[api]
    if region := declared.get("region", values.get("region")):
        if platform == "bedrock" and not re.fullmatch(r"[a-z]+(-[a-z]+)+-\d+", region):
            raise file.error((*place, "region"), f"{region!r} is not an AWS region.")
        values["base_url"] = f"https://{_host(platform, api, region)}"
    return values


def _host(platform: str, api: str, region: str) -> str:
    match platform, api, region:
        case "bedrock", "anthropic", _:
            return f"bedrock-runtime.{region}.amazonaws.com"
        case "bedrock", _, _:
            return f"bedrock-mantle.{region}.api.aws"
        case _, _, "global":
            return "aiplatform.googleapis.com"
        case _, _, "us" | "eu":
            return f"aiplatform.{region}.rep.googleapis.com"
    return f"{region}-aiplatform.googleapis.com"


def _refuse_secrets(file: YamlFile, place: Place, values: dict[str, Any]) -> None:
    cause = "this looks like a secret, and would be stored in the record."
    for header, value in values.get("headers", {}).items():
        if is_secret_name(header) or has_secret_shape(value):
            advice = "Put it in a variable, and name that under header_env."
            raise file.error((*place, "headers", header), f"{cause} {advice}")
    if any(map(has_secret_shape, values.get("key_command", ()))):
        raise file.error((*place, "key_command"), f"{cause} Let the command read a variable.")


def _check_cell(file: YamlFile, name: str, cell: Cell, provider: Provider) -> None:
    elsewhere = {each["base_url"] for vendor, each in VENDORS.items() if vendor != "openrouter"}
    if cell.backend and (
        provider.base_url in elsewhere or provider.api == "gemini" or provider.platform
    ):
        raise file.error(("cells", name, "backend"), "only OpenRouter has back ends; remove it.")
    for model in cell.models:
        asked_for = provider.deployments.get(model.partition("/")[2], model)
        if "online" in asked_for.split(":")[1:]:
            setting = "model" if model == cell.model else "other_models"
            raise file.error(("cells", name, setting), "an :online model searches the web.")
