"""The platforms of Microsoft's Azure: OpenAI's APIs, and Claude on Foundry."""

import re

from assay.gateway.credentials import COMMAND, Credential
from assay.gateway.dialects.base import Dialect
from assay.gateway.platforms.base import Platform, VettedRequest


class Azure(Platform):
    """Azure OpenAI's v1 API, or with `api_version` its dated ones."""

    def base_url(self) -> str:
        resource = re.sub(r"/openai(/v1)?$", "", self.provider.base_url.rstrip("/"))
        return f"{resource}/openai" if self._dated else f"{resource}/openai/v1"

    def path(self, vetted: VettedRequest, deployment: str) -> str:
        """Only dated Chat Completions names the deployment here. Responses has it in the body."""
        in_path = self._dated and vetted.dialect.name == "chat"
        return f"/deployments/{deployment}{vetted.route.path}" if in_path else vetted.route.path

    def query(self, vetted: VettedRequest) -> dict[str, str]:
        return {"api-version": self.provider.api_version} if self.provider.api_version else {}

    def key_header(self, dialect: Dialect, credential: Credential) -> str:
        """What a command prints is an Entra token."""
        return "authorization" if credential.name == COMMAND else "api-key"

    @property
    def _dated(self) -> bool:
        return (self.provider.api_version or "")[:4].isdigit()


class Foundry(Platform):
    """Anthropic's own API, under a Foundry resource's address."""

    def base_url(self) -> str:
        resource = re.sub(r"/anthropic(/v1(/messages)?)?$", "", self.provider.base_url.rstrip("/"))
        return f"{resource}/anthropic/v1"

    def key_header(self, dialect: Dialect, credential: Credential) -> str:
        """What a command prints is an Entra token."""
        return "authorization" if credential.name == COMMAND else dialect.key_header
