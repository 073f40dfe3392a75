import json
import shutil
import subprocess
import sys

import pytest
import yaml
from support.study import CHECKOUT, IMAGE, Folder

from assay.record.entries import Score, Seal, Start
from assay.study.parts import is_synthesis

EXAMPLE = CHECKOUT / "examples/fixed-plan"


def cut(folder, tasks):
    """To these tasks, with one packet in each decomposition."""
    for path in (folder.root / "tasks").iterdir():
        if path.name not in tasks:
            shutil.rmtree(path)
            continue
        task = yaml.safe_load((path / "task.yaml").read_text())
        for plan in task["decompositions"].values():
            plan["packets"] = ["Report on every document."]
        (path / "task.yaml").write_text(yaml.safe_dump(task))


def test_the_template_runs_in_order_and_no_flag_or_deletion_buys_anything_again(folder):
    folder.root.mkdir()
    folder.assay("init", "--template", "fixed-plan")
    cut(folder, ["pump-approvals"])
    folder.configure(sandbox="none", environments={"python": {"host": True}})
    folder.assay("run", "results/tables", "results/answers")
    record = folder.record()
    entries = [json.loads(line) for line in record.ledger.path.read_text().splitlines()]

    def places(kind, phase=""):
        return [
            each["seq"]
            for each in entries
            if each["type"] == kind.tag and phase in json.dumps(each["body"])
        ]

    (seal_a, seal_b), syntheses = places(Seal), places(Start, '"phase": "synthesis"')
    signed = {int(path.name) for path in (record.study.record / "checkpoints").iterdir()}
    assert any(seal_a < size <= min(syntheses) for size in signed)
    assert any(max(syntheses) < seal_b < size <= min(places(Score)) for size in signed)
    assert len(syntheses) == 2 * 2 * 3
    assert len(folder.table("evidence")) == len(folder.table("instability")) == 4
    path = "results/answers/main/pump-approvals/scripted-strong/D2/1.json"
    answer = json.loads((folder.root / path).read_text())
    assert answer["a"]["reasons"] == {"credited": answer["a"]["true_positives"]}
    assert answer["label"] == "synthetic tasks, scripted, self-attested"

    built, ledger = folder.files("results/tables"), record.ledger.path.read_bytes()
    for name in ("results", ".assay", ".snakemake", "secrets"):
        shutil.rmtree(folder.root / name)
    folder.write("tasks/pump-approvals/gold.json", "withheld")
    folder.assay("run", "--forceall")
    assert (folder.files("results/tables"), record.ledger.path.read_bytes()) == (built, ledger)


@pytest.mark.parametrize(("box", "synthesizer"), [("bubblewrap", "opus48"), ("docker", "codex")])
def test_claude_code_and_codex_work_and_synthesize_in_the_example(
    folder, request, box, synthesizer
):
    shutil.copytree(EXAMPLE / "config", folder.root / "config")
    subprocess.run([sys.executable, EXAMPLE / "make_tasks.py", folder.root], check=True)
    cut(folder, ["kiln-approvals"])
    cells = yaml.safe_load((EXAMPLE / "config/config.yaml").read_text())["cells"]
    folder.configure(
        sandbox=request.getfixturevalue(box),
        environments={"python": {"image": IMAGE, "host": True}},
        cells={name: cells[name] for name in ("codex", "opus48")},
        synthesis=cells[synthesizer] | {"variance": {"cells": 0}},
        scripted={name: {"solves": 1} for name in ("gpt-5.6-sol", "claude-opus-4-8")},
    )
    folder.assay("rehearse", "results/tables/evidence.csv", "results/tables/packets.csv")
    stage = Folder(folder.root / ".assay/rehearsal")
    assert [(row["f1_a"], row["f1_b"]) for row in stage.table("evidence")] == [("1", "1")] * 2
    requests = {(row["stage"], row["corpus_requests"]) for row in stage.table("packets")}
    assert requests == {("packet", "1"), ("synthesis", "0")}
    assert sum(map(is_synthesis, stage.record().state.final)) == 2
