import socket

import pytest

from assay.gateway import memory_limit

SEARCH = {"type": "web_search"}
ADDRESS = "http://127.0.0.1:9/answer"
DATA = "data:image/png;base64,AAAA"


def said(*content):
    return [{"role": "user", "content": list(content)}]


FORBIDDEN = [
    *((dialect, {"model": "other"}) for dialect in ("anthropic", "responses", "chat", "gemini")),
    *(
        ("gemini", {"tools": [{"functionDeclarations": [], kind: {}}]})
        for kind in ("googleSearch", "google_search", "urlContext", "codeExecution", "mcpServers")
    ),
    ("gemini", {"tools": {"googleSearch": {}}}),
    ("gemini", {"contents": [{"parts": [{"fileData": {"fileUri": ADDRESS}}]}]}),
    ("gemini", {"contents": {"parts": {"file_data": {"file_uri": "files/1"}}}}),
    ("gemini", {"cachedContent": "cachedContents/1"}),
    ("gemini", {"serviceTier": "priority"}),
    ("anthropic", {"fallbacks": [{"model": "other"}]}),
    ("anthropic", {"tools": [{"type": "advisor_20260301", "model": "other"}]}),
    ("anthropic", {"tools": [{"type": "web_fetch_20250910"}]}),
    ("anthropic", {"mcp_servers": [{"name": "x"}]}),
    ("anthropic", {"speed": "fast"}),
    ("anthropic", {"inference_geo": "us"}),
    ("anthropic", {"messages": said({"type": "tool_addition", "tool": {"definition": SEARCH}})}),
    ("anthropic", {"messages": said({"type": "document", "source": {"url": ADDRESS}})}),
    ("anthropic", {"messages": said({"content": [{"type": "image", "source": {"url": ADDRESS}}]})}),
    ("anthropic", {"messages": said({"type": "document", "source": {"file_id": "file_1"}})}),
    ("responses", {"tools": [SEARCH]}),
    ("responses", {"tools": [{"type": "namespace", "tools": [SEARCH]}]}),
    ("responses", {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]}),
    ("responses", {"input": [{"type": "additional_tools", "tools": [SEARCH]}]}),
    ("responses", {"input": [{"type": "tool_search_output", "tools": [{"type": "mcp"}]}]}),
    ("responses", {"input": [{"tools": {"type": "replace", "tools": [SEARCH]}}]}),
    ("responses", {"input": [{"tools": {"add": [{"definition": SEARCH}]}}]}),
    ("responses", {"input": said({"type": "input_file", "file_url": ADDRESS})}),
    ("responses", {"input": [{"output": [{"type": "input_image", "image_url": ADDRESS}]}]}),
    ("responses", {"prompt": {"id": "stored"}}),
    ("responses", {"background": True}),
    ("responses", {"service_tier": "priority"}),
    ("responses", {"prompt_cache_options": {"ttl": "12h"}}),
    ("responses", {"plugins": [{"id": "web"}]}),
    ("chat", {"web_search_options": {}}),
    ("chat", {"data_sources": [{"type": "azure_search"}]}),
    ("chat", {"deferred": True}),
    ("responses", {"search_parameters": {"mode": "on"}}),
    ("anthropic", {"plugins": [{"id": "web"}]}),
    ("chat", {"models": ["other"]}),
    ("chat", {"tools": [SEARCH]}),
    ("chat", {"messages": said({"type": "image_url", "image_url": {"url": ADDRESS}})}),
    ("chat", {"messages": said({"type": "file", "file": {"file_data": ADDRESS}})}),
]
LIKE_A_TOOL = {"url": ADDRESS, "tools": [SEARCH]}
ALLOWED = [
    ("gemini", {"tools": [{"functionDeclarations": [{"parametersJsonSchema": LIKE_A_TOOL}]}]}),
    ("gemini", {"contents": [{"parts": [{"functionCall": {"args": LIKE_A_TOOL}}]}]}),
    ("gemini", {"contents": [{"parts": [{"functionResponse": {"response": LIKE_A_TOOL}}]}]}),
    ("anthropic", {"tools": [{"name": "f", "input_schema": {"default": LIKE_A_TOOL}}]}),
    ("anthropic", {"tools": [{"type": "bash_20250124", "cache_control": {"ttl": "1h"}}]}),
    ("anthropic", {"messages": said({"type": "tool_use", "input": LIKE_A_TOOL})}),
    ("anthropic", {"messages": said({"type": "text", "text": ADDRESS})}),
    ("responses", {"tools": [{"type": "namespace", "tools": [{"type": "function"}]}]}),
    ("responses", {"tools": [{"type": "shell", "environment": {"type": "local"}}]}),
    ("responses", {"input": said({"type": "input_image", "image_url": DATA})}),
    ("responses", {"input": said({"file_data": "AAAA"}), "metadata": {"repo_url": ADDRESS}}),
    ("chat", {"messages": said({"type": "image_url", "image_url": {"url": DATA}})}),
    ("chat", {"tools": [{"type": "function", "function": {"parameters": LIKE_A_TOOL}}]}),
]


