import json
import socket
import threading
import time
from email.utils import formatdate
from http.client import IncompleteRead

import pytest
from support.provider import HANG_UP, USAGE, USAGE_USD, Answer, event, failure, reply
from support.study import wait_until

from assay.gateway import exchange, failures
from assay.gateway.failures import (
    Backoff,
    classify,
    is_misdirected,
    late_status,
    retry_after_seconds,
)
from assay.record.entries import Spend

OVERLOADS = {
    "anthropic": event(type="error", error={"type": "overloaded_error", "message": "Overloaded"}),
    "responses": event(type="response.failed", response={"error": {"code": "server_error"}}),
    "chat": event(error={"code": 502, "message": "Overloaded"}),
    "gemini": b'{\n  "error": {"code": 503, "status": "UNAVAILABLE"}\n}\n\n',
}
CUT = reply(edit=lambda parts: [*parts[:-3], parts[-3][:20], HANG_UP])


def overload_after_opening(dialect):
    role = event(choices=[{"delta": {"role": "assistant", "content": ""}}])
    opening = {"chat": role, "gemini": event(modelVersion="m")}.get(dialect)
    return reply(edit=lambda parts: [opening or parts[0], OVERLOADS[dialect]])


def verdict(conclusion):
    return conclusion.outcome, conclusion.cause, conclusion.interrupted


def cut_after_output(dialect, *ending):
    return reply(edit=lambda parts: [*parts[: 1 if dialect == "chat" else 2], *ending])


def test_rate_limits_and_overloads_are_hidden_and_free(open_door, provider, dialect, stream):
    provider.will(failure(429), failure(529), failure(500), reply())
    door = open_door(dialect, retry_seconds=60)
    assert door.ask(stream=stream)[0] == 200
    assert door.results == ["rejected", "rejected", "rejected", "served"]
    assert door.spend == Spend(1, 0, USAGE, USAGE_USD, USAGE_USD)
    assert door.conclude(exit_code=0).outcome == "completed"


def test_overload_within_a_stream_is_hidden_if_no_output_came_first(open_door, provider, dialect):
    provider.will(*[overload_after_opening(dialect)] * 4, reply())
    door = open_door(dialect, retry_seconds=60)
    _, body = door.ask(stream=True, stream_options={"include_usage": True})
    assert body == b"".join(reply()(provider.requests[0], 5).parts)
    assert door.spend == Spend(1, 0, USAGE, USAGE_USD, USAGE_USD)


def test_opening_is_not_held_back_for_long(open_door, provider, monkeypatch):
    monkeypatch.setattr(exchange, "HOLD_SECONDS", 0)
    rest = threading.Event()
    provider.will(reply(edit=lambda parts: [parts[0], rest, *parts[1:]]))
    response = open_door().send(stream=True).getresponse()
    assert response.readline() == b"event: message_start\n"
    rest.set()


def test_retry_after_is_obeyed_off_the_agents_clock(open_door, provider):
    provider.will(failure(429, retry_after="0.5"), reply())
    door = open_door(retry_seconds=60)
    began = time.monotonic()
    door.clock.start()
    door.ask()
    first, second = door.journal.calls()
    assert second.started - first.started >= 0.49
    assert door.clock.seconds <= time.monotonic() - began - 0.49


def test_retry_after_may_be_a_date():
    assert 50 < retry_after_seconds(formatdate(time.time() + 100, usegmt=True)) <= 100
    assert retry_after_seconds("soon") is None


@pytest.mark.parametrize("retry_after", [None, 0])
def test_waits_double_and_use_all_the_time_allowed(monkeypatch, retry_after):
    monkeypatch.setattr(failures, "FIRST_WAIT_SECONDS", 0.5)
    patience = Backoff(60)
    waits = list(iter(lambda: patience.next_wait(retry_after), None))
    assert sum(waits) == pytest.approx(60) and 8 <= waits[4] <= 10


