import json
import threading
from decimal import Decimal
from http.client import IncompleteRead

import msgspec
import pytest
from support.provider import PRICE, USAGE, USAGE_USD, reply
from support.study import wait_until

from assay.costs.calls import price_call, read_calls
from assay.gateway.conversation import turns_of
from assay.gateway.drift import is_same_model
from assay.record.entries import Spend


@pytest.mark.parametrize(
    ("requested", "served"),
    [
        ("gpt-5.5", "gpt-5.5-2026-04-23"),
        ("claude-opus-4-8", "claude-opus-4-8-20260131"),
        ("claude-opus-4-8", "claude-opus-4-8@20260131"),
        ("claude-3-5-haiku-latest", "claude-3-5-haiku-20241022"),
        ("gemini-3.5-flash", "gemini-3.5-flash-001"),
        ("gemini-3.5-flash", "models/gemini-3.5-flash"),
        ("gemini-2.5-flash-preview", "gemini-2.5-flash-preview-09-2025"),
        ("gemini-2.5-pro-preview", "gemini-2.5-pro-preview-05-06"),
        ("grok-4", "grok-4-0709"),
        ("mistral-large", "mistral-large-2411"),
        ("openai/gpt-5.5:nitro", "openai/gpt-5.5-20260423"),
        ("gpt-5.5-2026-04-23", "gpt-5.5-2026-04-23"),
        ("anthropic/claude-sonnet-4.6", "anthropic/claude-4.6-sonnet-20260217"),
        ("anthropic/claude-haiku-4.5", "anthropic/claude-4.5-haiku-20251001"),
        ("anthropic/claude-opus-5", "anthropic/claude-5-opus-20260723"),
        ("claude-sonnet-4-0", "claude-sonnet-4-20250514"),
        ("gpt-5.6", "gpt-5.6-sol"),
        ("gpt-5.6", "gpt-5.6-sol-2026-07-09"),
        ("openai/gpt-5.6", "openai/gpt-5.6-sol"),
        ("gemini-flash-latest", "gemini-3.8-flash"),
    ],
)
def test_dated_snapshot_or_real_alias_is_the_same_model(requested, served):
    assert is_same_model(requested, served)


@pytest.mark.parametrize(
    ("requested", "served"),
    [
        ("gemini-3.5-flash", "gemini-3.5-flash-lite"),
        ("gemini-3.5-flash", "gemini-3.5-flash-lite-001"),
        ("gemini-3.5-flash-lite", "gemini-3.5-flash"),
        ("gpt-5.5", "gpt-5.5-mini"),
        ("gpt-5.5", "gpt-5.5-mini-2026-04-23"),
        ("gpt-5.5", "gpt-5.5-2026-04-23-mini"),
        ("gpt-5", "gpt-5.5"),
        ("claude-opus-4", "claude-opus-4-1"),
        ("claude-opus-4", "claude-opus-4-1-20250805"),
        ("claude-opus-4", "claude-opus-4-10-20270101"),
        ("llama3-70b", "llama3-70b-8192"),
        ("gpt-5.5-2026-04-23", "gpt-5.5"),
        ("gpt-5.5-2026-04-23", "gpt-5.5-2026-06-01"),
        ("gpt-5.5-2026-04-23", "gpt-5.5-2026-04-23-001"),
        ("anthropic/claude-sonnet-4.6", "anthropic/claude-4.5-sonnet-20250929"),
        ("anthropic/claude-sonnet-4.6", "anthropic/claude-4.6-opus-20260205"),
        ("claude-sonnet-4-0", "claude-sonnet-4-5-20250929"),
        ("gpt-5.6", "gpt-5.6-luna"),
        ("gpt-5.5", "gpt-5.5-codex"),  # These two share a price.
        ("gpt-5.5-codex", "gpt-5.5"),
        ("gemini-3.8-flash", "gemini-3.8-flash-lite"),
        ("gemini-flash-latest", "gemini-3.5-flash-lite"),
    ],
)
def test_look_alike_or_another_snapshot_than_the_pinned_one_is_not(requested, served):
    assert not is_same_model(requested, served)


def drifted(door):
    conclusion = door.conclude(exit_code=0)
    assert (conclusion.outcome, conclusion.cause, conclusion.interrupted) == (
        "infra",
        "drift",
        True,
    )
    return conclusion.note


def test_trap_7_substituted_model_stops_the_attempt_unseen_and_is_not_priced(
    open_door, provider, dialect, stream
):
    provider.will(reply(tool="shell", arguments={"command": "ls"}, model="m-mini"))
    door = open_door(dialect, retry_seconds=60)
    status, body = door.ask(stream=stream)
    assert status >= 400 and b"shell" not in body
    assert "served m-mini" in (note := drifted(door)) and "served_as" in note
    (call,) = door.journal.calls()
    assert (call.served_model, call.drifted) == ("m-mini", True)
    assert door.spend == Spend(1, 1, USAGE, Decimal(0), call.worst_case_usd)


