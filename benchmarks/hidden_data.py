"""What large hidden data costs: `python benchmarks/hidden_data.py [GB]`. It needs bubblewrap.

A contest problem has inputs of 64 MB each, and a scripted model hands in the jury's solution, which
reads them all. The data is deleted afterwards.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CASE_BYTES = 64 << 20
FILES = {
    "config/config.yaml": """\
study: large
tasks: problems
sandbox: bubblewrap
environments: {host: {host: true}}
scripted: {right: {solves: 1}}
cells: {right: {harness: shell-loop, model: scripted/right}}
""",
    "problems/count/problem.yaml": "limits: {time_limit: 10}\n",
    "problems/count/statement/problem.en.md": "Count the bytes.\n",
    "problems/count/submissions/accepted/count.py": """\
import sys
print(sum(map(len, iter(lambda: sys.stdin.buffer.read(1 << 20), b""))))
""",
}
GRADE = """
import asyncio, pathlib
from assay.grading.runner import run_tests
from assay.lifecycle.validation import load_study
from assay.sandboxes import load_sandbox
from assay.tasks.suite import Suite
state = load_study(pathlib.Path())
record, operations = state.record, state.declaration.operations
plan = record.plan
suite = Suite(record.study, plan.design, operations, load_sandbox(plan.sandbox), plan.environments)
task = suite.prepared("count")
assert asyncio.run(run_tests(task, task.task_files.gold, asyncio.Event())).passed
"""


def measure(title: str, root: Path, *argv: str | Path) -> None:
    start = time.monotonic()
    process = subprocess.Popen(argv, cwd=root, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{title} failed.")
    cpu = usage.ru_utime + usage.ru_stime
    wall = time.monotonic() - start
    print(f"{title}: {wall:.1f} s, {cpu:.1f} s of CPU, {usage.ru_maxrss >> 10} MB at most")


def main(gigabytes: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        cases = root / "problems/count/data/secret"
        for name, text in FILES.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        cases.mkdir(parents=True)
        for number in range(round(gigabytes * (1 << 30) / CASE_BYTES)):
            with (cases / f"{number}.in").open("wb") as file:
                file.writelines(os.urandom(1 << 20) for _ in range(CASE_BYTES >> 20))
            (cases / f"{number}.ans").write_text(f"{CASE_BYTES}\n")
        assay = Path(sys.executable).with_name("assay")
        measure("freeze", root, assay, "freeze")
        measure("gate", root, assay, "status")
        measure("grading", root, sys.executable, "-c", GRADE)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 2)