def test_rate_limit_is_retried_four_times_as_long():
    patience = Backoff(30)
    waits = iter(lambda: patience.next_wait(None, throttled=True), None)
    assert sum(waits) == pytest.approx(120)


def test_provider_that_keeps_failing_is_infra_even_if_the_agent_exits_well(open_door, provider):
    provider.will(reply(), failure(529))
    door = open_door(retry_seconds=0.02)
    door.ask()
    door.ask()
    assert len(provider.requests) > 3 and door.stopping.is_set()
    assert verdict(door.conclude(exit_code=0)) == ("infra", "provider", False)


def test_agent_that_gives_up_during_the_retries_is_not_blamed(open_door, provider):
    provider.will(reply(), failure(429, retry_after="100"))
    door = open_door(retry_seconds=60)
    door.ask()
    connection = door.send()
    wait_until(lambda: door.traffic.trouble)
    connection.close()
    assert verdict(door.conclude()) == ("infra", "rate_limit", True)
    assert len(provider.requests) == 2


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (failure(401, "invalid x-api-key"), "account"),
        (failure(400, "Your credit balance is too low to access the API."), "account"),
        (failure(429, "You exceeded your current quota.", "insufficient_quota"), "account"),
        (failure(429, "enforced_spend_limit_reached"), "account"),
        (failure(404, "model: m", "not_found_error"), "account"),
        (failure(400, "Model Not Exist"), "account"),
        (failure(308, location="/elsewhere"), "account"),
        (lambda *_: Answer([b"<html>Sign in</html>"], content_type="text/html"), "account"),
        (failure(429, retry_after="7200"), "rate_limit"),
    ],
)
def test_what_the_user_must_fix_pauses_at_once_with_no_retry_used(
    open_door, provider, answer, cause
):
    provider.will(reply(), answer)
    door = open_door(retry_seconds=60)
    door.ask()
    door.ask()
    assert verdict(door.conclude(exit_code=0)) == ("infra", cause, True)
    assert len(provider.requests) == 2 and door.spend.charged_usd == USAGE_USD


def test_not_found_before_any_answer_pauses_however_it_is_worded(open_door, provider):
    provider.will(failure(404, "Nope."))
    door = open_door()
    door.ask()
    assert verdict(door.conclude(exit_code=0)) == ("infra", "account", True)


@pytest.mark.parametrize("limit", [None, "time"])
def test_setting_that_the_provider_never_accepts_pauses(open_door, provider, limit):
    provider.will(failure(400, "Unsupported effort."))
    door = open_door()
    assert door.ask()[0] == 400
    conclusion = door.conclude(limit=limit)
    assert verdict(conclusion) == ("infra", "setup", True)
    assert "Unsupported effort." in conclusion.note


def test_unreachable_provider_pauses_and_costs_nothing(open_door):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        door = open_door(url=f"http://127.0.0.1:{deaf.getsockname()[1]}", retry_seconds=0.01)
        door.ask()
    assert verdict(door.conclude()) == ("infra", "unreachable", True)
    assert set(door.results) == {"unreached"} and door.spend == Spend()


@pytest.mark.parametrize("ending", [[], [HANG_UP], [b'data: {"ty']], ids=["tidy", "reset", "torn"])
def test_cut_stream_looks_cut_to_the_agent_and_is_infra(open_door, provider, dialect, ending):
    provider.will(cut_after_output(dialect, *ending))
    door = open_door(dialect, retry_seconds=60)
    with pytest.raises(IncompleteRead):
        door.ask(stream=True)
    assert verdict(door.conclude(exit_code=0)) == ("infra", "provider", False)
    assert door.results == ["cut"] and door.spend.unknown_calls == 1 and door.spend.charged_usd


def test_error_after_output_is_infra_however_soon_the_agent_exits(open_door, provider, dialect):
    provider.will(cut_after_output(dialect, OVERLOADS[dialect], threading.Event()))
    door = open_door(dialect)
    assert door.ask(stream=True)[1].endswith(OVERLOADS[dialect])
    assert verdict(door.conclude()) == ("infra", "provider", False)
    assert door.results == ["cut"]