def test_agent_is_stopped_at_the_first_sign_and_the_usage_is_still_read(open_door, provider):
    rest = threading.Event()
    provider.will(reply(model="other", edit=lambda parts: [parts[0], rest, *parts[1:]]))
    door = open_door()
    connection = door.send(stream=True)
    wait_until(door.stopping.is_set)
    connection.close()
    rest.set()
    assert drifted(door) and door.spend.usage == USAGE


def test_model_that_changes_within_a_stream_leaves_it_cut(open_door, provider):
    def swap(parts):
        return [parts[0], parts[1].replace(b'"m"', b'"other"'), *parts[2:]]

    provider.will(reply(edit=swap))
    door = open_door("chat")
    with pytest.raises(IncompleteRead):
        door.ask(stream=True)
    assert drifted(door) and door.journal.calls()[0].served_model == "other"


@pytest.mark.parametrize("served", ["m-2026-04-23", "m.gguf"])
def test_snapshot_or_accepted_name_is_recorded_and_priced(open_door, provider, dialect, served):
    provider.will(reply(model=served))
    door = open_door(dialect, served_as=("m.gguf",))
    door.ask(stream=True)
    assert door.conclude(exit_code=0).outcome == "completed"
    assert (door.journal.calls()[0].served_model, door.spend.cost_usd) == (served, USAGE_USD)


def test_call_stored_before_drift_was_checked_keeps_its_cost():
    usage = {"input_tokens": 200, "cache_read_input_tokens": 800, "output_tokens": 40}
    stored = {"number": 1, "dialect": "anthropic", "model": "p/m", "started": 0, "usage": usage}
    stored |= {"worst_case_usd": "1", "result": "served", "served_model": "other"}
    (call,) = read_calls(msgspec.json.encode(stored) + b"\n")
    assert price_call(call, PRICE) == (USAGE_USD, USAGE_USD)


def routed_to(name):
    """As OpenRouter says it: in the last event that has data."""
    available = [{"provider": "Other", "selected": False}, {"provider": name, "selected": True}]
    metadata = json.dumps({"endpoints": {"available": available}}).encode()

    def edit(parts):
        last = max(place for place, part in enumerate(parts) if b"{" in part)
        parts[last] = parts[last].replace(b"{", b'{"openrouter_metadata": %b, ' % metadata, 1)
        return parts

    return reply(edit=edit)


@pytest.mark.parametrize("dialect", ["chat", "responses", "anthropic"])
def test_back_end_is_pinned_whatever_the_agent_asks_and_is_checked(
    open_door, provider, dialect, stream
):
    provider.will(routed_to("DeepInfra"), routed_to("Together"))
    door = open_door(dialect, backend="deepinfra/fp8")
    own = {"order": ["together"], "allow_fallbacks": True}
    assert [door.ask(stream=stream, provider=own)[0] == 200 for _ in range(2)] == [True, False]
    only = ["deepinfra/fp8"]
    request = provider.requests[0]
    assert request.body["provider"] == {"order": only, "only": only, "allow_fallbacks": False}
    assert request.headers["x-openrouter-metadata"] == "enabled"
    assert "Together served" in drifted(door)
    recorded = [(call.backend, call.drifted) for call in door.journal.calls()]
    assert recorded == [("DeepInfra", False), ("Together", True)]


def test_back_end_must_be_named_and_is_known_by_its_slug(open_door, provider):
    provider.will(routed_to("Google"), reply())
    door = open_door("chat", backend="google-vertex")
    assert [door.ask()[0], door.ask()[0]] == [200, 400]
    assert "names none" in drifted(door)


def test_other_model_is_metered_at_its_own_price_and_any_other_is_refused_on_the_record(
    open_door, provider, dialect
):
    door = open_door(dialect, other_models=("small",), effort="high")
    assert [door.ask(model=name)[0] for name in ("m", "small", "large")] == [200, 200, 400]
    assert [request.model for request in provider.requests] == ["m", "small"]
    assert [(call.model, call.result, call.refused_model) for call in door.journal.calls()] == [
        ("fake/m", "served", None),
        ("fake/small", "served", None),
        ("fake/m", "refused", "large"),
    ]
    assert (door.spend.calls, door.spend.cost_usd) == (2, USAGE_USD * Decimal("1.1"))
    *_, last = turns_of(door.journal.transcript())
    assert last.role == "gateway" and "large" in last.text


def test_own_model_answered_by_a_listed_other_is_still_drift(open_door, provider):
    provider.will(reply(model="small"))
    door = open_door(other_models=("small",))
    door.ask()
    assert drifted(door)