@pytest.mark.parametrize(("name", "fields"), FORBIDDEN)
def test_other_models_and_ways_to_the_internet_are_refused(open_door, provider, name, fields):
    status, body = open_door(name).ask(**fields)
    assert (status, provider.requests) == (400, [])
    assert b"does not allow" in body or b"only the model m" in body


@pytest.mark.parametrize(("name", "fields"), ALLOWED)
def test_local_tools_and_inline_data_pass_unchanged(open_door, provider, name, fields):
    assert open_door(name).ask(**fields)[0] == 200
    assert provider.requests[0].body.items() >= fields.items()


def test_repeated_key_reaches_the_provider_once(open_door, provider):
    open_door().ask(body='{"model": "other", "model": "m"}')
    assert provider.requests[0].headers["content-length"] == str(len('{"model":"m"}'))


@pytest.mark.parametrize(
    "body",
    [
        "{",
        "[]",
        b'{"model": "\xff"}',
        '{"model": "m", "n": "x"}',
        '{"model": "m", "stream": true, "stream_options": 1}',
        '{"model": "m", "x": ' + "[" * 100_000,
    ],
    ids=range(6),
)
def test_malformed_request_is_refused_and_the_run_goes_on(open_door, body):
    door = open_door("chat")
    assert [door.ask(body=body)[0], door.ask()[0]] == [400, 200]


@pytest.mark.parametrize("path", ["/v1/files", "/v1/messages/batches", "/v1/chat/completions"])
def test_other_endpoints_are_closed_and_an_agent_that_needs_one_pauses(open_door, provider, path):
    door = open_door()
    assert (door.ask(path)[0], provider.requests) == (404, [])
    assert door.conclude().cause == "setup"


def test_request_too_large_to_hold_is_an_overflow(open_door, provider, monkeypatch):
    monkeypatch.setattr(memory_limit, "MAX_REQUEST_BYTES", 1000)
    door = open_door()
    assert (door.ask(system="x" * 1000)[0], provider.requests) == (413, [])
    assert door.conclude().cause == "context_overflow"


def test_command_that_shrugs_off_a_refusal_has_completed(open_door):
    door = open_door()
    door.ask(model="other")
    assert door.conclude(exit_code=0).outcome == "completed"


@pytest.mark.parametrize(
    ("opening", "status"),
    [
        (b"GET /v1/responses HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: websocket", b"426"),
        (b"POST /v1/responses HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2", b"100"),
    ],
)
def test_clients_are_not_left_waiting_on_a_handshake(open_door, opening, status):
    with socket.create_connection(("127.0.0.1", open_door("responses").port), 60) as client:
        client.sendall(opening + b"\r\nHost: gateway\r\n\r\n")
        assert client.recv(12) == b"HTTP/1.1 " + status
