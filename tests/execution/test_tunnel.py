import asyncio
import base64
import socket
import ssl
from contextlib import suppress

import pytest
from support.vendor import Vendor

from assay.execution.logins.tunnel import Tunnel, TunnelLog

HOST = "api.anthropic.com"
REQUEST = f"GET /{'x' * 300} HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode()


class Supervisor:
    def __init__(self, requests):
        self.left = requests

    async def admit(self):
        self.left -= 1
        return self.left >= 0

    async def try_again(self, since, said):
        return False


@pytest.fixture
def vendor(tmp_path, monkeypatch):
    with Vendor(tmp_path) as vendor:
        for name, value in vendor.env.items():
            monkeypatch.setenv(name, value.replace("http://", "http://me:p%40ss@"))
        yield vendor


def converse(vendor, line, name=HOST, requests=1, admitted=9):
    """The status line of each answer, the tunnel's own first, and what the tunnel recorded."""
    tunnel_log, answers = TunnelLog(), []

    async def main():
        tunnel = Tunnel([HOST], Supervisor(admitted), tunnel_log)
        server = await asyncio.get_running_loop().create_server(tunnel.endpoint, "127.0.0.1", 0)
        reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
        try:
            writer.write(f"{line} HTTP/1.1\r\n\r\n".encode())
            answers.append((await reader.readuntil(b"\r\n\r\n"))[9:12])
            await writer.start_tls(
                ssl.create_default_context(cafile=vendor.ca), server_hostname=name
            )
            for _ in range(requests):
                writer.write(REQUEST)
                answers.append((await reader.readuntil(b"{}"))[9:12])
        except (OSError, asyncio.IncompleteReadError):
            pass
        writer.transport.abort()
        server.close()
        await tunnel.close()

    asyncio.run(main())
    return answers, tunnel_log


def test_vendor_is_reached_through_the_users_proxy_with_its_own_certificate(vendor):
    answers, tunnel_log = converse(vendor, f"CONNECT {HOST}:443")
    assert answers == [b"200", b"404"]
    assert base64.b64encode(b"me:p@ss").decode() in vendor.connects[0]
    flow = tunnel_log.hosts[HOST]
    assert flow.connections == 1 and flow.sent_bytes > len(REQUEST) and flow.received_bytes
    assert not tunnel_log.refused


@pytest.mark.parametrize(
    "line",
    [
        "CONNECT example.invalid:443",
        f"CONNECT {HOST}:80",
        f"CONNECT {HOST}.example.invalid:443",
        f"CONNECT {HOST}:443@example.invalid:443",
        f"GET http://{HOST}:443/",
    ],
)
def test_anything_else_is_refused_and_recorded(vendor, line):
    assert converse(vendor, line) == ([b"403"], TunnelLog({}, {line: 1}))
    assert not vendor.connects


def test_tls_for_another_site_at_the_vendors_address_is_refused(vendor):
    _, tunnel_log = converse(vendor, f"CONNECT {HOST}:443", name="example.invalid")
    assert tunnel_log.refused == {f"TLS for example.invalid at {HOST}": 1}
    assert not vendor.connects


def test_each_request_on_a_connection_must_be_admitted(vendor):
    answers, _ = converse(vendor, f"CONNECT {HOST}:443", requests=3, admitted=2)
    assert len(vendor.paths) == len(answers) - 1 == 2


def record(size):
    return b"\x17\x03\x03" + size.to_bytes(2) + bytes(size)


def client_hello():
    outgoing = ssl.MemoryBIO()
    client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    with suppress(ssl.SSLWantReadError):
        client.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname=HOST).do_handshake()
    return outgoing.read()


FULL = record(16_401)


@pytest.mark.parametrize(
    ("turns", "requests", "prompt"),
    [
        ([(FULL, 500), (record(3000), 500)], 1, True),
        ([(FULL[:5000], 500), (FULL[5000:] + record(9), 500)], 1, True),
        ([(FULL + record(3000), 500), (record(3000), 500)], 2, False),
        ([(FULL, 1500)] * 3, 2, True),
    ],
    ids=["between records", "within a record", "an answer", "too much for tickets"],
)
def test_session_tickets_do_not_split_a_request_in_two(monkeypatch, turns, requests, prompt):
    """A turn is what the client sends, and how many bytes the vendor sends once it has that."""
    keeper = Supervisor(requests)

    async def main():
        (near, door), (far, exit_) = socket.socketpair(), socket.socketpair()
        monkeypatch.setattr(
            "assay.common.proxy._connect", lambda *_: asyncio.open_connection(sock=exit_)
        )
        tunnel = Tunnel([HOST], keeper, TunnelLog())
        await asyncio.get_running_loop().connect_accepted_socket(tunnel.endpoint, door)
        from_tunnel, client = await asyncio.open_connection(sock=near)
        at_vendor, vendor = await asyncio.open_connection(sock=far)
        client.write(f"CONNECT {HOST}:443 HTTP/1.1\r\n\r\n".encode())
        await from_tunnel.readuntil(b"\r\n\r\n")
        for sent, size in [(client_hello(), 1000), *turns]:
            client.write(sent)
            await at_vendor.readexactly(len(sent))
            vendor.write(bytes(size))
            await from_tunnel.readexactly(size)
        await tunnel.close()
        client.close()
        vendor.close()
        return tunnel.sent_a_prompt

    assert (asyncio.run(main()), keeper.left) == (prompt, 0)
