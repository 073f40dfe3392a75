"""The work that every runner is given: one repository, a one-line bug for each task, four cells."""

import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from assay.common.git import git

IMAGE = "local/base:1"
CELLS = ("a", "b", "c", "d")
AT_ONCE = 12

Verdicts = dict[tuple[str, str], bool]
"""Whether each task and cell passed."""


@dataclass(frozen=True)
class Task:
    number: int

    @property
    def name(self) -> str:
        return f"t{self.number}"

    @property
    def prompt(self) -> str:
        return f"{self.name}.after should add one. Fix it.\n"

    @property
    def source(self) -> str:
        return "def after(x):\n    return x - 1\n"

    @property
    def test_file(self) -> str:
        return f"tests/test_{self.name}.py"

    @property
    def add_test(self) -> str:
        """A script that writes the hidden test."""
        source = (
            f"from {self.name} import after\n\n\n"
            f"def test_after():\n    assert after({self.number}) == {self.number + 1}\n"
        )
        return f"mkdir tests; printf %s {shlex.quote(source)} > {self.test_file}"

    def test_command(self, report: str) -> str:
        # Without plugins, the host's pytest does the same work as the image's.
        pytest = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python3 -m pytest"
        return f"{pytest} -rA --junitxml={report} {self.test_file}"


def edit(cell: str) -> str:
    """The agent, as a script. Its comment makes each patch differ, so that no verdict is reused."""
    wrong = f"(${{ASSAY_TASK#t}} + {CELLS.index(cell)}) % 3 == 0"
    return f'sed -i "s/x - 1/x + $(({wrong} ? 2 : 1))  # {cell}/" "$ASSAY_TASK.py"'


class Workload:
    def __init__(self, folder: Path, n_tasks: int) -> None:
        self.tasks = [Task(number) for number in range(n_tasks)]
        self.repo = folder / "repo"
        if not self.repo.exists():
            self._commit()
        self.base = git(self.repo, "rev-parse", "HEAD").decode().strip()

    def _commit(self) -> None:
        self.repo.mkdir(parents=True)
        for task in self.tasks:
            (self.repo / f"{task.name}.py").write_text(task.source)
        git(self.repo, "init")
        git(self.repo, "add", ".")
        git(self.repo, "commit", "-m", "Add the modules")

    def designed(self) -> Verdicts:
        return {
            (task.name, cell): (task.number + place) % 3 != 0
            for task in self.tasks
            for place, cell in enumerate(CELLS)
        }

    def patch(self, task: Task, cell: str) -> str:
        return self._patch_of(f"ASSAY_TASK={task.name}; {edit(cell)}")

    def gold(self, task: Task) -> str:
        return self._patch_of(f"sed -i 's/x - 1/x + 1/' {task.name}.py")

    def tests_patch(self, task: Task) -> str:
        return self._patch_of(task.add_test)

    def _patch_of(self, script: str) -> str:
        subprocess.run(["sh", "-ec", script], cwd=self.repo, check=True)
        git(self.repo, "add", ".")
        patch = git(self.repo, "diff", "--cached").decode()
        git(self.repo, "reset", "--hard")
        return patch

    def baked_image(self, stop_signal: str = "SIGTERM") -> str:
        """The peers want the repository in the image, which spares them a copy for each trial."""
        name = f"assay-benchmark:{self.base[:12]}-{stop_signal}"
        recipe = f"FROM {IMAGE}\nCOPY . /testbed\nWORKDIR /testbed\nSTOPSIGNAL {stop_signal}\n"
        build = ["docker", "build", "-q", "-t", name, "-f", "-", self.repo]
        built = subprocess.run(build, input=recipe, capture_output=True, text=True)
        if built.returncode:
            sys.exit(built.stderr)
        return name
