"""A study with checks, a probe and a void, from real calls through the gateway to every result."""

import csv
import json
from decimal import Decimal

import pytest
from support.provider import KEY, FakeProvider, reply
from support.study import FIX, Folder

from assay.record.blobs import Blobs
from assay.record.entries import Usage
from assay.tables.output.calls import write_calls

CALL_USD = Decimal("0.0012625")
LOUD = f"{FIX}; sleep 0.2; head -c 5000 /dev/zero | tr '\\0' x"
CELL = {"harness": "shell-loop", "model": "fake/m"}


def answer(request, number):
    """In the chat dialect: 1,000 prompt tokens, of which 900 are cache reads and 50 are writes."""
    asks = "tools" in request.body and request.body["messages"][-1]["role"] == "user"
    tool = {"tool": "shell", "arguments": {"command": LOUD}} if asks else {}
    return reply(Usage(50, 900, 50, 0, 10), **tool)(request, number)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return {"root": tmp_path_factory.mktemp("costs") / "a study"}


@pytest.fixture
def study(made, bubblewrap):
    if "study" in made:
        return made["study"]
    with FakeProvider(answer) as provider:
        study = Folder(made["root"])
        study.env = {"FAKE_KEY": KEY}
        study.make(
            tasks=2,
            sandbox=[bubblewrap],
            cells={"a": CELL, "capped": CELL | {"tool_output_chars": 100}},
            phases={"main": {"cells": ["a"]}, "probe": {"cells": ["capped"]}},
            contrasts=[{"first": "capped", "second": "a", "measure": "cost"}],
            **provider.settings("openai"),
        )
        study.assay("freeze")
        study.assay("run", "results/traces/main/t0/a/1.json")
        study.assay("void", "main/t0/a/1", "-m", "The machine was asleep")
        study.bill_usd = lambda: CALL_USD * len(provider.requests)
        study.assay("run", "results", "results/traces")
    return made.setdefault("study", study)


def test_1000_input_tokens_with_900_reads_and_50_writes_are_a_90_percent_share(study):
    probe = next(row for row in study.table("cost_components") if row["phase"] == "probe")
    calls = 4
    assert (int(probe["input_tokens"]), probe["cache_share"]) == (1000 * calls, "0.9")
    assert Decimal(probe["cache_write_usd"]) == calls * 50 * Decimal("6.25e-6")
    for row in study.table("reconciliation"):
        assert row["exact_matches"] == row["n_compared"] == {"a": "3", "capped": "2"}[row["cell"]]


def test_every_view_of_the_costs_adds_up_to_the_providers_bill(study):
    with (study.root / "results/costs/calls.csv").open() as file:
        calls = list(csv.DictReader(file))
    for rows in (calls, *map(study.table, ("costs", "costs_by_phase", "cost_components"))):
        assert sum(Decimal(row["cost_usd"]) for row in rows) == study.bill_usd()
    assert Decimal(study.table("costs")[0]["voided_usd"]) == 2 * CALL_USD
    checked = sum(Decimal(row["checks_usd"]) for row in study.table("costs"))
    assert checked == sum(Decimal(row["cost_usd"]) for row in study.table("checks")) > 0


def test_a_probe_is_costed_against_the_main_phase_and_shows_that_its_cap_bound(study):
    (contrast,), (ratio,) = study.table("contrasts"), study.table("cost_ratios")
    assert (contrast["first"], contrast["n_tasks"]) == ("capped (probe)", "2")
    assert float(contrast["difference"]) == pytest.approx(-float(CALL_USD))
    assert float(ratio["ratio"]) == pytest.approx(2 / 3)
    names = ("cell", "any_cut", "cut", "whole", "unknown", "max_shown_chars", "max_raw_chars")
    assert [[row[name] for name in names] for row in study.table("tool_outputs")] == [
        ["a", "no", "0", "3", "0", "5009", "5000"],
        ["capped", "yes", "2", "0", "0", "109", "5000"],
    ]
    page = (study.root / "results/report.html").read_text()
    assert all(f'id="table-{name}"' in page for name in ("voids", "checks", "tool_outputs"))


def test_a_trace_holds_the_whole_output_beside_what_the_model_saw(study):
    trace = json.loads((study.root / "results/traces/probe/t0/capped/1.json").read_bytes())
    (tool,) = trace["tool_calls"]
    assert (tool["arguments"], tool["cut"]) == ({"command": LOUD}, True)
    assert (tool["output"], tool["shown"]) == ("x" * 5000, "x" * 100 + "\n[exit 0]")
    assert [call["cache_read_tokens"] for call in trace["model_calls"]] == [900, 900]
    assert trace["model_calls"][1]["answer"].startswith("Done.")
    assert trace["model_seconds"] > 0 and trace["tool_seconds"] >= 0.2
    both = trace["model_seconds"] + trace["tool_seconds"]
    assert both == pytest.approx(trace["wall_seconds"], abs=0.002)
    row = next(row for row in study.table("runs") if (row["phase"], row["task"]) == ("probe", "t0"))
    assert float(row["tool_seconds"]) == trace["tool_seconds"]
    assert study.table("timing")[0]["n_model_seconds"] == "2"
    rerun = json.loads((study.root / "results/traces/main/t0/a/1.json").read_bytes())
    assert [each["voided"] for each in (rerun, *rerun["earlier_attempts"])] == [False, True]


def test_a_rebuild_opens_no_transcript_and_a_lost_cache_changes_nothing(study, monkeypatch):
    built, opened, get = study.files("results/costs"), set(), Blobs.get
    monkeypatch.setattr(Blobs, "get", lambda self, blob: opened.add(blob.kind) or get(self, blob))
    write_calls(study.record())
    assert opened.isdisjoint({"transcript", "report"})
    (study.root / ".assay/s.summaries.json").write_text("{")
    write_calls(study.record())
    assert "transcript" in opened and study.files("results/costs") == built
