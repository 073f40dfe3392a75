"""The model APIs that the gateway speaks. Each is one file here, and one entry in `DIALECTS`."""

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
