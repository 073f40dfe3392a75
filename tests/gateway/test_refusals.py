"""A refusal that comes with the status 200: its cause, what is kept of it, and its cost."""

import json
from decimal import Decimal

import pytest
from support.provider import USAGE_USD, Answer, event, reply
from support.refusals import claude_refuses

from assay.costs.components import charges


def edited(old, new):
    return reply(edit=lambda parts: [part.replace(old.encode(), new.encode()) for part in parts])


@pytest.mark.parametrize(
    ("dialect", "old", "new", "stop_reason"),
    [
        ("anthropic", '"end_turn"', '"refusal"', "refusal"),
        ("chat", '"stop"', '"content_filter"', "content_filter"),
        ("chat", '"stop"', '"content_filter: SAFETY"', "content_filter"),
        ("chat", '"stop"', '"stop", "native_finish_reason": "refusal"', "stop"),
        ("chat", '"content"', '"refusal"', "stop"),
        ("responses", '"output_text"', '"refusal"', "refusal"),
        (
            "responses",
            '"output"',
            '"incomplete_details": {"reason": "content_filter"}, "output"',
            "content_filter",
        ),
        ("gemini", '"STOP"', '"SAFETY"', "SAFETY"),
        ("gemini", '"STOP"', '"RECITATION"', "RECITATION"),
    ],
)
def test_refusal_after_output_is_named_and_paid_for(
    open_door, provider, stream, dialect, old, new, stop_reason
):
    provider.will(reply(), edited(old, new))
    door = open_door(dialect)
    door.ask()
    status, body = door.ask(stream=stream)
    assert status == 200 and new.encode() in body
    conclusion = door.conclude()
    assert (conclusion.outcome, conclusion.cause) == ("agent_error", "content_policy")
    assert f"The model refused ({stop_reason}" in conclusion.note
    assert door.journal.calls()[1].stop_reason == stop_reason
    assert (door.spend.cost_usd, door.spend.unknown_calls) == (2 * USAGE_USD, 0)


def test_answer_after_a_refusal_clears_it(open_door, provider):
    provider.will(claude_refuses("cyber"), reply())
    door = open_door()
    door.ask()
    door.ask()
    assert door.conclude().cause == "exit"


def test_answer_that_reaches_its_limit_is_no_refusal(open_door, provider, stream):
    limited = '"incomplete_details": {"reason": "max_output_tokens"}, "output"'
    provider.will(edited('"output"', limited))
    door = open_door("responses")
    door.ask(stream=stream)
    assert door.conclude(exit_code=0).outcome == "completed"


@pytest.mark.parametrize(
    ("category", "cost", "charged", "unknown"),
    [
        ("cyber", "0", "0", 0),
        (None, "0", "0", 0),
        ("bio", "0.75", "0.75", 0),
        ("a_new_one", "0", "0.75", 1),
    ],
)
def test_claudes_refusal_before_any_output_is_priced_by_its_category(
    open_door, provider, stream, category, cost, charged, unknown
):
    provider.will(claude_refuses(category))
    door = open_door()
    door.ask(stream=stream)
    (call,), spend = door.journal.calls(), door.spend
    assert (call.stop_reason, call.refusal_category) == ("refusal", category)
    assert (spend.cost_usd, spend.charged_usd) == (Decimal(cost), Decimal(charged))
    assert (spend.unknown_calls, door.conclude().cause) == (unknown, "content_policy")
    assert sum(charges([call], door.prices)[0].parts_usd) == spend.cost_usd


def test_refusal_that_is_not_billed_uses_none_of_the_cap(open_door, provider):
    provider.will(claude_refuses("cyber"), reply())
    door = open_door(cap="0.5")
    assert [door.ask()[0] for _ in range(2)] == [200, 200]


def test_free_text_is_not_kept_as_a_category(open_door, provider):
    provider.will(claude_refuses("what the agent wrote"))
    door = open_door()
    door.ask()
    assert door.journal.calls()[0].refusal_category is None


def test_disabled_google_account_pauses_the_study(open_door, provider, stream):
    body = {"candidates": [{"finishReason": "PUP_LIMITED_DISABLED"}]}
    whole = Answer([json.dumps(body).encode()], content_type="application/json")
    provider.will(lambda *_: Answer([event(**body)]) if stream else whole)
    door = open_door("gemini")
    door.ask(stream=stream)
    conclusion = door.conclude()
    assert (conclusion.outcome, conclusion.cause) == ("infra", "account")
    assert conclusion.interrupted and "PUP_LIMITED_DISABLED" in conclusion.note
