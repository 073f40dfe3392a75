"""The user's package indexes and certificates, for a setup to use as their own tools would."""

import configparser
import os
import re
import ssl
from contextlib import suppress
from pathlib import Path

_INDEX = re.compile(
    r"PIP_(INDEX_URL|EXTRA_INDEX_URL|TRUSTED_HOST)|UV_(DEFAULT_INDEX|INDEX|(EXTRA_)?INDEX_URL)"
    r"|NPM_CONFIG_REGISTRY|YARN_(REGISTRY|NPM_REGISTRY_SERVER)|COREPACK_NPM_REGISTRY"
    r"|GO(PROXY|SUMDB|NOSUMDB|PRIVATE)"
)
_NPM_REGISTRY = re.compile(r"^\s*((?:@[\w.-]+:)?registry)\s*=\s*\"?(http[^\s\"]+)", re.MULTILINE)
CA_VARIABLES = (
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
)


def index_variables() -> dict[str, str]:
    """From the variables and from pip's and npm's files. No token is read from those."""
    named = {name.upper(): value for name, value in os.environ.items()}
    found = _pip_settings() | {
        name: value for name, value in named.items() if _INDEX.fullmatch(name)
    }
    for name, value in _npm_settings().items():
        if name != "registry" or "NPM_CONFIG_REGISTRY" not in found:
            found[f"npm_config_{name}"] = value
    return found


def certificates() -> bytes:
    """Every authority that the user trusts, as PEM."""
    context = ssl.create_default_context()
    for path in filter(None, map(os.environ.get, CA_VARIABLES)):
        for file in sorted(Path(path).iterdir()) if Path(path).is_dir() else [path]:
            with suppress(OSError):
                context.load_verify_locations(file)
    return "".join(map(ssl.DER_cert_to_PEM_cert, context.get_ca_certs(binary_form=True))).encode()


def _pip_settings() -> dict[str, str]:
    home, own = Path.home(), os.environ.get("PIP_CONFIG_FILE")
    if own == os.devnull:
        return {}
    folders = (
        Path("/etc"),
        home / ".pip",
        home / "Library/Application Support/pip",
        Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config", "pip"),
    )
    parser = configparser.RawConfigParser()
    with suppress(configparser.Error):
        parser.read([*(folder / "pip.conf" for folder in folders), *filter(None, [own])])
    settings = {
        f"PIP_{name.upper().replace('-', '_')}": " ".join(value.split())
        for section in filter(parser.has_section, ("global", "install"))
        for name, value in parser.items(section)
    }
    return {name: value for name, value in settings.items() if _INDEX.fullmatch(name)}


def _npm_settings() -> dict[str, str]:
    found: dict[str, str] = {}
    own = os.environ.get("NPM_CONFIG_USERCONFIG") or os.environ.get("npm_config_userconfig")  # noqa: SIM112
    for path in ("/etc/npmrc", "/usr/local/etc/npmrc", own or Path.home() / ".npmrc"):
        with suppress(OSError):
            found.update(_NPM_REGISTRY.findall(Path(path).read_text(errors="replace")))
    return found
