import os
import signal
import threading
from datetime import date
from decimal import Decimal

import pytest
from support.checks import cell, leg, rows, saying
from support.provider import KEY, PRICE, USAGE_USD, Answer, failure, reply
from support.study import wait_until

from assay.costs import snapshot
from assay.errors import AssayError
from assay.execution import model_probe as asking
from assay.lifecycle.checks.drift_gate import said_month
from assay.lifecycle.freezing import freeze
from assay.study.prices import Price


def test_each_real_model_is_asked_once_a_leg_and_counted(paid, provider):
    cells = {
        "a": cell(),
        "same": cell(other_models=["small"]),
        "pretend": {"harness": "shell-loop", "model": "scripted/right"},
    }
    provider.will(lambda asked, n: reply(model=f"{asked.model}-2026-04-23")(asked, n))
    folder = paid(cells=cells)
    state = leg(folder).state
    assert rows(folder, "checks", "kind", "model", "served_model", "result", "cost_usd") == [
        ("drift", f"fake/{name}", f"{name}-2026-04-23", "passed", USAGE_USD)
        for name in ("m", "small")
    ]
    assert {request.headers["x-api-key"] for request in provider.requests} == {KEY}
    assert (state.charged_usd, state.holds, state.has_runs) == (2 * USAGE_USD, {}, False)
    assert not any(state.largest_call_usd.values()), "blocks would reserve too little"
    leg(folder)
    assert len(provider.requests) == 4


def test_new_snapshot_of_a_model_is_flagged_before_the_leg_buys_a_run(paid, provider, capfd):
    provider.will(*(reply(model=f"m-2026-{day}") for day in ("04-23", "04-23", "12-01")))
    folder = paid(cells={"a": cell()})
    leg(folder)
    leg(folder)
    assert "snapshot" not in capfd.readouterr().err
    leg(folder)
    assert "the study has had m-2026-04-23 and m-2026-12-01" in capfd.readouterr().err


def test_tier_with_no_price_pauses_until_an_amendment_prices_it(paid, provider):
    tier = b'{"service_tier": "priority",'
    provider.will(reply(edit=lambda parts: [tier + parts[0][1:]]))
    folder = paid(api="openai", cells={"a": cell()})
    with pytest.raises(AssayError, match="`priority`, which the plan has no price for"):
        leg(folder)
    rates = provider.settings()["prices"]["fake/m"]
    folder.configure(prices={"fake/m": rates | {"multipliers": {"priority": 2}}})
    leg(folder)
    found = rows(folder, "checks", "result", "cost_usd")
    assert found == [("failed", None), ("passed", 2 * USAGE_USD)]


def test_stated_cost_that_is_not_the_plans_is_flagged(paid, provider, capfd):
    stated = b'"cost": 0.01, "is_byok": false, "prompt_tokens":'
    provider.will(reply(edit=lambda parts: [parts[0].replace(b'"prompt_tokens":', stated)]))
    state = leg(paid(api="openai", cells={"a": cell()})).state
    assert "cost $0.01, but the plan's price gives $0.0024" in capfd.readouterr().err
    assert state.charged_usd == Decimal("0.01")


def test_list_price_that_has_changed_since_the_freeze_is_flagged(paid, monkeypatch, capfd):
    listed = PRICE
    monkeypatch.setattr(snapshot, "list_price", lambda *_: listed)
    folder = paid(cells={"a": cell("listed")})
    folder.configure(prices={})
    leg(folder)
    assert "list price" not in capfd.readouterr().err
    listed = Price(Decimal(10), Decimal(50))
    leg(folder)
    assert "is now $10.00 in and $50.00 out" in capfd.readouterr().err


def test_another_model_or_a_dead_account_stops_the_leg_and_each_is_named(paid, provider):
    answers = {
        "m": reply(model="m-lite"),
        "dead": failure(401, f"Bad key {KEY}"),
        "barred": failure(403, "The security token included in the request is invalid."),
        "good": reply(),
    }
    provider.will(lambda asked, n: answers[asked.model](asked, n))
    folder = paid(cells={name: cell(name) for name in ("m", "good", "barred", "dead")})
    freeze(folder.root, 1)
    said = folder.assay("run", fails=True)
    assert "asked for m, and served m-lite" in said
    assert "fake/dead, of cell dead" in said and "fake/barred, of cell barred" in said
    assert "fake/good, of" not in said and KEY not in said
    assert not folder.record().state.has_runs


