import json
from datetime import datetime
from decimal import Decimal

import genai_prices
import pytest
from genai_prices.data_snapshot import get_snapshot
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from assay.costs import snapshot
from assay.costs.calls import Call, price_call, read_calls, total_spend
from assay.costs.components import charges
from assay.costs.price_tables import quote
from assay.costs.prices import cost_usd, worst_case_usd
from assay.costs.snapshot import list_price
from assay.costs.usage import USAGE_RULES, input_tokens, read_usage
from assay.gateway.scripted import wire
from assay.record.entries import Spend, Usage
from assay.study.accounting import Override
from assay.study.prices import Price, Rates

TIERED = Price(Decimal(5), Decimal(30), above={272_000: Rates(Decimal(10), Decimal(45))})
COUNTS = st.integers(0, 150_000)


def served(number, input_count, result="served", **details):
    usage = {"input_tokens": input_count, "output_tokens": 0, "input_tokens_details": details}
    return Call(number, "responses", "m", 0, Decimal(9), result, usage=usage)


def test_reference_total_at_list_price():
    price = list_price("anthropic", "claude-opus-4-8")
    assert cost_usd(price, Usage(606, 20_400, 3400, 12_000, 186)) == Decimal("0.15913")


@pytest.mark.parametrize(
    ("inputs", "cost"), [([100_000] * 3, "1.5"), ([300_000], "3"), ([272_000], "1.36")]
)
def test_tiers_apply_to_each_call_and_never_to_a_total(inputs, cost):
    calls = [served(number, count) for number, count in enumerate(inputs)]
    assert total_spend(calls, {"m": TIERED}).cost_usd == Decimal(cost)


def test_tokens_with_no_rate_are_unknown_and_charged_at_their_worst():
    spend = total_spend([served(1, 1000, cached_tokens=800)], {"m": TIERED})
    assert spend == Spend(1, 1, Usage(200, 800), Decimal(0), Decimal("0.01"))


def test_only_calls_that_may_be_billed_are_charged():
    results = ("sent", "cut", "rejected", "unreached")
    spend = total_spend([served(n, 1000, each) for n, each in enumerate(results)], {"m": TIERED})
    assert spend == Spend(2, 2, Usage(), Decimal(0), Decimal(18))


@given(st.builds(Usage, COUNTS, COUNTS, COUNTS, COUNTS, COUNTS))
def test_no_call_costs_more_than_its_worst_case(usage):
    price = list_price("anthropic", "claude-sonnet-4-5")
    assert cost_usd(price, usage) <= worst_case_usd(price, input_tokens(usage), usage.output_tokens)


@pytest.mark.parametrize(
    ("vendor", "dialect", "flavor"),
    [
        ("anthropic", "anthropic", "default"),
        ("openai", "responses", "responses"),
        ("openai", "chat", "chat"),
        ("openrouter", "chat", "chat"),
    ],
)
def test_every_listed_model_is_priced_as_genai_prices_would(vendor, dialect, flavor):
    (models,) = (each.models for each in get_snapshot().providers if each.id == vendor)
    prices = {model.id: list_price(vendor, model.id) for model in models}
    hourly = 7000 * (dialect == "anthropic")
    usages = [Usage(101, read, 3000, hourly, 51) for read in (0, 196_899 - hourly, 400_000)]
    compared = 0
    for model, price in prices.items():
        for usage in usages if price else ():
            body = getattr(wire, f"{dialect}_body")(wire.Reply(1, model, usage))
            theirs = genai_prices.extract_usage(body, provider_id=vendor, api_flavor=flavor).usage
            expected = genai_prices.calc_price(theirs, model, provider_id=vendor).total_price
            assert read_usage(dialect, body["usage"]) == usage
            assert theirs.input_tokens == input_tokens(usage)
            assert cost_usd(price, usage) == expected, model
            compared += 1
    assert compared > 50


@pytest.fixture
def frozen_at(monkeypatch):
    def freeze(moment, vendor, model):
        class Stopped(datetime):
            @classmethod
            def now(cls, tz):
                return datetime.fromisoformat(f"{moment}Z")

        monkeypatch.setattr(snapshot, "datetime", Stopped)
        return list_price(vendor, model)

    return freeze


def million_output_tokens(moment, seconds=1):
    started = datetime.fromisoformat(f"{moment}Z").timestamp()
    usage = {"input_tokens": 0, "output_tokens": 10**6}
    return Call(1, "responses", "m", started, Decimal(9), "served", seconds=seconds, usage=usage)


def test_hour_of_the_freeze_does_not_change_a_price(frozen_at):
    day, night = (frozen_at(f"2025-06-02T{h}:00", "deepseek", "deepseek-chat") for h in (10, 20))
    assert day == night and day.input == Decimal("0.27")


