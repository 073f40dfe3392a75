"""Microsoft's Azure: OpenAI's APIs, and Claude on Foundry."""

import re

from assay.gateway.credentials import COMMAND, Credential
from assay.gateway.dialects.base import Dialect
from assay.gateway.platforms.base import Draft, Platform


class Azure(Platform):
    """Azure OpenAI's v1 API, or with `api_version` its dated ones."""

    def base_url(self) -> str:
        resource = re.sub(r"/openai(/v1)?$", "", self.provider.base_url.rstrip("/"))
        return f"{resource}/openai" if self._dated else f"{resource}/openai/v1"

    def path(self, draft: Draft, deployment: str) -> str:
        """Responses takes the deployment from the body, whatever the version."""
        in_path = self._dated and draft.dialect.name == "chat"
        return f"/deployments/{deployment}{draft.route.path}" if in_path else draft.route.path

    def query(self, draft: Draft) -> dict[str, str]:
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
