"""A provider's trouble is never the agent's failure, and the agent's own failure is not excused."""

import json
import socket
import threading
from http.client import IncompleteRead

import pytest
from support.provider import HANG_UP, Answer, event, failure, reply
from support.study import wait_until

from assay.gateway import blame, client, exchange, server
from assay.gateway.failures import wait_asked_for
from assay.gateway.upstream import probing_socket

CUT = reply(edit=lambda parts: [*parts[:2], HANG_UP])
PING = event(type="ping")
TOO_LARGE = (
    "Request too large for m in organization o on tokens per min (TPM): Limit 200, RequestLine 208."
)


def verdict(conclusion):
    return conclusion.outcome, conclusion.cause, conclusion.interrupted


def within_a_stream(message):
    error = {"code": "rate_limit_exceeded", "message": message}
    return lambda *_: Answer([event(type="response.failed", response={"error": error})])


def held(gate, after=0):
    return reply(edit=lambda parts: [*parts[:after], gate, *parts[after:]])


def saying(*texts):
    return {"messages": [{"role": "user", "content": text} for text in texts]}


@pytest.mark.parametrize(
    "answer",
    [
        failure(429, TOO_LARGE, "rate_limit_exceeded"),
        failure(413, TOO_LARGE, "rate_limit_exceeded"),
        within_a_stream(TOO_LARGE),
    ],
)
def test_request_that_can_never_fit_pauses_at_once_and_names_the_limit(open_door, provider, answer):
    provider.will(reply(), answer)
    door = open_door("responses", retry_seconds=60)
    door.ask()
    door.ask(stream=True)
    conclusion = door.conclude(exit_code=0)
    assert verdict(conclusion) == ("infra", "rate_limit", True) and conclusion.pauses
    assert "Limit 200" in conclusion.note and len(provider.requests) == 2


@pytest.mark.parametrize(
    "answer",
    [failure(429), within_a_stream("Slow down."), failure(402, "in_flight_budget_exhausted")],
)
def test_rate_limit_that_outlasts_the_retries_uses_no_retry(open_door, provider, answer):
    provider.will(reply(), answer)
    door = open_door("responses", retry_seconds=0.01)
    door.ask()
    door.ask(stream=True)
    conclusion = door.conclude()
    assert verdict(conclusion) == ("infra", "rate_limit", True)
    assert "max_concurrent_calls" in conclusion.note


@pytest.mark.parametrize(
    ("said", "seconds"),
    [
        ("Please try again in 12.5s. Visit the limits page.", 12.5),
        ("Please try again in 250ms.", 0.25),
        ("Please try again in 9m38.5s. Need more tokens?", 578.5),
        ("Try again in 1h2m3s", 3723),
        ("Please retry after 6 seconds. Please go here", 6),
        ("Try again in 2 minutes.", 120),
        ("Please wait 42 seconds before retrying.", 42),
        ('Please retry in 35.5s.", "details": [{"retryDelay": "35s"}]', 35.5),
        (str({"retryDelay": "7s"}), 7),
        ("Please try again in a moment, or try again later.", None),
    ],
)
def test_wait_is_read_from_the_message(said, seconds):
    assert wait_asked_for({}, said) == seconds


def test_wait_that_a_stream_states_is_honoured(open_door, provider):
    provider.will(within_a_stream("Please try again in 12.5s."), reply())
    door, waits = open_door("responses", retry_seconds=4), []

    async def pause(seconds):
        waits.append(seconds)

    door.clock.pause = pause
    door.ask(stream=True)
    assert waits == [12.5] and door.results == ["rejected", "served"]


@pytest.mark.parametrize("answer", [failure(499, "The operation was cancelled."), failure(404)])
def test_cancelled_call_and_bare_not_found_are_asked_again(open_door, provider, answer):
    provider.will(reply(), answer, reply())
    door = open_door(retry_seconds=60)
    assert [door.ask()[0], door.ask()[0]] == [200, 200]


@pytest.mark.parametrize(
    "answer",
    [
        failure(404, "No endpoints found that support image input"),
        failure(404, "No item has this id.", "invalid_request_error"),
    ],
)
def test_not_found_that_is_about_the_request_goes_to_the_agent(open_door, provider, answer):
    provider.will(reply(), answer)
    door = open_door("chat", retry_seconds=60)
    assert [door.ask()[0], door.ask()[0]] == [200, 404]
    assert verdict(door.conclude()) == ("agent_error", "request_rejected", False)


