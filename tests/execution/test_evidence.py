"""Evidence studies, from the config to the tables."""

import json
from itertools import product

import pytest
from pytest import approx
from support import evidence
from support.evidence import (
    CRITERION,
    NAMES,
    add_task,
    by_packet,
    finish,
    found,
    stored,
    table,
    writes,
)
from support.licences import licence_task
from support.provider import KEY, failure, reply
from support.study import Folder, shell_cell

from assay.errors import AssayError
from assay.interop.formats import assay_study
from assay.interop.source import Source
from assay.lifecycle.freezing import freeze
from assay.lifecycle.invocation import prepare_invocation
from assay.lifecycle.validation import load_study
from assay.study.parts import is_synthesis, output_of


def post(path, **body):
    """A command that sends this to the sandbox's own gateway."""
    code = "import sys, urllib.request as r; r.urlopen(sys.argv[1], sys.argv[2].encode())"
    return f"python3 -c '{code}' $ANTHROPIC_BASE_URL{path} '{json.dumps(body)}'"


def test_planted_errors_in_the_licence_corpus_score_as_worked_out(folder, bubblewrap):
    right = licence_task(folder.root / "tasks/copyleft", "conditions/same-license", packets=1)
    n, first = len(right), right[0]
    planted = {
        "perfect": (right, 1),
        # 2 TP / (2 TP + FP + FN)
        "misses-three": (right[3:], 2 * (n - 3) / (2 * (n - 3) + 0 + 3)),
        "invents-one": ([*right, first | {"entity": "No-Such-1.0"}], 2 * n / (2 * n + 1 + 0)),
        "paraphrases-one": (
            [first | {"excerpt": f"{first['entity']} is copyleft"}, *right[1:]],
            2 * (n - 1) / (2 * (n - 1) + 1 + 1),
        ),
        "cites-another": (
            [first | {"document": right[1]["document"]}, *right[1:]],
            2 * (n - 1) / (2 * (n - 1) + 1 + 1),
        ),
    }
    cells = {name: shell_cell(writes(it)) for name, (it, _) in planted.items()}
    cells["scripted"] = {"harness": "shell-loop", "model": "scripted/all"}
    evidence.make(folder, bubblewrap, cells, packets=0, scripted={"all": {"solves": 1}})
    scores = {
        cell: both for cell, *both in table(finish(folder), "evidence", "cell", "f1_a", "f1_b")
    }
    assert n > 5
    expected = {name: f1 for name, (_, f1) in planted.items()} | {"scripted": 1}
    assert scores == {cell: approx([f1, f1]) for cell, f1 in expected.items()}


def test_a_and_b_pool_the_same_survivors_whatever_is_excluded(folder, bubblewrap):
    """The paper's first defect: one excluded packet zeroed Output B, but not Output A."""
    ends = {"ok": "true", "error": "exit 1", "garbled": writes("{oops")}
    cells = {
        f"{one}-{two}": by_packet(
            f"{writes(found('Alder'))}; {ends[one]}",
            f"{writes(found('Birch', 'Cedar'))}; {ends[two]}",
        )
        for one, two in product(ends, repeat=2)
    }
    record = finish(evidence.make(folder, bubblewrap, cells, packets=2))
    for cell, a, b in table(record, "evidence", "cell", "f1_a", "f1_b"):
        hits = cell.startswith("ok") + 2 * cell.endswith("ok")
        assert a == b == approx(2 * hits / (hits + len(NAMES)))
    assert set(table(record, "attenuation", "attenuation")) == {(0,)}
    assert sum(map(is_synthesis, record.state.final)) == 5
    columns = ("stage", "planned", "completed", "agent_error", "parse_failure", "not_needed")
    assert table(record, "completion", *columns, cell="error-garbled") == [
        ("packet", 2, 0, 1, 1, 0),
        ("synthesis", 1, 0, 0, 0, 1),
    ]
    zeros = table(record, "zeros", "output", "no_survivors", "miss", cell="error-error")
    assert zeros == [("A", 1, 0), ("B", 1, 0)]


def test_a_decomposition_is_analysed_over_only_its_tasks(folder, bubblewrap):
    """The paper's second defect: tasks that lacked D2 counted as zeros."""
    cells = {"all": shell_cell(writes(found(*NAMES))), "none": shell_cell(writes([]))}
    evidence.make(folder, bubblewrap, cells, None, analysis={"convention": "planned"})
    add_task(folder, "t1", D1=1, D2=1)
    record = finish(folder)
    columns = ("decomposition", "n_tasks", "difference", "dropped_tasks")
    assert table(record, "contrasts", *columns) == [("D1", 2, 1, 0), ("D2", 1, 1, 0)]
    assert table(record, "rates", "rate", "dropped_runs", cell="all") == [(1, 0), (1, 0)]
    assert table(record, "missing", "task") == []
    assert set(table(record, "evidence", "f1_b")) == {(None,)}


