import msgspec
from support import evidence
from support.evidence import finish, found, stored, table, writes
from support.study import FIX, shell_cell

from assay.study.cells import Limits


def test_a_repository_run_is_stopped_before_the_call_too_many(folder):
    commands = [FIX, "touch second", "touch third"]
    cells = {
        f"cap{cap}": {"harness": "shell-loop", "model": "scripted/m", "limits": {"tool_calls": cap}}
        for cap in (2, 3)
    }
    record = finish(folder.make(cells=cells, scripted={"m": {"commands": commands}}))
    assert table(record, "runs", "cell", "outcome", "verdict") == [
        ("cap2", "ceiling_tool_calls", "pass"),
        ("cap3", "completed", "pass"),
    ]
    patches = {key.cell: stored(record, each, "patch") for key, each in record.state.final.items()}
    assert "second" in patches["cap2"] and "third" not in patches["cap2"]
    assert "third" in patches["cap3"]


def test_corpus_requests_count_with_the_model_s_calls(folder, bubblewrap):
    def asks(times):
        return f"{writes(found('Alder'))}; " + "corpus list; " * times

    scripts = {f"m{n}": {"commands": [asks(n)]} for n in (2, 3)}
    cells = {name: {"harness": "shell-loop", "model": f"scripted/{name}"} for name in scripts}
    cells |= {f"plain{n}": shell_cell(asks(n)) for n in (3, 4)}
    evidence.make(folder, bubblewrap, cells, None, scripted=scripts, limits={"tool_calls": 3})
    record = finish(folder)
    assert table(record, "packets", "cell", "outcome", "corpus_requests") == [
        ("m2", "completed", 2),
        ("m3", "ceiling_tool_calls", 3),
        ("plain3", "completed", 3),
        ("plain4", "ceiling_tool_calls", 4),
    ]
    assert table(record, "evidence", "f1_a") == [(0.4,), (0,), (0.4,), (0,)]
    times = ("wall_seconds", "model_seconds", "tool_seconds", "corpus_seconds", "sandbox_seconds")
    for wall, model, tools, corpus, sandbox in table(record, "packets", *times):
        assert abs(model + tools - wall) < 0.01 and corpus <= tools and sandbox > 0


def test_limits_without_a_cap_are_stored_and_hashed_as_before():
    assert msgspec.json.encode(Limits()) == (
        b'{"wall_seconds":1200.0,"run_usd":null,"test_seconds":600.0,"memory_mb":8192,'
        b'"processes":2048}'
    )
