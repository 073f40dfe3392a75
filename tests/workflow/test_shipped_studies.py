import json
import shutil
import subprocess
import sys
from collections import Counter, defaultdict
from decimal import Decimal
from pathlib import Path

import yaml
from support.study import CHECKOUT, IMAGE, Folder

from assay.lifecycle.validation import load_study
from assay.record.entries import blob_of
from assay.tables import tables_for

# In dollars per million tokens, in the order of the usage columns.
LIST_PRICES = {
    "scripted/claude-opus-4-8": ("5", "0.5", "6.25", "10", "25"),
    "scripted/gpt-5.5": ("5", "0.5", "5", "5", "30"),
}


def test_the_demo_builds_on_a_machine_with_no_sandbox(folder, tmp_path):
    shutil.copytree(CHECKOUT / "config", folder.root / "config")
    bare = tmp_path / "bin"
    bare.mkdir()
    for program in ("bash", "chmod", "cp", "git", "rm", "sh"):
        (bare / program).symlink_to(shutil.which(program))
    snakemake = [Path(sys.executable).with_name("snakemake"), "-s", CHECKOUT / "Snakefile"]
    done = subprocess.run(
        [*snakemake, "--cores", "12", "results/tables"],
        cwd=folder.root,
        env={"PATH": str(bare), "HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    record = folder.record()
    assert record.plan.sandbox == "none"
    started = dict.fromkeys(attempt.start.key.block for attempt in record.state.attempts.values())
    assert list(started) == record.plan.design.blocks()
    assert "[96/96]" in done.stderr
    assert "scripted-strong is better than scripted-weak" in done.stderr
    assert f"Results are in {folder.root / 'results'}" in done.stderr
    for table in ("runs", "outcomes", "rates", "contrasts", "costs"):
        assert {row["label"] for row in folder.table(table)} == {"scripted, self-attested"}
    for key, attempt in record.state.final.items():
        assert (attempt.grade.verdict == "pass") == bool(
            record.blobs.get(blob_of(attempt.files, "patch"))
        ), key


def test_real_agents_on_real_tasks_cost_exactly_what_the_model_served(tmp_path, sandbox):
    study = Folder(tmp_path / "real-tasks")
    for part in ("config", "tasks"):
        shutil.copytree(CHECKOUT / "examples/real-tasks" / part, study.root / part)
    # Building the shipped Dockerfile needs an image registry. This image has the same packages.
    study.configure(sandbox=sandbox, environments={"python": {"image": IMAGE, "host": True}})
    n_tasks = {"bubblewrap": 12, "docker": 3}[sandbox]  # containers are slow to start
    study.configure(tasks={"path": "tasks", "sample": n_tasks})
    study.assay("run", "--cores", "4")

    served = defaultdict(Counter)
    for line in (
        (study.root / "logs/real-tasks-scripted.scripted-bill.jsonl").read_text().splitlines()
    ):
        call = json.loads(line)
        served[call["model"]].update(call["usage"])
    record = study.record()
    for row in study.table("costs"):
        model = record.plan.design.cells[row["cell"]].model
        tokens = served[model]
        assert {name: int(row[name]) for name in tokens} == dict(tokens)
        priced = zip(tokens.values(), LIST_PRICES[model], strict=True)
        assert Decimal(row["cost_usd"]) == sum(n * Decimal(rate) for n, rate in priced) / 10**6 > 0

    runs = study.table("runs")
    assert len({row["task"] for row in runs}) == n_tasks
    assert {row["outcome"] for row in runs} == {"completed"}
    assert {row["verdict"] for row in runs} == {"pass", "fail"}
    for attempt in record.state.final.values():
        patched = bool(record.blobs.get(blob_of(attempt.files, "patch")))
        assert (attempt.grade.verdict == "pass") == patched


def test_the_harness_study_has_the_papers_design_and_a_cut_runs_its_real_programs(
    folder, bubblewrap
):
    example = CHECKOUT / "examples/harness-study"
    shutil.copytree(example / "config", folder.root / "config")
    subprocess.run([sys.executable, example / "make_tasks.py", folder.root], check=True)
    design = load_study(folder.root).declaration.design
    keys = Counter(key.phase for key in design.all_keys())
    assert keys == {"screening": 512, "main": 800, "truncation": 24}
    assert (len(design.tasks_of("main")), len(design.phases["main"].cells)) == (80, 6)

    config = yaml.safe_load((folder.root / "config/config.yaml").read_text())
    config["phases"]["main"]["pool"]["size"] = 1
    config["phases"]["screening"]["tasks"] = ["access-001", "access-002"]
    for task in (folder.root / "tasks").iterdir():
        if task.name not in ("access-001", "access-002", "contest-001"):
            shutil.rmtree(task)
    folder.configure(phases=config["phases"], repeats=1)
    folder.assay("rehearse")
    rehearsal = Folder(folder.root / ".assay/rehearsal")
    runs = rehearsal.table("runs")
    assert Counter(row["phase"] for row in runs) == {"screening": 4, "main": 6, "truncation": 2}
    assert {row["outcome"] for row in runs} == {"completed"}
    assert {path.stem for path in rehearsal.root.glob("results/tables/*.csv")} == {
        *tables_for(design)
    }
    bill = (rehearsal.root / "logs/harness-or-model.scripted-bill.jsonl").read_text().splitlines()
    served = sum((Counter(json.loads(line)["usage"]) for line in bill), Counter())
    assert served == {kind: sum(int(row[kind]) for row in runs) for kind in served}
    record = rehearsal.record()
    for attempt in record.state.final.values():
        patched = bool(record.blobs.get(blob_of(attempt.files, "patch")))
        assert (attempt.grade.verdict == "pass") == patched