def test_each_kind_of_output_is_read_or_refused(folder, bubblewrap):
    answer = json.dumps(found("Alder"))
    gold = folder.root / "tasks/t0/gold.json"
    scripts = {
        "fenced": (writes(f"Here:\n```json\n{answer}\n```\n"), "completed", 0.4),
        "bom": (writes(f"\ufeff{answer}"), "completed", 0.4),
        "empty": (writes(""), "completed", 0),
        "absent": ("true", "parse_failure", 0),
        "huge": ('truncate -s 1T "$ASSAY_OUTPUT"', "parse_failure", 0),
        "link": (f'ln -s "{gold}" "$ASSAY_OUTPUT"', "parse_failure", 0),
        "pipe": ('mkfifo "$ASSAY_OUTPUT"', "parse_failure", 0),
        "folder": ('mkdir "$ASSAY_OUTPUT"', "parse_failure", 0),
    }
    cells = {name: shell_cell(script) for name, (script, *_) in scripts.items()}
    record = finish(evidence.make(folder, bubblewrap, cells, writes("no JSON")))
    outcomes = dict(table(record, "packets", "cell", "outcome", stage="packet"))
    scores = dict(table(record, "evidence", "cell", "f1_a"))
    assert {name: (outcomes[name], scores[name]) for name in cells} == {
        name: (outcome, approx(f1)) for name, (_, outcome, f1) in scripts.items()
    }
    causes = ("output", "miss", "synthesis_failed")
    assert table(record, "zeros", *causes, cell="empty") == [("A", 1, 0), ("B", 0, 1)]
    assert table(record, "evidence", "f1_b", cell="bom") == [(0,)]
    assert not any(CRITERION.encode() in data for data in folder.files("record").values())


def test_a_packet_lost_to_infrastructure_leaves_both_outputs_missing(
    folder, bubblewrap, provider, monkeypatch
):

    monkeypatch.setenv("FAKE_KEY", KEY)
    call = post("/v1/messages", model="m", max_tokens=9, messages=[])
    cells = {"a": by_packet(writes(found("Alder")), call) | {"model": "fake/m"}}
    settings = provider.settings("anthropic")
    settings["providers"]["fake"]["retry_seconds"] = 0
    evidence.make(folder, bubblewrap, cells, packets=2, **settings)
    healthy = reply()
    provider.will(
        lambda request, n: (healthy if request.body["messages"] else failure(500))(request, n)
    )
    freeze(folder.root, 1)
    record = finish(folder)
    assert table(record, "evidence", "f1_a", "f1_b") == [(None, None)]
    assert table(record, "zeros", "missing", "zeros") == [(1, 0), (1, 0)]
    assert not any(map(is_synthesis, record.state.by_key))


_LOOK_AROUND = """
env; cat /assay/in/*.md /proc/self/mountinfo /proc/self/cgroup; hostname; git log; ls -laR . /assay
cat ./*.json; ls "{root}"; cat "{root}"/tasks/t0/gold.json "{root}"/tasks/t0/corpus/*
"""


def test_nobody_reaches_the_gold_and_the_synthesizer_is_blind(tmp_path, sandbox):
    folder = Folder(tmp_path / "study")
    look = _LOOK_AROUND.format(root=folder.root)
    answer = [each | {"confidence": 0.98765, "by": "sigrid"} for each in found("Alder")]
    worker = f"""{look}
        for id in ../gold.json gold.json {folder.root}/tasks/t0/gold.json; do corpus read $id; done
        corpus search zq; bash -lc 'corpus read Birch.txt'; {writes(answer)}"""
    synthesizer = f"{look}\ncorpus list; echo corpus=$?; {evidence.COPY}"
    record = finish(evidence.make(folder, sandbox, {"sigrid": shell_cell(worker)}, synthesizer))
    packet, synthesis = record.state.runs()
    seen, blind = (
        stored(record, it, "stdout") + stored(record, it, "stderr") for it in (packet, synthesis)
    )
    assert "Birch is hardy. It grows slowly." in seen
    assert "Cedar is hardy" not in seen
    assert CRITERION not in seen + blind
    assert "Alder is hardy" in blind and "corpus=127" in blind and "ASSAY_TASK=t0\n" in blind
    for secret in ("sigrid", "0.98765", "grows slowly", "ASSAY_CORPUS_URL", "Packet 1"):
        assert secret not in blind
    assert all("$ASSAY_OUTPUT" in text and '"excerpt"' in text for text in (seen, blind))
    requests = list(map(json.loads, stored(record, packet, "corpus_requests").splitlines()))
    assert [each["status"] for each in requests] == [404, 404, 404, 200, 200]


