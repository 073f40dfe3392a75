"""botocore is the oracle: it signs each request again, and reads each frame that is served."""

import base64
import json
import struct
from contextlib import suppress
from http.client import IncompleteRead
from zlib import crc32

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.eventstream import EventStreamBuffer
from support.provider import KEY, USAGE, USAGE_USD, Answer, reply

from assay.gateway.scripted import wire

ARN = "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/abc"
BEDROCK = {"platform": "bedrock", "region": "eu-west-1"}
AWS = {
    "AWS_ACCESS_KEY_ID": "dummy-access-key-id",
    "AWS_SECRET_ACCESS_KEY": "dummy/secret+access",
    "AWS_SESSION_TOKEN": "dummy/session+token==",
}
REPLY = wire.Reply(1, "m", USAGE, "shell", {"command": "ls"})
EVENTS = list(wire.anthropic_events(REPLY))
STREAM = "application/vnd.amazon.eventstream"


def frame(payload, **headers):
    named = {f":{name.replace('_', '-')}": value for name, value in headers.items()}
    head = b"\x04flag\x00\x04when\x08" + bytes(8)  # headers that are not text
    for name, value in named.items():
        head += struct.pack(f">B{len(name)}sBH", len(name), name.encode(), 7, len(value))
        head += value.encode()
    body = json.dumps(payload).encode()
    data = struct.pack(">II", 16 + len(head) + len(body), len(head))
    data += crc32(data).to_bytes(4) + head + body
    data += crc32(data).to_bytes(4)
    oracle = EventStreamBuffer()
    oracle.add_data(data)
    (message,) = oracle
    assert (message.headers, message.payload) == ({"flag": True, "when": 0} | named, body)
    return data


def chunk(event):
    payload = {"bytes": base64.b64encode(json.dumps(event).encode()).decode(), "p": "abc"}
    return frame(payload, message_type="event", event_type="chunk")


def exception(name, message="It broke."):
    return frame({"message": message}, message_type="exception", exception_type=name)


def streams(*parts):
    return lambda *_: Answer(list(parts), content_type=STREAM)


def answers(body, status=200, error=None):
    headers = {"x-amzn-ErrorType": f"{error}:http://example.invalid/"} if error else {}
    return lambda *_: Answer([json.dumps(body).encode()], status, "application/json", headers)


WHOLE = answers(wire.anthropic_body(REPLY))
HEALTHY = streams(*map(chunk, EVENTS))


def test_request_is_rewritten_as_bedrock_takes_it(open_door, provider):
    provider.will(WHOLE)
    door = open_door(deployments={"m": "us.anthropic.m-v1:0"}, **BEDROCK)
    betas = "claude-code-20250219, effort-2025-11-24,advanced-tool-use-2025-11-20"
    _, body = door.ask("/v1/messages?beta=true", {"anthropic-beta": betas}, stream=False)
    (request,) = provider.requests
    assert request.path == "/model/us.anthropic.m-v1%3A0/invoke"
    assert request.body == {
        "max_tokens": 100,
        "anthropic_version": "bedrock-2023-05-31",
        "anthropic_beta": ["effort-2025-11-24", "tool-search-tool-2025-10-19"],
    }
    assert request.headers["authorization"] == f"Bearer {KEY}"
    assert not {"anthropic-beta", "x-api-key"} & request.headers.keys()
    assert json.loads(body) == wire.anthropic_body(REPLY) and door.spend.cost_usd == USAGE_USD


def test_users_own_betas_are_sent_as_they_are(open_door, provider):
    provider.will(WHOLE)
    door = open_door(headers={"anthropic-beta": "new-2030-01-01"}, **BEDROCK)
    door.ask(headers={"anthropic-beta": "effort-2025-11-24"})
    assert provider.requests[0].body["anthropic_beta"] == ["new-2030-01-01"]