def test_it_tests_the_back_end_that_the_runs_pin(paid, provider):
    def served_by(name):
        return reply(edit=lambda parts: [b'{"provider":"%b",' % name + parts[0][1:]])

    folder = paid(api="openai", cells={"a": cell(backend="deepinfra")})
    provider.will(served_by(b"Novita"), served_by(b"DeepInfra"))
    with pytest.raises(AssayError, match="pins the back end deepinfra, but Novita"):
        leg(folder)
    leg(folder)
    assert provider.requests[0].body["provider"]["only"] == ["deepinfra"]
    found = rows(folder, "checks", "backend", "result")
    assert found == [("Novita", "failed"), ("DeepInfra", "passed")]


def test_flakiness_a_refused_shape_and_silence_block_nothing(paid, provider, monkeypatch, capfd):
    monkeypatch.setattr(asking, "PATIENCE_SECONDS", 1)
    monkeypatch.setattr("assay.gateway.server.DRAIN_SECONDS", 0)
    never = threading.Event()
    answers = {
        "flaky": failure(529),
        "strict": failure(400, "stream must be true"),
        "picky": failure(403, "Only for coding agents."),
        "silent": lambda *_: Answer([never]),
    }
    provider.will(lambda asked, n: answers[asked.model](asked, n))
    folder = paid(cells={name: cell(name) for name in answers})
    leg(folder)
    never.set()
    assert rows(folder, "checks", "cell", "result") == [(n, "inconclusive") for n in answers]
    assert rows(folder, "checks", "cost_usd")[-1] == (None,)
    assert capfd.readouterr().err.count("could not check") == 4


def test_a_server_with_one_route_passes_and_one_without_the_model_does_not(paid, provider):
    def responses_only(asked, n):
        return (reply() if asked.path == "/v1/responses" else failure(404))(asked, n)

    provider.will(responses_only)
    folder = paid(api="openai")
    leg(folder)
    assert rows(folder, "checks", "result") == [("inconclusive",), ("passed",)]
    provider.will(failure(404))
    with pytest.raises(AssayError, match="drift gate paused"):
        leg(folder)


@pytest.mark.parametrize(
    ("api", "settings", "path", "limit"),
    [
        ("openai", cell("gpt-5.5"), "/v1/responses", "max_output_tokens"),
        ("openai", cell("deepseek"), "/v1/chat/completions", "max_tokens"),
        ("openai", cell("o3", harness="command", command=["true"]), "/v1/responses", "max_output"),
        (
            "gemini",
            cell(harness="command", command=["true"]),
            "/v1beta/models/m:generateContent",
            "maxOutputTokens",
        ),
    ],
)
def test_each_api_is_asked_in_its_own_words(paid, provider, api, settings, path, limit):
    provider.will(saying("2025-03"))
    folder = paid(api=api, cells={"a": settings}, contamination={"on_emission": "stop"})
    leg(folder)
    (request,) = provider.requests
    assert request.path == path and limit in str(request.body)
    assert rows(folder, "checks", "result", "said_cutoff") == [("passed", "2025-03")]


def test_a_self_reported_cutoff_is_advice_and_only_when_it_is_later(paid, provider, capfd):
    folder = paid(contamination={"cutoffs": {"fake/m": "2025-12-01"}})
    provider.will(saying("2023-07"), saying("December 2025"), saying("It is 2026-03."))
    for _ in range(3):
        leg(folder)
    found = rows(folder, "checks", "result", "said_cutoff", "advice")
    assert [row[:2] for row in found] == [("passed", m) for m in ("2023-07", "2025-12", "2026-03")]
    assert [bool(row[2]) for row in found] == [False, False, True]
    assert capfd.readouterr().err.count("later than the registry's 2025-12-01") == 1


@pytest.mark.parametrize(
    ("text", "month"),
    [
        ("Perhaps 2023-10? No.\nSept. 2024", date(2024, 9, 1)),
        ("2024-06-30", date(2024, 6, 1)),
        ("2024-13, or 2023-2024", None),
    ],
)
def test_the_last_month_named_is_the_answer(text, month):
    assert said_month(text) == month


def test_a_killed_check_is_charged_at_its_worst_and_made_again(paid, provider):
    never = threading.Event()
    provider.will(lambda *_: Answer([never]), reply())
    folder = paid()
    freeze(folder.root, 1)
    with folder.start("run") as process:
        wait_until(lambda: provider.requests)
        os.killpg(process.pid, signal.SIGKILL)
    never.set()
    state = leg(folder).state
    found = rows(folder, "checks", "result", "cause", "cost_usd")
    assert found == [("inconclusive", "killed", None), ("passed", None, USAGE_USD)]
    assert state.charged_usd > 2 * USAGE_USD and not state.holds