def test_the_synthesizer_s_gateway_serves_no_corpus(folder, bubblewrap):
    ask = post("/corpus", verb="list") + " && echo served"
    cell = shell_cell(f"{ask}; {writes([])}", model="scripted/m")
    record = finish(
        evidence.make(folder, bubblewrap, {"a": cell}, cell | {"variance": {"cells": 0}})
    )
    packet, synthesis = record.state.runs()
    assert stored(record, packet, "stdout") == "served\n"
    assert "404" in stored(record, synthesis, "stderr")


def test_the_variance_subset_is_planned_and_leaves_output_b_alone(folder, bubblewrap):
    cells = {name: shell_cell(writes(found(*NAMES))) for name in "ab"}
    synthesis = {"harness": "shell-loop", "model": "scripted/half", "variance": {"cells": 1}}
    evidence.make(folder, bubblewrap, cells, synthesis)
    design = load_study(folder.root).declaration.design
    (chosen,) = design.parts.variance_subset
    record = finish(folder)
    assert design.count_keys() == len(design.all_keys()) == len(record.state.final) == 6
    answers = [
        {each["entity"] for each in json.loads(stored(record, record.state.final[key], "answer"))}
        for key in design.parts.syntheses(chosen)
    ]
    pairs = [(answers[i], answers[j]) for i, j in ((0, 1), (0, 2), (1, 2))]
    distance = sum(len(a ^ b) / (len(a | b) or 1) for a, b in pairs) / 3
    f1 = 2 * len(answers[0]) / (len(answers[0]) + len(NAMES))
    assert distance > 0
    assert table(record, "instability", "cell", "answers", "instability", "f1_b") == [
        (chosen.cell, 3, approx(distance), approx(f1))
    ]
    assert {output_of(key).cell for key in record.state.final if is_synthesis(key)} == {"a", "b"}
    assert [cell for (cell,) in table(record, "costs", "cell")] == ["a", "b", "synthesis"]
    assert set(table(record, "rates", "cell")) == {("a",), ("b",)}


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ({"phases": {"main": {}}}, "phases: an evidence study has"),
        ({"cells": {"synthesis": shell_cell("true")}}, "cells.synthesis: this name is kept"),
        ({"synthesis": {"harness": "codx"}}, ": synthesis.harness: 'codx' is not known"),
        ({"synthesis": {"harness": "codex", "repeats": 2}}, "synthesis.repeats"),
        ({"contrasts": [["a", "synthesis"]]}, "'synthesis' is not a cell"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(folder, config, said):
    evidence.make(folder, "bubblewrap", {"a": shell_cell("true")}).configure(**config)
    with pytest.raises(AssayError, match=said):
        load_study(folder.root)


def test_kinds_of_task_are_not_mixed(folder):
    folder.make(synthesis=shell_cell("true"))
    with pytest.raises(AssayError, match="synthesis: this is for evidence tasks"):
        load_study(folder.root)
    add_task(folder, "trees", D1=1)
    with pytest.raises(AssayError, match="t0 is a repository task among evidence tasks"):
        load_study(folder.root)


def test_a_key_that_cannot_be_earned_stops_the_freeze(folder, bubblewrap):
    evidence.make(folder, bubblewrap, {"a": shell_cell("true")})
    (folder.root / "tasks/t0/corpus/Alder.txt").unlink()
    with pytest.raises(AssayError, match=r"the corpus has no document 'Alder\.txt'"):
        freeze(folder.root, 1)


def test_a_corpus_that_changes_under_a_run_is_not_served(folder, bubblewrap):
    evidence.make(folder, bubblewrap, {"a": shell_cell("true")})
    prepare_invocation(folder.record().study, 1)
    folder.write("tasks/t0/corpus/Alder.txt", "Alder is tender.\n")
    with pytest.raises(AssayError, match="corpus has changed since the plan was frozen"):
        evidence.run_phase(folder, "main")
    assert not folder.record().state.attempts


def test_another_study_imports_the_outputs_and_not_the_packets(folder, bubblewrap):
    cells = {"a": by_packet(writes(found("Alder")), "exit 1")}
    finish(evidence.make(folder, bubblewrap, cells, writes(found(*NAMES)), packets=2))
    (run,) = assay_study.read(Source(folder.root)).runs
    assert (run.cell, run.decomposition, run.score, run.score_b) == ("a", "D1", 0.4, 1)


def test_a_canary_may_be_in_the_corpus(folder, bubblewrap):
    canary = "canary 26b5c67b-86d3-4f0a-9e1c-7d2a5b8c3e91"
    settings = {"contamination": {"canaries": [canary]}}
    evidence.make(folder, bubblewrap, {"a": shell_cell("true")}, **settings)
    with pytest.raises(AssayError, match="canary 1 is not in any task"):
        freeze(folder.root, 1)
    folder.write("tasks/t0/corpus/notice.txt", canary)
    assert freeze(folder.root, 1).committed
