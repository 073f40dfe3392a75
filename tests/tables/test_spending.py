"""Components, other models, checks, voids, harnesses' reports and other price tables."""

from decimal import Decimal as D

import pytest
import yaml
from msgspec.json import encode
from msgspec.structs import replace

from assay.costs.components import KINDS
from assay.errors import AssayError
from assay.record.entries import Amend, Usage, Void
from assay.record.imports import Run
from assay.record.reports import Report
from assay.study.pins import current_pins
from assay.tables.data.analysis import Analysis
from assay.tables.frames import build_table

DOLLAR = Usage(output_tokens=40_000)


def pick(row, names):
    return tuple(row[name] for name in names.split())


def test_each_call_is_split_at_its_own_tier_and_the_parts_add_up(books):
    small, large = Usage(10_000, 100_000, 20_000, 30_000, 4000), Usage(1000, 200_000, 0, 0, 1000)
    books.attempt("a", "t0", books.call(small), books.call(small))
    books.attempt("a", "t1", books.call(large), books.call(None))
    for task in ("t0", "t1"):
        books.attempt("b", task, books.call(None))
    books.pass_all()
    a, b = books.table("cost_components")
    parts = [a[f"{kind}_usd"] for kind in KINDS]
    assert parts == [D("0.11"), D("0.3"), D("0.25"), D("0.6"), D("0.25")]
    assert sum(parts) == a["cost_usd"] == books.table("costs")[0]["cost_usd"] == D("1.51")
    assert a["output_cost_share"] == pytest.approx(25 / 151)
    assert pick(a, "input_tokens coverage unitemised_usd") == (521_000, 0.5, 0)
    assert pick(a, "median_input_tokens n_input_tokens") == (260_500, 2)
    assert a["cache_share"] == pytest.approx(400 / 521)
    assert pick(b, "cost_usd output_usd input_tokens cache_share") == (None,) * 4


def test_a_call_to_another_model_is_shown_at_that_models_price(books):
    helper = books.call(Usage(1_000_000), model="scripted/small")
    books.attempt("a", "t0", books.call(DOLLAR), helper, helper, books.call(DOLLAR, drifted=True))
    found = [
        pick(row, "model calls unknown_calls cost_usd cost_usd_at_most share_of_cell")
        for row in books.table("costs_by_model")
    ]
    assert found == [("scripted/m", 2, 1, 1, 3, 1 / 3), ("scripted/small", 2, 0, 2, 2, 2 / 3)]


def test_checks_and_voids_are_in_every_total_and_checks_in_no_cost_per_solve(books):
    dollar = books.call(DOLLAR)
    books.attempt("a", "drift", dollar, dollar, phase="_check")
    books.record.ledger.append(Void((books.attempt("a", "t0", dollar),)))
    for cell, task in (("a", "t0"), ("a", "t1"), ("b", "t0"), ("b", "t1")):
        books.attempt(cell, task, dollar)
    books.pass_all()
    a, b = books.table("costs")
    assert a["cost_usd"] + b["cost_usd"] == books.record.state.charged_usd == 7
    assert pick(a, "cost_usd checks_usd voided_usd output_tokens") == (5, 2, 1, 200_000)
    assert pick(a, "cost_per_solve cost_per_run") == (1.5, 1.5)
    for name in ("costs_by_phase", "cost_components"):
        found = [pick(row, "cell phase cost_usd") for row in books.table(name)]
        assert found == [("a", "main", 3), ("a", "_check", 2), ("b", "main", 2)]
    assert {row["phase"] for row in books.table("runs")} == {"main"}
    assert books.table("cost_ratios")[0]["ratio"] == 1.5


def test_a_harness_that_counts_its_cache_twice_is_found_out(books):
    usage = Usage(50, 900, 50, 0, 10)  # $0.0012625
    honest, doubled = Report(usage, D("0.002")), Report(Usage(1000, 900, 50, 0, 10), D("0.003"))
    books.attempt("a", "t0", outcome="infra")
    books.attempt("a", "t0", books.call(usage), report=honest)
    books.attempt("a", "t1", books.call(usage), report=doubled)
    books.attempt("b", "t0", books.call(usage))
    books.attempt("b", "t1", books.call(usage))
    books.attempt("a", "drift", books.call(None), phase="_check", report=honest)
    books.pass_all()
    a, b = books.table("reconciliation")
    assert pick(a, "n_attempts n_reporting n_compared exact_matches") == (4, 3, 2, 1)
    assert pick(a, "input_tokens reported_input_tokens") == (2000, 2950)
    assert [a[f"{kind}_difference"] for kind in KINDS] == [950, 0, 0, 0, 0]
    assert pick(a, "cost_usd cost_difference_usd") == (D("0.002525"), D("0.002475"))
    assert pick(b, "n_reporting exact_matches reported_cost_usd") == (0, None, None)
    matches = [row["report_matches"] for row in books.table("runs") if row["cell"] == "a"]
    assert matches == [None, True, False]
    ratios = {row["basis"]: pick(row, "n_tasks ratio") for row in books.table("cost_ratios")}
    assert ratios == {"recorded": (2, 1), "reported": (2, pytest.approx(0.005 / 0.002525))}


