"""A stand-in for the vendors of subscriptions, behind a proxy that leads nowhere else."""

import asyncio
import base64
import json
import re
import secrets
import ssl
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from assay.gateway.scripted import wire
from assay.gateway.scripted.server import _SHELL_TOOLS, _tool_names, asks_to_compact, render
from assay.record.entries import Usage

HOSTS = ("api.anthropic.com", "chatgpt.com", "auth.openai.com")
RESETS_AT = int(time.time()) + 2 * 86400


def claude_token():
    return f"sk-ant-oat01-{secrets.token_urlsafe(71)}"


def jwt(seconds, account="account"):
    auth = {"chatgpt_account_id": account, "chatgpt_plan_type": "pro"}
    claims = {"exp": int(time.time() + seconds), "https://api.openai.com/auth": auth}
    parts = (json.dumps(part).encode() for part in ({"alg": "RS256"}, claims))
    encoded = (base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)
    return ".".join([*encoded, secrets.token_urlsafe(256)])


def codex_tokens(seconds=10 * 86400):
    refresh = f"rt_{secrets.token_urlsafe(64)}"
    return {"id_token": jwt(seconds), "access_token": jwt(seconds), "refresh_token": refresh}


def write_auth(path, seconds=10 * 86400):
    """Returns its tokens."""
    tokens = codex_tokens(seconds)
    auth = {
        "auth_mode": "chatgpt",
        "OPENAI_API_KEY": None,
        "tokens": tokens | {"account_id": "account"},
        "last_refresh": datetime.now(UTC).isoformat(),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(auth))
    return tokens


def _certify(folder):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)

    def issue(name, *extensions):
        builder = x509.CertificateBuilder(
            x509.Name.from_rfc4514_string("CN=Stand-in CA"),
            x509.Name.from_rfc4514_string(f"CN={name}"),
            key.public_key(),
            x509.random_serial_number(),
            now - timedelta(days=1),
            now + timedelta(days=1),
        )
        for extension in extensions:
            builder = builder.add_extension(extension, critical=False)
        return builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)

    (folder / "ca.pem").write_bytes(issue("Stand-in CA", x509.BasicConstraints(True, None)))
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    (folder / "server.pem").write_bytes(
        issue("Stand-in", x509.SubjectAlternativeName(list(map(x509.DNSName, HOSTS))))
        + key.private_bytes(*form, serialization.NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem")
    return context


class Vendor:
    """Its scripted model runs `commands`, one a turn."""

    def __init__(self, folder):
        self.commands = []
        self.faults = {}
        """By token: a status, `cut` or `hang`, and how many calls are served before it."""
        self.on_hang = lambda: None
        self.on_call = lambda fault: None
        """Before each answer. The fault is None if the call is served."""
        self.served_as = None
        self.served = []
        """The token and the usage of each answer."""
        self.requests = []
        self.paths = []
        self.connects = []
        self.refresh_tokens = set()
        """Each works once."""
        self.issued = []
        self.refused_refreshes = 0
        self.down = False
        self.ca = folder / "ca.pem"
        self._context = _certify(folder)
        self._turns = {}
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)

    def __enter__(self):
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        proxy = f"http://127.0.0.1:{self._proxy.sockets[0].getsockname()[1]}"
        self.env = {"SSL_CERT_FILE": str(self.ca), "NO_PROXY": "", "no_proxy": ""}
        self.env |= {"HTTPS_PROXY": proxy, "https_proxy": proxy}
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        self._runner = web.ServerRunner(web.Server(self._answer), shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=self._context).start()
        self._proxy = await asyncio.start_server(self._tunnel, "127.0.0.1", 0)

    async def _stop(self):
        self._proxy.close()
        await self._runner.cleanup()

    async def _tunnel(self, reader, writer):
        async def pipe(source, sink):
            with suppress(OSError):
                while data := await source.read(1 << 16):
                    sink.write(data)
            sink.close()

        self.connects.append((await reader.readuntil(b"\r\n\r\n")).decode())
        if self.down:
            writer.write(b"HTTP/1.1 502 Bad Gateway\r\n\r\n")
            writer.close()
            return
        far_reader, far_writer = await asyncio.open_connection(*self._runner.addresses[0])
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    async def _answer(self, http):
        self.paths.append(f"{http.method} {http.host}{http.path}")
        token = http.headers.get("authorization", "").removeprefix("Bearer ")
        if http.path == "/oauth/token":
            return self._refresh((await http.content.read()).decode())
        if http.path == "/backend-api/wham/accounts/check":
            routing = ("workspace_backend_origin", "account_routing_override")
            account = {"id": "account"} | dict.fromkeys(routing, "NO_CONSTRAINT")
            dead = self.faults.get(token) == (401, 0)
            return web.json_response({"accounts": [account]}, status=401 if dead else 200)
        if http.path in ("/v1/messages", "/backend-api/codex/responses"):
            return await self._call(http, token)
        return web.json_response({}, status=404)

    def _refresh(self, body):
        if not (given := {each for each in self.refresh_tokens if each in body}):
            self.refused_refreshes += 1
            return web.json_response({"error": {"code": "refresh_token_reused"}}, status=401)
        self.issued.append(codex_tokens())
        self.refresh_tokens ^= {*given, self.issued[-1]["refresh_token"]}
        return web.json_response(self.issued[-1])

    async def _fault(self, token):
        fault, after = self.faults.get(token, (None, 0))
        if sum(each == token for each, _ in self.served) < after:
            return None
        if fault == "cut":
            del self.faults[token]
        if fault == "hang":
            self.on_hang()
            await asyncio.Event().wait()
        return fault

    def _reply(self, request):
        self.requests.append(request)
        earlier = map(int, re.findall(r'"(?:toolu|call)_(\d+)"', json.dumps(request)))
        turn, number = max((self._turns.get(n, 0) for n in earlier), default=0), len(self.requests)
        self._turns[number] = turn + (not asks_to_compact("", request))
        usage = Usage(100 + number, 10_000 * turn, 400, 0, 50 + number)
        model = self.served_as or request["model"]
        tool = next((name for name in _tool_names(request) if name in _SHELL_TOOLS), None)
        if asks_to_compact("", request):
            return wire.Reply(number, model, usage, compaction=f"call_{number}")
        if not tool or turn >= len(self.commands) or "one word: OK" in json.dumps(request):
            return wire.Reply(number, model, usage)
        return wire.Reply(number, model, usage, tool, _SHELL_TOOLS[tool](self.commands[turn]))

    async def _call(self, http, token):
        request, fault = json.loads(await http.content.read()), await self._fault(token)
        self.on_call(fault)
        if isinstance(fault, int):
            return _refusal(http.host, fault)
        reply = self._reply(request)
        response = render("/v1/" + http.path.rpartition("/")[2], request, reply)
        if fault == "cut":
            first, _ = response.text.split("\n\n", 1)
            return web.Response(text=f"{first}\n\n", content_type="text/event-stream")
        self.served.append((token, reply.usage))
        return response


def _refusal(host, status):
    error, headers = {"type": "api_error", "message": "A scripted failure."}, {}
    if status == 401:
        error["type"] = "authentication_error"
    elif status == 429 and host == "chatgpt.com":
        error |= {"type": "usage_limit_reached", "resets_at": RESETS_AT}
    elif status == 429:
        limit = {"status": "rejected", "reset": RESETS_AT, "representative-claim": "five_hour"}
        headers = {f"anthropic-ratelimit-unified-{name}": str(it) for name, it in limit.items()}
        error["type"] = "rate_limit_error"
    return web.json_response({"type": "error", "error": error}, status=status, headers=headers)
