from dataclasses import replace

import pytest
from support.provider import KEY, USAGE_USD, Answer, event, failure, reply

AZURE = {"platform": "azure", "deployments": {"m": "prod 1"}}


@pytest.mark.parametrize(
    ("dialect", "base", "version", "path"),
    [
        ("chat", "", None, "/openai/v1/chat/completions"),
        ("responses", "/openai/v1/", None, "/openai/v1/responses"),
        ("responses", "/openai", "preview", "/openai/v1/responses?api-version=preview"),
        (
            "responses",
            "/",
            "2025-04-01-preview",
            "/openai/responses?api-version=2025-04-01-preview",
        ),
        (
            "chat",
            "/apim",
            "2024-10-21",
            "/apim/openai/deployments/prod%201/chat/completions?api-version=2024-10-21",
        ),
    ],
)
def test_request_goes_to_the_deployment(open_door, provider, dialect, base, version, path):
    provider.will(reply(model="m-2026-04-23"))
    door = open_door(dialect, url=provider.url + base, api_version=version, **AZURE)
    assert door.ask(stream=True)[0] == 200
    (request,) = provider.requests
    assert (request.path, request.model, request.headers["api-key"]) == (path, "prod 1", KEY)
    assert "authorization" not in request.headers
    assert (door.journal.calls()[0].model, door.spend.cost_usd) == ("fake/m", USAGE_USD)


def test_token_from_a_command_is_a_bearer_token(open_door, provider):
    open_door("chat", platform="azure", key_env=(), key_command=("echo", "entra-token")).ask()
    headers = provider.requests[0].headers
    assert headers["authorization"] == "Bearer entra-token" and "api-key" not in headers


@pytest.mark.parametrize("base", ["", "/anthropic/", "/anthropic/v1/messages"])
def test_claude_on_foundry_is_asked_for_by_its_deployment(open_door, provider, base):
    provider.will(reply(model="m"))
    door = open_door("anthropic", url=provider.url + base, **AZURE)
    assert door.ask(stream=True)[0] == 200 and door.spend.cost_usd == USAGE_USD
    (request,) = provider.requests
    assert (request.path, request.model) == ("/anthropic/v1/messages", "prod 1")
    assert request.headers["x-api-key"] == KEY
    open_door("anthropic", platform="azure", key_env=(), key_command=("echo", "entra")).ask()
    assert provider.requests[1].headers["authorization"] == "Bearer entra"


def test_count_of_input_tokens_is_passed_on_and_costs_nothing(open_door, provider):
    counted = b'{"object": "response.input_tokens", "input_tokens": 7}'
    provider.will(lambda *_: Answer([counted], content_type="application/json"))
    door = open_door("responses", **AZURE)
    assert door.ask("/v1/responses/input_tokens") == (200, counted) and door.results == []
    assert provider.requests[0].path == "/openai/v1/responses/input_tokens"


def test_filter_results_that_open_a_stream_name_no_model(open_door, provider):
    opening = event(choices=[], model="", prompt_filter_results=[])
    provider.will(reply(model="m", edit=lambda parts: [opening, *parts]))
    door = open_door("chat", **AZURE)
    assert door.ask(stream=True)[0] == 200 and door.spend.cost_usd == USAGE_USD


@pytest.mark.parametrize(
    ("headers", "in_body", "served", "drifted"),
    [
        ({"x-ms-served-model": "m-2026-04-23"}, "prod 1", "m-2026-04-23", False),
        ({"x-ms-served-model": "m-mini"}, "prod 1", "m-mini", True),
        ({"x-ms-served-model": "m"}, "m-mini", "m-mini", True),
        ({"openai-model": "m-mini"}, "m", "m-mini", True),
        ({}, "prod 1", "prod 1", True),
    ],
)
def test_deployments_name_proves_nothing_and_a_header_may(
    open_door, provider, headers, in_body, served, drifted
):
    provider.will(lambda *asked: replace(reply(model=in_body)(*asked), headers=headers))
    door = open_door("responses", **AZURE)
    door.ask(stream=True)
    (call,) = door.journal.calls()
    assert (call.served_model, call.drifted) == (served, drifted)


def test_wait_in_milliseconds_is_obeyed(open_door, provider):
    provider.will(failure(429, retry_after_ms="300", retry_after="9000"), reply(model="m"))
    door = open_door("chat", retry_seconds=60, **AZURE)
    assert door.ask()[0] == 200 and door.clock.refunded_seconds >= 0.29


def test_any_provider_may_have_deployments(open_door, provider, dialect):
    provider.will(reply(model="m"))
    assert open_door(dialect, deployments={"m": "prod"}).ask()[0] == 200
    assert provider.requests[0].model == "prod"
