"""Asks an image's registry, with no login, how much there is to download."""

import json
import re
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

_MEDIA_TYPES = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_MOST_BYTES = 4 << 20
_TIMEOUT_SECONDS = 10


def compressed_bytes(image: str, machine: str) -> int | None:
    """Return the size of an image's layers on this architecture, or None if it is not told."""
    manifests, reference = locate(image)
    wanted = {"os": "linux", "architecture": _ARCHITECTURES.get(machine, machine)}
    headers = {"Accept": ", ".join(_MEDIA_TYPES)}
    try:
        try:
            manifest = _get(manifests + reference, headers)
        except HTTPError as refusal:
            headers["Authorization"] = f"Bearer {_token(refusal)}"
            manifest = _get(manifests + reference, headers)
        for each in manifest.get("manifests", ()):
            if wanted.items() <= each.get("platform", {}).items():
                manifest = _get(manifests + each["digest"], headers)
                break
        return sum(int(layer["size"]) for layer in manifest["layers"])
    except (OSError, HTTPException, ValueError, LookupError, TypeError, AttributeError):
        return None


def locate(image: str) -> tuple[str, str]:
    """Return the address of an image's manifests, and its tag or digest, by Docker's rules."""
    name, _, digest = image.partition("@")
    host, slash, path = name.partition("/")
    if not slash or not (re.search("[.:]", host) or host == "localhost"):
        host, path = "docker.io", name
    path, _, tag = path.partition(":")
    if host == "docker.io":
        host, path = "registry-1.docker.io", path if "/" in path else f"library/{path}"
    scheme = "http" if host.partition(":")[0] in ("localhost", "127.0.0.1") else "https"
    return f"{scheme}://{host}/v2/{path}/manifests/", digest or tag or "latest"


def _token(refusal: HTTPError) -> str:
    """Get the anonymous token that a registry's refusal asks for."""
    challenge = dict(re.findall(r'(\w+)="([^"]*)"', refusal.headers["www-authenticate"] or ""))
    if not (realm := challenge.pop("realm")).startswith(("https://", "http://")):
        raise ValueError(realm)
    granted = _get(f"{realm}?{urlencode(challenge)}", {})
    return str(granted.get("token") or granted["access_token"])


def _get(url: str, headers: dict[str, str]) -> Any:
    with urlopen(Request(url, headers=headers), timeout=_TIMEOUT_SECONDS) as response:
        return json.loads(response.read(_MOST_BYTES))