def test_output_config_in_a_message_keeps_the_beta_that_allows_it(open_door, provider):
    provider.will(WHOLE)
    messages = [{"role": "system", "content": "Go on.", "output_config": {"effort": "low"}}]
    headers = {"anthropic-beta": "per-turn-control-2026-07-01"}
    open_door(**BEDROCK).ask(headers=headers, messages=messages)
    sent = provider.requests[0].body
    assert sent["anthropic_beta"] == ["mid-conversation-output-config-2026-07-01"]
    assert sent["messages"] == messages


def test_model_may_be_named_by_its_bedrock_id(open_door, provider):
    provider.will(WHOLE)
    assert open_door(model="global.anthropic.m-v1:0", **BEDROCK).ask()[0] == 200
    assert open_door(model="global.anthropic.n-v1:0", **BEDROCK).ask()[0] == 402


def test_frames_split_anywhere_become_the_events_of_the_messages_api(open_door, provider):
    data = b"".join(map(chunk, EVENTS))
    provider.will(streams(*(data[at : at + 7] for at in range(0, len(data), 7))))
    door = open_door(**BEDROCK)
    response = door.send(stream=True).getresponse()
    assert response.headers["content-type"] == "text/event-stream"
    events = [each.split("\n") for each in response.read().decode().split("\n\n")[:-1]]
    assert [(name, json.loads(data.removeprefix("data: "))) for name, data in events] == [
        (f"event: {event['type']}", event) for event in EVENTS
    ]
    assert provider.requests[0].path == "/model/m/invoke-with-response-stream"
    assert (door.spend.usage, door.journal.calls()[0].tool_calls) == (USAGE, 1)


def printing(variables):
    names = ("AccessKeyId", "SecretAccessKey", "SessionToken")
    printed = json.dumps(dict(zip(names, variables.values(), strict=True), Version=1), indent=2)
    return {"key_env": (), "key_command": ("echo", printed)}


@pytest.mark.parametrize("deployment", ["m", "us.anthropic.m-v1:0", ARN])
@pytest.mark.parametrize("source", ["variables", "no session", "command"])
def test_signature_is_the_one_that_botocore_makes(open_door, provider, deployment, source):
    provider.will(WHOLE)
    env = dict(list(AWS.items())[: 2 if source == "no session" else 3])
    keys = printing(env) if source == "command" else {"key_env": ("AWS_ACCESS_KEY_ID",), "env": env}
    open_door(deployments={"m": deployment}, **BEDROCK, **keys).ask(system="é")
    assert_signed(*provider.requests, env, "bedrock")


def assert_signed(sent, env, service):
    signed = {name: value for name, value in sent.headers.items() if name.startswith("x-amz-")}
    assert signed.get("x-amz-security-token") == env.get("AWS_SESSION_TOKEN")
    again = AWSRequest("POST", f"http://{sent.headers['host']}{sent.path}", signed, sent.raw)
    again.context["timestamp"] = signed["x-amz-date"]
    oracle = SigV4Auth(Credentials(*env.values()), service, "eu-west-1")
    statement = oracle.string_to_sign(again, oracle.canonical_request(again))
    assert sent.headers["authorization"] == (
        f"AWS4-HMAC-SHA256 Credential={oracle.scope(again)}, "
        f"SignedHeaders={oracle.signed_headers(oracle.headers_to_sign(again))}, "
        f"Signature={oracle.signature(statement, again)}"
    )


@pytest.mark.parametrize(
    ("dialect", "base", "path", "service"),
    [
        ("responses", "", "/openai/v1/responses", "bedrock-mantle"),
        ("chat", "/v1", "/v1/chat/completions", "bedrock-mantle"),
        ("responses", "/bedrock-runtime/v1", "/bedrock-runtime/v1/responses", "bedrock"),
    ],
)
def test_openais_models_are_signed_for_their_endpoint(
    open_door, provider, dialect, base, path, service
):
    keys = {"key_env": ("AWS_ACCESS_KEY_ID",), "env": AWS}
    door = open_door(dialect, url=provider.url + base, model="gpt-5.5", **BEDROCK, **keys)
    assert door.ask(stream=True)[0] == 200 and door.spend.cost_usd == USAGE_USD
    (sent,) = provider.requests
    assert (sent.path, sent.model) == (path, "openai.gpt-5.5")
    assert_signed(sent, AWS, service)
    provider.will(reply(model="openai.gpt-5.4"))
    door.ask()
    assert door.conclude().cause == "drift"


