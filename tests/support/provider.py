"""A provider on loopback that answers as a test tells it to, and a gateway in front of it."""

import asyncio
import http.client
import json
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from assay.costs.calls import total_spend
from assay.execution.outcomes import decide_outcome
from assay.gateway.credentials import DeadList, Keyring
from assay.gateway.journal import Journal
from assay.gateway.meter import Meter
from assay.gateway.queue import CallQueue
from assay.gateway.scripted.server import render, requested_model
from assay.gateway.scripted.wire import Reply
from assay.gateway.server import Gateway
from assay.gateway.tiers import SeenTiers
from assay.gateway.upstream import Upstream
from assay.record.entries import Usage
from assay.sandboxes.clock import Clock
from assay.sandboxes.jobs import JobResult
from assay.study.cells import Cell, Limits
from assay.study.prices import Price
from assay.study.providers import Provider

KEY = "sk-real/0123456789abcdef"
PATHS = {
    "anthropic": "/v1/messages",
    "responses": "/v1/responses",
    "chat": "/v1/chat/completions",
    "gemini": "/v1beta/models/m:generateContent",
}
APIS = {"anthropic": "anthropic", "responses": "openai", "chat": "openai", "gemini": "gemini"}
PRICE = Price(*map(Decimal, ("5", "25", "0.5", "6.25", "10")))
OTHER_PRICE = Price(*map(Decimal, ("0.5", "2.5", "0.05", "0.625", "1")))
"""Of a door's other models."""
USAGE = Usage(200, 800, 0, 0, 40)
USAGE_USD = Decimal("0.0024")
HANG_UP = object()


class Request(NamedTuple):
    path: str
    headers: dict
    body: dict
    raw: bytes = b""

    @property
    def model(self):
        return requested_model(self.path.partition("?")[0], self.body)


@dataclass
class Answer:
    parts: list
    """Bytes to send, events to wait for, or HANG_UP."""
    status: int = 200
    content_type: str = "text/event-stream"
    headers: dict = field(default_factory=dict)


def reply(usage=USAGE, tool=None, arguments="", edit=lambda parts: parts, model=None):
    """A healthy answer in the request's dialect. `edit` may spoil its list of events."""

    def answer(request, number):
        said = Reply(number, model or request.model, usage, tool, arguments)
        path = request.path.partition("?")[0]
        path = re.sub(r"^.*(?=/chat/completions|/responses|/messages)", "/v1", path)
        response = render(path, request.body, said)
        parts = [response.body]
        if response.content_type == "text/event-stream":
            parts = re.findall(rb".+?\n\r?\n", response.body, re.S)
        return Answer(edit(parts), content_type=response.content_type)

    return answer


def failure(status, message="It broke.", kind="api_error", **headers):
    body = json.dumps({"type": "error", "error": {"type": kind, "message": message}}).encode()
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda *_: Answer([body], status, "application/json", named)


def event(**fields):
    name = f"event: {fields['type']}\n" if "type" in fields else ""
    return f"{name}data: {json.dumps(fields)}\n\n".encode()


