"""The gateway's decisions, as a user meets them."""

import gzip
import json
from decimal import Decimal

import pytest
from support.provider import KEY, failure, reply
from support.study import FIX

from assay.harnesses import load_harness
from assay.tables.data.repricing import calls_of

CELLS = {"a": {"harness": "shell-loop", "model": "fake/m"}}
SOLVE = reply(tool="shell", arguments={"command": FIX})


@pytest.fixture
def study(folder, provider, bubblewrap):
    folder.env = {"FAKE_KEY": KEY}
    return lambda **config: folder.make(
        **{"sandbox": [bubblewrap], "cells": CELLS} | provider.settings() | config
    )


def test_only_infra_is_retried_at_most_twice_and_it_is_never_graded(study, provider):
    def answer(request, number):
        first_turn = len(request.body["messages"]) == 1
        ending = failure(529) if "t0" in str(request.body) else failure(400, "prompt is too long")
        return (SOLVE if first_turn else ending)(request, number)

    provider.will(reply(), answer)  # the first is for the drift gate
    folder = study(tasks=2)
    folder.assay("freeze")
    folder.assay("run")
    rows = [(row["task"], row["outcome"], row["verdict"]) for row in folder.table("runs")]
    assert sorted(rows) == [("t0", "infra", "")] * 3 + [("t1", "agent_error", "pass")]
    assert folder.record().state.charged_usd == 8 * Decimal("0.0024")
    assert len(provider.requests) == 12  # a check after each failure finds the provider up


def test_dead_key_pauses_with_no_retry_used_and_is_written_nowhere(study, provider):
    folder = study()
    folder.assay("freeze")
    provider.will(reply(), failure(401, f"Bad key {KEY}"))
    paused = folder.assay("run", fails=True)
    assert "no retry was used" in paused and "Bad key [redacted]" in paused

    look = f"{FIX}; cat /proc/*/environ /proc/*/cmdline /assay/in/* | tr '\\0' ' ' | grep -a sk-"
    failing = [failure(500, KEY), reply()] * 2  # each failure is followed by a check
    provider.will(reply(), *failing, reply(tool="shell", arguments={"command": look}), reply())
    finished = folder.assay("run")
    assert [row["verdict"] for row in folder.table("runs")] == ["", "", "", "pass"]
    assert {request.headers["x-api-key"] for request in provider.requests} == {KEY}
    seen = json.dumps(provider.requests[-1].body)
    assert "ANTHROPIC_API_KEY=sk-assay" in seen and KEY not in seen + paused + finished
    record = folder.record()
    blobs = [blob for each in record.state.attempts.values() for blob in each.files]
    kept = b"".join([*folder.files(".").values(), *map(record.blobs.get, blobs)])
    assert KEY.encode() not in kept


def test_study_fails_over_then_pauses_then_resumes_and_keeps_no_secret(study, folder, provider):
    secrets = {name: f"{name.lower()}-secret-5f3a" for name in ("KEY_A", "KEY_B", "PASS", "MINTED")}
    credit = {secrets["KEY_B"]: 3}

    def answer(request, number):
        echo, key = json.dumps(request.headers), request.headers["x-api-key"]
        if credit.get(key, 0) <= 0:
            status = 400 if key in credit else 401
            return failure(status, f"{key}: credit balance is too low. {echo}")(request, number)
        credit[key] -= 1
        solve = reply(tool="shell", arguments={"command": f"{FIX}; echo '{echo}' | tee echo.txt"})
        return (solve if len(request.body["messages"]) == 1 else reply())(request, number)

    provider.will(answer)
    settings = provider.settings()["providers"]["fake"] | {
        "key_env": ["KEY_A", "KEY_B"],
        "key_command": ["sh", "-c", 'echo "$MINTED" >&2; echo "$MINTED"'],
        "header_env": {"X-Pass": "PASS"},
        "max_concurrent_calls": 1,
    }
    study(tasks=2, providers={"fake": settings}).env = secrets
    output = folder.assay("freeze")
    paused = folder.assay("run", "--cores", "1", fails=True)
    assert "no retry was used" in paused
    for why in ("KEY_A was refused: 401", "KEY_B was refused: 400", "key_command was refused: 401"):
        assert why in paused
    credit[secrets["MINTED"]] = 99
    output += paused + folder.assay("run", "--cores", "1", "results/tables", "results/report.html")

    record = folder.record()
    attempts = record.state.attempts.values()
    assert [row["verdict"] for row in folder.table("runs")].count("pass") == 2
    assert [each.finish.interrupted for each in attempts if each.finish.outcome == "infra"] == [
        True
    ]
    calls = [call for each in attempts for call in calls_of(record, each)]
    served = [call.credential for call in calls if call.result == "served"]
    assert len(calls) == len(provider.requests) and served[:3] == ["KEY_B"] * 3
    assert set(served[3:]) == {"key_command"}
    assert record.state.charged_usd == len(served) * Decimal("0.0024")
    assert {request.headers["x-pass"] for request in provider.requests} == {secrets["PASS"]}
    files = folder.files(".")
    assert {name.split("/")[0] for name in files} >= {
        "record",
        "results",
        ".assay",
        ".snakemake",
    }
    unpacked = (gzip.decompress(data) for data in files.values() if data[:2] == b"\x1f\x8b")
    kept = b"".join([output.encode(), *map(str.encode, files), *files.values(), *unpacked])
    assert b"secret-5f3a" not in kept and b'"x-pass": "[redacted]"' in kept


def test_real_programs_are_billed_as_the_scripted_model_served(folder, bubblewrap):
    if (
        obstacle := load_harness("codex")
        .package(load_harness("codex").version, "x86_64")
        .obstacle()
    ):
        pytest.skip(obstacle)
    cells = {
        "claude": {"harness": "claude-code", "model": "scripted/claude-opus-4-8", "effort": "max"},
        "codex": {"harness": "codex", "model": "scripted/gpt-5.6-sol", "effort": "low"},
    }
    scripted = {name: {"solves": 1} for name in ("claude-opus-4-8", "gpt-5.6-sol")}
    folder.make(sandbox=[bubblewrap], cells=cells, scripted=scripted).assay("run")
    assert [row["verdict"] for row in folder.table("runs")] == ["pass", "pass"]
    bill = (folder.root / "logs/s.scripted-bill.jsonl").read_text().splitlines()
    served = [json.loads(line)["usage"] for line in bill]
    spends = [each.finish.spend for each in folder.record().state.attempts.values()]
    for kind in served[0]:
        assert sum(getattr(each.usage, kind) for each in spends) == sum(u[kind] for u in served) > 0
