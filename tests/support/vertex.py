"""A stand-in for Vertex AI. It refuses what the service is known to refuse."""

import json
import re

from support.harness_contract import within
from support.provider import Answer

VERTEX = {"platform": "vertex", "project": "mine", "region": "us-east5"}
_PLACE = "/projects/mine/locations/us-east5/publishers"
_CLAUDE = re.compile(rf"/v1{_PLACE}/anthropic/models/([\w@-]+):(rawPredict|streamRawPredict)")
_GEMINI = re.compile(rf"/v1beta1{_PLACE}/google(/models/([\w.-]+):\w+(\?alt=sse)?)")
_REJECTED_BETAS = re.compile("advanced-tool-use|prompt-caching-scope|advisor-tool|redact-thinking")


def google_error(status, name, message):
    body = [{"error": {"code": status, "message": message, "status": name}}]
    return Answer([json.dumps(body).encode()], status, "application/json")


def on_vertex(answer):
    """Turns an answer of the maker's own API into one of Vertex AI."""

    def answer_there(request, number):
        body, betas = request.body, request.headers.get("anthropic-beta", "")
        if found := _CLAUDE.fullmatch(request.path):
            wrong = (
                body.get("anthropic_version") != "vertex-2023-10-16"
                or bool(body.get("stream")) != found[2].startswith("stream")
                or _REJECTED_BETAS.search(betas)
            )
            model = found[1].replace("@", "-")
            plain = request._replace(path="/v1/messages", body=body | {"model": model})
        elif found := _GEMINI.fullmatch(request.path):
            turns = body.get("contents", [])
            has_ids = any(name == "id" for name, _ in within(turns))
            wrong = any(turn.get("role") not in ("user", "model") for turn in turns) or (
                has_ids and found[2].startswith("gemini-2")
            )
            plain = request._replace(path=f"/v1beta{found[1]}")
        else:
            return google_error(404, "NOT_FOUND", "Publisher Model was not found.")
        if wrong or "model" in body:
            return google_error(400, "INVALID_ARGUMENT", "Invalid JSON payload received.")
        return answer(plain, number)

    return answer_there