@pytest.mark.parametrize(
    ("moment", "seconds", "cost"),
    [
        ("2027-01-04T02:00", 1, "3.96"),
        ("2027-01-04T04:00", 1, "1.98"),
        ("2027-01-04T09:59", 1, "3.96"),
        ("2027-01-04T23:59", 120, "1.98"),
        ("2027-01-04T05:59", 120, "3.96"),  # It runs into the peak.
        ("2027-01-09T02:00", 1, "1.98"),  # A Saturday has no peak.
    ],
)
def test_call_costs_the_rate_of_its_hour_and_is_reserved_at_the_peak(
    frozen_at, moment, seconds, cost
):
    price = frozen_at("2027-01-02T20:00", "deepseek", "deepseek-v4-pro")
    call = million_output_tokens(moment, seconds)
    assert price_call(call, price) == (Decimal(cost), Decimal(cost))
    assert sum(charges([call], {"m": price})[0].parts_usd) == Decimal(cost)
    assert worst_case_usd(price, 0, 10**6) == Decimal("3.96")


def test_announced_change_of_price_holds_from_its_date(frozen_at):
    price = frozen_at("2026-12-30T12:00", "google", "gemini-3.8-flash")
    calls = map(million_output_tokens, ("2026-12-31T23:00", "2027-01-01T00:00"))
    assert [price_call(call, price)[0] for call in calls] == [Decimal("3.75"), Decimal("7.5")]
    assert (price.output, worst_case_usd(price, 0, 10**6)) == (Decimal("3.75"), Decimal("7.5"))


def test_price_table_changes_a_rate_at_every_hour(frozen_at):
    prices = {"m": frozen_at("2027-01-02T20:00", "deepseek", "deepseek-v4-pro")}
    calls = [million_output_tokens(f"2027-01-04T{hour}:00") for hour in ("02", "12")]
    assert quote(calls, prices, {"m": Override({"output": Decimal(1)})}).known_usd == 2
    assert quote(calls, prices, {"m": Override({"input": Decimal(1)})}).known_usd == Decimal("5.94")


@pytest.mark.parametrize(
    ("vendor", "model", "tier", "factor"),
    [
        ("openai", "gpt-5.5", "priority", "2.5"),
        ("openai", "gpt-5.5", "flex", "0.5"),
        ("openai", "gpt-6.2-sol", "fast", "2"),
        ("anthropic", "claude-opus-5-5", "us", "1.1"),
    ],
)
def test_list_price_has_the_vendors_service_tiers(vendor, model, tier, factor):
    assert list_price(vendor, model).multipliers[tier] == Decimal(factor)


@pytest.mark.parametrize(
    ("stated", "details", "cost", "most"),
    [
        ({"cost": 0.004, "is_byok": False}, {}, "0.005", "0.005"),
        ({"cost": 0.06, "is_byok": False}, {}, "0.005", "0.06"),
        ({"cost_in_usd_ticks": 600_000_000}, {}, "0.005", "0.06"),
        ({"cost": 60}, {}, "0.005", "0.005"),  # Nothing says that these are dollars.
        ({"cost": 0.002, "is_byok": False}, {"cached_tokens": 800}, "0.002", "0.002"),
        (
            {"cost": 0.0001, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.002}},
            {"cached_tokens": 800},
            "0.0021",
            "0.0021",
        ),
    ],
)
def test_stated_cost_bounds_the_charge_and_stands_in_for_tokens_with_no_rate(
    stated, details, cost, most
):
    call = served(1, 1000, **details)
    call = replace(call, usage=call.usage | stated, usage_rules=USAGE_RULES)
    assert price_call(call, TIERED) == (Decimal(cost), Decimal(most))


def test_call_that_an_earlier_release_recorded_keeps_its_price():
    usage = {"prompt_tokens": 1000, "completion_tokens": 0, "cache_creation_input_tokens": 900}
    usage |= {"cost": 0.06, "is_byok": False}
    line = {"number": 1, "dialect": "chat", "model": "m", "started": 0, "worst_case_usd": "1"}
    (call,) = read_calls(json.dumps(line | {"result": "served", "usage": usage}).encode() + b"\n")
    cost = Decimal("0.005")
    assert total_spend([call], {"m": TIERED}) == Spend(1, 0, Usage(1000), cost, cost)


@pytest.mark.parametrize(
    ("vendor", "model", "priced"),
    [
        ("google", "gemini-3.8-flash-lite", False),
        ("google", "gemini-3.8-flash-lite-preview-01-2027", False),
        ("openai", "gpt-5-nano-pro", False),
        ("anthropic", "claude-opus-4-10", False),
        ("anthropic", "claude-opus-4-8-mini", False),
        ("google", "gemini-3.8-flash-001", True),
        ("google", "gemini-2.5-pro-preview-05-06", True),
        ("google", "claude-opus-4-8@20260131", True),
        ("anthropic", "claude-sonnet-4-20250514", True),
        ("openai", "gpt-5-nano-2025-08-07", True),
        ("bedrock", "us.anthropic.claude-sonnet-4-5-20250929-v1:0", True),
    ],
)
def test_name_that_only_starts_like_a_listed_one_has_no_price(vendor, model, priced):
    assert bool(list_price(vendor, model)) == priced


@pytest.mark.parametrize(
    ("vendor", "model"),
    [("anthropic", "no-such-model"), ("my-openai", "gpt-5.5"), ("perplexity", "sonar")],
)
def test_price_that_is_unlisted_or_has_a_fee_per_request_is_unknown(vendor, model):
    assert list_price(vendor, model) is None
