"""Serves the scripted model over HTTP, so that the gateway calls it as it would any provider."""

import json
import re
import secrets
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager

from aiohttp import web

from assay.gateway.scripted import wire
from assay.gateway.scripted.wire import Json, Reply
from assay.record.entries import Usage

_RENDERERS = {
    "/v1/messages": (wire.anthropic_body, wire.anthropic_events),
    "/v1/responses": (wire.responses_body, wire.responses_events),
    "/v1/responses/compact": (wire.responses_body, wire.responses_events),
    "/v1/chat/completions": (wire.chat_body, wire.chat_events),
}
_COUNTERS = {
    "/messages/count_tokens": "input_tokens",
    "/responses/input_tokens": "input_tokens",
    ":countTokens": "totalTokens",
}
_COMPACTED = "scripted turns: "
"""The start of a compaction item's content. The number of turns that it replaces follows."""
_GEMINI = re.compile(r"/v1\w*/models/(.+):(generateContent|streamGenerateContent|countTokens)")
# Each harness's shell tool, and how it takes a command.
_SHELL_TOOLS: dict[str, Callable[[str], Json | str]] = {
    "shell": lambda command: {"command": command},
    "bash": lambda command: {"command": command},
    "Bash": lambda command: {"command": command},
    "run_shell_command": lambda command: {"command": command},
    "exec_command": lambda command: {"cmd": command},
    "exec": lambda command: f"text(await tools.exec_command({json.dumps({'cmd': command})}))",
}


class ScriptedModel:
    """Runs its commands through the harness's shell tool, one per turn, and then stops."""

    def __init__(
        self,
        commands: Sequence[str],
        on_served: Callable[[Reply], None],
        shell_tools: Mapping[str, Callable[[str], Json | str]] | None = None,
    ) -> None:
        # Its answers hold the gold, and other users share loopback.
        self.key = secrets.token_hex(16)
        self._commands = commands
        self._on_served = on_served
        self._tools = {**_SHELL_TOOLS, **(shell_tools or {})}
        self._replies = 0

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[str]:
        """Serves on loopback for as long as the context lasts, and yields the URL."""
        runner = web.ServerRunner(web.Server(self._answer, access_log=None), shutdown_timeout=1)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            yield f"http://127.0.0.1:{runner.addresses[0][1]}"
        finally:
            await runner.cleanup()

    async def _answer(self, http: web.BaseRequest) -> web.Response:
        if not any(self.key in value for value in http.headers.values()):
            return web.Response(status=401)
        counter = next((name for end, name in _COUNTERS.items() if http.path.endswith(end)), None)
        if not (counter or http.path in _RENDERERS or _GEMINI.fullmatch(http.path)):
            return web.Response(status=404)
        body = await http.content.read()
        request = json.loads(body)
        if counter:
            return web.json_response({counter: len(body) // 4 + 1})
        reply = self._reply(http.path, request, len(body))
        self._on_served(reply)
        return render(http.path, request, reply)

    def _reply(self, path: str, request: Json, size: int) -> Reply:
        self._replies += 1
        turn = _count_tool_results(request)
        # Made up, but shaped like an agent's: most of the input is written once, then read.
        tokens = size // 4 + 1
        read = tokens * 8 // 10 if turn else 0
        written = 0 if _GEMINI.fullmatch(path) else (tokens - read) * 8 // 10
        for_an_hour = written // 3 if path == "/v1/messages" else 0
        usage = Usage(
            tokens - read - written, read, written - for_an_hour, for_an_hour, 60 + 7 * turn
        )
        tool = next((name for name in _tool_names(request) if name in self._tools), None)
        model = requested_model(path, request)
        if asks_to_compact(path, request):
            return Reply(self._replies, model, usage, compaction=f"{_COMPACTED}{turn}")
        if tool is None or turn >= len(self._commands):
            return Reply(self._replies, model, usage)
        return Reply(self._replies, model, usage, tool, self._tools[tool](self._commands[turn]))


def requested_model(path: str, request: Json) -> str:
    return found[1] if (found := _GEMINI.fullmatch(path)) else str(request["model"])


def asks_to_compact(path: str, request: Json) -> bool:
    """Returns whether the request is for a compaction.

    Codex asks with an item at the end of its input. Older versions use a separate path.
    """
    triggered = any(turn.get("type") == "compaction_trigger" for turn in _turns(request)[-1:])
    return triggered or path.endswith("/compact")


def render(path: str, request: Json, reply: Reply) -> web.Response:
    """Returns a reply in the dialect of `path`, streamed if the request asks for that."""
    if path.endswith(":generateContent"):
        return web.json_response(wire.gemini_body(reply))
    if path.endswith(":streamGenerateContent"):
        text = "".join(f"data: {json.dumps(event)}\r\n\r\n" for event in wire.gemini_events(reply))
        return web.Response(text=text, content_type="text/event-stream")
    whole, stream = _RENDERERS[path]
    if not request.get("stream"):
        return web.json_response(whole(reply))
    events = list(stream(reply))
    if whole is wire.chat_body:
        wanted = (
            events if (request.get("stream_options") or {}).get("include_usage") else events[:-1]
        )
        text = "".join(f"data: {json.dumps(event)}\n\n" for event in wanted) + "data: [DONE]\n\n"
    else:
        text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return web.Response(text=text, content_type="text/event-stream")


def _turns(request: Json) -> list[Json]:
    turns = request.get("messages") or request.get("input") or request.get("contents")
    return turns if isinstance(turns, list) else []


def _tool_names(request: Json) -> list[str]:
    tools = [
        *(request.get("tools") or ()),
        *(tool for turn in _turns(request) for tool in turn.get("tools", ())),
    ]
    tools += [inner for tool in tools for inner in tool.get("tools", ())]
    tools += [
        inner
        for tool in tools
        for inner in tool.get("functionDeclarations") or tool.get("function_declarations", ())
    ]
    return [tool.get("function", tool).get("name") for tool in tools]


def _count_tool_results(request: Json) -> int:
    count = 0
    for turn in _turns(request):
        if turn.get("type") == "compaction":
            count = int(turn["encrypted_content"].removeprefix(_COMPACTED))
        count += turn.get("role") == "tool" or turn.get("type", "").endswith("_call_output")
        count += sum(
            "functionResponse" in part or "function_response" in part
            for part in turn.get("parts", ())
        )
        if isinstance(turn.get("content"), list):
            count += sum(block.get("type") == "tool_result" for block in turn["content"])
    return count
