"""The model APIs that the gateway speaks. Each is one file here, and one entry in `DIALECTS`.

No paid provider has been called. The dialects, and the tests' stand-ins, follow the sources below.
Some wordings of errors come only from users' reports.

- Anthropic and Foundry: `anthropic` 2.25.0.
- OpenAI and Azure: `openai` 3.77.0.
- Google: `google-genai` 3.12.0.
- Bedrock and Vertex AI: those three, `botocore` 1.45.11 and `litellm` 1.116.0.
- xAI and DeepSeek: `xai-sdk` 1.21.0, both vendors' documentation, and genai-prices.
- OpenRouter: `openrouter` 1.3.277 and its documentation.
- vLLM: `vllm` 0.36.0.
"""

from assay.gateway.dialects.anthropic import Anthropic
from assay.gateway.dialects.base import Dialect, Route
from assay.gateway.dialects.chat import Chat
from assay.gateway.dialects.gemini import Gemini
from assay.gateway.dialects.responses import Responses

DIALECTS: tuple[Dialect, ...] = (Anthropic(), Responses(), Chat(), Gemini())


def find_route(path: str) -> tuple[Dialect, Route] | None:
    """Returns the dialect that serves a request's path, and its route, or None if none does."""
    for dialect in DIALECTS:
        if route := dialect.route(path):
            return dialect, route
    return None