def test_side_call_that_ends_later_does_not_hide_a_rejection(open_door, provider):
    provider.will(held(gate := threading.Event()), failure(400, "Bad signature."))
    door = open_door()
    side = door.send()
    wait_until(lambda: provider.requests)
    door.ask()
    gate.set()
    side.getresponse().read()
    assert door.conclude().cause == "request_rejected"


@pytest.mark.parametrize(
    ("then", "exit_code", "expected"),
    [
        (saying("other", "more"), 1, ("infra", "provider")),
        (saying("other", "more"), 0, ("completed", None)),
        (saying("mine"), 1, ("agent_error", "exit")),
        (saying("mine", "go on"), 1, ("agent_error", "exit")),
    ],
)
def test_siblings_answer_does_not_make_up_for_a_failed_call(
    open_door, provider, then, exit_code, expected
):
    provider.will(held(gate := threading.Event()), CUT, reply())
    door = open_door()
    sibling = door.send(**saying("other"))
    wait_until(lambda: provider.requests)
    with pytest.raises(IncompleteRead):
        door.ask(stream=True, **saying("mine"))
    gate.set()
    sibling.getresponse().read()
    door.ask(**then)
    assert verdict(door.conclude(exit_code))[:2] == expected


def test_lone_agent_that_gets_any_answer_after_a_failure_answers_for_its_crash(open_door, provider):
    provider.will(CUT, reply())
    door = open_door()
    with pytest.raises(IncompleteRead):
        door.ask(stream=True, **saying("first"))
    door.ask(**saying("reworded"))
    assert door.conclude().cause == "exit"


def give_up_on_a_call(door, provider):
    connection = door.send(stream=True)
    wait_until(lambda: provider.requests)
    connection.close()


@pytest.mark.parametrize(("asks_again", "cause"), [(False, "provider"), (True, "exit")])
def test_stall_past_the_agents_own_timeout_is_off_its_clock_and_not_its_failure(
    open_door, provider, monkeypatch, asks_again, cause
):
    monkeypatch.setattr(client, "STALL_SECONDS", 0)
    provider.will(held(gate := threading.Event()), reply())
    door = open_door()
    give_up_on_a_call(door, provider)
    wait_until(lambda: door.traffic.setback)
    assert door.clock.refunded_seconds > 0
    if asks_again:
        door.ask()
    gate.set()
    assert door.conclude().cause == cause
    assert set(door.results) == {"served"}


def test_agent_that_drops_a_call_at_once_gains_no_time_and_no_excuse(
    open_door, provider, monkeypatch
):
    monkeypatch.setattr(client, "STALL_SECONDS", 600)
    provider.will(held(gate := threading.Event()))
    door = open_door()
    give_up_on_a_call(door, provider)
    gate.set()
    assert door.conclude().cause == "exit" and door.clock.refunded_seconds == 0


@pytest.mark.parametrize(
    ("ending", "outcome"), [(slice(1, None), "ceiling_wallclock"), (slice(0), "infra")]
)
def test_pings_are_the_models_time_only_if_an_answer_follows(open_door, provider, ending, outcome):
    gate = threading.Event()
    provider.will(reply(edit=lambda parts: [parts[0], PING, gate, PING, *parts[ending]]))
    door = open_door()
    connection = door.send(stream=True)
    wait_until(lambda: provider.requests)
    door.close()
    wait_until(lambda: door.gateway._client.closed)
    gate.set()
    assert door.conclude(limit="time", wall_seconds=0.0001).outcome == outcome
    connection.close()


@pytest.mark.parametrize(("writes", "outcome"), [(False, "infra"), (True, "ceiling_wallclock")])
def test_call_that_never_ends_is_the_models_time_only_while_it_writes(
    open_door, provider, monkeypatch, writes, outcome
):
    monkeypatch.setattr(exchange, "HOLD_SECONDS", 0)
    monkeypatch.setattr(server.Gateway, "_drain", lambda *_: server.asyncio.sleep(0))
    gate = threading.Event()
    provider.will(reply(edit=lambda parts: [*parts[: 1 + writes], PING, gate]))
    door = open_door()
    response = door.send(stream=True).getresponse()
    while response.readline() != b"event: ping\n":
        pass
    assert door.conclude(limit="time", wall_seconds=0.0001).outcome == outcome
    gate.set()


