"""The proxy under a setup's policy. A login's is tested with the tunnel."""

import asyncio
import base64

import pytest

from assay.environments.setup_proxy import SetupProxy
from assay.record.anchors.stamps import BadStamp, request_stamp

OK = b"HTTP/1.1 200 OK\r\n\r\n"


@pytest.fixture(autouse=True)
def no_proxy_is_set(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


def exchange(request, answer=OK, on_start=lambda address: None):
    """Sends one request, in which `{}` is the address of a server that gives `answer`."""
    heads, proxy = [], SetupProxy()

    async def serve(reader, writer):
        heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
        writer.write(answer)
        writer.close()

    async def main():
        loop = asyncio.get_running_loop()
        async with (
            await asyncio.start_server(serve, "127.0.0.1", 0) as server,
            await loop.create_server(proxy.endpoint, "127.0.0.1", 0) as front,
        ):
            address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
            on_start(address)
            reader, writer = await asyncio.open_connection(*front.sockets[0].getsockname())
            writer.write(request.format(address).encode())
            received = await reader.read()
            writer.close()
            await proxy.close()
            return received

    return asyncio.run(main()), heads, proxy.unreached


def test_a_plain_request_goes_on_without_the_headers_that_were_for_the_proxy():
    request = "GET http://{}/a?b HTTP/1.1\r\nProxy-Connection: keep-alive\r\nAccept: x\r\n\r\n"
    sent = "GET /a?b HTTP/1.1\r\nAccept: x\r\nConnection: close\r\n\r\n"
    assert exchange(request) == (OK, [sent], set())


def test_a_tunnel_carries_any_bytes():
    received, heads, _ = exchange("CONNECT {} HTTP/1.1\r\n\r\nnot TLS\r\n\r\n", b"heard")
    assert received.startswith(b"HTTP/1.1 200 ") and received.endswith(b"\r\n\r\nheard")
    assert heads == ["not TLS\r\n\r\n"]


def test_a_refusal_by_the_users_proxy_is_passed_on_and_named(monkeypatch):
    received, (head,), unreached = exchange(
        "CONNECT index.invalid:443 HTTP/1.1\r\n\r\n",
        b"HTTP/1.1 407 No\r\n\r\n",
        lambda address: monkeypatch.setenv("https_proxy", f"me:p%40ss@{address}"),
    )
    assert head.startswith("CONNECT index.invalid:443 ")
    assert base64.b64encode(b"me:p@ss").decode() in head
    assert received.startswith(b"HTTP/1.1 407 ")
    assert unreached == {"index.invalid:443 (your proxy answers 407)"}


def test_a_proxy_that_is_not_http_is_named_and_never_bypassed(monkeypatch):
    received, heads, (unreached,) = exchange(
        "GET http://{}/ HTTP/1.1\r\n\r\n",
        on_start=lambda address: monkeypatch.setenv("all_proxy", f"socks5://{address}"),
    )
    assert received.startswith(b"HTTP/1.1 502 ") and not heads and "HTTP_PROXY" in unreached


@pytest.mark.parametrize("line", ["GET / HTTP/1.1", "GET ftp://{}/ HTTP/1.1", "CONNECT {}x", ""])
def test_what_is_no_proxy_request_is_refused(line):
    received, heads, _ = exchange(f"{line}\r\n\r\n")
    assert received.startswith(b"HTTP/1.1 403 ") and not heads


def test_a_time_stamp_is_asked_for_through_the_users_proxy_with_nothing_from_netrc(
    tmp_path, monkeypatch
):
    (tmp_path / "netrc").write_text("default login me password secret")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    heads = []

    async def refuse(reader, writer):
        heads.append((await reader.readuntil(b"\r\n\r\n")).decode().lower())
        writer.write(b"HTTP/1.1 503 No\r\ncontent-length: 0\r\n\r\n")
        await reader.read()
        writer.close()

    async def main():
        async with await asyncio.start_server(refuse, "127.0.0.1", 0) as server:
            monkeypatch.setenv(
                "http_proxy", f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            )
            await asyncio.to_thread(request_stamp, "http://stamps.invalid/", b"message", "")

    with pytest.raises(BadStamp, match="503"):
        asyncio.run(main())
    (head,) = heads
    assert head.startswith("post http://stamps.invalid/ ") and "authorization" not in head
