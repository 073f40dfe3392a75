"""Claude and Gemini on Vertex AI, addressed as Anthropic's and Google's own clients do it."""

import json

import pytest
from support.provider import KEY, USAGE_USD, Answer, reply
from support.vertex import VERTEX, google_error, on_vertex

PLACE = "projects/mine/locations/us-east5/publishers"


def counted(body):
    return lambda *_: Answer([json.dumps(body).encode()], content_type="application/json")


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("model", "asked_for"),
    [
        ("claude-opus-4-8", "claude-opus-4-8"),
        ("claude-haiku-4-5-20251001", "claude-haiku-4-5@20251001"),
        ("claude-haiku-4-5@20251001", "claude-haiku-4-5@20251001"),
    ],
)
def test_claude_is_named_in_the_path(open_door, provider, model, asked_for, stream):
    provider.will(on_vertex(reply()))
    door = open_door(model=model, **VERTEX)
    betas = "effort-2025-11-24,prompt-caching-scope-2026-01-05,advanced-tool-use-2025-11-20"
    status, _ = door.ask("/v1/messages?beta=true", {"anthropic-beta": betas}, stream=stream)
    assert status == 200 and door.spend.cost_usd == USAGE_USD and not door.traffic.stop
    (request,) = provider.requests
    assert request.path.startswith(f"/v1/{PLACE}/anthropic/models/{asked_for}:")
    assert request.headers["anthropic-beta"] == "effort-2025-11-24,tool-search-tool-2025-10-19"
    assert request.headers["authorization"] == f"Bearer {KEY}"
    assert "x-api-key" not in request.headers


def test_another_snapshot_of_claude_is_drift(open_door, provider):
    provider.will(on_vertex(reply(model="claude-haiku-4-5-20260101")))
    door = open_door(model="claude-haiku-4-5@20251001", **VERTEX)
    door.ask()
    assert door.conclude().cause == "drift"


def test_claudes_tokens_are_counted_at_one_address_and_with_no_betas(open_door, provider):
    provider.will(counted({"input_tokens": 7}))
    door = open_door(**VERTEX)
    headers = {"anthropic-beta": "tool-search-tool-2025-10-19"}
    _, body = door.ask("/v1/messages/count_tokens", headers, '{"model": "m", "messages": []}')
    assert json.loads(body) == {"input_tokens": 7} and door.results == []
    (request,) = provider.requests
    assert request.path == f"/v1/{PLACE}/anthropic/models/count-tokens:rawPredict"
    assert request.body["model"] == "m" and "anthropic-beta" not in request.headers


@pytest.mark.parametrize(("model", "ids"), [("gemini-2.5-pro", 0), ("gemini-3.8-flash", 2)])
def test_only_gemini_3_and_later_are_sent_the_ids_of_calls(open_door, provider, model, ids):
    provider.will(on_vertex(reply()))
    door = open_door("gemini", model=model, **VERTEX)
    contents = [
        {"role": "model", "parts": [{"functionCall": {"id": "c1", "name": "f", "args": {}}}]},
        {"role": "user", "parts": [{"functionResponse": {"id": "c1", "name": "f"}}]},
    ]
    for _ in range(2):  # the second time, the gateway has these turns from its memory
        assert door.ask(contents=contents, stream=True)[0] == 200
    assert [request.raw.count(b'"c1"') for request in provider.requests] == [ids, ids]
    assert door.spend.cost_usd == 2 * USAGE_USD


def test_geminis_count_is_taken_out_of_its_wrapper(open_door, provider):
    provider.will(counted({"totalTokens": 7}))
    asked = {"contents": [{"role": "user", "parts": [{"text": "Hi."}]}]}
    body = json.dumps({"generateContentRequest": asked | {"model": "models/m"}})
    assert open_door("gemini", **VERTEX).ask("/v1beta/models/m:countTokens", body=body)[0] == 200
    (request,) = provider.requests
    assert (request.path, request.body) == (f"/v1beta1/{PLACE}/google/models/m:countTokens", asked)


@pytest.mark.parametrize(
    ("key", "header"), [("ya29.dummy-token", "authorization"), ("dummy-key", "x-goog-api-key")]
)
def test_geminis_variable_may_hold_a_token_or_a_key(open_door, provider, key, header):
    provider.will(on_vertex(reply()))
    open_door("gemini", env={"FAKE_KEY": key}, **VERTEX).ask()
    assert [name for name, value in provider.requests[0].headers.items() if key in value] == [
        header
    ]


@pytest.mark.parametrize("dialect", ["anthropic", "gemini"])
def test_token_that_expires_in_mid_run_is_renewed_unseen(open_door, provider, dialect):
    expired = google_error(
        401, "UNAUTHENTICATED", "Request had invalid authentication credentials."
    )
    provider.will(on_vertex(reply()), lambda *_: expired, on_vertex(reply()))
    mint = ("sh", "-c", "echo >> minted; echo dummy-token-$(($(wc -l < minted)))")
    door = open_door(dialect, key_env=(), key_command=mint, **VERTEX)
    assert [door.ask()[0] for _ in range(2)] == [200, 200]
    sent = [request.headers["authorization"] for request in provider.requests]
    assert sent == [f"Bearer dummy-token-{number}" for number in (1, 1, 2)]
    assert door.conclude(0).outcome == "completed"


@pytest.mark.parametrize(
    "error",
    [
        (403, "PERMISSION_DENIED", "Permission 'aiplatform.endpoints.predict' denied on resource."),
        (
            404,
            "NOT_FOUND",
            "Publisher Model `m` was not found or your project has no access to it.",
        ),
        (400, "FAILED_PRECONDITION", "Publisher Model `m` is not servable in region us-east5."),
    ],
)
def test_project_that_lacks_the_model_pauses_the_study(open_door, provider, error):
    provider.will(lambda *_: google_error(*error))
    door = open_door(**VERTEX)
    door.ask()
    conclusion = door.conclude()
    assert (conclusion.cause, conclusion.interrupted) == ("account", True)
    assert error[2] in conclusion.note