def test_a_login_is_no_perfect_match_and_on_no_bill(books):
    invoices = [{"from": "2026-08-01", "to": "2026-08-31", "usd": 1}]
    books.amend(billing={"scripted": {"timezone": "UTC", "invoices": invoices}})
    books.attempt("a", "t0", books.call(DOLLAR), report=Report(DOLLAR))
    plan = books.record.plan
    cells = plan.design.cells | {"a": replace(plan.design.cells["a"], login="mine")}
    later = replace(plan, design=replace(plan.design, cells=cells))
    blob = books.record.blobs.put("plan", encode(later))
    books.record.ledger.append(Amend(current_pins()), blob)
    books.attempt("a", "t1", books.call(DOLLAR), books.call(DOLLAR), report=Report(DOLLAR))
    found = [pick(row, "usage_source exact_matches") for row in books.table("reconciliation")]
    assert found == [("gateway", 1), ("harness only", None)]
    assert pick(books.table("costs")[0], "cost_usd login_usd") == (3, 2)
    assert pick(books.table("billing")[0], "known_usd finding") == (1, "agrees")


def test_other_price_tables_change_only_the_rates_that_they_name(books):
    listed = {"scripted/m": {"output": 50, "above": {}}, "other/model": {"input": 1}}
    books.folder.write("prices/flat.yaml", yaml.safe_dump(listed))
    tables = {"hour": {"scripted/m": {"cache_write": 10}}, "flat": "prices/flat.yaml"}
    books.amend(price_tables=tables)
    books.attempt("a", "t0", books.call(Usage(cache_write_tokens=160_000)))
    books.attempt("a", "t1", books.call(Usage(cache_write_tokens=400_000)))
    for task in ("t0", "t1"):
        books.attempt("b", task, books.call(DOLLAR))
    books.pass_all()
    tier = {"scripted/m": {"above": {200_000: {"cache_write": 20}}}}
    books.amend(price_tables=tables | {"tier": tier})
    found = [pick(row, "basis cost_usd cost_per_solve") for row in books.table("repriced_costs")]
    assert found == [
        *(("recorded", 6, 3), ("recorded", 2, 1)),
        *(("hour", D("6.6"), 3.3), ("hour", 2, 1)),
        *(("flat", D("3.5"), 1.75), ("flat", 4, 2)),
        *(("tier", 9, 4.5), ("tier", 2, 1)),
    ]
    assert [pick(row, "basis ratio analysis") for row in books.table("cost_ratios")] == [
        ("recorded", 3, "planned"),
        ("hour", 3.3, "planned"),
        ("flat", 0.875, "planned"),
        ("tier", 4.5, "post hoc"),
    ]


def test_imported_usage_gives_tokens_and_can_be_priced(imported):
    runs = [
        Run("t0", "x", score=1, cost_usd=D(3), usage=Usage(50, 900, 50, 0, 10)),
        Run("t1", "x", score=1, cost_usd=D(1)),
    ]
    rates = {"input": 1000, "cache_read": 100, "cache_write": 2000, "output": 1000}
    analysis = Analysis(imported(runs, accounting={"price_tables": {"list": {"x": rates}}}))
    (row,) = build_table(analysis, "cost_components").to_dict("records")
    assert pick(row, "input_tokens cache_share usage_coverage") == (1000, 0.9, 0.5)
    assert pick(row, "cost_usd unitemised_usd output_usd") == (4, 4, None)
    _, listed = build_table(analysis, "repriced_costs").to_dict("records")
    assert pick(listed, "cost_usd coverage over_recorded") == (D("0.25"), 0.5, None)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"x": {"scripted/n": {"input": 1}}}, "x.scripted/n: .* did you mean 'scripted/m'"),
        ({"x": {"scripted/m": {"inptu": 1}}}, "did you mean 'input'"),
        ({"recorded": {"scripted/m": {"input": 1}}}, "this name is taken"),
        ({"x": "gone.yaml"}, "there is no file gone.yaml"),
        ({"x": "others.yaml"}, "has a price for none of scripted/m, scripted/small"),
        ({"x": "bad.yaml"}, "bad.yaml:2: scripted/m.input: expected a number"),
    ],
)
def test_a_mistake_in_a_price_table_is_named(books, tables, message):
    books.folder.write("others.yaml", "other/model: {input: 1}")
    books.folder.write("bad.yaml", "scripted/m:\n  input: $5")
    with pytest.raises(AssayError, match=message):
        books.amend(price_tables=tables)
