"""The proxy policy of an environment's setup, which may reach any host. No agent or test may."""

from assay.common.network import proxy_for
from assay.common.proxy import Proxy, ProxyRefused, ProxyRequest
from assay.errors import AssayError
from assay.sandboxes.relay import GATEWAY

_NAMES = ("http_proxy", "https_proxy", "npm_config_proxy", "npm_config_https_proxy")
VARIABLES = {
    **{each: GATEWAY for name in _NAMES for each in (name, name.upper())},
    **dict.fromkeys(("YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"), GATEWAY),
    **dict.fromkeys(("no_proxy", "NO_PROXY"), ""),
    "NODE_USE_ENV_PROXY": "1",
}
"""The environment variables that send a setup's programs through the proxy."""


class SetupProxy(Proxy):
    """Allows every request, never retries, and lists what it could not reach."""

    def __init__(self) -> None:
        super().__init__()
        self.unreached: set[str] = set()

    def allows(self, request: ProxyRequest) -> bool:
        return True

    async def connection_failed(
        self, request: ProxyRequest, error: Exception, began: float
    ) -> bool:
        address = request.address
        if isinstance(error, ProxyRefused | AssayError):
            self.unreached.add(f"{address} ({error})")
        elif proxy_for(request.url.geturl()):
            self.unreached.add(f"your proxy for {address}")
        else:
            self.unreached.add(address)
        return False