def test_agent_that_gets_past_a_cut_completes_and_the_cut_spares_its_cap(open_door, provider):
    provider.will(CUT, reply())
    door = open_door(cap="0.01")
    with pytest.raises(IncompleteRead):
        door.ask(stream=True)
    assert door.ask()[0] == 200
    assert door.conclude(exit_code=0).outcome == "completed"
    assert (door.spend.calls, door.spend.unknown_calls, door.spend.cost_usd) == (2, 1, USAGE_USD)


def test_side_call_that_ends_later_does_not_excuse_a_cut(open_door, provider):
    rest = threading.Event()
    provider.will(reply(edit=lambda parts: [rest, *parts]), CUT)
    door = open_door()
    side = door.send()
    wait_until(lambda: provider.requests)
    with pytest.raises(IncompleteRead):
        door.ask(stream=True)
    rest.set()
    side.getresponse().read()
    assert door.conclude().outcome == "infra"


def test_calls_of_unknown_cost_are_not_bought_for_ever(open_door, provider):
    provider.will(reply(edit=lambda parts: [parts[0][:20], HANG_UP]))
    door = open_door(retry_seconds=60)
    door.ask()
    assert door.results == ["cut"] * 3
    assert verdict(door.conclude()) == ("infra", "provider", False)


def test_running_usage_of_a_cut_chat_stream_is_not_taken_as_final(open_door, provider):
    usage = {"prompt_tokens": 9, "completion_tokens": 1}
    provider.will(lambda *_: Answer([event(choices=[{"delta": {"content": "a"}}], usage=usage)]))
    door = open_door("chat")
    with pytest.raises(IncompleteRead):
        door.ask(stream=True)
    assert door.spend.unknown_calls == 1


def test_output_is_not_free_because_a_refusal_follows_it(open_door, provider):
    refusal = event(type="response.failed", response={"error": {"code": "bio_policy"}})
    provider.will(cut_after_output("responses", refusal))
    door = open_door("responses")
    door.ask(stream=True)
    assert door.spend.unknown_calls == 1
    assert verdict(door.conclude()) == ("agent_error", "content_policy", False)


def test_failed_response_that_reports_usage_is_paid_for(open_door, provider):
    failed = {"error": {"code": "server_error"}, "usage": {"input_tokens": 8, "output_tokens": 0}}
    provider.will(lambda *_: Answer([event(type="response.failed", response=failed)]), reply())
    door = open_door("responses", retry_seconds=60)
    door.ask(stream=True)
    assert (door.spend.unknown_calls, door.spend.usage.uncached_input_tokens) == (0, 208)


def test_error_in_a_whole_answer_with_status_200_is_retried(open_door, provider, dialect):
    provider.will(failure(200, "Overloaded", "overloaded_error"), reply())
    door = open_door(dialect, retry_seconds=60)
    assert b"Done." in door.ask()[1]
    assert door.results == ["rejected", "served"]


@pytest.mark.parametrize(
    "answer",
    [
        failure(400, "prompt is too long: 210000 tokens > 200000 maximum"),
        failure(400, "This model's maximum context length is 128000 tokens."),
        failure(413, "Request exceeds the maximum size", "request_too_large"),
        failure(500, "the request exceeds the available context size"),
        lambda *_: Answer([event(type="error", error={"code": "context_length_exceeded"})]),
    ],
)
def test_context_overflow_is_the_agents_to_see_and_to_answer_for(open_door, provider, answer):
    provider.will(answer)
    door = open_door("responses", retry_seconds=60)
    assert b"error" in door.ask(stream=True)[1]
    assert verdict(door.conclude()) == ("agent_error", "context_overflow", False)
    assert door.results == ["rejected"]