def test_silent_stream_carries_pings_that_are_not_in_the_record(
    open_door, provider, dialect, monkeypatch
):
    monkeypatch.setattr(exchange, "HOLD_SECONDS", 0)
    monkeypatch.setattr(exchange, "PING_SECONDS", 0)
    monkeypatch.setattr(client, "_WATCH_SECONDS", 0.005)
    provider.will(held(gate := threading.Event()))
    door = open_door(dialect)
    response = door.send(stream=True, stream_options={"include_usage": True}).getresponse()
    ping = {"anthropic": PING, "gemini": b"\n"}.get(dialect, b": ping\n\n")
    assert response.read(2 * len(ping)) == 2 * ping
    gate.set()
    whole = b"".join(reply()(provider.requests[0], 1).parts)
    assert response.read().replace(ping, b"") == whole.replace(ping, b"")
    assert json.loads(door.journal.transcript().splitlines()[-1])["body"] == whole.decode()


def test_agent_that_gives_up_while_it_waits_for_money_is_not_blamed(
    open_door, provider, monkeypatch
):
    monkeypatch.setattr(client, "LONG_QUEUE_SECONDS", 0)
    provider.will(held(gate := threading.Event()))
    asked = []
    door = open_door(cover=lambda usd: asked.append(usd) or usd <= asked[0])
    first = door.send()
    wait_until(lambda: provider.requests)
    second = door.send()
    wait_until(lambda: max(asked) > asked[0])
    second.close()
    door.close()
    wait_until(lambda: door.gateway._client.closed)
    gate.set()
    assert verdict(door.conclude()) == ("infra", "queue", True)
    first.close()


def test_call_that_a_suspension_cut_uses_no_retry(open_door, provider, monkeypatch):
    monkeypatch.setattr(blame.suspensions, "since", lambda moment: [(moment, moment)])
    provider.will(CUT)
    door = open_door()
    with pytest.raises(IncompleteRead):
        door.ask(stream=True)
    conclusion = door.conclude()
    assert verdict(conclusion) == ("infra", "suspended", True) and not conclusion.pauses


def test_connection_to_a_provider_is_probed_while_idle():
    with probing_socket((socket.AF_INET, socket.SOCK_STREAM, 0, "", ("127.0.0.1", 0))) as made:
        assert made.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        assert made.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE) == 30


def ending_with(reason):
    body = {"choices": [{"message": {"content": "Half"}, "finish_reason": reason}]}
    return lambda *_: Answer([json.dumps(body).encode()], content_type="application/json")


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (ending_with("network_error"), "provider"),
        (ending_with("sensitive"), "content_policy"),
        (ending_with("model_context_window_exceeded"), "context_overflow"),
        (lambda *_: Answer([event(error={"type": "None", "code": "429"})]), "rate_limit"),
        (lambda *_: Answer([event(error={"type": "None", "code": "400"})]), "request_rejected"),
        (lambda *_: Answer([b"data: [DONE]\n\n"]), "provider"),
        (lambda *_: Answer([b'{"choices": []}'], content_type="application/json"), "provider"),
    ],
)
def test_failure_within_a_chat_answer_has_its_own_cause(open_door, provider, answer, cause):
    provider.will(reply(), answer)
    door = open_door("chat")
    door.ask()
    door.ask()
    assert door.conclude().cause == cause


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (failure(529), "provider"),
        (lambda *_: Answer([HANG_UP]), "provider"),
        (failure(429), "rate_limit"),
        (failure(404), "exit"),
        (failure(501), "exit"),
    ],
)
def test_agent_that_dies_of_a_failed_count_of_tokens(open_door, provider, answer, cause):
    provider.will(reply(), answer)
    door = open_door()
    door.ask()
    door.ask("/v1/messages/count_tokens")
    assert door.conclude().cause == cause


@pytest.mark.parametrize("path", ["/v1/messages", "/v1/messages/count_tokens"])
def test_failed_count_excuses_nothing_once_the_agent_is_past_it(open_door, provider, path):
    provider.will(reply(), failure(529), ending_with("stop") if "count" in path else reply())
    door = open_door()
    door.gateway._client.blame.parallel = True
    door.ask()
    door.ask("/v1/messages/count_tokens", **saying("Another conversation."))
    door.ask(path)
    assert door.conclude().cause == "exit"


@pytest.mark.parametrize("limit", ["time", None])
def test_rate_limit_that_comes_after_the_agents_end_uses_no_retry(open_door, provider, limit):
    gate = threading.Event()
    limited = event(type="error", error={"type": "rate_limit_error"})
    provider.will(reply(), lambda *_: Answer([PING, gate, limited]))
    door = open_door()
    door.ask()
    connection = door.send(stream=True)
    wait_until(lambda: len(provider.requests) == 2)
    door.close()
    wait_until(lambda: door.gateway._client.closed)
    gate.set()
    assert verdict(door.conclude(1, limit, wall_seconds=0)) == ("infra", "rate_limit", True)
    connection.close()
