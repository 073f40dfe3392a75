"""Reads which package indexes the user has set, in variables and in pip's and npm's files.

Setups, installs of agent programs and downloads of releases all ask here, so one mirror serves all.
"""

import configparser
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

_INDEX_VARIABLE = re.compile(
    r"PIP_(INDEX_URL|EXTRA_INDEX_URL|TRUSTED_HOST)|UV_(DEFAULT_INDEX|INDEX|(EXTRA_)?INDEX_URL)"
    r"|NPM_CONFIG_REGISTRY|YARN_(REGISTRY|NPM_REGISTRY_SERVER)|COREPACK_NPM_REGISTRY"
    r"|GO(PROXY|SUMDB|NOSUMDB|PRIVATE)"
)
_NPM_REGISTRY = re.compile(r"^\s*((?:@[\w.-]+:)?registry)\s*=\s*\"?(http[^\s\"]+)", re.MULTILINE)


def index_variables() -> dict[str, str]:
    """Returns the user's indexes as environment variables. No token is read from npm's files."""
    variables = {name.upper(): value for name, value in os.environ.items() if value}
    found = {
        name: value
        for name, value in (_pip_settings() | variables).items()
        if _INDEX_VARIABLE.fullmatch(name)
    }
    for name, value in _npm_settings().items():
        if name != "registry" or "NPM_CONFIG_REGISTRY" not in found:
            found[f"npm_config_{name}"] = value
    return found


def python_index() -> str | None:
    """Returns the URL of the index that pip would use, or None if that is PyPI by default."""
    return index_variables().get("PIP_INDEX_URL")


def uv_variables() -> dict[str, str]:
    """Returns the variables that point uv at pip's index, unless uv has settings of its own.

    uv reads none of pip's settings, and a user who installed Assay with pip has no others.
    """
    variables = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_CONFIG_FILE")
    files = (folder / "uv/uv.toml" for folder in (_config_home(), Path("/etc")))
    if any(map(os.environ.get, variables)) or any(map(Path.exists, files)):
        return {}
    return {"UV_DEFAULT_INDEX": index} if (index := python_index()) else {}


def _config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _pip_settings() -> dict[str, str]:
    """Reads pip's files, and names each setting as pip's variable for it."""
    home, named = Path.home(), os.environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return {}
    folders = (
        Path("/etc"),
        home / ".pip",
        home / "Library/Application Support/pip",
        _config_home() / "pip",
        Path(sys.prefix),
    )
    parser = configparser.RawConfigParser()
    for path in (*(folder / "pip.conf" for folder in folders), Path(named or os.devnull)):
        with suppress(configparser.Error, UnicodeDecodeError):
            parser.read(path)
    return {
        f"PIP_{name.upper().replace('-', '_')}": " ".join(value.split())
        for section in filter(parser.has_section, ("global", "install"))
        for name, value in parser.items(section)
        if isinstance(value, str)  # A file that broke off in an error leaves lists.
    }


def _npm_settings() -> dict[str, str]:
    found: dict[str, str] = {}
    named = os.environ.get("NPM_CONFIG_USERCONFIG") or os.environ.get("npm_config_userconfig")  # noqa: SIM112
    for path in ("/etc/npmrc", "/usr/local/etc/npmrc", named or Path.home() / ".npmrc"):
        with suppress(OSError):
            found.update(_NPM_REGISTRY.findall(Path(path).read_text(errors="replace")))
    return found
