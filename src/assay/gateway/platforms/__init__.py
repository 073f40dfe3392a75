"""A platform is where an API is hosted, which sets how requests are addressed and signed."""

from assay.gateway.platforms.azure import Azure, Foundry
from assay.gateway.platforms.base import Platform
from assay.gateway.platforms.bedrock import Bedrock, BedrockOpenAi
from assay.gateway.platforms.vertex import VertexClaude, VertexGemini
from assay.study.providers import Api, Provider

PLATFORMS: dict[tuple[str, Api], type[Platform]] = {
    ("azure", "openai"): Azure,
    ("azure", "anthropic"): Foundry,
    ("bedrock", "anthropic"): Bedrock,
    ("bedrock", "openai"): BedrockOpenAi,
    ("vertex", "anthropic"): VertexClaude,
    ("vertex", "gemini"): VertexGemini,
}


def platform_of(provider: Provider) -> Platform:
    kind = PLATFORMS[provider.platform, provider.api] if provider.platform else Platform
    return kind(provider)
