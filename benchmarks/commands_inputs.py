"""Made-up inputs of any size, for commands.py."""

import json
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import evidence
from support.checks import saying
from support.provider import FakeProvider
from support.study import GOLD, HIDDEN_TESTS, Folder, shell_cell

from assay.common.git import git

FILES = 3000
MINED_TEST = "sh {tests} {report}"
_SETTINGS = {
    "sandbox": ["bubblewrap"],
    "environments": {"python": {"host": True}},
    "cells": {
        name: {"harness": "shell-loop", "model": f"scripted/{name}"} for name in ("right", "wrong")
    },
}
_CHECK = """\
grep -qx {value} {path} || failure='<failure/>'
echo "<testsuite><testcase classname='t' name='value'>$failure</testcase></testsuite>" > "$1"
"""


def write_study(folder: Path, n_tasks: int) -> None:
    """Each task has its own command, so that no qualification or verdict is reused."""
    study = Folder(folder).make(0, **_SETTINGS)
    for number in range(n_tasks):
        study.add_task(f"t{number}", test=f"sh tests/check.sh {{report}} {number}")


def write_swebench_study(folder: Path, n_tasks: int) -> None:
    """Each record names 100 tests, and has an image of its own."""
    records = (
        {
            "instance_id": f"t{number}",
            "repo": "django/django",
            "base_commit": f"{number:040}",
            "problem_statement": "It is broken. " * 100,
            "patch": GOLD,
            "test_patch": HIDDEN_TESTS,
            "image": f"local/t{number}:1",
            "FAIL_TO_PASS": ["test_new (app.tests.Cases)"],
            "PASS_TO_PASS": [f"test_{n} (app{number}.tests.Cases)" for n in range(99)],
        }
        for number in range(n_tasks)
    )
    study = Folder(folder).make(0, **_SETTINGS)
    study.write("tasks.jsonl", "\n".join(map(json.dumps, records)))
    study.configure(tasks="tasks.jsonl")


def write_harbor_study(folder: Path, n_tasks: int) -> None:
    study = Folder(folder).make(0, **_SETTINGS)
    for number in range(n_tasks):
        settings = f'[environment]\ndocker_image = "local/t{number}:1"\nworkdir = "/app"\n'
        study.write(f"tasks/t{number}/task.toml", settings)
        for name in ("instruction.md", "solution/solve.sh", "tests/test.sh"):
            study.write(f"tasks/t{number}/{name}", f"echo {number}\n")


@contextmanager
def evidence_study(folder: Path, n_tasks: int) -> Iterator[None]:
    """Its tasks have no decomposition. Its planner is a stand-in on loopback."""
    plan = json.dumps({"packets": ["Trees A to B.", "Trees C to Z."], "synthesis": "Merge them."})
    with FakeProvider(saying(plan)) as provider:
        settings = provider.settings() | {"planner": {"model": "fake/m"}}
        cells = {"a": shell_cell("true")}
        study = evidence.make(Folder(folder), "bubblewrap", cells, None, 0, **settings)
        for number in range(n_tasks):
            evidence.add_task(study, f"t{number}")
            study.write(f"tasks/t{number}/task.yaml", "kind: evidence\n")
            study.write(f"tasks/t{number}/prompt.md", f"Find the hardy trees of wood {number}.")
        yield


def write_sheet(path: Path, n_tasks: int, n_cells: int) -> None:
    draw = random.Random(n_cells)
    difficulty = [draw.gauss(0, 1.5) for _ in range(n_tasks)]
    with path.open("w") as sheet:
        print("task,cell,score,cost_usd", file=sheet)
        for cell in range(n_cells):
            skill = draw.gauss(0, 1)
            for task, hard in enumerate(difficulty):
                score, cost = int(draw.gauss(skill, 1) > hard), draw.lognormvariate(0, 1)
                print(f"t{task},c{cell},{score},{cost:.4f}", file=sheet)


def write_harbor_job(folder: Path, n_trials: int) -> None:
    """Each trial has a trajectory of about 40 KB."""
    draw, job = random.Random(1), Folder(folder)
    for number in range(n_trials):
        name = f"trial{number}"
        result = {
            "trial_name": name,
            "task_name": f"t{number // 4}",
            "agent_info": {"name": f"c{number % 4}"},
            "agent_result": {"n_input_tokens": 9000, "n_output_tokens": 900, "cost_usd": 0.1},
            "verifier_result": {"rewards": {"reward": draw.randrange(2)}},
        }
        steps = [{"source": "agent", "message": draw.randbytes(1000).hex()} for _ in range(20)]
        job.write(f"{name}/config.json", json.dumps({"trial_name": name}))
        job.write(f"{name}/result.json", json.dumps(result))
        job.write(f"{name}/agent/trajectory.json", json.dumps({"steps": steps}))
        job.write(f"{name}/verifier/test-stdout.txt", f"Tested {name}.\n")


def write_history(repo: Path, n_commits: int) -> None:
    """Every commit edits one file, and one in five adds another. One in 100 also adds a test."""

    def source(number: int) -> str:
        return f"src/area{number % 20}/part{number % 300}/file{number}.txt"

    def commit(number: int, files: dict[str, str]) -> str:
        message = f"Set the value {number}"
        head = f"commit refs/heads/main\ncommitter A <a@invalid> {1_700_000_000 + number} +0000\n"
        bodies = (f"M 644 inline {path}\ndata {len(text)}\n{text}" for path, text in files.items())
        return f"{head}data {len(message)}\n{message}\n{''.join(bodies)}\n"

    stream = [commit(0, {source(number): f"first {number}\n" for number in range(FILES)})]
    for number in range(1, n_commits + 1):
        files = {source(number): f"{number}\n"}
        if number % 5 == 0:
            files[source(FILES + number)] = "new\n"
        if number % 100 == 0:
            files[f"tests/check{number}.sh"] = _CHECK.format(value=number, path=source(number))
        stream.append(commit(number, files))
    repo.mkdir()
    git(repo, "init", "-b", "main")
    git(repo, "fast-import", stdin="".join(stream).encode())