def test_agents_own_bad_request_is_its_error(open_door, provider):
    provider.will(reply(), failure(400, "tools.0: billing_report is malformed"))
    door = open_door()
    door.ask()
    assert door.ask()[0] == 400
    conclusion = door.conclude()
    assert verdict(conclusion) == ("agent_error", "request_rejected", False)
    assert "billing_report" in conclusion.note


def test_errors_are_told_apart_by_their_codes():
    assert classify(403, "Your input was flagged for violence") == "content_policy"
    assert classify(503, "context deadline exceeded") == "transient"
    assert classify(404, "No endpoints found that support tool use") == "account"


@pytest.mark.parametrize(
    ("error", "status"),
    [
        ({"code": 402, "message": "No credit"}, 402),
        ({"code": "rate_limit_exceeded", "type": "invalid_request_error"}, 429),
        ({"type": "rate_limit_error"}, 429),
        ({"code": "invalid_image"}, 400),
        ({"type": "invalid_request_error"}, 400),
        ({"type": "invalid_request_error", "code": "tool_use_failed"}, 400),
        ({"type": "invalid_request_error", "code": "server_is_overloaded"}, 500),
        ({"code": "tool_use_failed", "status_code": 400}, 400),
        ("anything else", 500),
    ],
)
def test_error_within_a_stream_stands_for_a_status(error, status):
    assert late_status(error) == status


@pytest.mark.parametrize(
    ("status", "said", "fault"),
    [
        (400, "This organization has been disabled.", "credential"),
        (
            429,
            "Your team has either used all available credits or reached its limit.",
            "credential",
        ),
        (402, "Insufficient Balance", "credential"),
        (402, '{"metadata": {"reason": "in_flight_budget_exhausted"}}', "transient"),
        (404, "The model `m` does not exist.", "account"),
        (400, "The prompt is longer than the maximum model length of 4096.", "context_overflow"),
        (400, '{"type": "exceed_context_size_error"}', "context_overflow"),
        (503, '{"type": "unavailable_error"}', "transient"),
    ],
)
def test_each_providers_own_words_are_understood(status, said, fault):
    found = classify(status, said)
    assert (
        "credential" if found == "account" and not is_misdirected(status, said) else found
    ) == fault


@pytest.mark.parametrize("reason", ["insufficient_system_resource", "abort", "error"])
def test_answer_that_the_server_broke_off_is_paid_for_and_asked_again(open_door, provider, reason):
    ended = reply(edit=lambda parts: [parts[0].replace(b'"stop"', f'"{reason}"'.encode())])
    provider.will(ended, reply())
    door = open_door("chat", retry_seconds=60)
    assert json.loads(door.ask()[1])["choices"][0]["finish_reason"] == "stop"
    assert door.spend.cost_usd == 2 * USAGE_USD


def test_answer_that_fills_the_context_is_paid_for_and_named(open_door, provider, stream):
    full = b"model_context_window_exceeded"
    provider.will(reply(edit=lambda parts: [part.replace(b"end_turn", full) for part in parts]))
    door = open_door()
    assert full in door.ask(stream=stream)[1] and door.spend.cost_usd == USAGE_USD
    assert verdict(door.conclude()) == ("agent_error", "context_overflow", False)


def test_trap_8_cut_call_that_is_retried_is_neither_dropped_nor_guessed(
    open_door, provider, dialect
):
    provider.will(reply(), cut_after_output(dialect, HANG_UP), reply())
    door = open_door(dialect)
    door.ask(stream=True)
    with pytest.raises(IncompleteRead):
        door.ask(stream=True)
    door.ask(stream=True)
    cut, spend = door.journal.calls()[1], door.spend
    assert (cut.result, cut.tokens, spend.calls, spend.unknown_calls) == ("cut", None, 3, 1)
    assert (spend.usage.output_tokens, spend.cost_usd) == (2 * USAGE.output_tokens, 2 * USAGE_USD)
    assert spend.charged_usd == spend.cost_usd + cut.worst_case_usd > 3 * USAGE_USD
