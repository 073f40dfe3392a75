"""How this machine reaches the network: the user's proxy, and the certificates that they trust."""

import os
import ssl
import urllib.request
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from assay.errors import AssayError

_CA_FOR_ANY_HOST = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_CA_FOR_PACKAGES = ("PIP_CERT", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO")
CA_VARIABLES = ("SSL_CERT_FILE", *_CA_FOR_ANY_HOST, *_CA_FOR_PACKAGES)
"""The variables that name a file or a folder of certificate authorities."""


def proxy_for(url: str) -> str | None:
    """Returns the URL of the user's proxy for an address, or None to connect directly.

    Use this in place of aiohttp's `trust_env`, which would also send credentials from ~/.netrc.
    """
    parts = urlsplit(url)
    proxies = urllib.request.getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(parts.netloc.rpartition("@")[2]):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if not proxy.lower().startswith(("http://", "https://")):
        raise AssayError(
            f"Assay can use only an HTTP or HTTPS proxy. Name one in {parts.scheme.upper()}_PROXY, "
            f"or add {parts.hostname} to NO_PROXY."
        )
    return proxy


def trusted_roots() -> ssl.SSLContext:
    """Returns the TLS context for Assay's own connections.

    They carry keys, so an authority that the user trusts only for packages is left out.
    """
    context = ssl.create_default_context()  # This reads SSL_CERT_FILE and SSL_CERT_DIR.
    for name in _CA_FOR_ANY_HOST:
        if path := os.environ.get(name):
            try:
                context.load_verify_locations(*((None, path) if Path(path).is_dir() else (path,)))
            except OSError as error:
                raise AssayError(f"{name} names {path}, which has no certificates.") from error
    return context


def trusted_certificates() -> bytes:
    """Returns the authorities of `trusted_roots` as PEM, for an image that may have none."""
    return _as_pem(trusted_roots())


def package_certificates() -> bytes:
    """Returns every authority that any of the user's tools trusts, as PEM, for a setup."""
    context = ssl.create_default_context()
    for path in filter(None, map(os.environ.get, CA_VARIABLES)):
        for file in sorted(Path(path).iterdir()) if Path(path).is_dir() else [path]:
            with suppress(OSError):
                context.load_verify_locations(file)
    return _as_pem(context)


def _as_pem(context: ssl.SSLContext) -> bytes:
    return "".join(map(ssl.DER_cert_to_PEM_cert, context.get_ca_certs(binary_form=True))).encode()