def test_expired_session_is_renewed_once_and_its_secrets_are_cut_out(open_door, provider):
    provider.will(answers({"message": f"Expired: {AWS}"}, 403, "ExpiredTokenException"))
    door = open_door(**BEDROCK, **printing(AWS))
    door.ask()
    note = door.conclude().note
    assert door.results == ["rejected"] * 2 and "ExpiredTokenException" in note
    assert "dummy" not in f"{note} {door.journal.transcript()}"


def test_secret_within_a_frame_is_cut_out(open_door, provider):
    provider.will(streams(*(chunk(event | {"said": KEY}) for event in EVENTS)))
    _, body = open_door(**BEDROCK).ask(stream=True)
    assert body.count(b"[redacted]") == len(EVENTS)


@pytest.mark.parametrize(
    ("answer", "result"),
    [
        (answers({"message": "Too many requests."}, 429, "ThrottlingException"), "rejected"),
        (answers({"message": "Later."}, 400, "ServiceQuotaExceededException"), "rejected"),
        (answers({"message": "It broke."}, 424, "ModelErrorException"), "rejected"),
        (answers({"message": "Too slow."}, 408, "ModelTimeoutException"), "cut"),
        (streams(chunk(EVENTS[0]), exception("throttlingException")), "rejected"),
        (streams(exception("modelStreamErrorException")), "rejected"),
        (streams(exception("modelTimeoutException")), "cut"),
        (streams(frame("", message_type="error", error_code="InternalError")), "rejected"),
        (streams(b"Not a frame at all."), "cut"),
    ],
)
def test_passing_failures_are_retried_unseen(open_door, provider, answer, result):
    provider.will(answer, HEALTHY)
    door = open_door(retry_seconds=60, **BEDROCK)
    assert b"error" not in door.ask(stream=True)[1]
    assert door.results == [result, "served"]


@pytest.mark.parametrize(
    "ending",
    [exception("internalServerException"), chunk(EVENTS[2])[:-9], chunk(EVENTS[2])[:-1] + b"?"],
    ids=["exception", "torn", "corrupt"],
)
def test_stream_that_breaks_after_output_is_of_unknown_cost(open_door, provider, ending):
    provider.will(streams(*map(chunk, EVENTS[:2]), ending, *map(chunk, EVENTS[3:])))
    door = open_door(**BEDROCK)
    with suppress(IncompleteRead):
        door.ask(stream=True)
    assert (door.results, door.spend.unknown_calls) == (["cut"], 1)
    assert door.conclude().cause == "provider"


TOO_LONG = "Input is too long for requested model."


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (answers({"message": TOO_LONG}, 400, "ValidationException"), "context_overflow"),
        (streams(exception("validationException", TOO_LONG)), "context_overflow"),
        (answers({"message": "The provided model identifier is invalid."}, 400), "account"),
    ],
)
def test_errors_reach_the_agent_in_anthropics_shape(open_door, provider, answer, cause):
    provider.will(answer)
    door = open_door(**BEDROCK)
    assert b'"invalid_request_error"' in door.ask(stream=True)[1]
    assert door.conclude().cause == cause


@pytest.mark.parametrize("scope", ["", "us.", "global.", "us-gov."])
def test_tokens_are_counted_for_the_model_and_not_its_profile(open_door, provider, scope):
    provider.will(answers({"inputTokens": 7}))
    door = open_door(deployments={"m": f"{scope}anthropic.m"}, **BEDROCK)
    _, body = door.ask("/v1/messages/count_tokens", body='{"model": "m", "messages": []}')
    assert json.loads(body) == {"input_tokens": 7} and door.results == []
    (request,) = provider.requests
    counted = json.loads(base64.b64decode(request.body["input"]["invokeModel"]["body"]))
    assert request.path == "/model/anthropic.m/count-tokens"
    assert counted == {
        "max_tokens": 1024,
        "messages": [],
        "anthropic_version": "bedrock-2023-05-31",
    }
