"""Filters Anthropic's betas for other platforms, which reject a request with one that they lack."""

import re
from collections.abc import Collection, Mapping

from assay.study.providers import Provider

BETA_HEADER = "anthropic-beta"
COMMON_BETAS = (
    *("computer-use", "context-1m", "context-management", "effort", "interleaved-thinking"),
    *("fine-grained-tool-streaming", "mid-conversation-output-config", "tool-examples"),
    *("mid-conversation-tool-changes", "thinking-binding-controls", "thinking-display-updates"),
    "tool-search-tool",
)
"""The betas that both Bedrock and Vertex AI take, without their dates."""
_RENAMED = {
    "advanced-tool-use-2025-11-20": "tool-search-tool-2025-10-19",
    # Claude Code's own name for the beta that allows an `output_config` in a message.
    "per-turn-control-2026-07-01": "mid-conversation-output-config-2026-07-01",
}


def betas_for(provider: Provider, headers: Mapping[str, str], known: Collection[str]) -> list[str]:
    """Returns the request's betas that are `known`. Those that the user sets are all kept."""
    asked = re.findall(r"[^,\s]+", headers.get(BETA_HEADER, ""))
    if BETA_HEADER in provider.headers:
        return asked
    renamed = dict.fromkeys(_RENAMED.get(beta, beta) for beta in asked)
    return [beta for beta in renamed if beta in known or beta[: -len("-2026-01-01")] in known]


def without_anthropics_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """Drops the beta and version headers. These platforms take the version in the body."""
    own = (BETA_HEADER, "anthropic-version")
    return {name: value for name, value in headers.items() if name not in own}