class FakeProvider(ThreadingHTTPServer):
    def __init__(self, *answers, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.server_port}"
        self.requests = []
        self._lock = threading.Lock()
        self.will(*answers or [reply()])
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def will(self, *answers):
        """Give these in turn, and then the last for ever."""
        self._answers = list(answers)

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            answer = self._answers.pop(0) if self._answers[1:] else self._answers[0]
            return answer(request, len(self.requests))

    def settings(self, api="anthropic", model="m", **limits):
        """For a study's config. The key belongs in FAKE_KEY."""
        rates = {name: float(getattr(PRICE, name)) for name in PRICE.__struct_fields__[:5]}
        provider = {"api": api, "base_url": self.url, "key_env": "FAKE_KEY", "retry_seconds": 0}
        return {
            "providers": {"fake": provider},
            "prices": {f"fake/{model}": rates},
            "limits": {"run_usd": 5, "stop_loss_usd": 500} | limits,
        }

    def handle_error(self, request, client_address):
        """Clients hang up."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["content-length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        answer = self.server.answer(Request(self.path, headers, json.loads(raw), raw))
        self.send_response(answer.status)
        usual = {"content-type": answer.content_type, "transfer-encoding": "chunked"}
        for name, value in (usual | answer.headers).items():
            self.send_header(name, value)
        self.end_headers()
        for part in answer.parts:
            if part is HANG_UP:
                self.close_connection = True
                return
            if isinstance(part, bytes):
                self.wfile.write(b"%x\r\n%b\r\n" % (len(part), part))
            else:
                part.wait(60)
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass


def _among(options, struct):
    return {name: value for name, value in options.items() if name in struct.__struct_fields__}


class Door:
    """A real gateway on a thread of its own, and the means to play its agent.

    Its options are the settings of a cell or of a provider, and `env`, the variables that it sees.
    Doors in one folder are the workers of one study.
    """

    def __init__(self, folder, url, dialect="anthropic", *, model="m", cap=None, **options):
        self.dialect, self.model = dialect, model
        cell = Cell("command", 1, Limits(), f"fake/{model}", **_among(options, Cell))
        self.prices = dict.fromkeys(cell.models, OTHER_PRICE)
        self.prices[cell.model] = options.get("price", PRICE)
        self.journal, self.clock, self.stopping = Journal(folder), Clock(), asyncio.Event()
        settings = {"key_env": ("FAKE_KEY",), "retry_seconds": 0} | _among(options, Provider)
        provider = Provider(**{"api": APIS[dialect], "base_url": url} | settings)
        dead_list = DeadList(folder.parent / "dead", options.get("leg", 0))
        keyring = Keyring(provider, dead_list, folder.parent, options.get("env", {"FAKE_KEY": KEY}))
        queue = CallQueue(folder.parent / "queue", provider.max_concurrent_calls)
        cover = options.get("cover", lambda usd: True)
        meter = Meter(
            self.prices,
            cap and Decimal(cap),
            self.journal,
            cover,
            lambda usd: asyncio.sleep(0, False),
            clock=self.clock,
            tiers=SeenTiers(folder.parent / "tiers"),
        )

        async def start():
            upstream = Upstream(provider, keyring)
            self.gateway = Gateway(
                cell, upstream, meter, self.journal, queue, self.clock, self.stopping
            )
            self._server = await self._loop.create_server(self.gateway.server, "127.0.0.1", 0)

        self._loop = asyncio.new_event_loop()
        self._closing = None
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.run(start()).result()
        self.port = self._server.sockets[0].getsockname()[1]
        self.traffic = self.gateway.traffic

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def send(self, path=None, headers=(), body=None, **fields):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        usual = {"model": self.model, "max_tokens": 100}
        if self.dialect == "gemini":
            usual = {"generationConfig": {"maxOutputTokens": 100}}
            method = (
                "streamGenerateContent?alt=sse" if fields.pop("stream", 0) else "generateContent"
            )
            path = path or f"/v1beta/models/{fields.pop('model', self.model)}:{method}"
        body = body or json.dumps(usual | fields)
        connection.request("POST", path or PATHS[self.dialect], body, dict(headers))
        return connection

    def ask(self, *arguments, **fields):
        """The status and the body."""
        connection = self.send(*arguments, **fields)
        try:
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def close(self, *, hurried=False):
        """Returns a future."""
        self._closing = self._closing or self.run(self.gateway.close(lambda: hurried))
        return self._closing

    def conclude(self, exit_code=1, limit=None, wall_seconds=1200):
        self.close().result(60)
        cell = Cell("command", 1, Limits(wall_seconds), f"fake/{self.model}")
        return decide_outcome(JobResult(exit_code, limit, 1, b"", b""), self.traffic, cell)

    @property
    def results(self):
        return [call.result for call in self.journal.calls()]

    @property
    def spend(self):
        return total_spend(self.journal.calls(), self.prices)

    def dispose(self):
        self.close(hurried=True).result(60)
        self._loop.call_soon_threadsafe(self._server.close)
        self._loop.call_soon_threadsafe(self._loop.stop)


@contextmanager
def doors(folder, provider):
    """Yields a function that opens a door to `provider`."""
    opened = []
    folder.mkdir(parents=True, exist_ok=True)

    def open_door(dialect="anthropic", url=provider.url, **options):
        opened.append(Door(folder / f"journal{len(opened)}", url, dialect, **options))
        return opened[-1]

    yield open_door
    for door in opened:
        door.dispose()
