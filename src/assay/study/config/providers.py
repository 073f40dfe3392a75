"""Reads `providers:`, and fills in the defaults of each vendor and platform."""

import re
from typing import Any

from msgspec import convert

from assay.common.secret_matcher import has_secret_shape, is_secret_name
from assay.study.cells import Cell
from assay.study.providers import SCRIPTED, VENDORS, Provider
from assay.study.yaml.file import Place, YamlFile, as_tuple, suggest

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
_ONLY_ON = {"api_version": ("azure",), "region": ("bedrock", "vertex"), "project": ("vertex",)}
_GATEWAYS_HEADERS = (
    *("host", "connection", "content-length", "content-type", "content-encoding"),
    *("transfer-encoding", "accept-encoding"),
)


def read_providers(
    file: YamlFile, declared: dict[str, Any], cells: dict[str, Cell]
) -> dict[str, Provider]:
    """Return the providers that the cells use, by name."""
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


def _read_provider(file: YamlFile, name: str, declared: dict[str, Any]) -> Provider:
    place, platform = ("providers", name), declared.get("platform")
    for setting, platforms in _ONLY_ON.items():
        if setting in declared and platform not in platforms:
            raise file.error((*place, setting), f"this needs `platform: {' or '.join(platforms)}`.")
    values = _platform_defaults(file, place, declared) if platform else dict(VENDORS.get(name, {}))
    if declared.keys() & {"key_command", "key_env"}:  # A default may be another account's.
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
    """Return the host name at which a platform serves an API in a region."""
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
    """Refuse a header or a command that holds a key, since the record stores both."""
    cause = "this looks like a secret, and would be stored in the record."
    for header, value in values.get("headers", {}).items():
        if is_secret_name(header) or has_secret_shape(value):
            advice = "Put it in a variable, and name that under header_env."
            raise file.error((*place, "headers", header), f"{cause} {advice}")
    if any(map(has_secret_shape, values.get("key_command", ()))):
        raise file.error((*place, "key_command"), f"{cause} Let the command read a variable.")


def _check_cell(file: YamlFile, name: str, cell: Cell, provider: Provider) -> None:
    """Refuse a back end where there are none, and a model that searches the web."""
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
