"""Nothing buys a second primary synthesis unseen."""

import signal
import subprocess
import sys

import pytest
import yaml
from support import evidence
from support.evidence import finish, found, run_phase, stored, table, writes
from support.study import CHECKOUT, shell_cell

from assay.errors import AssayError
from assay.execution.block import run_block
from assay.execution.grade_block import grade_block
from assay.lifecycle.corrections import RunFilter, regrade, void
from assay.lifecycle.freezing import amend
from assay.lifecycle.invocation import prepare_invocation
from assay.lifecycle.sealing import close
from assay.record.entries import Start, Void
from assay.study.keys import Block
from assay.study.parts import is_synthesis
from assay.tables.output.provenance import provenance

WORKER = shell_cell(writes(found("Alder")))
DIES_AS_ITS_AGENT_ENDS = """
import runpy, signal, sys
from assay.execution import attempt
attempt.save_result = lambda *_: signal.raise_signal(signal.SIGKILL)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.fixture
def study(folder, bubblewrap):
    return evidence.make(folder, bubblewrap, {"a": WORKER, "b": WORKER})


def syntheses(folder):
    return [each.seq for each in folder.record().state.runs() if is_synthesis(each.start.key)]


def edit(folder, name, change):
    values = yaml.safe_load((folder.root / name).read_text())
    change(values)
    folder.write(name, yaml.safe_dump(values, sort_keys=False))


def test_no_void_or_regrade_reopens_it(study):
    record = finish(study)
    for choice in (RunFilter(phases=("synthesis",)), RunFilter(cells=("a",))):
        with pytest.raises(AssayError, match="has its one primary synthesis"):
            void(study.root, choice, "why", dry_run=False)
    with pytest.raises(AssayError, match="a regrade would change nothing"):
        regrade(study.root, RunFilter(), "why", dry_run=False)
    for attempt in record.state.runs():
        with pytest.raises(Exception, match="a synthesis locks itself and its packets"):
            study.record().ledger.append(Void((attempt.seq,)))


def test_no_amendment_takes_it_out_of_the_results(study):
    finish(study)
    config, task = "config/config.yaml", "tasks/t0/task.yaml"
    locked = "has its one primary synthesis"
    edits = [
        (config, lambda it: it["cells"].update(c=it["cells"].pop("a")), locked),
        (config, lambda it: it.pop("synthesis"), locked),
        (config, lambda it: it["synthesis"].update(shell_cell("true")), "Cell synthesis has runs"),
        (task, lambda it: it["decompositions"].update(D9=it["decompositions"].pop("D1")), locked),
        (task, lambda it: it["decompositions"]["D1"].update(synthesis="Other."), "its prompts"),
        (task, lambda it: it["decompositions"]["D1"]["packets"].append("More."), "its prompts"),
    ]
    for name, change, said in edits:
        before = (study.root / name).read_text()
        edit(study, name, change)
        with pytest.raises(AssayError, match=said):
            amend(study.root, "why", 1)
        study.write(name, before)
    (study.root / "tasks/t0").rename(study.root / "tasks/again")
    with pytest.raises(AssayError, match=locked):
        amend(study.root, "why", 1)


def test_an_amendment_that_is_allowed_keeps_the_first_answers(study):
    finish(study)
    first = syntheses(study)
    study.write(
        "tasks/t0/gold.json", '[{"entity":"Alder","criterion":"x","documents":["Alder.txt"]}]'
    )
    edit(study, "config/config.yaml", lambda it: it["cells"].update(c=WORKER))
    amend(study.root, "The key was wrong.", 1)
    record = finish(study)
    assert syntheses(study)[:2] == first and len(syntheses(study)) == 3
    assert table(record, "evidence", "f1_a", "f1_b", "analysis") == [(1, 1, "post hoc")] * 3


def test_a_seal_comes_before_synthesis_and_both_before_any_score(study):
    record = prepare_invocation(study.record().study, 1).record
    run_block(record.study, Block("main", "t0", 1))
    key = record.plan.design.keys(Block("synthesis", "t0", 1))[0]
    with pytest.raises(Exception, match="a synthesis reads sealed evidence"):
        study.record().ledger.append(Start(key, 1, ""))
    run_phase(study, "main")
    with pytest.raises(AssayError, match="synthesis is not sealed, so nothing is scored"):
        grade_block(record.study, Block("main", "t0", 1))
    void(study.root, RunFilter(cells=("a",)), "Before any synthesis.", dry_run=False)
    assert table(finish(study), "completion", "voided_attempts", stage="packet") == [(1,), (0,)]


def test_a_study_closed_before_synthesis_has_no_output_b(folder, bubblewrap):
    evidence.make(folder, bubblewrap, {"a": WORKER, "b": shell_cell("exit 1")})
    prepare_invocation(folder.record().study, 1)
    run_phase(folder, "main")
    close(folder.root, "No money.")
    assert table(finish(folder), "evidence", "f1_a", "f1_b") == [(0.4, None), (0, None)]


def test_a_kill_loses_no_request_and_a_restarted_synthesis_is_labelled(folder, bubblewrap):
    def kill_in(phase):
        worker = [sys.executable, "-c", DIES_AS_ITS_AGENT_ENDS, CHECKOUT / "scripts/run_block.py"]
        done = subprocess.run([*worker, "s", phase, "t0", "1"], cwd=folder.root)
        assert done.returncode == -signal.SIGKILL

    evidence.make(folder, bubblewrap, {"a": shell_cell(f"corpus list; {writes(found('Alder'))}")})
    prepare_invocation(folder.record().study, 1)
    kill_in("main")
    run_phase(folder, "main")
    kill_in("synthesis")
    record = finish(folder)
    assert '"verb":"list"' in stored(record, record.state.runs()[0], "corpus_requests")
    assert table(record, "completion", "completed", "interrupted_attempts") == [(1, 1), (1, 1)]
    assert "with restarted syntheses" in provenance(record).label
